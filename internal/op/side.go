package op

import (
	"cmp"
	"context"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
)

const (
	// maxSideSteps bounds the model calls of a side question.
	maxSideSteps = 20
	// maxSideContext is how many bytes of the conversation it is given, at most.
	maxSideContext = 200 << 10
	sideBriefing   = "The person has a side question about the conversation below, which goes on without you. " +
		"Answer it briefly, from that record, and read files only if you must. Don't take up its work.\n\n"
)

// SideInput is a question about a session.
type SideInput struct {
	SessionID
	Question string `json:"question" arg:"QUESTION" audit:"-" doc:"what you want to know"`
}

// A SideAnswer is the answer, which the session's own agent never sees.
type SideAnswer struct {
	Session string        `json:"session" doc:"the child session that answered"`
	Answer  string        `json:"answer"`
	Usage   session.Usage `json:"usage"`
}

// AskAside answers a question from a session's context, whether or not that is running.
func AskAside() Op[SideInput, SideAnswer] {
	return define((*Node).askAside, Spec{
		Name: "session btw", Summary: "Ask a side question about a session, without entering its conversation", Route: "POST /v1/sessions/{id}/side-questions", Scope: access.Run,
	})
}

func (n *Node) askAside(ctx context.Context, in SideInput) (out SideAnswer, err error) {
	if in.Question = strings.TrimSpace(in.Question); in.Question == "" || len(in.Question) > MaxAnswerText {
		return out, hint.Invalidf("the question must have from 1 to %d bytes", MaxAnswerText)
	}
	l, err := n.survey(ctx, in.ID)
	if err != nil {
		return out, err
	}
	last := l.progress.Started
	if last.Run == 0 {
		return out, hint.With(hint.Invalidf("nothing is said yet in session %s", l.session.ID), "Send it a message instead.")
	}
	files := checkout.Open(n.Home.Data, l.session.ID, last.Checkout)
	l.keys.masker.Learn(files.CopiedSecrets(ctx, last.Copy)...)
	out.Session = store.NewID()
	made(ctx, out.Session)
	if err := l.bearSide(ctx, out.Session, in.Question); err != nil {
		return out, err
	}
	ended, err := (&lineage{parent: l, files: files}).runChild(ctx, out.Session)
	if out.Answer, out.Usage = ended.Answer, ended.Usage; err == nil && ended.Outcome != session.Completed {
		err = hint.With(hint.Unavailable.Refusef("the question was not answered: %s", ended.Reason), "%s", ended.Hint)
	}
	return out, err
}

func (l *launch) bearSide(ctx context.Context, id, question string) (err error) {
	a := l.pin
	if a.Driver == config.ScriptDriver {
		if a, err = l.resolveAgent(ctx, l.ws, config.BuiltinAgent); err != nil {
			return err
		}
	}
	options := l.childOptions(a, planMode, l.progress.Started.Model)
	options.MaxTurns, options.MaxCost, options.Timeout = new(maxSideSteps), l.lastCaps.MaxCost, "10m"
	view, errView := viewOf(l.Store.Read(ctx), l.session.ID)
	turn, _, err := store.Last[session.TurnStarted](l.Store.Read(ctx), l.session.ID)
	if err = cmp.Or(errView, err); err != nil {
		return err
	}
	// That is about two fifths of the window.
	record := view.Transcript(min(cmp.Or(turn.Window*3/2, maxSideContext/4), maxSideContext))
	return l.write(ctx, func(tx *store.Tx) error {
		if err := l.bear(tx, id, question, a, options); err != nil {
			return err
		}
		_, errRecord := session.Post(tx, id, session.UserMessage{Source: session.FromHandOff, Text: sideBriefing + record})
		_, err := say(ctx, tx, id, session.UserMessage{Text: question})
		return cmp.Or(errRecord, err)
	})
}

// survey returns a launch with a session's settings, agent and last run, to start nothing by.
func (n *Node) survey(ctx context.Context, id string) (l *launch, err error) {
	l = &launch{Node: n}
	if l.session, err = session.Find(n.Store.Read(ctx), id); err != nil {
		return nil, err
	}
	stands, err := standingOf(n.Store.Read(ctx), l.session.ID)
	if l.progress.Started = stands.run; stands.ended > stands.started {
		l.progress.Ended = &stands.result
	}
	if err = cmp.Or(err, untrashed(l.session), l.look(ctx)); err != nil {
		return nil, err
	}
	return l, l.choose(ctx, true)
}
