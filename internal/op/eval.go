package op

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/eval"
	"reeve/internal/work/study"
	"reeve/internal/work/verify"
)

// The limits of an evaluation.
const (
	MaxEvalTasks = 5000
	MaxEvalDepth = 20_000
	MaxEntrants  = 16
)

const evalsPath = "/v1/evals"

func evalOps() []Operation {
	return Evals().and(ListEvals(), EvalPredictions(), EvalTasks(), EvalPatch())
}

// EvalInput says whom to evaluate, and on what.
type EvalInput struct {
	Agents []string `json:"agent,omitempty" value:"NAME" doc:"an agent to evaluate: a name (default builtin), acp:COMMAND or script:COMMAND; repeatable"`
	Models []string `json:"model,omitempty" value:"MODEL" doc:"a model to evaluate each agent with; repeatable"`
	Verify []string `json:"verify,omitempty" value:"COMMAND" doc:"a command that runs the tests, in which {files}, {tests}, {fail_to_pass} and {pass_to_pass} are filled in; repeatable"`
	Count  *int     `json:"count,omitempty" value:"N" doc:"how many tasks to keep (default 10 from history, and all of a file)"`

	From  string `json:"from,omitempty" value:"COMMIT" doc:"the newest commit to make a task of (default HEAD)"`
	Depth *int   `json:"depth,omitempty" value:"N" doc:"how many commits to look through (default 200)"`

	Tasks     string   `json:"tasks,omitempty" value:"FILE" doc:"take the tasks from this SWE-bench JSONL file, and not from history"`
	Instances []string `json:"instance,omitempty" value:"ID" doc:"only this instance of the file; repeatable"`
	Repos     string   `json:"repos,omitempty" value:"DIR" doc:"the folder with clones of the file's repositories (default: the repository that you are in)"`
	NoScore   bool     `json:"no_score,omitempty" doc:"run no tests, and only collect predictions for SWE-bench's own harness"`

	Protect  []string `json:"protect,omitempty" value:"GLOB" doc:"paths that are scored as the task has them, as tests are; repeatable"`
	Hide     []string `json:"hide,omitempty" value:"PATH" doc:"another place that holds the answers, to hide from the agents; repeatable"`
	Parallel *int     `json:"parallel,omitempty" value:"N" doc:"how many attempts to make at once (default 4)"`
	StudyOptions
	Watched
}

// Evals returns the operations that evaluations have as any study does.
func Evals() StudyOps[EvalInput, eval.Evaluation] {
	return studyOps(studyKind[EvalInput, eval.Evaluation]{
		Kind: study.Evaluation, path: evalsPath, name: "an evaluation", piece: "attempt", found: (*Node).foundEval, show: (*Node).showEval,
		does:  "Measure agents on tasks made from a repository's history, or on SWE-bench's",
		shows: "Show an evaluation's scores, its attempts, and why each task was dropped",
	})
}

// An EvalBrief is an evaluation without its tasks and attempts.
type EvalBrief struct {
	study.Standing
	Scores []eval.Score `json:"scores"`
}

// ListEvals lists evaluations, newest first.
func ListEvals() Op[Paging, Page[EvalBrief]] {
	return define(func(n *Node, ctx context.Context, in Paging) (Page[EvalBrief], error) {
		return listStudies(n.Store.Read(ctx), study.Evaluation, in, func(id string) (EvalBrief, error) {
			e, err := n.showEval(ctx, StudyID{id})
			return EvalBrief{e.Standing, e.Scores}, err
		})
	}, Spec{Name: "eval list", Summary: "List evaluations", Route: "GET " + evalsPath, Scope: access.Read})
}

func (n *Node) showEval(ctx context.Context, in StudyID) (e eval.Evaluation, err error) {
	id, err := study.Evaluation.Find(n.Store.Read(ctx), in.ID)
	if err != nil {
		return e, err
	}
	if e, err = eval.Read(n.Store.Read(ctx), id); err != nil {
		return e, err
	}
	err = n.settle(ctx, &e.Standing)
	return e, err
}

// EntrantInput names one of an evaluation's agents.
type EntrantInput struct {
	StudyID
	Agent string `json:"agent,omitempty" value:"NAME" doc:"which agent, by its name or its number, if there are several"`
}

const jsonLines = "application/jsonl"

// EvalPredictions writes an agent's patches for SWE-bench's harness.
func EvalPredictions() Op[EntrantInput, Document] {
	return define(func(n *Node, ctx context.Context, in EntrantInput) (Document, error) {
		e, errShow := n.showEval(ctx, in.StudyID)
		by, err := e.Plan.Entrant(in.Agent)
		return Document{jsonLines, func(w io.Writer) error { return eval.Shelf{Shelf: n.shelfOf(e.ID)}.WritePredictions(w, e, by) }}, cmp.Or(errShow, err)
	}, Spec{Name: "eval predictions", Summary: "Write an agent's patches in SWE-bench's predictions format", Route: "GET " + evalsPath + "/{id}/predictions", Scope: access.Read})
}

