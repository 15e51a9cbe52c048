// Package automations is the pages of what Reeve does by itself: the automations, the
// outbox, and the failures that have been counted.
package automations

import (
	"slices"

	"github.com/a-h/templ"

	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/outbox"
)

// perPage is for a history, the outbox and the failures.
const perPage = 25

// Routes returns the pages'.
func Routes() []ui.Route {
	return []ui.Route{
		{Path: "/automations", Show: showAll},
		{Path: "/automations/new", Show: showForm},
		{Path: "/automations/new/times", Show: showTimes},
		{Path: "/automations/{id}", Show: showOne},
		{Path: "/automations/{id}/edit", Show: showEditor},
		{Path: "/outbox", Show: showOutbox},
		{Path: "/failures", Show: showFailures},
	}
}

func page(title, events string, body templ.Component) ui.Page {
	return ui.Page{Title: title, Section: "/automations", Body: body, Watch: ui.Watch{On: events}, Scripts: []string{"automations.js"}}
}

func paging(r *ui.Request) op.Paging { return op.Paging{Limit: perPage, Cursor: r.Query("cursor")} }

func pathTo(a op.Automation, under ...string) string {
	return ui.Path(append([]string{"automations", a.ID}, under...)...)
}

// nameOf names an automation by its id, which no namesake in a repository shares.
func nameOf(a op.Automation) op.AutomationName { return op.AutomationName{Name: a.ID} }

// stuckLetters returns those that go no further without a person.
func stuckLetters(r *ui.Request) []outbox.Letter {
	in := func(state outbox.State) []outbox.Letter {
		return ui.Read(r, op.ListLetters(), op.LettersInput{State: string(state)}).Items
	}
	return slices.Concat(in(outbox.Unknown), in(outbox.Failed))
}

func tabs(current string, stuck []outbox.Letter) templ.Component {
	links := []ui.Link{{Name: "Automations", URL: "/automations", Key: "1"}, {Name: "Outbox", URL: "/outbox", Count: len(stuck), Key: "2"}, {Name: "Failures", URL: "/failures", Key: "3"}}
	for i := range links {
		links[i].Current = links[i].URL == current
	}
	return ui.Tabs("Show", links)
}

// split parts a list in two, and keeps its order.
func split[T any](all []T, isFirst func(T) bool) (first, rest []T) {
	for _, one := range all {
		if isFirst(one) {
			first = append(first, one)
		} else {
			rest = append(rest, one)
		}
	}
	return first, rest
}
