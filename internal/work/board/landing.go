package board

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/session"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/land"
	"reeve/internal/work/verify"
	"reeve/internal/work/workflow"
)

// A Wish says that a task is to land, and how.
type Wish struct {
	Strategy land.Strategy `json:"strategy,omitempty"`
	// Push names the remote that the target is then sent to.
	Push string `json:"push,omitempty"`
	// ByPerson is set if a person said so of the work as it is. Work with no checks needs that.
	ByPerson bool `json:"by_person,omitempty"`
	// Blanket is set if it was said of all proved work, and not of this task.
	Blanket bool `json:"blanket,omitempty"`
}

// An Intent is a commit that has passed its checks, and that a target is about to move to.
type Intent struct {
	land.Candidate
	Checks []verify.Evidence `json:"checks"`
}

// A Landing is an Intent that has happened.
type Landing struct {
	Intent
	Parked []land.Parked `json:"parked,omitempty"`
	Time   time.Time     `json:"time"`
	// Elsewhere is the pull request that was merged, if that is how it landed.
	Elsewhere string `json:"elsewhere,omitempty"`
	// Note is what a person should know, such as why a push or a revert failed.
	Note string `json:"note,omitempty"`
	// Unpushed is set if a push was asked for, and failed.
	Unpushed bool `json:"unpushed,omitempty"`
	// Failed is set if the Note tells of a failure.
	Failed bool `json:"failed,omitempty"`
	// ByPerson is set if a person asked for it, or approved the work, as it was.
	ByPerson bool `json:"by_person,omitempty"`
}

// BranchOf names the branch that took a move: its target, or the one beside it.
func (l *Landing) BranchOf(m land.Move) string {
	if p := l.parking(m); p != nil {
		return p.Branch
	}
	return m.Target
}

// parking is nil for a move that reached its target.
func (l *Landing) parking(m land.Move) *land.Parked {
	for i, p := range l.Parked {
		if p.Repository == m.Repository {
			return &l.Parked[i]
		}
	}
	return nil
}

// IsLanding is the Reason of a task at the head of its land queue.
const IsLanding = "landing"

func (t *Task) wish() *Wish {
	t.Wish = cmp.Or(t.Wish, &Wish{})
	return t.Wish
}

// lane names the queue of the task's first target.
func (t *Task) lane() string { return t.Repositories[0].Path + " " + t.Repositories[0].Base }

// Land has the task land as soon as it is proved, and those that it builds on have landed.
func (t *Task) Land(w Wish) error {
	switch {
	case t.Shares != "":
		return hint.With(hint.Conflict.Refusef("%s shares the branch of %s", t.ID, t.Shares), "Land that: reeve task land %s", t.Shares)
	case t.WayOf != "":
		return hint.With(hint.Conflict.Refusef("%s is one way of %s", t.ID, t.WayOf), "Take it with `reeve task keep %s`, and land %s.", t.ID, t.WayOf)
	case t.Landing != nil:
		return nil
	case t.Tracks():
		return hint.With(hint.Conflict.Refusef("%s lands at its forge, by a pull request", t.ID), "Merge it there, or have that done once it is green and approved: reeve task pr %s --merge", t.ID)
	case t.Archived:
		return t.takesWork()
	case t.Stop != nil && (t.Head().Kind != workflow.Land || t.Stop.State == Cancelled):
		return hint.With(hint.Conflict.Refusef("%s is %s, and only proved work lands", t.ID, t.State), "%s", cmp.Or(t.Hint, "Go on with: reeve task retry "+t.ID))
	}
	w.ByPerson = w.ByPerson && t.Proof != nil && t.State != Running
	t.Wish, t.Stop, t.Rounds = &w, nil, 0
	return nil
}

// Unwish takes a task out of the land queue, unless it was put there by name or has begun to land.
func (t *Task) Unwish() {
	if t.Wish != nil && t.Wish.Blanket && t.Intent == nil {
		t.Wish = nil
		t.drop(func(i Item) bool { return i.Cause == byLanding || i.Kind == workflow.Land && i.Cause == byTurn })
	}
}

