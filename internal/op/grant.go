package op

import (
	"cmp"
	"context"
	"slices"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// MaxRules is how many rules of each decision a session or a run takes.
const MaxRules = 1000

// RulesInput is all of a session's own rules.
type RulesInput struct {
	SessionEdit
	Allow []string `json:"allow,omitempty" value:"RULE" doc:"allow this, as in Bash(go test:*); repeatable"`
	Ask   []string `json:"ask,omitempty" value:"RULE" doc:"ask about this; repeatable"`
	Deny  []string `json:"deny,omitempty" value:"RULE" doc:"refuse this, as in Read(.env); repeatable"`
}

// SetRules replaces a session's own rules. They hold from its next call on.
func SetRules() Op[RulesInput, SessionDetail] {
	return define((*Node).setRules, Spec{
		Name: "session rules", Summary: "Replace the rules that a session has besides those of the settings",
		Route: "PUT /v1/sessions/{id}/rules", Scope: access.Approve,
	})
}

func (n *Node) setRules(ctx context.Context, in RulesInput) (SessionDetail, error) {
	return n.reconfigure(ctx, in.SessionEdit, "", func(l *launch) error {
		if err := l.look(ctx); err != nil {
			return err
		}
		if err := l.choose(ctx, false); err != nil {
			return err
		}
		l.Allow, l.Ask, l.Deny = in.Allow, in.Ask, in.Deny
		return cmp.Or(l.check(), l.keys.refuseIn(l.Options), l.checkRules())
	})
}

// LendInput names a folder for a session.
type LendInput struct {
	SessionID
	Path  string `json:"path" arg:"PATH" doc:"the folder; absolute, unless dir is given"`
	Dir   string `json:"dir,omitempty" cli:"dir" doc:"the folder that a relative path starts from"`
	Write bool   `json:"write,omitempty" doc:"let it write there too"`
	For   string `json:"for,omitempty" value:"TIME" doc:"for how long (default 1h)"`
}

// A Loan is a session's leave to use a folder, and the event that announces it.
type Loan struct {
	Path  string    `json:"path"`
	Write bool      `json:"write"`
	Until time.Time `json:"until"`
	// Rules are the grants that it took. There are none for what was allowed anyway.
	Rules []string `json:"rules"`
	By    string   `json:"by"`
}

func (Loan) EventType() string { return "folder.lent" }

// LendFolder lets a session into another folder for a time.
func LendFolder() Op[LendInput, Loan] {
	return define((*Node).lendFolder, Spec{
		Name: "session lend", Summary: "Let a session use another folder for a time",
		Route: "POST /v1/sessions/{id}/folders", Scope: access.Approve,
	})
}

func (n *Node) lendFolder(ctx context.Context, in LendInput) (loan Loan, err error) {
	s, errSession := session.Find(n.Store.Read(ctx), in.ID)
	path, errPath := folder(in.Dir, in.Path)
	ms, errTime := duration("--for", in.For, time.Hour)
	if err := cmp.Or(errSession, errPath, errTime, notFromWithin(ctx, s.ID)); err != nil {
		return loan, err
	}
	loan = Loan{Path: path, Write: in.Write, Until: time.Now().Add(time.Duration(ms) * time.Millisecond).UTC(), By: access.From(ctx).Name}
	policy, _, err := n.policy(ctx, PolicyInput{Session: s.ID})
	if err != nil {
		return loan, err
	}
	if loan.Rules, err = grantsFor(policy, loan); err != nil {
		return loan, err
	}
	return loan, n.write(ctx, func(tx *store.Tx) error {
		for _, rule := range loan.Rules {
			if err := ask.Grant(tx, s.ID, rule, loan.Until); err != nil {
				return err
			}
		}
		return tx.Append(s.ID, loan)
	})
}

// grantsFor returns what a person's yes would grant if the agent asked for the folder.
func grantsFor(policy rules.Policy, loan Loan) ([]string, error) {
	// An earlier loan must not keep this one from setting a new end.
	policy.Rules, policy.Reach = slices.DeleteFunc(policy.Rules, func(r rules.Rule) bool { return r.Layer == string(ask.ForSession) }), nil
	kinds, grants := []rules.Kind{rules.Read}, []string{}
	if loan.Write {
		kinds = append(kinds, rules.Edit)
	}
	for _, kind := range kinds {
		v := policy.Decide(rules.Action{Kind: kind, Path: loan.Path, Widen: true})
		if v.Decision != rules.Allow && len(v.Grants) == 0 {
			return nil, hint.Invalidf("%s can't be lent: %s", loan.Path, v.Reason)
		}
		grants = append(grants, v.Grants...)
	}
	return grants, nil
}
