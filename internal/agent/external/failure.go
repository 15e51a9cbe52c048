package external

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"reeve/internal/agent/cell"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The failures that a caller may want to tell apart.
var (
	ErrNotInstalled = errors.New("is not installed")
	ErrSignedOut    = errors.New("is not signed in")
)

// brief makes an agent's words fit for one line. They are masked before they are cut,
// which could leave half a secret.
func brief(masker *secret.Masker, words string, limit int) string {
	return text.Shorten(text.Line(masker.Mask(text.Head(words, limit+slack))), limit)
}

// withLastWords ends the agent, and adds what it last printed to a failure.
func (p *process) withLastWords(err error) error {
	p.close()
	if said := p.masker.Mask(cell.LastWords(p.exit.Output)); said != "" {
		return fmt.Errorf("%w\nIts last lines on stderr:\n%s", err, said)
	}
	if p.lines.noise != "" {
		return fmt.Errorf("%w\nIts last line on stdout: %s", err, brief(p.masker, p.lines.noise, 300))
	}
	return err
}

// crashed explains why the agent's messages have ended.
func (p *process) crashed() error {
	if !errors.Is(p.readErr, io.EOF) && !errors.Is(p.readErr, os.ErrClosed) {
		return hint.With(p.withLastWords(fmt.Errorf("the agent was stopped: %w", p.readErr)), "Have it work with smaller files or output.")
	}
	p.close()
	how := fmt.Sprint("ended with exit status ", p.exit.Code)
	if p.lost != nil {
		how = "stopped talking, and was ended"
	}
	switch started := p.ProtocolVersion != nil; {
	case !started && (p.exit.Code == 126 || p.exit.Code == 127):
		return hint.With(p.withLastWords(fmt.Errorf("the agent %w, or can't be run", ErrNotInstalled)),
			"Install it%s, and check that it is on the PATH.", p.byCommand("install"))
	case !started:
		return hint.With(p.withLastWords(fmt.Errorf("the agent %s before it answered", how)), speakACP)
	}
	return hint.With(p.withLastWords(fmt.Errorf("the agent crashed: it %s", how)), "Go on with the session to start it again. If it keeps crashing, update it.")
}

const speakACP = "Check that the command starts an agent that speaks ACP on stdin and stdout; many need a flag such as --acp."

// byCommand names the command that does something for the agent, if it has a name.
func (p *process) byCommand(verb string) string {
	if name := p.spec.Agent.Name; name != "" && !strings.Contains(name, ":") {
		return fmt.Sprintf(" (reeve agent %s %s)", verb, name)
	}
	return ""
}

func (p *process) silent(what string, limit time.Duration) error {
	fix := "Go on with the session to start it again."
	if p.ProtocolVersion == nil {
		fix = speakACP + " It may also be waiting for a sign-in."
	}
	p.closeAfter(0)
	return hint.With(p.withLastWords(fmt.Errorf("the agent is silent: it %s %s, and was ended", what, limit)), "%s", fix)
}

// explain turns an agent's own error into a failure, and leaves any other as it is.
func (p *process) explain(doing string, err error) error {
	refusal := asRPC(err)
	if refusal == nil {
		return err
	}
	said := brief(p.masker, refusal.Error(), 1000)
	switch {
	case isSpentQuota(refusal):
		return hint.With(hint.TooMany.Mark(p.withLastWords(fmt.Errorf("the agent's quota is spent: %s", said))),
			"Wait for it to be renewed, or go on with another agent.")
	case refusal.Code == codeSignIn:
		return hint.With(p.withLastWords(fmt.Errorf("the agent %w: %s", ErrSignedOut, said)), "Sign in to it%s.%s", p.byCommand("login"), p.waysIn())
	}
	return hint.With(p.withLastWords(fmt.Errorf("the agent could not %s: %s", doing, said)), "Check its own settings, and then go on with the session.")
}

// isSpentQuota goes by words, since the protocol has no code for it.
func isSpentQuota(e *rpcError) bool {
	words := strings.FieldsFunc(strings.ToLower(e.Error()), func(r rune) bool { return !unicode.IsLetter(r) })
	said := strings.ReplaceAll(" "+strings.Join(words, " ")+" ", " disk quota ", " ")
	signs := []string{
		"quota", "rate limit", "rate limited", "ratelimit", "ratelimiterror", "usage limit", "usagelimitexceeded", "resource exhausted",
		"too many requests", "credit balance", "billing error", "hit your limit",
	}
	return e.Code == 429 || slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(said, " "+sign+" ") })
}

func (p *process) waysIn() string {
	var ways []string
	for _, m := range p.AuthMethods {
		ways = append(ways, strings.TrimSuffix(cmp.Or(m.Name, m.ID)+": "+m.Description, ": "))
	}
	if len(ways) == 0 {
		return ""
	}
	return " It offers: " + brief(p.masker, strings.Join(ways, "; "), 600)
}
