package op

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/agent/roster"
	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/work/backlog"
	"reeve/internal/work/board"
	"reeve/internal/work/workflow"
)

// draftID stands for the id of a task that is yet to be stored.
const draftID = "draft"

// ownTerms are what a file can give a task, beside its words and links.
type ownTerms struct {
	TaskTerms
	Share bool `json:"share,omitempty"`
}

// fileTerms maps their names to whether they take a list.
func fileTerms() map[string]bool {
	terms := map[string]bool{}
	for _, f := range Fields(reflect.TypeFor[ownTerms]()) {
		if f.Name != "workspace" && f.Name != "dir" && f.Name != "caller_tools" {
			terms[f.Name] = f.Type.Kind() == reflect.Slice
		}
	}
	return terms
}

// draftAll finds each open entry on the board, or drafts it.
func (x *intake) draftAll(ctx context.Context) error {
	var first *backlog.Entry
	fields := Fields(reflect.TypeFor[ownTerms]())
	for _, e := range x.ParentsFirst() {
		parent := x.parentOf(e)
		if e.Standing != backlog.Open || x.mistakes.Full() || parent != nil && x.tasks[parent] == nil {
			continue
		}
		var own ownTerms
		for _, term := range e.Terms {
			f := fields[slices.IndexFunc(fields, func(f Field) bool { return f.Name == term.Name })]
			x.mistakes.At(term.Line, setTerm(reflect.ValueOf(&own).Elem().FieldByIndex(f.Index), term))
		}
		t, err := x.take(ctx, e, own)
		if err != nil && !hint.IsInvalid(err) && hint.KindOf(err) == "" {
			return cmp.Or(ctx.Err(), fmt.Errorf("%s:%d: %w", x.File, e.Line, err))
		}
		if x.mistakes.At(e.Line, err); err != nil {
			continue
		}
		if x.tasks[e] = t; t.isNew && e.Workspace != "" {
			if first = cmp.Or(first, e); first.Workspace != e.Workspace {
				return x.placed(e, hint.With(hint.Invalidf("this task and that on line %d are of different workspaces", first.Line),
					"Export each with --workspace ID, and import it there."))
			}
		}
	}
	return x.mistakes.Err()
}

