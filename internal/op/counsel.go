package op

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/roster"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/shape"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
)

// The limits of what is judged.
const (
	MaxCriteria  = 20
	MaxCriterion = 2000 // bytes
	MaxJudges    = 5
	// maxCounselSteps bounds the model calls of one judge or strategist.
	maxCounselSteps = 40
	// persistentAttempts is the default of a run that goes round until it is stuck.
	persistentAttempts = 25
)

// ProofOptions say what is asked of the work beside its checks, and who decides that.
type ProofOptions struct {
	Criteria     []string `json:"criteria,omitempty" flag:"criterion" value:"TEXT" doc:"a statement that a judge must accept, once the checks pass; repeatable"`
	Judges       *int     `json:"judges,omitempty" value:"N" doc:"how many judges must all accept (default: one for each judge model)"`
	JudgeModels  []string `json:"judge_models,omitempty" flag:"judge-model" value:"MODEL" doc:"a model that judges; repeatable (default: the agent's)"`
	OutputSchema string   `json:"output_schema,omitempty" cli:"or-file" value:"FILE" doc:"a JSON Schema that the answer must fit: its text, or on the command line its file"`
	Strict       bool     `json:"strict,omitempty" doc:"turn down work that deletes, skips or weakens a test, or edits what runs the checks"`
	MayChange    []string `json:"may_change,omitempty" value:"GLOB" doc:"paths that --strict lets pass; repeatable"`
	Persist      bool     `json:"persist,omitempty" doc:"go round until the work is verified, capped or stuck, with a strategist for a failure that comes twice"`
	Strategist   string   `json:"strategist_model,omitempty" value:"MODEL" doc:"the strategist's model (default: the agent's)"`
}

func (o *ProofOptions) check() error {
	switch {
	case len(o.Criteria) > MaxCriteria || len(o.MayChange) > MaxRules:
		return hint.Invalidf("a run takes at most %d criteria, and %d paths that may change", MaxCriteria, MaxRules)
	case o.Judges != nil && (*o.Judges < 1 || *o.Judges > MaxJudges), len(o.JudgeModels) > MaxJudges:
		return hint.Invalidf("a run has from 1 to %d judges", MaxJudges)
	}
	for i, criterion := range o.Criteria {
		if o.Criteria[i] = strings.TrimSpace(criterion); o.Criteria[i] == "" || len(criterion) > MaxCriterion {
			return hint.With(hint.Invalidf("a criterion has from 1 to %d bytes", MaxCriterion), `State what must be true: --criterion "The README explains the new flag"`)
		}
	}
	for _, glob := range o.MayChange {
		if _, err := config.ParseProtect(glob); err != nil {
			return hint.Invalidf("--may-change: %w", err)
		}
	}
	if o.OutputSchema != "" {
		if _, err := shape.Parse(o.OutputSchema); err != nil {
			return hint.Invalidf("--output-schema: %w", err)
		}
	}
	return nil
}

// planCounsel seats the run's judges and strategist, and finds a model that can't be used
// before the work is paid for. A run does without a strategist that nobody has named.
func (l *launch) planCounsel(ctx context.Context, run *verify.RunStarted, h hire) (err error) {
	set := l.ws.settings.Goal
	if named := cmp.Or(l.Strategist, set.StrategistModel); run.Persist && (named != "" || l.counselModel(h) != "") {
		if run.Strategist, err = l.seat(ctx, cmp.Or(named, l.counselModel(h)), run.Caps); err != nil && named != "" {
			return fmt.Errorf("the strategist: %w", err)
		} else if err != nil {
			run.Strategist, l.notes = "", append(l.notes, "There is no strategist: "+err.Error())
		}
	}
	if len(run.Criteria) == 0 {
		return nil
	}
	models := orElse(l.JudgeModels, set.JudgeModels, []string{l.counselModel(h)})
	for i := range min(*cmp.Or(l.Judges, new(max(set.Judges, len(models)))), MaxJudges) {
		name, err := l.seat(ctx, models[i%len(models)], run.Caps)
		if err != nil {
			return hint.With(fmt.Errorf("the judge of the criteria: %w", err), "%s\nName its model with --judge-model.", hint.Of(err))
		}
		run.Judges = append(run.Judges, name)
	}
	return nil
}

