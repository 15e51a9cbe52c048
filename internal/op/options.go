package op

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/callback"
	"reeve/internal/agent/gate"
	"reeve/internal/agent/roster"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// The limits of a run's input.
const (
	MaxPrompt   = 1 << 20 // bytes
	MaxChecks   = 100
	MaxAttempts = 100
)

// Options are what a person may choose for a run. One that is left unset comes
// from the session's last run, or else from the settings.
type Options struct {
	Agent          string   `json:"agent,omitempty" value:"NAME" doc:"the agent that does the work: a name (default builtin), acp:COMMAND or script:COMMAND"`
	FallbackAgents []string `json:"fallback_agent,omitempty" value:"NAME" doc:"an agent that takes over when the quota or attempts of the one before it are spent; repeatable"`
	AgentMode      string   `json:"agent_mode,omitempty" value:"ID" doc:"keep an ACP agent in this mode of its own, even one in which it does not ask"`
	Model          string   `json:"model,omitempty" value:"MODEL" doc:"the model, as PROVIDER/MODEL, or as another agent names it"`
	BaseURL        string   `json:"base_url,omitempty" value:"URL" doc:"where the model is served"`
	Fallbacks      []string `json:"fallback_model,omitempty" value:"MODEL" doc:"a model to turn to when the one before it fails; repeatable"`
	Thinking       string   `json:"thinking,omitempty" value:"EFFORT" doc:"how hard the model thinks: off, minimal, low, medium, high or max"`

	Verify        []string `json:"verify,omitempty" value:"COMMAND" doc:"a command that must pass; repeatable"`
	VerifyTimeout string   `json:"verify_timeout,omitempty" value:"TIME" doc:"how long each check may take (default 10m)"`
	Attempts      *int     `json:"attempts,omitempty" value:"N" doc:"times that the agent may try against the checks (default 3)"`
	AllowEmpty    bool     `json:"allow_empty,omitempty" doc:"count passing checks even though nothing changed"`
	Protect       []string `json:"protect,omitempty" value:"GLOB" doc:"paths that are put back as they were before the checks run; repeatable"`
	RedGreen      bool     `json:"red_green,omitempty" doc:"require a new test that fails without the change"`
	ProofOptions

	Worktree bool     `json:"worktree,omitempty" doc:"work in a checkout of its own, from HEAD, and leave the result as a branch"`
	Copy     []string `json:"copy,omitempty" value:"PATH" doc:"a file to copy into that checkout, such as .env; repeatable"`
	Setup    string   `json:"setup,omitempty" value:"COMMAND" doc:"a command that makes that checkout ready, such as npm ci"`
	Cleanup  string   `json:"cleanup,omitempty" value:"COMMAND" doc:"a command that runs in that checkout before it is deleted"`

	Needs    []string `json:"needs,omitempty" value:"LABEL" doc:"leave it to a worker that has this label; repeatable"`
	Executor string   `json:"executor,omitempty" value:"NAME" doc:"where commands run: a container or a host from the settings, or local"`

	RuleOptions
	OnAsk string `json:"on_ask,omitempty" value:"CHOICE" doc:"with no terminal: deny and go on (the default), wait for an answer (the default when detached), or stop"`

	CallerTools []callback.CallerTool `json:"caller_tools,omitempty" cli:"-" doc:"tools that run in your own program: each call is a caller.called event, and waits for its result"`

	CapOptions
}

// CapOptions are the caps that a person chose.
type CapOptions struct {
	MaxTurns *int     `json:"max_turns,omitempty" value:"N" doc:"cap on model calls"`
	MaxCost  *float64 `json:"max_cost,omitempty" value:"USD" doc:"cap on cost, in US dollars"`
	Timeout  string   `json:"timeout,omitempty" value:"TIME" doc:"cap on time, such as 30m"`
}

