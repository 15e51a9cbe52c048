package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/forge"
	"reeve/internal/work/outbox"
)

// Courier is the name by which letters ask for a Directory.
const Courier = "forge"

// maxBody is within what every service takes, Jira's 32,767 characters being the least.
const maxBody = 30_000

// maxNotYet, with the outbox's waits, lasts about a minute.
const maxNotYet = 7

// A Verb is what an Errand does.
type Verb string

// The verbs.
const (
	Comment  Verb = "comment"
	File     Verb = "file"
	Push     Verb = "push"
	Open     Verb = "open"
	Describe Verb = "describe"
	Status   Verb = "status"
	Merge    Verb = "merge"
)

// An Errand is the content of a letter to a forge or a tracker. Its JSON is a stored format.
type Errand struct {
	Do Verb `json:"do"`
	Place
	On     forge.Ref `json:"on,omitzero"`
	Title  string    `json:"title,omitempty"`
	Body   string    `json:"body,omitempty"`
	Labels []string  `json:"labels,omitempty"`
	Head   string    `json:"head,omitempty"`
	Base   string    `json:"base,omitempty"`
	Commit string    `json:"commit,omitempty"`
	// Basis is what a merge was decided on.
	Basis string `json:"basis,omitempty"`
	// Root has the commit to push, and Replaces is as for git.Source.Publish.
	Root     string  `json:"root,omitempty"`
	Replaces *string `json:"replaces,omitempty"`
}

// Put records the errand in the outbox, or returns the letter that has l's key.
func (e Errand) Put(tx *store.Tx, l outbox.Letter) (outbox.Letter, error) {
	// It is masked before it is cut, which could leave half a secret.
	l.Courier, e.Body = Courier, text.Head(tx.Mask(e.Body), maxBody)
	return outbox.Put(tx, l, e)
}

// OwnCheck is the name of the commit status that Reeve sets.
const OwnCheck = "reeve"

// IsOwn reports words that Reeve has posted. Their author can't tell, as the token may be a person's.
func IsOwn(words string) bool {
	words = strings.TrimSpace(words)
	return strings.HasPrefix(words[strings.LastIndexByte(words, '\n')+1:], "<!-- "+outbox.MarkPrefix)
}

func (d Directory) errand(ctx context.Context, l outbox.Letter) (e Errand, c *Connection, err error) {
	if err := json.Unmarshal(l.Content, &e); err != nil {
		return e, nil, &outbox.Refusal{Err: err}
	}
	if c, err = d.Open(ctx, e.Place); err != nil {
		return e, nil, &outbox.Refusal{Err: err}
	}
	switch {
	case c.Forge != nil:
		e.Body += "\n\n<!-- " + l.Mark() + " -->"
	case c.address.Kind == forge.Jira && (e.Do == Comment || e.Do == File):
		// Its markup is no Markdown, so there the whole text is set off.
		e.Body = "{noformat}\n" + strings.ReplaceAll(e.Body, "{", "{\u200b") + "\n{noformat}\n" + l.Mark()
	case e.Do == Comment || e.Do == File:
		e.Body += "\n\n" + l.Mark()
	default:
		return e, nil, &outbox.Refusal{Err: fmt.Errorf("%s is no forge", e.Service)}
	}
	return e, c, nil
}

// Send implements outbox.Courier.
func (d Directory) Send(ctx context.Context, l outbox.Letter) (outbox.Receipt, error) {
	e, c, err := d.errand(ctx, l)
	if err != nil {
		return outbox.Receipt{}, err
	}
	receipt, err := c.do(ctx, e)
	if answer, ok := errors.AsType[*forge.Error](err); ok && e.isEarly(answer.Status) && l.Attempts < maxNotYet {
		return receipt, &outbox.Refusal{Err: err, Passing: true}
	}
	return receipt, sorted(err)
}

// isEarly reports whether a status means "not yet". A forge says so to a merge for a moment after
// each push, and GitLab to a commit's status while it stores another.
func (e Errand) isEarly(status int) bool {
	return e.Do == Merge && status == http.StatusMethodNotAllowed || e.Do == Status && status == http.StatusConflict
}

