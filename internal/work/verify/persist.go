package verify

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the prompts
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

//go:embed prompts/strategist.md
var strategistInstructions string

// maxAdvice is how many bytes of a strategist's answer are passed on.
const maxAdvice = 4 << 10

// A Try is an attempt that was turned down.
type Try struct {
	Attempt int    `json:"attempt"`
	Agent   string `json:"agent"`
	Failure string `json:"failure"`
	// Advice is what the strategist said after it.
	Advice string `json:"advice,omitempty"`

	// likeness is the same for the same failure, and advised is set if the strategist was asked.
	likeness [sha256.Size]byte
	advised  bool
}

// Advised is the strategist's answer to a failure that came twice. Advice is empty if it gave none.
type Advised struct {
	Attempt int    `json:"attempt"`
	Session string `json:"session"`
	Advice  string `json:"advice,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

func (Advised) EventType() string { return "run.advised" }

// passing matches what differs between two runs of a command that fail alike.
var passing = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d+(\.\d+)? ?(ns|µs|ms|s|seconds)\b|0x[0-9a-f]+|\d\d:\d\d:\d\d\S*|goroutine \d+|(^|[\s"'(])/\S+/`)
})

// noteTry lists the latest attempt, if it was turned down.
func (p *Progress) noteTry() {
	if p.judged == nil {
		return
	}
	attempt := p.judged.Attempt
	// It is judged again after a crash, and keeps its advice.
	try := Try{Attempt: attempt, Agent: p.Started.Agent}
	if n := len(p.tries) - 1; n >= 0 && p.tries[n].Attempt == attempt {
		try, p.tries = p.tries[n], p.tries[:n]
	}
	if !p.turnedDown() {
		return
	}
	var failures, details []string
	if o := p.judged.objection; o != nil {
		failures = append(failures, o.Reason)
	}
	for _, e := range p.judged.failures() {
		failures, details = append(failures, fmt.Sprintf("`%s` %s", e.Command, e.Status())), append(details, e.Excerpt)
	}
	for _, j := range p.judged.rejections() {
		failures = append(failures, fmt.Sprintf("a judge rejected %q", j.Criterion))
	}
	try.Failure = text.Shorten(text.Line(strings.Join(failures, "; ")), 300)
	if p.Started.Persist {
		try.likeness = sha256.Sum256([]byte(passing().ReplaceAllString(strings.Join(slices.Concat(failures, details), "\n"), "")))
	}
	p.tries = append(p.tries, try)
}

func (p *Progress) onAdvised(a Advised) {
	if i := slices.IndexFunc(p.tries, func(t Try) bool { return t.Attempt == a.Attempt }); i >= 0 {
		p.tries[i].Advice, p.tries[i].advised = a.Advice, true
	}
}

// persist changes course once the agent has failed in the same way twice: by the strategist's
// advice, else by the next agent. With neither left, a third such failure ends the run.
func (p *prover) persist(ctx context.Context) error {
	if !p.Started.Persist || !p.turnedDown() || len(p.tries) == 0 || p.tried {
		return nil
	}
	last := p.tries[len(p.tries)-1]
	alike := slices.DeleteFunc(slices.Clone(p.tries), func(t Try) bool { return t.likeness != last.likeness || t.Agent != p.Started.Agent })
	switch {
	case len(alike) < 2 || last.Advice != "":
		return nil
	case p.Started.Strategist != "" && !slices.ContainsFunc(alike, func(t Try) bool { return t.advised }):
		if err := p.strategise(ctx, last); err != nil {
			return err
		}
		return p.persist(ctx)
	case len(alike) == 2 && p.Started.Successor == "":
		return nil
	}
	halt := &session.Halt{Outcome: session.Unverified, Reason: fmt.Sprintf("stuck, as it failed in the same way %d times: %s", len(alike), last.Failure)}
	return spent{hint.With(halt, "Tell the agent what it is missing, or give the work to another.")}
}

func (p *prover) strategise(ctx context.Context, last Try) error {
	briefing, err := p.brief(ctx, 0)
	if err != nil {
		return err
	}
	for _, j := range p.judged.rejections() {
		briefing += "\n" + j.Complaint()
	}
	c := Consultation{
		Role: "strategist", Instructions: strategistInstructions, Model: p.Started.Strategist,
		Question: fmt.Sprintf("%s\n\n## The failure that came twice\n\n%s", briefing, last.Failure),
	}
	ended, err := p.consult(ctx, &c, p.Started.Run, last.Attempt)
	if err != nil {
		return err
	}
	advised := Advised{Attempt: last.Attempt, Session: c.Session, Reason: ended.Reason}
	if ended.Outcome == session.Completed {
		advised.Advice = text.Shorten(strings.TrimSpace(ended.Answer), maxAdvice)
	}
	return p.record(ctx, advised)
}

// advice returns what the agent is told of the strategist's word on its latest attempt.
func (p *prover) advice() string {
	if n := len(p.tries); n > 0 && p.tries[n-1].Advice != "" {
		return "\n" + session.Relayed("You have failed in this way twice, so a strategist has looked at it afresh", p.tries[n-1].Advice) + "\n"
	}
	return ""
}
