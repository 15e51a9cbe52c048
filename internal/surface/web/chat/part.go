package chat

import (
	"fmt"

	"github.com/a-h/templ"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/surface/web/ui"
)

const (
	// partSize is how many events are rendered at a time.
	partSize = 100
	// reach is how many events apart the start and the result of a call are still joined.
	reach = op.MaxPage
	// leadIn is how many events are shown before the one that a link points at.
	leadIn = 12
	// logged lists the events that add to the log, or change it.
	logged = "delta session user assistant tool turn run model ask check checks exam setup command checkout files context agent budget cancel"
)

// A part is the entries that begin in a range of a session's events.
type part struct {
	session string
	// It has those whose seq is above after, and at most until.
	after, until int64
	entries      []*entry
}

func readEvents(r *ui.Request, session string, after, until int64) []store.Event {
	if after = max(after, 0); until <= after {
		return nil
	}
	in := op.EventsInput{SessionID: op.SessionID{ID: session}, EventFilter: op.EventFilter{After: after}, Paging: op.Paging{Limit: int(until - after)}}
	return ui.Read(r, op.ListEvents(), in).Items
}

// readPart looks beyond its range only for the other half of a call, and never past head.
func readPart(r *ui.Request, session string, after, until, head int64) part {
	f := &fold{session: session}
	r.Fail(f.take(readEvents(r, session, after, until)))
	if f.hasUnstarted() {
		r.Fail(f.dropStartedIn(readEvents(r, session, after-reach, after)))
	}
	if len(f.open) > 0 {
		r.Fail(f.finishFrom(readEvents(r, session, until, min(until+reach, head))))
	}
	return part{session, after, until, grouped(f.entries)}
}

// settled returns the seq up to which no entry can change any more.
func (p part) settled() int64 {
	for i, e := range p.entries {
		// One that is far behind is given up, or the same part would be read for ever.
		if e.mayChange(i == len(p.entries)-1) && e.seq > p.until-partSize+leadIn {
			return e.seq - 1
		}
	}
	return p.until
}

// A log is the last part that a page has, and the answer that follows it.
type log struct {
	part
	// opening is set if the page has no part before this one, and more if it is not the last.
	opening, more bool
	draft         *draft
}

// readLog reads on from where the query says that the page stands, or else opens the log.
func readLog(r *ui.Request, session string) templ.Component {
	now := ui.Read(r, op.ReadDraft(), op.SessionID{ID: session})
	l, after := log{opening: r.Query("after") == ""}, int64(r.Number("after"))
	if l.opening {
		if after = now.Seq - partSize; r.Number("at") > 0 {
			after = min(after, int64(r.Number("at"))-leadIn)
		}
	}
	after = min(max(after, 0), now.Seq)
	l.part = readPart(r, session, after, min(after+partSize, now.Seq), now.Seq)
	if l.more = l.until < now.Seq; !l.more && now.Draft != nil {
		l.draft = newDraft(*now.Draft, ui.Either(r.Query("draft") == now.Draft.ID, r.Number("piece"), 0))
	}
	return logOf(l)
}

func logRegion(session string) ui.Region {
	return ui.Region{ID: "log-" + session, Src: ui.SessionURL(session, "log"), Watch: ui.Watch{On: logged, Of: []string{session}}, Merge: true}
}

// region has the next fetch ask only for what the page lacks.
func (l log) region() ui.Region {
	region := logRegion(l.session)
	region.Src = ui.With(region.Src, "after", fmt.Sprint(l.settled()))
	if l.draft != nil {
		region.Src = ui.With(region.Src, "draft", l.draft.ID, "piece", fmt.Sprint(l.draft.last()))
	}
	if l.more {
		region.On = "" // The rest is fetched as the person scrolls to it.
	}
	return region
}

func showLater(r *ui.Request) ui.Page { return ui.Fragment(readLog(r, r.PathValue("id"))) }

func earlierRegion(session string, until int64) ui.Region {
	return ui.Region{ID: fmt.Sprint("until-", until), Src: ui.With(ui.SessionURL(session, "earlier"), "until", fmt.Sprint(until)), Lazy: true, Fixed: true}
}

func showEarlier(r *ui.Request) ui.Page {
	until := int64(r.Number("until"))
	return ui.Fragment(earlier(readPart(r, r.PathValue("id"), max(until-partSize, 0), until, until+reach)))
}

// showDetail is what an entry unfolds to, if that is too long to send with it.
func showDetail(r *ui.Request) ui.Page {
	f := &fold{session: r.PathValue("id")}
	for _, name := range []string{"seq", "end"} {
		seq := int64(r.Number(name))
		r.Fail(f.take(readEvents(r, f.session, seq-1, seq)))
	}
	if len(f.entries) == 0 || f.entries[0].detail == nil {
		r.Fail(hint.Invalidf("event %d has nothing to unfold", r.Number("seq")))
		return ui.Page{}
	}
	return ui.Fragment(wholeDetail(f.entries[0]))
}
