package tie

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"reeve/internal/platform/git"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/outbox"
	"reeve/internal/work/service"
)

// opening is the purpose of the letter that opens the pull request.
const opening = "pull"

// offer takes proved work to its pull request, a letter at a time, and reports whether all of that is done.
func (l *look) offer(tx *store.Tx) (done bool, err error) {
	p := l.Pull
	if p.Pushing == "" && l.held == "" && p.Commit != l.result.Commit {
		p.Pushing, p.Head = l.result.Commit, cmp.Or(p.Head, l.branch())
		p.Pushes++
	}
	if p.Pushing != "" {
		if done, err := l.push(tx); !done || err != nil {
			return false, err
		}
	}
	if p.Note = l.held; l.held != "" {
		return false, nil
	}
	if done, err := l.present(tx); !done || err != nil {
		return false, err
	}
	if l.task.State != board.Verified {
		return true, nil
	}
	_, err = l.post(tx, "status "+p.Commit, fmt.Sprintf("Mark %.10s of %s as verified", p.Commit, l.Upstream.Project), service.Errand{
		Do: service.Status, Place: l.Upstream.Place, Commit: p.Commit, Title: l.passed(),
	})
	return true, err
}

// branch has the checkout's random part, so no other home and no earlier task has that name.
func (l *look) branch() string {
	return l.task.Branch + "-" + l.task.Checkout.ID[strings.LastIndexByte(l.task.Checkout.ID, '-')+1:]
}

func (l *look) passed() string {
	var parts []string
	if n := len(l.result.Checks); n > 0 {
		parts = append(parts, text.Count(n, "check")+" passed")
	}
	if n := len(l.result.Judgements); n > 0 {
		parts = append(parts, fmt.Sprintf("%d judged by a model", n))
	}
	return strings.Join(parts, ", ")
}

func (l *look) push(tx *store.Tx) (done bool, err error) {
	p := l.Pull
	e := service.Errand{Do: service.Push, Place: l.Upstream.Place, Root: l.Upstream.Root, Commit: p.Pushing, Head: p.Head}
	if !p.Adopted && !p.Shared {
		e.Replaces = new(p.Commit)
	}
	letter, err := l.post(tx, l.pushPurpose(), fmt.Sprintf("Push %.10s to %s of %s", p.Pushing, p.Head, l.Upstream.Project), e)
	switch {
	case err != nil:
		return false, err
	case letter.State == outbox.Sent:
		if err := l.noteTip(tx, p.Pushing, letter.Updated); err != nil {
			return false, err
		}
	// Newer work takes the place of a push that has failed.
	case letter.State != outbox.Pending && l.held == "" && l.result.Commit != p.Pushing:
		p.Pushing = ""
		if _, err := outbox.Drop(tx, letter.ID); err != nil {
			return false, err
		}
	default:
		return l.await(letter), nil
	}
	if l.held == "" && p.Commit != l.result.Commit {
		_, err = l.offer(tx)
		return false, err
	}
	return true, nil
}

func (l *look) pushPurpose() string { return fmt.Sprint("push ", l.Pull.Pushes) }

// noteTip records that the pull request's branch is at a commit of the work's.
func (l *look) noteTip(tx *store.Tx, commit string, since time.Time) error {
	l.Pull.Commit, l.Pull.Pushed, l.Pull.Pushing = commit, since, ""
	return l.change(tx, func(t *board.Task) error {
		t.Checkout.Published = commit
		return nil
	})
}

func (l *look) await(letter outbox.Letter) (sent bool) {
	switch letter.State {
	case outbox.Sent:
	case outbox.Pending:
		l.Pull.Note = "in the outbox: " + letter.Summary
	default:
		l.Pull.Note = fmt.Sprintf("%s: %s; see: reeve outbox show %s", letter.State, letter.Summary, letter.ID)
	}
	return letter.State == outbox.Sent
}

// present opens the pull request, or brings its proof up to date.
func (l *look) present(tx *store.Tx) (done bool, err error) {
	p, place := l.Pull, l.Upstream.Place
	if p.Key == "" {
		letter, err := l.post(tx, opening, "Open a pull request at "+place.Project, service.Errand{
			Do: service.Open, Place: place, Title: service.Defuse(l.task.Title), Body: l.body(), Head: p.Head, Base: l.Upstream.Base,
		})
		if err != nil || !l.await(letter) {
			return false, err
		}
		p.State, p.Key, p.URL = Open, letter.Receipt.ID, letter.Receipt.URL
		if err := l.report(tx); err != nil {
			return false, err
		}
	}
	link := service.Link{Place: place, Ref: l.ref()}
	switch {
	case p.Adopted:
		return true, l.say(tx, link, fmt.Sprint("proof ", p.Commit, " ", l.task.State, " ", p.Rounds), l.body())
	case p.Pushes > 1, p.Shared, p.Unchecked != "" && l.task.State == board.Verified:
		_, err = l.post(tx, fmt.Sprint("proof ", p.Commit, " ", l.task.State), "Bring the proof of "+link.String()+" up to date", service.Errand{
			Do: service.Describe, Place: place, On: l.ref(), Body: l.body(),
		})
	}
	if err != nil || p.Rounds == 0 {
		return true, err
	}
	return true, l.say(tx, link, fmt.Sprint("round ", p.Rounds), fmt.Sprintf("Round %d is done, at %s. %s", p.Rounds, p.Commit, l.answer()))
}

func (l *look) body() string {
	var about string
	switch s := l.Source; {
	case s == nil || s.Pull:
	case s.Place == l.Upstream.Place:
		about = "Closes #" + s.Key + ".\n\n"
	default:
		about = "For " + s.URL + "\n\n"
	}
	return about + l.answer() + "\n" + git.Inert(l.proof)
}

func (l *look) answer() string {
	words := l.result.Answer
	if l.task.Proof != nil {
		words = cmp.Or(words, l.task.Proof.Answer)
	}
	if strings.TrimSpace(words) == "" {
		return ""
	}
	return "The agent says:\n\n" + service.Shown(words)
}
