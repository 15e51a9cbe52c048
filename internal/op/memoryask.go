package op

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/memory"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// maxProposals is how many of memory's asks may be open.
const maxProposals = 20

// A proposal is a note for a wider scope, or a skill, that waits for a person. It holds all
// that a yes will write, so what they read is what they approve.
type proposal struct {
	Root   string        `json:"root"`
	Agent  string        `json:"agent"`
	Scope  memory.Scope  `json:"scope,omitempty"`
	Skill  string        `json:"skill,omitempty"`
	Text   string        `json:"text"`
	Origin memory.Origin `json:"origin"`
}

func (proposal) EventType() string { return "memory.proposed" }

func (p proposal) question() ask.Question {
	q := ask.Question{
		Kind: ask.Memory, Tool: string(ask.Memory), Workspace: p.Root, Action: rules.Action{Command: p.Text},
		CallID:  fmt.Sprintf("%s %.8x", ask.Memory, sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", p.Root, p.Scope, p.Skill, p.Text))),
		Summary: "give this note to every agent in " + filepath.Base(p.Root),
		Reason:  "it was " + p.Origin.Told() + ", and only a person takes it further",
	}
	if p.Skill != "" {
		q.Summary = "add this skill, " + p.Skill + ", for every agent in every workspace"
	} else if p.Scope == memory.User {
		q.Summary = "give this note to every agent in every workspace"
	}
	return q
}

// propose opens an ask in a session of its own, so that no work waits for it, and the end
// of none withdraws it.
func (m *mind) propose(ctx context.Context, p proposal) (id string, err error) {
	p.Root = m.Root
	err = m.Store.Masking(m.keys.masker).Write(ctx, func(tx *store.Tx) (err error) {
		id, err = m.openProposal(tx, p)
		return err
	})
	return id, err
}

func (m *mind) openProposal(tx *store.Tx, p proposal) (string, error) {
	q := p.question()
	if asked, err := ask.FindOpen(tx.Reader, q.CallID); err != nil || asked.ID != "" {
		return asked.ID, err
	}
	open, err := ask.ListOpen(tx.Reader, "", store.Place{}, MaxPage)
	if len(slices.DeleteFunc(open, func(a ask.Ask) bool { return a.Kind != ask.Memory })) >= maxProposals {
		return "", hint.With(hint.TooMany.Refusef("%d notes and skills wait for a person already", maxProposals), "Leave this one in the agent scope.")
	}
	errand := store.NewID()
	if err := cmp.Or(err, m.openErrand(tx, errand, "For memory: "+memory.Note{Text: p.Text}.Title()), tx.Append(errand, p)); err != nil {
		return "", err
	}
	asked, _, err := ask.Open(tx, errand, q)
	return asked.ID, err
}

// answerProposal settles one, and on a yes carries it out. If that fails, the ask stays open.
func (n *Node) answerProposal(ctx context.Context, a ask.Ask, answer ask.Answer) (out Answered, err error) {
	p, _, err := store.Last[proposal](n.Store.Read(ctx), a.Session)
	if err = cmp.Or(err, notFromWithin(ctx, cmp.Or(p.Origin.Session, a.Session))); err != nil {
		return out, err
	}
	err = n.write(ctx, func(tx *store.Tx) (err error) {
		if out.Ask, err = ask.Settle(tx, a.ID, answer); err != nil || answer.Decision != ask.Allow {
			return err
		}
		if p.Origin.ApprovedBy = answer.By; p.Skill != "" {
			return n.addSkill(p)
		}
		return n.widenNote(p)
	})
	return out, err
}

func (n *Node) skillFile(name string) string {
	return filepath.Join(n.Home.Config, "skills", name, "SKILL.md")
}

func (n *Node) addSkill(p proposal) error {
	file := n.skillFile(p.Skill)
	if had, _ := config.ReadFile(file); fspath.Exists(file) && string(had) != p.Text {
		return hint.With(hint.Conflict.Refusef("you have a skill %s already", p.Skill), "Move %s away first, or answer deny.", file)
	}
	return config.WriteFile(file, []byte(p.Text))
}

// widenNote archives the agent's own copy, which has nothing more to say.
func (n *Node) widenNote(p proposal) error {
	library := memory.Library{Data: n.Home.Data, Root: p.Root}
	to, errTo := library.Folder(p.Scope, "")
	own, errOwn := library.Folder(memory.Agent, p.Agent)
	copies, err := memory.Read(false, own)
	if err = cmp.Or(errTo, errOwn, err); err == nil {
		_, err = to.Save(memory.Note{Text: p.Text, Origin: p.Origin, Kept: true})
	}
	for _, note := range copies {
		if err == nil && note.Text == p.Text && !note.Kept {
			_, err = note.Archive(true)
		}
	}
	return err
}
