package op

import (
	"cmp"
	"context"
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/verify"
	"reeve/internal/work/workspace"
)

// A history holds the last historyEach messages of each of the last historySessions.
const historySessions, historyEach = 30, 50

func outlookOps() []Operation { return []Operation{ShowOutlook(), ListHistory()} }

// OutlookInput names a session, or the place and the choices for one that is yet to be made.
type OutlookInput struct {
	Session string `json:"session,omitempty" arg:"[ID]" doc:"the session; with none, a new one in a workspace or folder"`
	Within
	Agent string `json:"agent,omitempty" value:"NAME" doc:"with this agent (default for a new session: the one that new tasks get)"`
	Model string `json:"model,omitempty" value:"MODEL" doc:"with this model"`
	Mode  string `json:"mode,omitempty" value:"MODE" doc:"in this mode"`
}

// An Outlook is how the next message would be worked on.
type Outlook struct {
	Workspace string   `json:"workspace,omitempty" doc:"absent for a folder that Reeve has not worked in"`
	Dir       string   `json:"dir"`
	Branch    string   `json:"branch,omitempty" doc:"the one that is checked out where the agent works"`
	Agent     string   `json:"agent"`
	Model     string   `json:"model,omitempty" doc:"absent if the agent chooses its own"`
	Models    []string `json:"models" doc:"those that Reeve's own agent could be given"`
	Mode      string   `json:"mode"`
	Modes     []string `json:"modes" doc:"those that are allowed"`
	Sandbox   string   `json:"sandbox" doc:"the level that commands would run at"`
	Unchosen  bool     `json:"unchosen,omitempty" doc:"nobody has named an agent or a model yet"`
	Problem   string   `json:"problem,omitempty" doc:"why the model can't be called"`
}

// ShowOutlook checks the choices that it is given, and records nothing.
func ShowOutlook() Op[OutlookInput, Outlook] {
	return define((*Node).showOutlook, Spec{
		Name: "session outlook", Summary: "Show the agent, model, mode and sandbox that the next message would get", Route: "GET /v1/outlook", Scope: access.Run,
	})
}

func (n *Node) showOutlook(ctx context.Context, in OutlookInput) (o Outlook, err error) {
	l := &launch{Node: n}
	if l.session, err = n.sessionOrPlace(ctx, in.Session, in.Within); err != nil {
		return o, err
	}
	if err := l.look(ctx); err != nil {
		return o, err
	}
	if in.Session == "" && in.Model == "" {
		in.Agent = cmp.Or(in.Agent, l.ws.settings.Board.Agent)
	}
	l.in.Agent, l.in.Model, l.in.Mode = in.Agent, in.Model, in.Mode
	l.in.anchor(l.session.Dir)
	c, err := l.choices(ctx)
	run, _, errRun := store.Last[verify.RunStarted](n.Store.Read(ctx), l.session.ID)
	if err = cmp.Or(err, errRun, l.checkRules()); err != nil {
		return o, err
	}
	o = Outlook{
		Workspace: l.session.Workspace, Dir: l.session.Dir, Branch: git.Branch(cmp.Or(run.Checkout.Dir, l.session.Dir)),
		Agent: l.pin.Name, Model: cmp.Or(c.Model, l.model()), Models: c.Models, Mode: c.Mode, Modes: c.Modes, Sandbox: string(sandbox.None),
		Unchosen: l.pin.Driver == config.BuiltinAgent && l.model() == "",
	}
	if c.unusable != nil {
		o.Problem = l.keys.masker.Mask(c.unusable.Error())
	}
	if x, unknown := n.executor(l.ws, l.executorName(), nil); unknown == nil {
		x.Unconfined = o.Mode == string(rules.FullMode)
		o.Sandbox = x.Level()
	} else if o.Mode != string(rules.FullMode) {
		o.Sandbox = string(n.probes.Probe(ctx, sandbox.Level(l.ws.settings.Sandbox.Level)).Level)
	}
	return o, nil
}

// sessionOrPlace returns a session, or with no id one that has only its place.
func (n *Node) sessionOrPlace(ctx context.Context, id string, in Within) (s session.Session, err error) {
	r := n.Store.Read(ctx)
	var w workspace.Workspace
	switch s.ID = store.NewID(); {
	case id != "":
		return session.Find(r, id)
	case in.Workspace != "":
		w, err = workspace.Find(r, in.Workspace)
		s.Dir = w.Path
	case in.Dir != "":
		if s.Dir, err = folder("", in.Dir); err == nil {
			w, err = workspace.At(r, workspaceRoot(s.Dir))
		}
	default:
		err = hint.Invalidf("no session, workspace or folder is named")
	}
	s.Workspace = w.ID
	return s, err
}

// HistoryInput names the place whose messages are wanted.
type HistoryInput struct {
	Within
}

// A History is what people have lately sent.
type History struct {
	Items []string `json:"items" doc:"the latest first, each once, with secrets masked"`
}

// ListHistory reads the ledgers, so what is deleted with a session is gone from here too.
func ListHistory() Op[HistoryInput, History] {
	return define((*Node).listHistory, Spec{
		Name: "message history", Summary: "List the messages that were lately sent in a workspace", Route: "GET /v1/history", Scope: access.Read,
	})
}

func (n *Node) listHistory(ctx context.Context, in HistoryInput) (History, error) {
	r, h, size := n.Store.Read(ctx), History{Items: []string{}}, 0
	place, err := n.sessionOrPlace(ctx, "", in.Within)
	if err != nil || place.Workspace == "" {
		return h, err
	}
	sessions, err := session.List(r, session.Filter{Shelf: session.Active, Workspace: place.Workspace, NoTasks: true}, store.Place{}, historySessions)
	for i := 0; i < len(sessions) && err == nil && size < MaxPrompt; i++ {
		_, _, err = store.LastThat(r, sessions[i].ID, historyEach, func(m session.UserMessage) (full bool) {
			if m.Source == session.FromPerson && m.Text != "" && !slices.Contains(h.Items, m.Text) {
				h.Items, size = append(h.Items, m.Text), size+len(m.Text)
			}
			return size >= MaxPrompt
		})
	}
	return h, err
}