// awaitLanding puts first what a landing needs, or else queues the task at its target.
func (t *Task) awaitLanding(tx *store.Tx, item Item) (*rest, error) {
	urgent := slices.IndexFunc(t.Agenda, func(i Item) bool { return i.outlastsMoves() || i.Kind == workflow.Verify })
	switch {
	case t.Landing != nil, t.Shares != "", t.Tracks():
		t.replace()
		return nil, nil
	case t.Intent != nil:
	case urgent > 0:
		// What was asked of the task while it waited comes first.
		t.Agenda = slices.Concat(t.Agenda[urgent:urgent+1], t.Agenda[:urgent], t.Agenda[urgent+1:])
		return nil, nil
	case t.Proof == nil, t.Checked() && !t.Proof.Full:
		if t.mayGoRound() {
			t.first(t.recheck(byLanding))
		}
		return nil, nil
	case t.Study != "":
		return &rest{state: t.provedState(), reason: "a rehearsal does not land"}, nil
	case !t.Checked() && !t.wish().ByPerson:
		t.first(t.item(workflow.Approval, "It has no checks. Land it?", byLanding))
		return nil, nil
	case t.Delegation.Rebased && !t.wish().ByPerson:
		t.first(t.item(workflow.Approval, "Its agent chose the base. Land it there?", byLanding))
		return nil, nil
	case len(t.Flags()) > 0:
		t.first(t.item(workflow.Approval, "", byLanding))
		return nil, nil
	default:
		ahead, dropped, err := t.landsAfter(tx.Reader)
		if err != nil || len(ahead) > 0 {
			return &rest{state: t.provedState(), reason: "lands after " + describeAll(ahead)}, err
		}
		if dropped != "" {
			t.first(t.item(workflow.Approval, fmt.Sprintf("Its branch has the unfinished work of %s. Land it?", dropped), byLanding))
			t.Agenda[0].Accepts = dropped
			return nil, nil
		}
	}
	r := &rest{state: t.provedState(), reason: "waits to land", due: tx.Now, lane: t.lane()}
	if item.ID == t.InHand {
		r.reason = IsLanding
	}
	return r, nil
}

// landsAfter returns the tasks that must land first, or finish their part of its branch.
// It also names one whose part was given up half done, unless a person has let that pass.
func (t *Task) landsAfter(r store.Reader) (ahead []Task, dropped string, err error) {
	sharers, err := t.sharers(r)
	for _, part := range append(sharers, *t) {
		if part.ID != t.ID && (part.State == Cancelled || part.Archived && !part.State.Succeeded()) {
			if part.Fixed && !slices.Contains(t.Accepted, part.ID) {
				dropped = part.ID
			}
			continue
		}
		needed, errNeeded := part.Dependencies(r)
		ahead, err = append(ahead, slices.DeleteFunc(needed, func(n Task) bool { return !t.awaitsLandingOf(n) })...), cmp.Or(err, errNeeded)
		if part.ID != t.ID && !part.State.Succeeded() {
			ahead = append(ahead, part)
		}
	}
	return ahead, dropped, err
}

// AllChecks returns the task's checks, and those of the tasks that share its branch.
func (t *Task) AllChecks(r store.Reader) ([]string, error) {
	sharers, err := t.sharers(r)
	checks := t.Verify
	for _, s := range sharers {
		if s.State.Succeeded() {
			checks = Union(checks, s.Verify)
		}
	}
	return checks, err
}

// DependentChecks returns the checks of the tasks that have landed on top of this one.
func (t *Task) DependentChecks(r store.Reader) (checks []string, err error) {
	ids, err := Dependents(r, t.ID)
	for i := 0; i < len(ids) && err == nil; i++ {
		var d Task
		if d, err = Find(r, ids[i]); d.Landing != nil && d.Dir == t.Dir && d.lane() == t.lane() {
			checks = Union(checks, d.Verify)
		}
	}
	return checks, err
}

// Union joins lists of checks in their order, with none twice.
func Union(lists ...[]string) (all []string) {
	for _, check := range slices.Concat(lists...) {
		if !slices.Contains(all, check) {
			all = append(all, check)
		}
	}
	return all
}

// SendBack gives a landing that failed to the task's agent, unless that has been done
// most times already. The checks that failed are the task's own from then on.
func (t *Task) SendBack(tx *store.Tx, most int, reason, report string, failed []string) error {
	t.Verify, t.Proof = Union(t.Verify, failed), nil
	t.wish()
	t.drop(func(i Item) bool { return i.Kind == workflow.Land })
	t.Rounds++
	if _, err := t.Tell(tx, session.UserMessage{Source: session.FromVerifier, Text: report}); err != nil {
		return err
	}
	if t.first(t.item(Absorb, "", "")); t.Rounds > most {
		t.Stop = &Stop{State: Unverified, Outcome: session.Unverified, Reason: reason, Hint: "Its agent has had its rounds (board.land_rounds). To give it more: reeve task retry " + t.ID}
		return nil
	}
	return tx.Append(t.ID, SentBack{t.Rounds, reason})
}