// EvalTasks writes the tasks that an evaluation kept. They are a repository's history, in which a
// patch can hold a secret that no masking finds, so this takes the scope of a backup.
func EvalTasks() Op[StudyID, Document] {
	return define(func(n *Node, ctx context.Context, in StudyID) (Document, error) {
		e, err := n.showEval(ctx, in)
		if err != nil {
			return Document{}, err
		}
		masker, err := n.maskerAt(ctx, e.Dir)
		return Document{jsonLines, func(w io.Writer) error { return eval.Shelf{Shelf: n.shelfOf(e.ID)}.WriteTasks(w, e, masker.MaskKnown) }}, err
	}, Spec{Name: "eval tasks", Summary: "Write the tasks that were kept as SWE-bench JSONL, with their answers", Route: "GET " + evalsPath + "/{id}/tasks", Scope: access.Admin})
}

// EvalPatchInput names an attempt.
type EvalPatchInput struct {
	EntrantInput
	Task string `json:"task" arg:"TASK" doc:"the task's id"`
}

// EvalPatch writes what an attempt changed.
func EvalPatch() Op[EvalPatchInput, Document] {
	return define(func(n *Node, ctx context.Context, in EvalPatchInput) (Document, error) {
		e, errShow := n.showEval(ctx, in.StudyID)
		by, err := e.Plan.Entrant(in.Agent)
		if err := cmp.Or(errShow, err); err != nil {
			return Document{}, err
		}
		a := e.Grid().At(strings.TrimSpace(in.Task), by.Name)
		if !a.Scored {
			return Document{}, hint.With(hint.NotFound.Refusef("that agent has finished no task %.80q", in.Task), "See the tasks with: reeve eval show %s", e.ID)
		}
		patch, err := n.shelfOf(e.ID).Patch(a.Session)
		return plainText(patch), err
	}, Spec{Name: "eval patch", Summary: "Write what an agent changed in one task", Route: "GET " + evalsPath + "/{id}/patch", Scope: access.Read})
}

func plainText(data []byte) Document {
	return Document{"text/plain; charset=utf-8", func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}}
}

func (n *Node) shelfOf(id string) study.Shelf { return study.Shelf{Data: n.Home.Data, ID: id} }

func (in EvalInput) check() error {
	switch {
	case in.Tasks != "" && (in.From != "" || in.Depth != nil):
		return hint.Invalidf("--from and --depth are for history, and not for --tasks")
	case in.Tasks == "" && (len(in.Instances) > 0 || in.Repos != "" || in.NoScore):
		return hint.Invalidf("--instance, --repos and --no-score need --tasks")
	case in.Tasks == "" && slices.ContainsFunc(in.Verify, eval.NamesTests):
		return hint.With(hint.Invalidf("only a task from --tasks has the names of its tests"), "For a commit's test files, use {files}.")
	case in.NoScore && len(in.Verify) > 0:
		return hint.Invalidf("give --verify or --no-score, not both")
	case max(len(in.Agents), 1)*max(len(in.Models), 1) > MaxEntrants:
		return hint.Invalidf("an evaluation takes at most %d pairs of agent and model", MaxEntrants)
	case len(in.Hide) > MaxRules || len(in.Instances) > MaxEvalTasks:
		return hint.Invalidf("an evaluation takes at most %d of --hide, and %d of --instance", MaxRules, MaxEvalTasks)
	}
	return cmp.Or(inRange("count", in.Count, 1, MaxEvalTasks), inRange("depth", in.Depth, 1, MaxEvalDepth), inRange("parallel", in.Parallel, 1, MaxParallel))
}

