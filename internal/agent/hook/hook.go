// Package hook runs people's commands and HTTP calls around what an agent does, with the
// JSON and exit codes of Claude Code. A hook that guards something refuses it by failing. None
// can overrule a deny rule, and what one changes passes the gate as it is then.
package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	// maxAtOnce bounds the hooks of one event that run together, and those in the background.
	maxAtOnce = 8
	// maxWords is how many bytes of what a hook says are passed on.
	maxWords = 10_000
)

// Started is the intent to run a hook.
type Started struct {
	ID    string `json:"id"`
	Event string `json:"event"`
	// Hook is its command or address, and Subject what it is run about.
	Hook    string `json:"hook"`
	File    string `json:"file"`
	Subject string `json:"subject,omitempty"`
}

// A Status says how a hook's run ended.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Blocked Status = "blocked"
	Failed  Status = "failed"
)

// Finished is what came of a hook.
type Finished struct {
	Started
	Status Status `json:"status"`
	// Reason says why it blocked or failed, and Message is what it has for a person.
	Reason     string `json:"reason,omitempty"`
	Message    string `json:"message,omitempty"`
	DurationMS int64  `json:"duration_ms"`
}

func (Started) EventType() string  { return "hook.started" }
func (Finished) EventType() string { return "hook.finished" }

// News words the run for a person, or is "" if there is nothing to tell.
func (f Finished) News() string {
	if f.Status == OK && f.Message == "" {
		return ""
	}
	return text.Dotted(fmt.Sprintf("%s hook %s", f.Event, strings.Replace(string(f.Status), "ok", "says", 1)), f.Reason, f.Message, text.Shorten(f.Hook, 80))
}

// A Runner runs the hooks of one run or task. It is safe for concurrent use.
type Runner struct {
	Hooks []config.Hook
	// Common are the fields of every hook's input.
	Common Input
	// Dir is where commands start, in Box. Root is the top of its workspace.
	Dir, Root string
	Box       *sandbox.Sandbox
	// Policy has the rules that hold for the hosts of HTTP hooks.
	Policy rules.Policy
	// Packs has, by name, the folder of each pack's files and the one for its data.
	Packs map[string][2]string
	// MayAllow lets the person's own hooks answer asks with a yes.
	MayAllow bool
	// Getenv finds the variables of headers.
	Getenv func(string) string
	Masker *secret.Masker
	Record func(context.Context, ...store.Payload) error

	once       sync.Once
	background errgroup.Group
}

// Input is the fields that a hook is given.
type Input map[string]any

// An Occasion is something that hooks may be for.
type Occasion struct {
	Event string
	// Names are what a matcher is tried on. The first is the subject.
	Names []string
	// Action, if there is one, is what a condition is tried on.
	Action rules.Action
	Input  Input
}

// A Verdict is what the hooks of one occasion have said, together.
type Verdict struct {
	// Block, Doubt and Halt are each a reason: to refuse, to ask a person, and to end the turn.
	Block, Doubt, Halt string
	// Failure says how a guarding hook has failed.
	Failure string
	// Allow is set if a hook of the person's own says that nobody need be asked.
	Allow bool
	// Context is for the agent.
	Context string
	// Input and Output, if set, replace a call's.
	Input, Output json.RawMessage
}

func (v *Verdict) add(o Verdict) {
	join := func(to *string, more string) { *to = strings.TrimSpace(*to + "\n" + more) }
	join(&v.Block, o.Block)
	join(&v.Doubt, o.Doubt)
	join(&v.Halt, o.Halt)
	join(&v.Failure, o.Failure)
	join(&v.Context, o.Context)
	if v.Allow = v.Allow || o.Allow; o.Input != nil {
		v.Input = o.Input
	}
	if o.Output != nil {
		v.Output = o.Output
	}
}

// Refusal says why the thing must not go ahead, or is "".
func (v Verdict) Refusal() string { return cmp.Or(v.Failure, v.Block, v.Halt) }

// Unrunnable says why a broken hook fails, and how to mend that.
func Unrunnable(h config.Hook) error {
	fix := `Mend it, or give it "skipInReeve": true`
	if h.Pack != "" {
		fix = "Remove the pack, or install a copy with the hook mended"
	}
	return fmt.Errorf("it can't be run, as %s. %s", h.Broken, fix)
}

// Has reports whether there is any hook for one of the events.
func (r *Runner) Has(events ...string) bool {
	return slices.ContainsFunc(r.Hooks, func(h config.Hook) bool { return slices.Contains(events, h.Event) })
}