// Arrive records that the target has moved as the task's Intent says, and why any push failed.
func (t *Task) Arrive(tx *store.Tx, item Item, moved land.Landing, unpushed string) error {
	landing := &Landing{Intent: *t.Intent, Parked: moved.Parked, Time: tx.Now, Note: tx.Mask(unpushed), Unpushed: unpushed != "", Failed: unpushed != ""}
	landing.ByPerson = t.wish().ByPerson || t.isApproved()
	t.Intent, t.Wish = nil, nil
	t.Finish(item)
	if err := t.noteParking(tx, landing); err != nil {
		return err
	}
	switch item.Kind {
	case CatchUp:
		t.Landing.Note, t.Landing.Failed, t.Landing.ByPerson = landing.Note, landing.Failed, true
		return nil
	case Revert:
		t.Landing, t.Reverted, t.Agenda = nil, landing, nil
		t.Stop = &Stop{State: Cancelled, Outcome: session.Aborted, Reason: "reverted", Hint: landing.Note}
		return tx.Append(t.ID, reverted(*landing))
	}
	t.Landing = landing
	t.first(append(t.items(t.CurrentStep().OnLanded, ""), t.item(Clear, "", ""))...)
	return tx.Append(t.ID, landing)
}

// noteParking sees to it that there is one ask for each target that landings have gone
// beside, and none for a target that has caught up.
func (t *Task) noteParking(tx *store.Tx, landing *Landing) error {
	for _, m := range landing.Moves {
		open, err := ask.FindOpen(tx.Reader, noticeID(m.Repository, m.Target))
		p := landing.parking(m)
		if p != nil {
			landing.Note = cmp.Or(landing.Note, fmt.Sprintf("on %s, since %s", p.Branch, p.Why))
		}
		switch {
		case err != nil:
		case p != nil && open.ID == "":
			item := t.item(notice, "", "")
			item.Parked = p
			t.Agenda = append(t.Agenda, item)
		case p == nil && open.ID != "" && open.Task != t.ID:
			_, err = Change(tx, open.Task, func(other *Task) error {
				other.drop(func(i Item) bool { return i.Kind == notice && i.Parked.Repository == m.Repository })
				other.Landing.Note = ""
				return nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const noticePrefix = "parked "

func noticeID(repository, target string) string {
	return fmt.Sprintf("%s%q %q ", noticePrefix, repository, target)
}

// IsAboutParking reports whether an ask is about landings that went beside their
// target, and not about work.
func IsAboutParking(a ask.Ask) bool {
	return a.Kind == ask.Approval && strings.HasPrefix(a.CallID, noticePrefix)
}

func (t *Task) awaitNotice(tx *store.Tx, item Item) (*rest, error) {
	p := item.Parked
	a, err := t.approval(tx, fmt.Sprint(noticeID(p.Repository, p.Target), item.ID),
		fmt.Sprintf("Work lands on %s for now. Bring %s up to it?", p.Branch, p.Target), p.Why)
	switch a.Decision {
	case "":
		return &rest{
			state: Landed, reason: t.Landing.Note, ask: a.ID,
			hint: fmt.Sprintf("Once that is out of the way, bring %s up to it with: reeve task approve %s", p.Target, t.ID),
		}, err
	case ask.Allow:
		t.Agenda[0].Kind = CatchUp
	default:
		t.replace()
	}
	return nil, err
}

// Revert has a landed task's change taken out of its target again.
func (t *Task) Revert(r store.Reader) (err error) {
	var g Task
	if t.OnGoalBranch() {
		g, err = Find(r, t.Goal)
	}
	switch {
	case err != nil:
		return err
	case g.Landing != nil || g.Intent != nil:
		return hint.With(hint.Conflict.Refusef("%s has landed as part of the goal %s", t.ID, g.ID), "Revert all of that: reeve task revert %s", g.ID)
	case t.Shares != "":
		return hint.With(hint.Conflict.Refusef("%s shares the branch of %s", t.ID, t.Shares), "Revert that: reeve task revert %s", t.Shares)
	case t.Reverted != nil:
		return hint.Conflict.Refusef("%s has been reverted already", t.ID)
	case t.Landing == nil:
		return hint.With(hint.Conflict.Refusef("%s has not landed", t.ID), "To drop it: reeve task cancel %s", t.ID)
	case t.Landing.Elsewhere != "":
		return hint.With(hint.Conflict.Refusef("%s has landed at its forge", t.ID), "Revert it there: %s", t.Landing.Elsewhere)
	case !slices.ContainsFunc(t.Agenda, func(i Item) bool { return i.Kind == Revert }):
		t.Archived, t.Landing.Note = false, ""
		t.soon(t.item(Revert, "", byPerson))
	}
	return nil
}