// foundEval records an evaluation, once it has found nothing wrong with it.
func (n *Node) foundEval(ctx context.Context, in EvalInput, served bool) (string, error) {
	if err := in.check(); err != nil {
		return "", err
	}
	p, err := n.propose(ctx, study.Evaluation, in.StudyOptions)
	if err != nil {
		return "", err
	}
	plan := eval.Planned{
		Root: p.site.root, Subfolder: p.subfolder, Protect: union(p.site.settings.Protect, in.Protect), Parallel: *cmp.Or(in.Parallel, &p.site.settings.Board.Parallel),
	}
	if !in.NoScore {
		if plan.Checks, err = p.checks(in.Verify); err != nil {
			return "", err
		} else if len(plan.Checks) == 0 {
			return "", hint.With(hint.Invalidf("nothing says how to run the tests"), "Give the command, as in: --verify %q", cmp.Or(verify.Suggest(p.Dir), "make test"))
		}
	}
	for _, path := range in.Hide {
		if path = p.path(path); !fspath.Exists(path) {
			return "", hint.Invalidf("--hide: %s does not exist", path)
		}
		plan.Hide = append(plan.Hide, path)
	}
	if err := p.enter(ctx, in, &plan); err != nil {
		return "", err
	}
	title := "History of " + filepath.Base(plan.Root)
	if in.Tasks == "" {
		plan.Count, plan.Depth = *cmp.Or(in.Count, new(10)), *cmp.Or(in.Depth, new(200))
		plan.Head, err = p.commit(ctx, in.From)
	} else {
		title, err = filepath.Base(in.Tasks), p.stock(in, &plan)
	}
	if err != nil {
		return "", err
	}
	return p.found(ctx, title, served, plan)
}

// path returns the real one that a person means.
func (p *draftStudy) path(typed string) string {
	if !filepath.IsAbs(typed) {
		typed = filepath.Join(p.Dir, typed)
	}
	return fspath.Real(filepath.Clean(typed))
}

// enter lists each agent with each model.
func (p *draftStudy) enter(ctx context.Context, in EvalInput, plan *eval.Planned) error {
	for _, agent := range orElse(in.Agents, []string{config.BuiltinAgent}) {
		for _, model := range orElse(in.Models, []string{""}) {
			l, err := p.audition(ctx, Options{Agent: agent, Model: model, Verify: plan.Checks, Protect: in.Protect})
			if err != nil {
				return err
			}
			if plan.Unsealed = strings.EqualFold(in.Mode, string(rules.FullMode)); !plan.Unsealed {
				if err := l.confine(ctx); err != nil {
					return err
				}
			}
			e := eval.Entrant{Name: text.Dotted(text.Line(l.pin.Name), l.Model), Agent: l.pin.Name, Model: l.Model}
			if slices.ContainsFunc(plan.Entrants, func(other eval.Entrant) bool { return strings.EqualFold(other.Name, e.Name) }) {
				return hint.Invalidf("%s is named twice", text.Shorten(e.Name, 80))
			}
			if e.Options, err = json.Marshal(l.Options); err != nil {
				return err
			}
			plan.Entrants = append(plan.Entrants, e)
		}
	}
	return nil
}

// confine fixes a mode in which nothing leaves the sandbox, whatever the settings say now or later.
func (l *launch) confine(ctx context.Context) error {
	if l.Mode != "" && !strings.EqualFold(l.Mode, string(rules.SandboxedMode)) {
		return hint.With(hint.Invalidf("an evaluation can't run in %s mode", l.Mode), "Nobody answers its asks, and no model may let an agent out. Leave out --mode.")
	}
	// That may be looser than the settings' mode, and a server makes the runs as the owner.
	l.Mode, l.in.Mode = string(rules.SandboxedMode), string(rules.SandboxedMode)
	if err := l.checkWidening(ctx); err != nil {
		return err
	}
	_, support, err := l.gate(ctx, l.ws, l.RuleOptions, l.ws.root)
	if err == nil && support.Level == sandbox.None {
		err = hint.With(hint.Invalidf("there is no sandbox, so an agent could read the answers"),
			"See: reeve doctor\nTo go on all the same, with results that say so, add --mode full.")
	}
	return err
}

// stock reads a file of instances, and keeps those that are wanted with the evaluation.
func (p *draftStudy) stock(in EvalInput, plan *eval.Planned) (err error) {
	plan.File, plan.Count = p.path(in.Tasks), *cmp.Or(in.Count, new(MaxEvalTasks))
	plan.Hide = append(plan.Hide, plan.File)
	if in.Repos != "" {
		if plan.Repos, err = folder(p.Dir, in.Repos); err != nil {
			return err
		}
		plan.Hide, plan.Subfolder = append(plan.Hide, fspath.Real(plan.Repos)), ""
	} else if !p.source.IsRepository() {
		return hint.With(hint.Invalidf("%s is not in a git repository", p.Dir), "Run this in the tasks' repository, or name a folder of clones with --repos.")
	}
	if info, err := os.Stat(plan.File); err != nil || !info.Mode().IsRegular() {
		return hint.Invalid(cmp.Or(err, fmt.Errorf("%s is not a file", plan.File)))
	}
	file, err := os.Open(plan.File)
	if err != nil {
		return hint.Invalid(err)
	}
	defer func() { _ = file.Close() }()
	return eval.Shelf{Shelf: p.shelfOf(p.id)}.Stock(text.Line(in.Tasks), file, in.Instances)
}
