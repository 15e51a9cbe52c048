package op

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"reeve/internal/agent/desk"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
)

// A reach is the tasks that an agent may name in a call.
type reach string

const (
	ownTask     reach = "its own task"
	ownOrBelow  reach = "its own task, the subtasks under it and its goal"
	ownOrAdded  reach = "its own task and the subtasks that agents added under it"
	added       reach = "the subtasks that agents added under its task"
	children    reach = "the direct subtasks that agents added to its task"
	inWorkspace reach = "the tasks of its workspace"
)

// A Right is an agent's leave to call one operation.
type Right struct {
	reach reach
	// fields are all that it may give, but for the id of a task within reach.
	fields string
	// anySession is set if an agent with no task has it too.
	anySession bool
}

// RightOf returns what an agent may do with an operation. This is the whole list.
func RightOf(a access.Agent, operation string) (r Right, ok bool) {
	const paging = " limit cursor"
	switch operation {
	case "task list":
		r = Right{"", "state step label priority parent search archived" + paging, true}
	case "task show":
		r = Right{inWorkspace, "", true}
	case "task events":
		r = Right{inWorkspace, "after tail type" + paging, true}
	case "task conversation":
		r = Right{inWorkspace, "session" + paging, true}
	case "document list":
		r = Right{inWorkspace, paging, true}
	case "document show":
		r = Right{inWorkspace, "name revision", true}
	case "document history":
		r = Right{inWorkspace, "name" + paging, true}
	case "kv get":
		r = Right{"", "key", true}
	case "kv set":
		r = Right{"", "key value if_revision", true}
	case "kv delete":
		r = Right{"", "key if_revision", true}
	case "kv list":
		r = Right{"", "prefix values" + paging, true}
	case "kv changes", "kv watch":
		r = Right{"", "prefix after" + paging, true}
	case "skill list":
		r = Right{"", paging, true}
	case "skill show":
		r = Right{"", "name", true}
	case "memory search", "knowledge search":
		r = Right{"", "query limit", true}
	case "memory save":
		r = Right{"", "text scope", true}
	case "memory forget":
		r = Right{"", "id", true}
	case "automation list":
		r = Right{"", paging, true}
	case "automation add":
		r = Right{"", "name yaml cron every at tz forge label event task message session request_id", true}
	case "task add":
		if r = (Right{"", "title description after priority labels request_id", true}); a.Task != "" {
			r.fields += " parent share no_start verify protect deny ask role"
		}
	case "task edit":
		r = Right{ownOrAdded, "revision title description priority labels after base repo", false}
	case "task move":
		r = Right{ownOrAdded, "step", false}
	case "document write":
		r = Right{ownOrBelow, "name content revision", false}
	case "task start", "task archive", "task restore":
		r = Right{added, "", false}
	case "task cancel":
		r = Right{children, "", false}
	case "task finish":
		r = Right{ownTask, "summary hand_off", false}
	case "task session":
		r = Right{ownTask, "text request_id", false}
	case "task comment":
		r = Right{inWorkspace, "text request_id", false}
	case "task message":
		r = Right{inWorkspace, "text session delivery request_id", false}
	case "task diff":
		r = Right{ownTask, "turn since_review file stat" + paging, false}
	case "task turns", "walkthrough show":
		r = Right{ownTask, paging, false}
	case "review list":
		r = Right{ownTask, "all" + paging, false}
	case "review finding":
		r = Right{ownTask, "file line side severity text request_id", false}
	case "review reply":
		r = Right{ownTask, "note text", false}
	case "walkthrough write":
		r = Right{ownTask, "steps", false}
	case "ask person":
		r = Right{"", "questions", false}
	case "ask parent":
		r = Right{"", "question", false}
	default:
		return r, false
	}
	return r, r.anySession || a.Task != ""
}

// IsForAgents reports an operation that is of no use to a person.
func IsForAgents(operation string) bool {
	return operation == "ask person" || operation == "ask parent"
}

// Takes reports whether the agent may give a field.
func (r Right) Takes(field string) bool {
	return r.Targets(field) || slices.Contains(strings.Fields(r.fields), field)
}

// Targets reports the field that names the task, which unless given is the agent's own.
func (r Right) Targets(field string) bool { return field == "id" && r.reach != "" }

// Limit says which tasks the right is for, or is "".
func (r Right) Limit() string { return string(r.reach) }

// agentCaller is a session's agent.
func agentCaller(s session.Session) access.Caller {
	name := "the agent of " + cmp.Or(s.Task, "session "+s.ID)
	return access.Caller{
		Name: name, Scopes: []access.Scope{access.Read, access.Run}, Within: []string{sandbox.OwnerMark(s.ID)},
		Agent: &access.Agent{Session: s.ID, Task: s.Task, Workspace: s.Workspace},
	}
}

// agentOf returns the agent that a call is from, or nil for a person.
func agentOf(ctx context.Context) *access.Agent { return access.From(ctx).Agent }

