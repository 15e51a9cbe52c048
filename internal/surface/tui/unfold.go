package tui

import (
	"cmp"
	"slices"

	"reeve/internal/platform/store"
	"reeve/internal/surface/wording"
)

// The unfolded conversation is read unfoldEvents at a time, up to maxUnfolded.
const unfoldEvents, maxUnfolded = 400, 10_000

// unfold shows the conversation with all its output and thinking, from the end backwards.
func (a *app) unfold() {
	t := a.talk
	if t.detail.Turns == 0 {
		a.flash("Nothing has been said yet.")
		return
	}
	p := a.page(cmp.Or(t.detail.Title, "The conversation"), nil)
	var events []store.Event
	var earlier step
	until := t.seen
	earlier = func() {
		p.earlier = nil
		id, from, to := t.id, max(until-unfoldEvents, 0), until
		a.beside(func() step {
			read, err := a.eventsOf(id, from, to)
			return func() {
				events, until = slices.Concat(read, events), from
				whole := transcript{page: &page{Painter: &a.Painter}, cli: a.cli, unfolded: true}
				if from > 0 && len(events) < maxUnfolded {
					p.earlier = earlier
					whole.remark(wording.Plain, "Go further up for what came before.")
				} else if from > 0 {
					whole.remark(wording.Plain, "/export has what came before.")
				}
				if err = cmp.Or(err, replay(events, whole.handler())); err != nil {
					a.fail(err)
				}
				// What was seen stays where it is.
				had := len(p.rows)
				p.setLines(whole.lines)
				p.window(a.Painter, p.scroll.height)
				p.top = len(p.rows) - had
			}
		})
	}
	earlier()
}
