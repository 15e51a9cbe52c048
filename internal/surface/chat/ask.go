package chat

import (
	"context"
	"errors"
	"fmt"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
)

// asked returns the ask that the input is about, or the zero Ask.
func (e *exchange) asked(ctx context.Context) (ask.Ask, error) {
	if e.Ask == "" {
		return ask.Ask{}, nil
	}
	return ask.Find(e.line.Store.Read(ctx), e.Ask)
}

func (e *exchange) press(ctx context.Context) error {
	post, choice, err := e.line.Pressed(e.line.Store.Read(ctx), e.in.Pressed)
	if e.Work, e.Ask = post.Work, post.Ask; err != nil {
		return err
	}
	a, err := e.asked(ctx)
	if err != nil {
		return err
	}
	in := op.AnswerInput{Decision: string(choice.Decision), Remember: string(choice.Remember)}
	if choice.Answer != "" {
		in.Answers = []string{choice.Answer}
	}
	return e.answer(ctx, a, in)
}

func (e *exchange) deny(ctx context.Context, why string) error {
	a, err := e.asked(ctx)
	if err != nil {
		return err
	} else if a.ID == "" {
		return hint.With(hint.Invalidf("it is not clear which ask that is for"), "Reply to its message. See what waits with: !asks")
	}
	return e.answer(ctx, a, op.AnswerInput{Decision: string(ask.Deny), Text: why})
}

// answer needs no reply, as the ask's own message is edited to say who has answered.
func (e *exchange) answer(ctx context.Context, a ask.Ask, in op.AnswerInput) error {
	// The rules may have changed since the buttons were made.
	if in.ID = a.ID; in.Decision != string(ask.Deny) {
		if err := e.node.MayAllow(ctx, e.line.Channel, a); err != nil {
			return err
		}
	}
	_, err := op.AnswerAsk().Call(ctx, e.node, in)
	if errors.Is(err, ask.ErrSettled) {
		e.say(fmt.Sprintf("That changes nothing: %v.", err))
		return nil
	}
	return err
}

func (e *exchange) asks(ctx context.Context, _ string) error {
	page, err := op.ListAsks().Call(ctx, e.node, op.AsksInput{Paging: op.Paging{Limit: maxListed}})
	if err != nil {
		return err
	}
	for _, a := range page.Items {
		s, err := e.node.Asking(ctx, e.line, a)
		if err != nil {
			return err
		}
		e.replies = append(e.replies, s)
	}
	if len(page.Items) == 0 {
		e.say("Nothing waits for you.")
	} else if page.Next != "" {
		e.say("More wait. Answer these, and ask again.")
	}
	return nil
}