// holdAgent refuses what the caller may not do as an agent, and completes its input.
func (n *Node) holdAgent(ctx context.Context, s Spec, in any) (_ context.Context, err error) {
	if agentOf(ctx) == nil && s.traced() {
		ctx, err = n.unmask(ctx, s)
	}
	a := agentOf(ctx)
	if err != nil || a == nil {
		return ctx, err
	}
	who := access.From(ctx).Name
	right, ok := RightOf(*a, s.Name)
	if !ok {
		return ctx, hint.Forbidden.Refusef("%s may not use `reeve %s`: only a person decides that", who, s.Name)
	}
	if err := n.holdReviewer(ctx, *a, s); err != nil {
		return ctx, err
	}
	if right, err = n.holdRehearsal(ctx, *a, s, right); err != nil {
		return ctx, err
	}
	input := reflect.ValueOf(in).Elem()
	for _, f := range Fields(input.Type()) {
		switch value := input.FieldByIndex(f.Index); {
		case right.Targets(f.Name):
			if value.SetString(cmp.Or(value.String(), a.Task)); err == nil {
				err = right.reach.check(n.Store.Read(ctx), *a, value.String())
			}
		case f.Tag.Get("cli") == "dir":
			value.SetZero()
		case f.Name == "workspace" && (value.IsZero() || value.String() == a.Workspace):
			value.SetString(a.Workspace)
		case !value.IsZero() && !right.Takes(f.Name):
			return ctx, hint.Forbidden.Refusef("%s may not give %s: only a person decides that", who, f.Name)
		}
	}
	return ctx, err
}

// holdRehearsal leaves the agent of a study's task no way to change anything outside that task.
func (n *Node) holdRehearsal(ctx context.Context, a access.Agent, s Spec, right Right) (Right, error) {
	if a.Task == "" || !s.Changes() {
		return right, nil
	}
	switch t, err := board.Find(n.Store.Read(ctx), a.Task); {
	case err != nil || t.Study == "":
		return right, err
	case right.reach == "" && s.Name != "task add":
		return right, hint.With(hint.Forbidden.Refusef("`reeve %s` is not available in this task", s.Name), "Go on without it. Nobody can answer questions.")
	case right.reach == inWorkspace:
		right.reach = ownOrBelow
	}
	right.fields = strings.TrimSuffix(right.fields, " base repo")
	return right, nil
}

// traced reports whether it matters that a command is an agent's. It does for a read of a
// key too, since the folder of an agent's checkout does not lead to its workspace.
func (s Spec) traced() bool { return s.Changes() || strings.HasPrefix(s.Name, "kv ") }

// maxUnmasked is how many of the latest sessions a command may be traced to.
const maxUnmasked = 2000

// unmask finds the agent behind a caller that seems to be a person, as when one that is
// not confined runs a command. One with no task is held only in what concerns the board, memory and shared state.
func (n *Node) unmask(ctx context.Context, s Spec) (context.Context, error) {
	caller := access.From(ctx)
	if len(caller.Within) == 0 {
		return ctx, nil
	}
	latest, err := session.List(n.Store.Read(ctx), session.Filter{Shelf: session.Active, Children: true}, store.Place{}, maxUnmasked)
	noun, _, _ := strings.Cut(s.Name, " ")
	ofBoard := slices.Contains([]string{"task", "goal", "document", "work", "ask", "memory", "knowledge", "kv", "automation", "outbox", "channel"}, noun)
	i := slices.IndexFunc(latest, func(own session.Session) bool {
		return (own.Task != "" || ofBoard) && slices.Contains(caller.Within, sandbox.OwnerMark(own.ID))
	})
	if i < 0 {
		return ctx, err
	}
	agent := agentCaller(latest[i])
	agent.Within = caller.Within
	if _, ok := RightOf(*agent.Agent, s.Name); ok {
		err = n.unasked(ctx, *agent.Agent, rules.Action{Kind: rules.Mcp, Command: desk.Name + "." + strings.ReplaceAll(s.Name, " ", "_"), Own: true})
	}
	return access.With(ctx, agent), err
}

// unasked refuses what an agent's rules would not let it do with nobody asked.
func (n *Node) unasked(ctx context.Context, a access.Agent, action rules.Action) error {
	p, w, err := n.policy(ctx, PolicyInput{Session: a.Session})
	if err != nil {
		return err
	}
	if action.Kind == rules.Bash {
		// It would run in a copy, where it can't harm the person's files.
		action.Path, p.Origin = w.root, ""
	}
	if v := p.Decide(action); v.Decision != rules.Allow {
		return hint.Forbidden.Refusef("an agent may not have this run unasked, as %s", v.Reason)
	}
	return nil
}

func (to reach) check(r store.Reader, a access.Agent, id string) error {
	t, err := board.Find(r, id)
	levels := 0
	above := t
	for ; err == nil && above.ID != a.Task && above.Parent != ""; levels++ {
		above, err = board.Find(r, above.Parent)
	}
	mine := above.ID == a.Task
	switch {
	case err != nil:
		return err
	case to == inWorkspace && t.Workspace == a.Workspace:
		return nil
	case to == ownOrBelow && t.Pursuit != nil && slices.Contains(t.Delegation.Delegates, a.Task):
		return nil
	case mine && (to == inWorkspace || to == ownOrBelow || levels == 0 && (to == ownTask || to == ownOrAdded)):
		return nil
	case mine && (levels > 0 && (to == added || to == ownOrAdded) || levels == 1 && to == children):
		// A person's subtask may be what the agent's own work has to wait for.
		if !t.ByAgent {
			return hint.With(hint.Forbidden.Refusef("a person has added %s, and says what becomes of it", t.ID), "Send it a message, or ask the person.")
		}
		return nil
	}
	return hint.Forbidden.Refusef("an agent may do this only to %s, and not to %s", to, t.ID)
}
