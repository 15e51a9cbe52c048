package tui

import (
	"slices"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/text"
)

func (t *talk) message(q session.Queued) op.MessageID {
	return op.MessageID{SessionID: t.session(), Message: q.ID}
}

// takeBack moves messages from the queue to the composer, with their files.
func (a *app) takeBack(queued ...session.Queued) {
	for _, q := range slices.Backward(queued) {
		do(a, op.WithdrawMessage(), a.talk.message(q), func(q session.Queued) {
			c := &a.composer
			a.talk.unqueue(q.ID)
			a.restore(q.Text)
			kept := c.attachmentsOf(q.Text)
			for _, file := range q.Attachments {
				if attached := (op.Attachment{Name: file.Name, Blob: file.Blob}); !slices.Contains(kept, attached) {
					c.Insert(" ")
					c.files[c.Chip("file", file.Name, "")] = attached
				}
			}
		})
	}
}

func (a *app) showQueue() {
	t := a.talk
	if len(t.waiting()) == 0 {
		a.flash("No message waits. During a turn, Tab queues one.")
		return
	}
	p := a.choose("Which message?", nil)
	for _, q := range t.waiting() {
		amend := func(in op.EditMessageInput) step {
			in.MessageID = t.message(q)
			return func() { do(a, op.EditMessage(), in, nil) }
		}
		p.choices = append(p.choices, choice{label: text.Head(q.Text, 500), detail: deliveryWords(q.Delivery), act: func() {
			a.choose(text.Head(q.Text, 500), nil,
				choice{label: "Edit it", act: func() {
					a.askFor("The message", "", func(words string) { amend(op.EditMessageInput{Text: words})() }).Set(q.Text)
				}},
				choice{label: "Move it to the front", act: amend(op.EditMessageInput{Position: 1})},
				choice{label: "Steer with it", detail: "at the agent's next step", act: amend(op.EditMessageInput{Delivery: string(session.Steer)})},
				choice{label: "Interrupt with it", detail: "now", act: amend(op.EditMessageInput{Delivery: string(session.Interrupt)})},
				choice{label: "Remove it", act: func() { do(a, op.WithdrawMessage(), t.message(q), nil) }},
			)
		}})
	}
}
