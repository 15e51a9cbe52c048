package chat

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"reeve/internal/agent/session"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/web/ui"
)

const (
	// maxInline is how many bytes an entry unfolds to before they are fetched only on demand.
	maxInline = 2 << 10
	// maxGroup is how many quiet calls fold into one line.
	maxGroup = 20
)

// An entry is one thing that was said or done. It is named for the event that began it.
type entry struct {
	session string
	seq     int64
	view    templ.Component
	// detail is what it unfolds to, from size bytes of text.
	detail templ.Component
	size   int

	call *call
	// group lists the quiet calls that it stands for, if they are several.
	group []*entry
	// turnEnd is set for the end of a turn that the end of its run may repeat.
	turnEnd *session.TurnEnded
}

// A call is a tool's, with as much of it as is known.
type call struct {
	start  session.ToolStarted
	result session.ToolFinished
	// end is the seq of the result, and abandoned is set if none will come.
	end       int64
	started   bool
	abandoned bool
}

func (c *call) isOpen() bool { return c.end == 0 && !c.abandoned }

// isQuiet reports whether the entry is a call that only looks.
func (e *entry) isQuiet() bool {
	return e.call != nil && !e.call.start.Action.Widen && slices.Contains([]rules.Kind{rules.Read, rules.Internal}, e.call.start.Action.Kind)
}

func (e *entry) mayChange(isLast bool) bool {
	if e.group != nil {
		return isLast && len(e.group) < maxGroup || slices.ContainsFunc(e.group, func(e *entry) bool { return e.call.isOpen() })
	}
	return e.call != nil && e.call.isOpen() || isLast && (e.isQuiet() || e.turnEnd != nil)
}

func (e *entry) detailRegion() ui.Region {
	src := ui.With(ui.SessionURL(e.session, "detail"), "seq", fmt.Sprint(e.seq))
	if e.call != nil && e.call.end > e.seq {
		src = ui.With(src, "end", fmt.Sprint(e.call.end))
	}
	return ui.Region{ID: fmt.Sprint("detail-", e.seq), Src: src, Lazy: true, Fixed: true}
}

// A fold turns events into entries.
type fold struct {
	session string
	entries []*entry
	// open has the calls with no result yet, by their ids.
	open map[string]*entry
	// event is the one that is being taken.
	event store.Event
}

func (f *fold) take(events []store.Event) error {
	return f.each(events, store.Each(store.On(f.onStart), store.On(f.onResult), f.messages(), f.turns(), f.checks(), f.asides()))
}

func (f *fold) each(events []store.Event, handle store.Handler) error {
	for _, f.event = range events {
		if err := handle(f.event); err != nil {
			return err
		}
	}
	return nil
}

func (f *fold) add(view templ.Component) *entry {
	e := &entry{session: f.session, seq: f.event.Seq, view: view}
	f.entries = append(f.entries, e)
	return e
}

func (f *fold) addCall(c *call) *entry {
	e := f.add(nil)
	e.call, e.view, e.detail, e.size = c, callLine(e), callDetail(e), len(c.start.Action.Command)+len(c.start.Action.Diff)
	return e
}

func (f *fold) onStart(s session.ToolStarted) {
	if f.open == nil {
		f.open = map[string]*entry{}
	}
	f.open[s.CallID] = f.addCall(&call{start: s, started: true})
}

func (f *fold) onResult(r session.ToolFinished) {
	if f.open[r.CallID] == nil {
		f.onStart(session.ToolStarted{CallID: r.CallID, Tool: r.Tool, Summary: r.Summary})
		f.open[r.CallID].call.started = false
	}
	f.finish(r)
}

func (f *fold) finish(r session.ToolFinished) {
	if e := f.open[r.CallID]; e != nil {
		e.call.result, e.call.end, e.size = r, f.event.Seq, e.size+len(r.Output)
		delete(f.open, r.CallID)
	}
}

// abandon gives up the calls that their turn has left with no result.
func (f *fold) abandon() {
	for _, e := range f.open {
		e.call.abandoned = true
	}
	clear(f.open)
}

func isUnstarted(e *entry) bool { return e.call != nil && !e.call.started }

func (f *fold) hasUnstarted() bool { return slices.ContainsFunc(f.entries, isUnstarted) }

// dropStartedIn leaves a result to the part in which its call began.
func (f *fold) dropStartedIn(before []store.Event) error {
	open := map[string]bool{}
	err := f.each(before, store.Each(
		store.On(func(s session.ToolStarted) { open[s.CallID] = true }),
		store.On(func(r session.ToolFinished) { delete(open, r.CallID) }),
		store.On(func(session.TurnEnded) { clear(open) }),
	))
	f.entries = slices.DeleteFunc(f.entries, func(e *entry) bool { return isUnstarted(e) && open[e.call.start.CallID] })
	return err
}

// finishFrom takes the results of the open calls from later events.
func (f *fold) finishFrom(later []store.Event) error {
	return f.each(later, store.Each(store.On(f.finish), store.On(func(session.TurnEnded) { f.abandon() })))
}

// grouped puts one entry in the place of each run of quiet calls.
func grouped(entries []*entry) (shown []*entry) {
	for len(entries) > 0 {
		n := 1
		for n < min(len(entries), maxGroup) && entries[0].isQuiet() && entries[n].isQuiet() {
			n++
		}
		e := entries[0]
		if n > 1 {
			e = &entry{seq: e.seq, group: entries[:n], view: callGroup(entries[:n])}
		}
		shown, entries = append(shown, e), entries[n:]
	}
	return shown
}

// tally counts a group's calls by their tools, and those that did not end well.
func tally(group []*entry) (tools string, failed int) {
	counts := map[string]int{}
	for _, e := range group {
		if counts[e.call.start.Tool]++; e.call.end > 0 && e.call.result.Status != session.ToolOK {
			failed++
		}
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		words = append(words, fmt.Sprintf("%s × %d", text.Line(name), counts[name]))
	}
	return strings.Join(words, ", "), failed
}
