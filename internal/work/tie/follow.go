package tie

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/attention"
	"reeve/internal/work/board"
	"reeve/internal/work/forge"
	"reeve/internal/work/service"
)

// follow acts on what has happened to a pull request that has the task's work.
func (l *look) follow(tx *store.Tx) error {
	if !l.whole {
		l.Pull.Note = "waits for review"
		return nil
	}
	l.Pull.HasCI = l.Pull.HasCI || len(l.run) > 0
	report, ids := l.feedback()
	switch {
	case len(ids) == 0:
		return l.merge(tx)
	case l.hasRounds():
		return l.sendBack(tx, report, ids)
	}
	return l.giveUp(tx)
}

func (l *look) hasRounds() bool { return l.Pull.Rounds+l.Pull.Joins < l.Pull.Granted+MaxRounds }

func (l *look) failureID(c forge.Check) string { return "check " + l.pull.Commit + " " + c.Name }

// newFailures leaves out a check that the agent has seen fail on this commit, even if it has run again.
func (l *look) newFailures() service.Run {
	return slices.DeleteFunc(l.run.Failures(), func(c forge.Check) bool { return l.hasHeard(l.failureID(c)) })
}

func (l *look) conflictID() string { return "conflict " + l.pull.Commit }
func (l *look) newConflict() bool  { return l.pull.Conflicts && !l.hasHeard(l.conflictID()) }

// feedback returns what the agent has yet to hear, and its ids. An approval asks for nothing.
func (l *look) feedback() (report string, ids []string) {
	var parts []string
	said := slices.DeleteFunc(slices.Clone(l.said), func(c forge.Comment) bool {
		return l.hasHeard(c.ID) || c.Verdict == forge.Approved || strings.TrimSpace(c.Body) == ""
	})
	for _, c := range said {
		ids = append(ids, c.ID)
	}
	if len(said) > 0 {
		parts = append(parts, "Your pull request has been reviewed. Make the changes that the review asks for, or say why not. Your answer is posted there.",
			service.Untrusted("The review", service.Transcript(said)))
	}
	failed := l.newFailures()
	for _, c := range failed {
		ids = append(ids, l.failureID(c))
	}
	if len(failed) > 0 {
		parts = append(parts, "CI has failed on your pull request. Mend the cause, and don't weaken the checks.", service.Untrusted("What CI printed", l.logs))
	}
	if l.newConflict() {
		ids = append(ids, l.conflictID())
		parts = append(parts, "Your pull request conflicts with its base, which is now merged into your files. Resolve the conflict markers so that both changes keep their purpose.")
	}
	return strings.Join(parts, "\n\n"), ids
}

func (l *look) sendBack(tx *store.Tx, report string, ids []string) error {
	var refused error
	err := l.change(tx, func(t *board.Task) error {
		if refused = t.MayRework(); hint.IsInvalid(refused) {
			return nil
		}
		return t.Rework(tx, l.Pull.URL, report, l.newConflict())
	})
	if refused != nil {
		l.Pull.Note = "has feedback that waits for a person, as " + refused.Error()
		return err
	}
	l.Pull.Heard, l.Pull.Note = append(l.Pull.Heard, ids...), "the agent is at work on its feedback"
	l.Pull.Rounds++
	return err
}

func (l *look) giveUp(tx *store.Tx) error {
	purpose := fmt.Sprint("spent ", l.Pull.Rounds+l.Pull.Joins)
	l.Pull.Note = fmt.Sprintf("has had its %d rounds; for more: reeve task pr %s", MaxRounds, l.Task)
	if l.hasHeard(purpose) {
		return nil
	}
	l.Pull.Heard = append(l.Pull.Heard, purpose)
	if err := l.notice(attention.Failure, "Its pull request "+l.Pull.Note).Post(tx, l.Task); err != nil || l.Pull.Key == "" {
		return err
	}
	return l.say(tx, service.Link{Place: l.Upstream.Place, Ref: l.ref()}, purpose,
		fmt.Sprintf("Reeve has worked on this for %d rounds, and now leaves it to a person.", MaxRounds))
}

// merge merges what is verified, green and approved as it is, if that is enabled.
func (l *look) merge(tx *store.Tx) error {
	approvals, objected := l.verdicts()
	switch {
	case l.pull.Conflicts:
		l.Pull.Note = "conflicts with its base"
	case len(l.run.With(forge.Failed)) > 0:
		l.Pull.Note = "CI has failed"
	case len(l.run.With(forge.Pending)) > 0:
		l.Pull.Note = "waits for CI"
	case objected, len(approvals) == 0:
		l.Pull.Note = "waits for review"
	case !l.merges, l.pull.Draft, l.task.State != board.Verified:
		l.Pull.Note = "is approved, and waits to be merged"
	case len(l.run) == 0 && (l.Pull.HasCI || l.baseHasCI):
		l.Pull.Note = "is approved, and waits for CI to start"
	default:
		link, basis := service.Link{Place: l.Upstream.Place, Ref: l.ref()}, service.Basis(l.said, l.run)
		// A merge that the forge has refused is tried again once there is news, such as one more approval.
		l.merging = "merge " + l.Pull.Commit + " " + basis
		letter, err := l.post(tx, l.merging, "Merge "+link.String(), service.Errand{
			Do: service.Merge, Place: link.Place, On: link.Ref, Commit: l.Pull.Commit, Basis: basis,
		})
		l.await(letter)
		return err
	}
	return nil
}

// verdicts goes by each person's latest. An approval counts only for the commit that it was of.
func (l *look) verdicts() (approvals []string, objected bool) {
	latest := map[string]forge.Comment{}
	for _, c := range l.said {
		if c.Verdict != "" {
			latest[c.Author] = c
		}
	}
	for c := range maps.Values(latest) {
		switch {
		case c.Verdict == forge.ChangesRequested:
			objected = true
		case c.Commit == l.Pull.Commit, c.Commit == "" && !c.Created.Before(l.Pull.Pushed.Truncate(time.Second)):
			approvals = append(approvals, c.Author)
		}
	}
	return approvals, objected
}
