package op

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/audit"
	"reeve/internal/work/board"
	"reeve/internal/work/optimize"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

// The limits of an optimisation.
const (
	MaxTrials      = 500
	MaxSamples     = 100
	MaxSampleTasks = 20
	maxGoal        = 64 << 10 // bytes, and those of a task or a command
)

const optimizationsPath = "/v1/optimizations"

func optimizeOps() []Operation {
	return Optimizations().and(ListOptimizations(), OptimizationPatch(), OptimizedWorkflow())
}

// OptimizeInput says what to improve, and by what measure.
type OptimizeInput struct {
	Goal     string `json:"goal,omitempty" value:"TEXT" doc:"what to improve, and anything else that the agent should know"`
	Metric   string `json:"metric" value:"COMMAND" doc:"a command whose last line is a number; lower is better"`
	Maximize bool   `json:"maximize,omitempty" doc:"higher is better"`
	Pattern  string `json:"pattern,omitempty" value:"REGEXP" doc:"take the number from the first group of this pattern's last match"`
	Clock    bool   `json:"clock,omitempty" doc:"take the time that the command runs for, in milliseconds"`

	Verify   []string `json:"verify,omitempty" value:"COMMAND" doc:"a command that must pass for a change to be kept; repeatable"`
	Attempts *int     `json:"attempts,omitempty" value:"N" doc:"times that the agent may try against the checks in each trial (default 3)"`
	Protect  []string `json:"protect,omitempty" value:"GLOB" doc:"paths that are put back as they were, as the scripts that the commands run are; repeatable"`
	Editable []string `json:"editable,omitempty" value:"GLOB" doc:"tests, or scripts that the commands run, which the agent may change; repeatable"`

	Trials   *int     `json:"trials,omitempty" value:"N" doc:"how many changes to try (default 10)"`
	Samples  *int     `json:"samples,omitempty" value:"N" doc:"how often to measure each change, and the best so far beside it (default 5)"`
	MinGain  float64  `json:"min_gain,omitempty" value:"PERCENT" doc:"keep no change that gains less than this"`
	Patience *int     `json:"patience,omitempty" value:"N" doc:"stop after so many trials in a row that were not kept"`
	Target   *float64 `json:"target,omitempty" value:"NUMBER" doc:"stop once the metric is this good"`

	Workflow string   `json:"workflow,omitempty" value:"NAME" doc:"change this workflow's prompts, and no code"`
	Tasks    []string `json:"task,omitempty" value:"TEXT" doc:"a sample task to run the prompts on before each measurement; repeatable"`

	Agent string `json:"agent,omitempty" value:"NAME" doc:"the agent that does the work: a name (default builtin), acp:COMMAND or script:COMMAND"`
	Model string `json:"model,omitempty" value:"MODEL" doc:"the model, as PROVIDER/MODEL, or as another agent names it"`
	StudyOptions
	Watched
}

// Optimizations returns the operations that optimisations have as any study does.
func Optimizations() StudyOps[OptimizeInput, optimize.Optimisation] {
	return studyOps(studyKind[OptimizeInput, optimize.Optimisation]{
		Kind: study.Optimisation, path: optimizationsPath, name: "an optimisation", piece: "trial", found: (*Node).foundOptimization, show: (*Node).showOptimization,
		does:  "Have an agent try changes, and keep those that improve a metric by more than its noise",
		shows: "Show and plot every trial of an optimisation",
	})
}

// An OptimizationBrief is an optimisation without its trials.
type OptimizationBrief struct {
	study.Standing
	Result string `json:"result,omitempty"`
	Branch string `json:"branch,omitempty"`
}

// ListOptimizations lists optimisations, newest first.
func ListOptimizations() Op[Paging, Page[OptimizationBrief]] {
	return define(func(n *Node, ctx context.Context, in Paging) (Page[OptimizationBrief], error) {
		return listStudies(n.Store.Read(ctx), study.Optimisation, in, func(id string) (OptimizationBrief, error) {
			o, errRead := optimize.Read(n.Store.Read(ctx), id)
			err := n.settle(ctx, &o.Standing)
			return OptimizationBrief{o.Standing, o.Result(), o.Branch}, cmp.Or(errRead, err)
		})
	}, Spec{Name: "optimize list", Summary: "List optimisations", Route: "GET " + optimizationsPath, Scope: access.Read})
}

func (n *Node) showOptimization(ctx context.Context, in StudyID) (o optimize.Optimisation, err error) {
	id, err := study.Optimisation.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return o, err
	}
	if o, err = optimize.Read(n.Store.Read(ctx), id); err != nil {
		return o, err
	}
	err = cmp.Or(n.settle(ctx, &o.Standing), o.TallyRounds(n.Store.Read(ctx)))
	return o, err
}

