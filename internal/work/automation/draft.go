package automation

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// The bounds of what agents may set up.
const (
	// AgentsLife is how long an agent's automation lasts, from a person's yes.
	AgentsLife = 30 * 24 * time.Hour
	// maxByAgents is for one workspace, and maxMakers bounds a line of automations whose work made the next.
	maxByAgents, maxMakers = 5, 2
	agentsRuns, agentsCost = 24, 5
)

// A Maker is the agent that wrote an automation.
type Maker struct {
	Session string `json:"session"`
	// Depth is 1 if it worked for a person, and one more for each agent's automation between.
	Depth int `json:"depth"`
}

// HoldAgent refuses what an agent may not set up, and holds the rest to its quotas.
func (a *Automation) HoldAgent(r store.Reader, sessionID string) error {
	f, errFiring := Behind(r, sessionID)
	above, errAbove := store.Optional(Get(r, f.Automation))
	all, err := List(r)
	if err := cmp.Or(errFiring, errAbove, err); err != nil {
		return err
	}
	a.Maker = &Maker{sessionID, cmp.Or(above.Maker, &Maker{}).Depth + 1}
	work := *cmp.Or(a.Do.Task, &Work{})
	work.Title, work.Description, work.Labels, work.Priority, work.Deny = "", "", nil, "", nil
	switch refuse := hint.Forbidden.Refusef; {
	case a.Maker.Depth > maxMakers:
		return refuse("automations that agents make go at most %d deep", maxMakers)
	case len(slices.DeleteFunc(all, func(o Automation) bool { return o.Maker == nil || o.Dir != a.Dir || o.State() == "done" })) >= maxByAgents:
		return refuse("agents have made %d automations in this workspace, which is the most", maxByAgents)
	case a.Workspace != "", a.On.Log != "", a.On.Webhook != "", a.On.Tracker != "", len(a.Notify) > 0:
		return refuse("an agent's automation stays in its workspace: it names no other, and no log, secret, tracker or channel")
	case a.Do.Task == nil && (a.Do.Message == nil || a.Do.Message.Session != sessionID):
		return refuse("an agent's automation makes a task, or messages the agent's own session, %s", sessionID)
	case !reflect.DeepEqual(work, Work{}):
		return refuse("an agent gives its automation's task only a title, a description, labels, a priority and deny rules")
	case a.DailyRuns > agentsRuns, a.DailyCost > agentsCost, a.MaxTurns != 0, a.Timeout != "":
		return refuse("an agent's automation has at most %d firings and $%d a day, and the usual caps on each run", agentsRuns, agentsCost)
	}
	a.DailyRuns, a.DailyCost = cmp.Or(a.DailyRuns, agentsRuns), cmp.Or(a.DailyCost, agentsCost)
	a.MaxCost = min(a.InForce().MaxCost, a.DailyCost)
	a.Text, err = a.YAML()
	return err
}

const draftPrefix = "automation "

// Unconfirmed is why a draft is paused.
const Unconfirmed = "it is a draft, which waits for a person"

// Propose asks a person whether a stored draft is to be turned on. The ask is in a session
// of its own, so that no work waits for it.
func Propose(tx *store.Tx, a Automation, lacks []string) (Automation, error) {
	reason := "it was drafted from the words of " + a.By
	if a.Maker != nil {
		reason = fmt.Sprintf("%s made it; it would last %d days, and may use %s", a.By, AgentsLife/(24*time.Hour), a.Caps())
	}
	if len(lacks) > 0 {
		reason += "; it lacks " + strings.Join(lacks, ", ")
	}
	asked, err := openApart(tx, a.Dir, "The automation "+a.Name, ask.Question{
		Kind: ask.Automation, CallID: draftPrefix + a.ID, Summary: fmt.Sprintf("turn %s on: %s, %s", a.Name, a.On, a.Do),
		Action: rules.Action{Command: a.Text}, Reason: reason,
	})
	if err != nil {
		return a, err
	}
	return Change(tx, a.ID, func(a *Automation) error { a.Ask = asked.ID; return nil })
}

// withdraw closes the ask of a draft.
func (a Automation) withdraw(tx *store.Tx) error {
	if a.Ask == "" {
		return nil
	}
	if _, err := ask.Settle(tx, a.Ask, ask.Withdrawal()); !errors.Is(err, ask.ErrSettled) && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

func followAnswer(tx *store.Tx, s ask.Settled) error {
	id, isDraft := strings.CutPrefix(s.CallID, draftPrefix)
	if !isDraft {
		return fileIssue(tx, s)
	}
	// An agent chooses the ids of its calls, and not those of asks.
	a, err := store.Optional(Get(tx.Reader, id))
	if err != nil || a.Ask != s.Ask {
		return err
	}
	_, err = Change(tx, id, func(a *Automation) error {
		if s.Decision == ask.Allow {
			return a.Resume(tx.Now)
		}
		a.Ask, a.Removed = "", s.Decision == ask.Deny
		return nil
	})
	return err
}

// Drafting is what a model is told of how to write a definition.
//
//go:embed drafting.md
var Drafting string

// InAnswer returns the definition in a model's answer, or else why it has written none.
func InAnswer(answer string) (source, why string) {
	answer = strings.TrimSpace(answer)
	if why, ok := strings.CutPrefix(answer, "CANNOT:"); ok {
		return "", cmp.Or(text.Shorten(text.Line(strings.TrimSpace(why)), 300), "it can't be done")
	}
	if _, fenced, ok := strings.Cut(answer, "```"); ok {
		_, fenced, _ = strings.Cut(fenced, "\n")
		answer, _, _ = strings.Cut("\n"+fenced, "\n```")
	}
	return strings.TrimSpace(answer) + "\n", ""
}
