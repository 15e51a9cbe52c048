package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"reeve/internal/agent/memory"
	"reeve/internal/agent/session"
	"reeve/internal/agent/spend"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/store"
	"reeve/internal/work/workspace"
)

const (
	// clerk is the agent that usage shows for memory's work outside a run.
	clerk = "memory"
	// guest has the notes of callers that are no session's agent, and can't approve either.
	guest = "guest"
	// maxErrandCalls bounds the model calls of one piece of that work, and thinkTime each that is no embedding.
	maxErrandCalls, thinkTime = 5000, 5 * time.Minute
)

// A mind is the memory as one caller has it in one workspace.
type mind struct {
	*Node
	memory.Library
	// settings are the person's own, so no repository has a say in where notes are sent.
	settings config.Settings
	keys     secrets
	// own is the session whose agent calls, and zero for anyone else.
	own session.Session
	// purse pays for model calls. Unless a run lends one, an errand is opened for the first.
	purse  *lent
	errand *session.Runner
	// errandTitle and errandAgent are what an errand is shown as.
	errandTitle, errandAgent string
	// shared, if set, is the caps of the work that an errand is part of.
	shared *session.Budget
}

// lent is what a run pays for memory's calls with.
type lent struct {
	session.Meter
	caps session.Caps
}

type lentKey struct{}

// withMind makes an operation's function of one that needs a mind.
//
//go:noinline
func withMind[In interface{ within() Within }, Out any](do func(*mind, context.Context, In) (Out, error)) func(*Node, context.Context, In) (Out, error) {
	return func(n *Node, ctx context.Context, in In) (out Out, err error) {
		root, err := n.rootOf(ctx, in.within())
		if err != nil {
			return out, err
		}
		m, err := n.mindAt(ctx, root)
		if a := agentOf(ctx); a != nil && err == nil {
			m.own, err = session.Find(n.Store.Read(ctx), a.Session)
			m.Root = workspaceRoot(m.own.Dir)
		}
		if err != nil {
			return out, err
		}
		defer m.close(ctx)
		return do(m, ctx, in)
	}
}

func (in Within) within() Within { return in }

func (n *Node) mindAt(ctx context.Context, root string) (m *mind, err error) {
	m = &mind{Node: n, Library: memory.Library{Data: n.Home.Data, Root: root}, errandTitle: "Memory's own work", errandAgent: clerk}
	if m.settings, m.keys, err = n.keyedSettings(ctx); err != nil {
		return nil, err
	}
	copied, _ := ctx.Value(copiedKey{}).([]string)
	m.keys.masker.Learn(copied...)
	m.purse, _ = ctx.Value(lentKey{}).(*lent)
	return m, nil
}

func (m *mind) close(ctx context.Context) {
	if m.errand != nil {
		_ = m.errand.Release(ctx) // It has started no command.
	}
}

// inUse returns the folders that the caller searches.
func (m *mind) inUse() (folders []memory.Folder) {
	for _, f := range m.Folders(m.own.Agent) {
		if f.Scope.On(m.settings.Memory) {
			folders = append(folders, f)
		}
	}
	return folders
}

func (m *mind) enabled() error {
	if m.settings.Memory.Enabled {
		return nil
	}
	return hint.With(hint.Conflict.Refusef("memory is turned off"), "A person can turn it on with: reeve settings set memory.enabled true")
}

// index has embeddings only for a caller who may spend money.
func (m *mind) index(ctx context.Context) memory.Index {
	x := memory.Index{Store: m.Store, Masker: m.keys.masker}
	if m.settings.Memory.EmbeddingModel != "" && (m.purse != nil || access.From(ctx).Need(access.Run) == nil) {
		x.Embedder = &embedder{mind: m}
	}
	return x
}

// openErrand makes a session for work that is no run's. It has no message, so it is not
// listed, but it has a ledger, receipts and asks like any other.
func (m *mind) openErrand(tx *store.Tx, id, title string) (err error) {
	var w workspace.Workspace
	if m.Root != "" {
		w, err = workspace.Ensure(tx, m.Root, "")
	}
	return cmp.Or(err, session.Create(tx, id, session.Created{Workspace: w.ID, Dir: cmp.Or(m.Root, m.Home.Data), Title: title, Agent: m.errandAgent}))
}