// TrialInput names one of an optimisation's trials.
type TrialInput struct {
	StudyID
	Trial string `json:"trial" arg:"TRIAL" doc:"the trial's number"`
}

// OptimizationPatch writes what a trial changed.
func OptimizationPatch() Op[TrialInput, Document] {
	return define(func(n *Node, ctx context.Context, in TrialInput) (Document, error) {
		o, err := n.showOptimization(ctx, in.StudyID)
		if err != nil {
			return Document{}, err
		}
		i, err := strconv.Atoi(strings.TrimSpace(in.Trial))
		if err != nil || i < 1 || i >= len(o.Rounds) || o.Rounds[i].Verdict == "" {
			return Document{}, hint.With(hint.NotFound.Refusef("there is no finished trial %.20q", in.Trial), "See them with: reeve optimize show %s", o.ID)
		}
		patch, err := n.shelfOf(o.ID).Patch(o.Rounds[i].Session)
		return plainText(patch), err
	}, Spec{Name: "optimize patch", Summary: "Write what a trial changed, whether or not that was kept", Route: "GET " + optimizationsPath + "/{id}/patch", Scope: access.Read})
}

// OptimizedWorkflow writes a workflow with its best prompts. Nothing but an import puts those to use.
func OptimizedWorkflow() Op[StudyID, Document] {
	return define(func(n *Node, ctx context.Context, in StudyID) (Document, error) {
		o, err := n.showOptimization(ctx, in)
		if err != nil || o.Plan.Workflow == "" {
			return Document{}, cmp.Or(err, hint.With(hint.Invalidf("%s changes code, and no workflow", o.ID), "See its branch with: reeve optimize show %s", o.ID))
		}
		file, err := optimize.Shelf{Shelf: n.shelfOf(o.ID)}.Workflow(o.Best)
		return plainText(file), err
	}, Spec{Name: "optimize workflow", Summary: "Write the workflow with the best prompts so far", Route: "GET " + optimizationsPath + "/{id}/workflow", Scope: access.Read})
}

func (in OptimizeInput) check() error {
	switch _, errPattern := text.Pattern(in.Pattern); {
	case strings.TrimSpace(in.Metric) == "":
		return hint.With(hint.Invalidf("--metric is missing"), "Give a command that prints a number, as in: --metric 'wc -c < dist/app.js'")
	case slices.ContainsFunc(append([]string{in.Goal, in.Metric, in.Pattern}, in.Tasks...), func(s string) bool { return len(s) > maxGoal }):
		return hint.Invalidf("--goal, --metric, --pattern and --task take at most %d KiB each", maxGoal>>10)
	case errPattern != nil:
		return hint.Invalidf("--pattern: %w", errPattern)
	case in.Pattern != "" && in.Clock:
		return hint.Invalidf("give --pattern or --clock, not both")
	case !(in.MinGain >= 0) || math.IsInf(in.MinGain, 0):
		return hint.Invalidf("--min-gain must be a percentage of 0 or more")
	case in.Target != nil && (math.IsNaN(*in.Target) || math.IsInf(*in.Target, 0)):
		return hint.Invalidf("--target must be a number")
	case len(in.Tasks) > 0 && in.Workflow == "":
		return hint.With(hint.Invalidf("--task needs --workflow"), "To say what to improve in code, use --goal.")
	case len(in.Tasks) > MaxSampleTasks || len(in.Editable) > MaxRules:
		return hint.Invalidf("an optimisation takes at most %d of --task, and %d of --editable", MaxSampleTasks, MaxRules)
	case slices.ContainsFunc(in.Tasks, func(task string) bool { return strings.TrimSpace(task) == "" }):
		return hint.Invalidf("--task is empty")
	}
	for _, glob := range in.Editable {
		if _, err := config.ParseProtect(glob); err != nil {
			return hint.Invalidf("--editable: %w", err)
		}
	}
	return cmp.Or(inRange("trials", in.Trials, 1, MaxTrials), inRange("samples", in.Samples, 2, MaxSamples), inRange("patience", in.Patience, 1, MaxTrials))
}