// check refuses options that make no sense, and tidies the spelling of the rest.
func (o *Options) check() error {
	o.OnAsk = strings.ToLower(o.OnAsk)
	switch {
	case !slices.Contains([]gate.OnAsk{"", gate.DenyOnAsk, gate.WaitOnAsk, gate.StopOnAsk}, gate.OnAsk(o.OnAsk)):
		return hint.Invalidf("--on-ask must be deny, wait or stop, not %.40q", o.OnAsk)
	case max(len(o.Allow), len(o.Ask), len(o.Deny), len(o.Copy), len(o.Protect), len(o.Fallbacks), len(o.FallbackAgents)) > MaxRules:
		return hint.Invalidf("a run takes at most %d rules of each kind, files to copy and fallbacks", MaxRules)
	case len(o.Needs) > MaxNodeLabels:
		return hint.Invalidf("a run needs at most %d labels", MaxNodeLabels)
	case checkNodeLabels(o.Needs) != nil:
		return checkNodeLabels(o.Needs)
	case len(o.Verify) > MaxChecks:
		return hint.Invalidf("a run takes at most %d checks", MaxChecks)
	case slices.ContainsFunc(o.Verify, func(command string) bool { return strings.TrimSpace(command) == "" }):
		return hint.With(hint.Invalidf("--verify is empty"), "An empty command always passes. Give the one that runs the tests.")
	case o.Attempts != nil && (*o.Attempts < 1 || *o.Attempts > MaxAttempts):
		return hint.Invalidf("--attempts must be from 1 to %d", MaxAttempts)
	case o.MaxTurns != nil && *o.MaxTurns < 1:
		return hint.Invalidf("--max-turns must be 1 or more")
	case o.MaxCost != nil && (!(*o.MaxCost > 0) || math.IsInf(*o.MaxCost, 0)):
		return hint.Invalidf("--max-cost must be an amount above 0")
	}
	if o.Executor != "" {
		var err error
		if o.Executor, err = config.ParseExecutorName(o.Executor); err != nil {
			return err
		}
	}
	for _, glob := range o.Copy {
		if err := fspath.CheckGlob(glob); err != nil {
			return hint.Invalidf("--copy: %w", err)
		}
	}
	for _, glob := range o.Protect {
		if _, err := config.ParseProtect(glob); err != nil {
			return hint.Invalidf("--protect: %w", err)
		}
	}
	if _, err := duration("--timeout", o.Timeout, 0); err != nil {
		return err
	}
	if _, err := duration("--verify-timeout", o.VerifyTimeout, 0); err != nil {
		return err
	}
	return cmp.Or(callback.Check(o.CallerTools), o.ProofOptions.check())
}

// anchor makes a script's path hold from any folder.
func (o *Options) anchor(dir string) {
	models := []*string{&o.Model, &o.Strategist}
	for i := range o.JudgeModels {
		models = append(models, &o.JudgeModels[i])
	}
	for _, model := range models {
		if name, path, _ := strings.Cut(*model, "/"); strings.EqualFold(name, "scripted") && path != "" && !filepath.IsAbs(path) {
			*model = "scripted/" + filepath.Join(dir, path)
		}
	}
}

// over lays o over the options that a session has.
func (o Options) over(merged Options) (Options, error) {
	// The model that was chosen for one agent is not another's.
	if o.Agent != "" && !strings.EqualFold(o.Agent, cmp.Or(merged.Agent, string(roster.Builtin))) {
		merged.Model, merged.BaseURL, merged.AgentMode = "", "", ""
	}
	if o.Model != "" && provider(o.Model) != provider(merged.Model) {
		merged.BaseURL = ""
	}
	if len(o.CallerTools) > 0 {
		merged.CallerTools = nil // Or new schemas would be decoded into the old.
	}
	// A new rule never lifts an earlier one.
	o.Allow, o.Ask, o.Deny = union(merged.Allow, o.Allow), union(merged.Ask, o.Ask), union(merged.Deny, o.Deny)
	o.Protect = union(merged.Protect, o.Protect)
	chosen, err := json.Marshal(o)
	if err != nil {
		return o, err
	}
	err = json.Unmarshal(chosen, &merged)
	return merged, err
}

func provider(model string) string {
	name, _, _ := strings.Cut(model, "/")
	return strings.ToLower(name)
}

func (o CapOptions) resolve(settings config.Caps) (session.Caps, error) {
	timeout, err := duration("--timeout", o.Timeout, settings.Timeout)
	return session.Caps{
		MaxCalls:  *cmp.Or(o.MaxTurns, &settings.MaxTurns),
		MaxCost:   *cmp.Or(o.MaxCost, &settings.MaxCost),
		TimeoutMS: timeout,
	}, err
}

// duration returns, in milliseconds, the time given for a flag, or else unset.
func duration(flag, given string, unset time.Duration) (int64, error) {
	if given == "" {
		return unset.Milliseconds(), nil
	}
	d, err := config.ParseDuration(given)
	if err == nil && d < time.Millisecond {
		err = fmt.Errorf("%q is no time at all", given)
	}
	if err != nil {
		return 0, hint.Invalidf("%s: %w", flag, err)
	}
	return d.Milliseconds(), nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// orElse is cmp.Or for lists.
func orElse(lists ...[]string) []string {
	if i := slices.IndexFunc(lists, func(list []string) bool { return len(list) > 0 }); i >= 0 {
		return lists[i]
	}
	return nil
}