func (m *mind) meter(ctx context.Context, purpose string, unpriced []string) (meter session.Meter, err error) {
	if m.purse == nil {
		if m.purse, err = m.errandPurse(ctx); err != nil {
			return meter, err
		}
	}
	meter = m.purse.Meter
	meter.Purpose = purpose
	return meter, meterable(unpriced, m.purse.caps)
}

func (m *mind) errandPurse(ctx context.Context) (_ *lent, err error) {
	load := func() (config.Budgets, error) { return m.budgets(m.Root) }
	budgets, err := load()
	if err != nil {
		return nil, err
	}
	if m.errand, err = session.Take(ctx, m.Store, store.NewID(), m.keys.masker, nil); err != nil {
		return nil, err
	}
	caps := session.Caps{MaxCalls: maxErrandCalls, MaxCost: m.settings.Memory.MaxCost}
	budget := session.NewBudget(caps)
	// With no caps of its own to show, it is refused a model that the budgets can't count.
	budget.Purse = spend.NewPurse(m.Store, session.Caps{}, budgets, load)
	if m.shared != nil {
		budget.Shared = &session.Shared{Budget: m.shared, Spent: func(*session.Halt) {}}
	}
	err = m.errand.Write(ctx, func(tx *store.Tx) error { return m.openErrand(tx, m.errand.ID, m.errandTitle) })
	return &lent{session.Meter{Runner: m.errand, Budget: budget}, caps}, err
}

// An embedder connects when it is first needed.
type embedder struct {
	*mind
	client *model.Embedder
}

func (e *embedder) Name() string { return e.settings.Memory.EmbeddingModel }

func (e *embedder) Embed(ctx context.Context, texts []string) (_ [][]float32, err error) {
	if e.client == nil {
		if e.client, err = connect.OpenEmbedder(ctx, e.Name(), e.settings.Providers, e.keys.getenv); err != nil {
			return nil, fmt.Errorf("memory.embedding_model: %w", err)
		}
	}
	var unpriced []string
	if e.client.Price == nil {
		unpriced = append(unpriced, e.Name())
	}
	meter, err := e.meter(ctx, "embedding", unpriced)
	if err != nil {
		return nil, err
	}
	vectors, receipt, err := e.client.Embed(ctx, texts, meter)
	if err != nil {
		return nil, err
	}
	return vectors, meter.Charge(ctx, receipt)
}

// memoryModel returns the model that is set for memory's work, or else usual, or else the person's own.
func (m *mind) memoryModel(ctx context.Context, usual *model.Client) (*model.Client, error) {
	name := cmp.Or(m.settings.Memory.Model, m.settings.SummaryModel)
	if name == "" && usual != nil {
		return usual, nil
	}
	if name = cmp.Or(name, m.settings.Model); name == "" {
		return nil, hint.With(hint.Invalidf("no model is set for memory's work"), "Set one with: reeve settings set memory.model PROVIDER/MODEL")
	}
	return connect.Open(ctx, connect.Choice{Model: name}, m.settings.Providers, m.keys.getenv)
}

func (m *mind) thinker(usual *model.Client) memory.Thinker {
	return func(ctx context.Context, system, question string) (string, error) {
		client, err := m.memoryModel(ctx, usual)
		if err != nil {
			return "", err
		}
		meter, err := m.meter(ctx, m.errandAgent, client.Unpriced())
		if err != nil {
			return "", err
		}
		brief, cancel := context.WithTimeoutCause(ctx, thinkTime, fmt.Errorf("%s took more than %s", client.Name(), thinkTime))
		defer cancel()
		response, err := client.Complete(brief, model.Request{
			System: system, MaxCost: meter.Allowance(),
			Messages: []model.Message{{Role: model.User, Parts: []model.Part{{Kind: model.TextPart, Text: question}}}},
		}, meter)
		if _, capped := errors.AsType[*session.Halt](err); capped {
			return "", hint.With(hint.Conflict.Mark(err), "%s", cmp.Or(hint.Of(err), "Raise memory.max_cost in the settings."))
		} else if err != nil {
			return "", hint.Unavailable.Mark(err)
		}
		return response.Message.Text(), meter.Charge(ctx, response.Receipt)
	}
}