// Fire runs the hooks of an occasion. Its error is the ledger's or the context's, never a hook's.
func (r *Runner) Fire(ctx context.Context, o Occasion) (v Verdict, err error) {
	hooks := slices.DeleteFunc(slices.Clone(r.Hooks), func(h config.Hook) bool { return h.Event != o.Event || !h.Matches(o.Names...) || !r.holds(h, o.Action) })
	if len(hooks) == 0 {
		return v, nil
	}
	in := Input{"hook_event_name": o.Event, "cwd": r.Dir, "transcript_path": os.DevNull}
	maps.Copy(in, r.Common)
	maps.Copy(in, o.Input)
	var input strings.Builder
	// A hook may look for && or > in its input without parsing it.
	encoder := json.NewEncoder(&input)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(in); err != nil {
		return v, err
	}
	r.once.Do(func() { r.background.SetLimit(maxAtOnce) })
	var group errgroup.Group
	group.SetLimit(maxAtOnce)
	verdicts := make([]Verdict, len(hooks))
	for i, h := range hooks {
		if h.Async {
			r.background.Go(func() error {
				_, err := r.run(context.WithoutCancel(ctx), h, o, input.String())
				return err
			})
			continue
		}
		group.Go(func() (err error) {
			verdicts[i], err = r.run(ctx, h, o, input.String())
			return err
		})
	}
	err = group.Wait()
	for _, one := range verdicts {
		v.add(one)
	}
	return v, cmp.Or(context.Cause(ctx), err)
}

// holds tries a hook's condition. One that can't be told holds.
func (r *Runner) holds(h config.Hook, a rules.Action) bool {
	if h.If == "" || a.Kind == "" {
		return h.If == ""
	}
	rule, err := rules.Parse(h.Rule(), rules.Deny, rules.Source{})
	p := rules.Policy{Mode: rules.FullMode, Workspace: r.Root, Home: r.Policy.Home, Rules: []rules.Rule{rule}}
	return err != nil || p.Decide(a).Decision != rules.Allow
}

func (r *Runner) run(ctx context.Context, h config.Hook, o Occasion, input string) (Verdict, error) {
	done := Finished{Started: Started{store.NewID(), h.Event, text.Shorten(text.Line(r.Masker.Mask(h.Does())), 300), h.File, cmp.Or(o.Names...)}, Status: OK}
	if err := r.Record(ctx, done.Started); err != nil {
		return Verdict{}, err
	}
	limit := timeout(h)
	timed, cancel := context.WithTimeoutCause(ctx, limit, errors.New("it gave no answer in "+limit.String()))
	defer cancel()
	start, call := time.Now(), r.command
	if h.Broken != "" {
		call = func(context.Context, config.Hook, string) (reply, error) { return reply{}, Unrunnable(h) }
	} else if h.Type == "http" {
		call = r.post
	}
	var v Verdict
	got, err := call(timed, h, input)
	if err == nil {
		v, done.Message, err = got.verdict(h, r.tidy)
	}
	if err != nil {
		done.Status, done.Reason, v = Failed, r.tidy(err.Error()), Verdict{}
		if h.Guards() {
			v.Failure = fmt.Sprintf("the %s hook in %s failed, and so refuses: %s", h.Event, h.File, done.Reason)
		}
	} else if done.Reason = v.Refusal(); done.Reason != "" {
		done.Status = Blocked
	}
	done.DurationMS = time.Since(start).Milliseconds()
	return v, r.Record(context.WithoutCancel(ctx), done)
}

func (r *Runner) tidy(words string) string {
	return text.Ends(strings.TrimSpace(text.Clean(r.Masker.Mask(words))), maxWords)
}

func timeout(h config.Hook) time.Duration {
	switch {
	case h.Seconds > 0:
		return time.Duration(h.Seconds * float64(time.Second))
	case slices.Contains([]string{"Stop", "SubagentStop", "TaskCompleted", "PostToolUse", "SessionStart"}, h.Event):
		return 10 * time.Minute
	case h.Event == "SessionEnd" || h.Event == "StopFailure":
		return 5 * time.Second
	}
	return time.Minute
}

// Settle waits for the hooks in the background, unless ctx ends, and then ends all that any
// hook has left running. More can be fired afterwards.
func (r *Runner) Settle(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = r.Box.Close() })()
	return errors.Join(r.background.Wait(), r.Box.Close())
}