// counselModel is the one that judges and advises where none is named. A script has no
// use for a model, so one that is given with it is theirs.
func (l *launch) counselModel(h hire) string {
	if h.client != nil {
		return h.model
	}
	if _, err := config.ParseModel(l.Model); err == nil && l.pin.Driver == config.ScriptDriver {
		return l.Model
	}
	return l.ws.settings.Model
}

// baseURLOf returns the run's base URL if a model is served there too.
func (l *launch) baseURLOf(model string) string {
	if provider(model) != provider(l.Model) {
		return ""
	}
	return l.BaseURL
}

// seat returns the full name of a model that can be called within the caps.
func (l *launch) seat(ctx context.Context, model string, caps session.Caps) (string, error) {
	client, err := connect.Open(ctx, connect.Choice{Model: model, BaseURL: l.baseURLOf(model)}, l.ws.settings.Providers, l.keys.getenv)
	if err != nil {
		return "", err
	}
	return client.Name(), cmp.Or(meterable(client.Unpriced(), caps), l.priced(client.Unpriced(), caps))
}

// addAids gives the verifier what it needs beside the agent.
func (o outfitter) addAids(_ context.Context, k *kit) error {
	k.aids.Consult = o.consult
	if o.task != nil {
		// A title that the agent has given the task is a claim of its own.
		k.aids.Request = strings.TrimSpace(cmp.Or(o.task.Delegation.FirstTitle, o.task.Title) + "\n\n" + o.task.Description)
	}
	if o.task != nil && o.task.Planning() {
		k.aids.Vet = o.vetPlan
	}
	if o.lineage.isCounsel() {
		k.aids.Vet = o.lineage.counsel.Vet
	}
	return nil
}

// consult runs a judge or a strategist as a child session.
func (o outfitter) consult(ctx context.Context, c verify.Consultation) (verify.RunEnded, error) {
	err := o.Store.Masking(o.keys.masker).Write(ctx, func(tx *store.Tx) error {
		if s, err := store.Optional(session.Find(tx.Reader, c.Session)); err != nil || s.ID != "" {
			return err
		}
		a := roster.Counsel(c.Role, c.Instructions)
		options := o.childOptions(a, planMode, "")
		options.Model, options.BaseURL, options.Fallbacks, options.Thinking = c.Model, o.baseURLOf(c.Model), nil, ""
		options.OutputSchema, options.MaxTurns = c.Schema, new(maxCounselSteps)
		if err := o.bear(tx, c.Session, "The "+c.Role+" of: "+o.run.Title, a, options); err != nil {
			return err
		}
		_, err := session.Post(tx, c.Session, session.UserMessage{Source: session.FromAgent, By: "reeve", Text: c.Question})
		return err
	})
	if err != nil {
		return verify.RunEnded{}, err
	}
	lin := &lineage{parent: o.launch, files: o.files, gate: &gate.Parent{Gate: o.gate, Runner: o.runner, Child: c.Role}, caps: o.run.Caps, counsel: &c}
	return lin.runChild(ctx, c.Session)
}

// isCounsel reports whether the session is a judge's or a strategist's. It gets nothing
// that the agent could have written for it: no notes, skills or instruction files.
func (lin *lineage) isCounsel() bool { return lin != nil && lin.counsel != nil }

// isJudge is isCounsel, and true too of the judge that compares a task's ways.
func (l *launch) isJudge() bool {
	return l.lineage.isCounsel() || l.task != nil && l.task.Role == board.JudgeRole
}