func setTerm(field reflect.Value, term backlog.Term) (err error) {
	word := term.Values[0]
	switch target := field.Addr().Interface().(type) {
	case *[]string:
		*target = term.Values
	case *string:
		*target = word
	case *bool:
		*target, err = config.ParseBool(word)
	default:
		n, errNumber := strconv.ParseFloat(strings.TrimPrefix(word, "$"), 64)
		if errNumber != nil || json.Unmarshal(strconv.AppendFloat(nil, n, 'f', -1, 64), target) != nil {
			err = hint.With(fmt.Errorf("%.40q is not a number that it takes", word), "Write it as 3 or 1.5, with no unit or comma.")
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", term.Name, err)
	}
	return nil
}

// take lays an entry's terms over its parent's, or else the command's.
func (x *intake) take(ctx context.Context, e *backlog.Entry, own ownTerms) (t *taken, err error) {
	r := x.Store.Read(ctx)
	parent := cmp.Or(x.tasks[x.parentOf(e)], &taken{terms: x.in.TaskTerms})
	if e.Parent != nil && e.Parent.Task != "" {
		if parent.Task, err = board.Find(r, e.Parent.Task); err != nil {
			return nil, err
		}
	}
	t = new(taken)
	if t.terms, err = own.over(parent.terms, parent.ID != ""); err != nil {
		return nil, err
	}
	if t.Task, err = x.earlier(r, e); err != nil || t.ID != "" {
		if title, _, _ := taskWords(e.Title, ""); err == nil && !strings.EqualFold(title, t.Title) {
			x.note(e, "%s is not added: its id is that of %s, %s", quoted(e.Title), t.ID, quoted(t.Title))
		}
		// Its terms have not been checked, so its subtasks go by what the board has.
		t.terms = TaskTerms{Dir: x.in.Dir, NoStart: x.in.NoStart, Land: x.in.Land}
		return t, err
	}
	draft := TaskDraft{Title: e.Title, Description: e.Description, ExternalID: e.ExternalID, Share: own.Share && parent.ID != "", TaskTerms: t.terms}
	if own.Share && e.Parent == nil {
		return nil, hint.Invalidf("share needs a parent")
	}
	if i := slices.IndexFunc(e.After, func(l backlog.Link) bool { return l.Entry != nil && l.Entry.Standing == backlog.Dropped }); i >= 0 {
		draft.NoStart = true
		x.note(e, "%s is not started: it waits for %s, which was given up", quoted(e.Title), quoted(e.After[i].Entry.Title))
	}
	if !x.in.Trust {
		if err := x.refuseWidening(ctx, own.TaskTerms, t.terms, parent.Task); err != nil {
			return nil, err
		}
	}
	t.Task, err = x.draft(ctx, draft, parent.Task)
	if err == nil && own.Base != "" && own.Base != x.in.Base && !slices.Contains(x.bases, own.Base) {
		x.bases = append(x.bases, own.Base)
	}
	t.ID, t.isNew = draftID, true
	return t, err
}

// over lays terms over others. Labels and rules add up. A subtask works where its
// parent does, unless it says otherwise itself.
func (own ownTerms) over(beneath TaskTerms, isSubtask bool) (t TaskTerms, err error) {
	// Laying options over others writes through their lists and pointers.
	data, err := json.Marshal(beneath)
	if err := errors.Join(err, json.Unmarshal(data, &t)); err != nil {
		return t, err
	}
	if isSubtask {
		t.Workspace, t.Repo, t.Base, t.From = "", nil, "", ""
	}
	t.Repo, t.Base, t.From = orElse(own.Repo, t.Repo), cmp.Or(own.Base, t.Base), cmp.Or(own.From, t.From)
	t.Workflow, t.Priority, t.Labels = cmp.Or(own.Workflow, t.Workflow), cmp.Or(own.Priority, t.Priority), append(t.Labels, own.Labels...)
	t.NoStart, t.Land = own.NoStart || t.NoStart, own.Land || t.Land
	t.Options, err = own.Options.over(t.Options)
	return t, err
}

// refuseWidening keeps a file, which anyone may have written, from giving an agent more
// than the command does.
func (x *intake) refuseWidening(ctx context.Context, own, all TaskTerms, parent board.Task) error {
	given, what := x.in.TaskTerms, ""
	lacks := func(have, want []string) bool {
		return slices.ContainsFunc(want, func(s string) bool { return !slices.Contains(have, s) })
	}
	isScripted := func(model string) bool { return provider(model) == "scripted" && model != given.Model }
	switch {
	case lacks(given.Allow, own.Allow):
		what = "add an allow rule"
	case own.BaseURL != "" && own.BaseURL != given.BaseURL:
		what = "set a base URL"
	case own.Land && !given.Land:
		what = "ask for landing"
	case own.AgentMode != "" && own.AgentMode != given.AgentMode:
		what = "set an agent's own mode"
	case own.Executor != "" && !strings.EqualFold(own.Executor, given.Executor):
		what = "choose an executor"
	case lacks(given.Repo, own.Repo):
		what = "name another repository"
	case isScripted(own.Model) || slices.ContainsFunc(own.Fallbacks, isScripted):
		what = "name a scripted model"
	case own.Mode+own.Agent+own.Workflow != "" || len(own.FallbackAgents) > 0, own.CapOptions != CapOptions{}, own.Attempts != nil:
		var err error
		if what, err = x.indirectWidening(ctx, own, all, parent); err != nil {
			return err
		}
	}
	if what == "" {
		return nil
	}
	return hint.With(hint.Invalidf("a backlog file can't %s", what), "Take that out, or give it as a flag. If you have read the file and mean it, add --trust.")
}

// indirectWidening looks at what a file's mode, caps, agents and workflow come to.
func (x *intake) indirectWidening(ctx context.Context, own, all TaskTerms, parent board.Task) (string, error) {
	dir, _, err := x.locate(ctx, all, parent)
	if err != nil {
		return "", err
	}
	l, errSite := x.lookAt(ctx, dir)
	had, err := optionsOf(parent)
	if err := cmp.Or(errSite, err); err != nil {
		return "", err
	}
	w := l.ws
	usual := cmp.Or(x.in.Agent, w.settings.Board.Agent)
	for _, name := range append([]string{cmp.Or(all.Agent, parent.Agent, usual)}, own.FallbackAgents...) {
		a, err := x.resolveAgent(ctx, w, name)
		if err != nil {
			return "", err
		}
		isFiles := a.Source != roster.Given && !strings.EqualFold(name, usual) && !strings.EqualFold(name, parent.Agent)
		most := strings.ToLower(cmp.Or(x.in.Mode, had.Mode, a.Permissions.Mode, w.settings.Permissions.Mode))
		switch {
		case config.LooserMode(strings.ToLower(own.Mode), most):
			return "loosen the mode from " + most, nil
		case isFiles && all.Mode == "" && config.LooserMode(most, w.settings.Permissions.Mode),
			isFiles && all.Executor == "" && a.Executor != "" && a.Executor != w.settings.Executor,
			isFiles && slices.ContainsFunc(a.Rules, func(r config.Rule) bool { return r.Decision == string(rules.Allow) }):
			return fmt.Sprintf("name an agent that may do more (%s)", a.Name), nil
		}
		var itsCaps config.Caps
		if isFiles {
			itsCaps = a.Caps.Over(itsCaps)
		}
		if what, err := x.raisedCap(ctx, w, all.Options, itsCaps); err != nil || what != "" {
			return what, err
		}
	}
	if own.Workflow == "" || strings.EqualFold(own.Workflow, cmp.Or(x.in.Workflow, w.settings.Board.Workflow)) || x.in.Land {
		return "", nil
	}
	flow, err := x.flow(ctx, w, own.Workflow)
	if flow.Does(workflow.Land) {
		return fmt.Sprintf("name a workflow that lands (%s)", flow.Name), err
	}
	return "", err
}

// raisedCap names a cap that is above what the command alone would give a task's run, or
// is "". The options lie over the caps of an agent that the file has chosen.
func (x *intake) raisedCap(ctx context.Context, w site, o Options, agents config.Caps) (string, error) {
	usual, errAgent := x.resolveAgent(ctx, w, cmp.Or(x.in.Agent, w.settings.Board.Agent))
	given, errGiven := x.in.resolve(usual.Caps.Over(w.settings.Caps))
	asked, err := o.resolve(agents)
	if err := cmp.Or(errAgent, errGiven, err); err != nil {
		return "", err
	}
	switch most, attempts := finite(given), *cmp.Or(x.in.Attempts, &w.settings.Attempts); {
	case asked.MaxCost > most.MaxCost:
		return "raise max_cost above " + session.Dollars(most.MaxCost), nil
	case asked.MaxCalls > most.MaxCalls:
		return fmt.Sprint("raise max_turns above ", most.MaxCalls), nil
	case asked.TimeoutMS > most.TimeoutMS:
		return fmt.Sprint("raise timeout above ", time.Duration(most.TimeoutMS)*time.Millisecond), nil
	case o.Attempts != nil && *o.Attempts > attempts:
		return fmt.Sprint("raise attempts above ", attempts), nil
	}
	return "", nil
}