func sorted(err error) error {
	if answer, ok := errors.AsType[*forge.Error](err); ok {
		return outbox.Answered(answer.Status, answer.Wait, err)
	}
	if hint.IsInvalid(err) || errors.Is(err, hint.Conflict) || errors.Is(err, forge.ErrUnsupported) {
		return &outbox.Refusal{Err: err}
	}
	return err
}

func (c *Connection) do(ctx context.Context, e Errand) (none outbox.Receipt, _ error) {
	switch e.Do {
	case Comment:
		made, err := c.Comment(ctx, e.On, e.Body)
		return outbox.Receipt{ID: made.ID, URL: made.URL}, err
	case File:
		made, err := c.File(ctx, e.Title, e.Body, e.Labels)
		return receiptOf(made), err
	case Open:
		made, err := c.Forge.OpenPull(ctx, forge.Proposal{Title: e.Title, Body: e.Body, Head: e.Head, Base: e.Base})
		// Someone may have opened it by hand.
		if _, answered := errors.AsType[*forge.Error](err); answered {
			if theirs, _ := c.Forge.PullFrom(ctx, e.Head); theirs.Key != "" {
				made, err = theirs, nil
			}
		}
		return receiptOf(made.Item), err
	case Push:
		source, server, err := c.git(ctx, e.Root)
		if err != nil {
			return none, err
		}
		return outbox.Receipt{ID: e.Commit}, source.Publish(ctx, server, e.Commit, e.Head, e.Replaces)
	case Describe:
		return none, c.Forge.Describe(ctx, e.On.Key, e.Body)
	case Status:
		return none, c.Forge.SetStatus(ctx, e.Commit, forge.Check{Name: OwnCheck, Description: e.Title, Result: forge.Passed})
	case Merge:
		return none, c.merge(ctx, e)
	}
	return none, hint.Invalidf("this version can't do the errand %q", e.Do)
}

// merge looks once more, as its letter may have waited for hours.
func (c *Connection) merge(ctx context.Context, e Errand) error {
	said, errSaid := c.Heard(ctx, e.On)
	run, err := c.RunOf(ctx, e.Commit)
	if err = cmp.Or(errSaid, err); err != nil {
		return err
	}
	if Basis(said, run) != e.Basis {
		return &outbox.Refusal{Err: errors.New("its reviews or its checks have changed"), Lapsed: true}
	}
	return c.Forge.Merge(ctx, e.On.Key, e.Commit, c.Settings.Strategy)
}

// Basis sums up what has been said of a pull request, and how its checks stand.
func Basis(said []forge.Comment, run Run) string {
	var facts []string
	for _, c := range said {
		facts = append(facts, c.ID+" "+string(c.Verdict))
	}
	for _, c := range run {
		facts = append(facts, c.Name+" "+string(c.Result))
	}
	slices.Sort(facts)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", facts)))
}

func receiptOf(i forge.Item) outbox.Receipt { return outbox.Receipt{ID: i.Key, URL: i.URL} }

// Find implements outbox.Courier. A push, a description and a status can be made twice with no harm.
func (d Directory) Find(ctx context.Context, l outbox.Letter) (none outbox.Receipt, found bool, err error) {
	e, c, err := d.errand(ctx, l)
	if err != nil {
		return none, false, err
	}
	switch e.Do {
	case Comment:
		all, err := c.Comments(ctx, e.On)
		for _, said := range all {
			if strings.Contains(said.Body, l.Mark()) {
				return outbox.Receipt{ID: said.ID, URL: said.URL}, true, nil
			}
		}
		return none, false, sorted(err)
	case File:
		// The two clocks may differ.
		all, err := c.Filed(ctx, l.Created.Add(-time.Hour))
		for _, issue := range all {
			if strings.Contains(issue.Body, l.Mark()) {
				return receiptOf(issue), true, nil
			}
		}
		return none, false, sorted(err)
	case Open:
		pull, err := c.Forge.PullFrom(ctx, e.Head)
		return receiptOf(pull.Item), pull.Key != "" && err == nil, sorted(err)
	case Merge:
		pull, err := c.Forge.Pull(ctx, e.On.Key)
		return none, pull.Merged, sorted(err)
	}
	return none, false, nil
}