// foundOptimization records an optimisation, once it has found nothing wrong with it.
func (n *Node) foundOptimization(ctx context.Context, in OptimizeInput, served bool) (string, error) {
	if err := in.check(); err != nil {
		return "", err
	}
	p, err := n.propose(ctx, study.Optimisation, in.StudyOptions)
	if err != nil {
		return "", err
	}
	plan := optimize.Planned{
		Root: p.site.root, Subfolder: p.subfolder, Goal: strings.TrimSpace(in.Goal), Editable: in.Editable, Tasks: in.Tasks,
		Metric: optimize.Metric{Command: in.Metric, Maximize: in.Maximize, Pattern: in.Pattern, Clock: in.Clock},
		Trials: *cmp.Or(in.Trials, new(10)), Samples: *cmp.Or(in.Samples, new(5)), MinGain: in.MinGain, Patience: *cmp.Or(in.Patience, new(0)), Target: in.Target,
	}
	if plan.Base, err = p.commit(ctx, ""); err != nil {
		return "", err
	}
	if plan.Checks, err = p.checks(in.Verify); err != nil {
		return "", err
	} else if len(plan.Checks) == 0 && in.Workflow == "" {
		return "", hint.With(hint.Invalidf("nothing says that the code still works, and broken code is often the fastest"),
			"Give a check, as in: --verify %q", cmp.Or(verify.Suggest(p.Dir), "make test"))
	}
	if err := p.engage(ctx, in, &plan); err != nil {
		return "", err
	}
	plan.Protect = union(in.Protect, p.instruments(plan))
	title := cmp.Or(plan.Goal, "Optimise "+text.Line(in.Metric))
	if in.Workflow != "" {
		if err := p.shelveWorkflow(ctx, in, &plan); err != nil {
			return "", err
		}
		title = cmp.Or(plan.Goal, "Prompts of "+plan.Workflow)
	}
	return p.found(ctx, title, served, plan)
}

// engage settles the agent, and the options of each of its runs.
func (p *draftStudy) engage(ctx context.Context, in OptimizeInput, plan *optimize.Planned) error {
	l, err := p.audition(ctx, Options{Agent: in.Agent, Model: in.Model, Verify: plan.Checks, Protect: in.Protect, Attempts: in.Attempts}, append([]string{in.Metric, in.Goal}, in.Tasks...)...)
	if err != nil {
		return err
	}
	if l.Mode = strings.ToLower(cmp.Or(l.Mode, l.ws.settings.Permissions.Mode)); l.Mode == string(rules.PlanMode) || l.Mode == string(rules.AskMode) {
		return hint.With(hint.Invalidf("in %s mode the agent could change nothing, as nobody answers its asks", l.Mode), "Add --mode sandboxed.")
	}
	plan.Agent, plan.Model = l.pin.Name, l.Model
	plan.Options, err = json.Marshal(l.Options)
	return err
}

// instruments lists, as globs, the scripts that take the measurement and run the checks.
func (p *draftStudy) instruments(plan optimize.Planned) (globs []string) {
	named := append(audit.Programs(plan.Subfolder, plan.Metric.Command), audit.NewSuite(plan.Subfolder, plan.Checks, "").Named()...)
	for _, file := range named {
		if fspath.Exists(filepath.Join(plan.Root, file)) && !verify.Covers(plan.Editable, file) {
			globs = append(globs, fspath.EscapeGlob(file))
		}
	}
	return globs
}

// shelveWorkflow keeps a workflow with the optimisation, as it is at this moment.
func (p *draftStudy) shelveWorkflow(ctx context.Context, in OptimizeInput, plan *optimize.Planned) error {
	d, err := workflow.Find(p.Store.Read(ctx), p.site.settings, in.Workflow)
	if err != nil {
		return err
	}
	if plan.Workflow = d.Name; !d.Does(workflow.StartAgent) {
		return hint.With(hint.Invalidf("the workflow %s has no step that starts an agent", d.Name), "See: reeve workflow show %s", d.Name)
	}
	if len(plan.Tasks) > 0 {
		if plan.Rehearser, err = p.rehearser(ctx, in, *plan, d.Workflow); err != nil {
			return err
		}
	}
	file, err := d.YAML()
	if err != nil {
		return err
	}
	return optimize.Shelf{Shelf: p.shelfOf(p.id)}.KeepWorkflow(optimize.Baseline, file)
}

// rehearser settles what the sample tasks are given, and finds what would keep any step's agent from running.
func (p *draftStudy) rehearser(ctx context.Context, in OptimizeInput, plan optimize.Planned, flow workflow.Workflow) (board.Hand, error) {
	if _, plans := flow.Planning(); plans {
		return board.Hand{}, hint.With(hint.Invalidf("the workflow %s is for goals, and --task makes plain tasks", flow.Name), "Leave out --task, and have the metric read the prompts.")
	}
	given, err := p.terms(Options{Agent: in.Agent, Model: in.Model, Attempts: in.Attempts, Protect: plan.Protect})
	t := board.Task{Dir: p.Dir, Course: board.Course{Flow: flow}}
	if err == nil {
		err = p.chooseFor(ctx, &t, given)
	}
	return board.Hand{Agent: t.Agent, Options: t.Options}, err
}
