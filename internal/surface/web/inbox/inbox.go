// Package inbox is the home page: all that needs a person, the most pressing first, each
// with what is needed to decide and the means to answer it in place.
package inbox

import (
	"slices"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/surface/web/ui"
	"reeve/internal/work/attention"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
)

// Routes lists the inbox's page, and the part of it that is fetched by itself.
func Routes() []ui.Route {
	return []ui.Route{{Path: "/{$}", Show: show}, {Path: "/inbox/running", Show: showRunning}}
}

// A group shows its firstEntries, or on request up to op.MaxPage.
const firstEntries = 10

// An entry is one thing that needs a person, with what they need to see of it.
type entry struct {
	attention.Item
	ask     ask.Ask
	task    op.TaskDetail
	session op.SessionDetail
	// failed are the checks that are the cause of a failure.
	failed []verify.Result
}

// A group is the entries of one sort.
type group struct {
	id, title string
	entries   []entry
	// brief is set for those that are only news, and take a line each.
	brief bool
	// more counts the entries that are left out.
	more int
}

// An inbox is the whole page.
type inbox struct {
	*ui.Request
	asks, reviews, failures, budgets, news, landings group
	running                                          running
	// withRead is set if the items that were read are shown too.
	withRead bool
}

func (in *inbox) groups() []*group {
	return []*group{&in.asks, &in.reviews, &in.failures, &in.budgets, &in.news, &in.landings}
}

func (in *inbox) isEmpty() bool {
	return !slices.ContainsFunc(in.groups(), func(g *group) bool { return len(g.entries) > 0 })
}

func show(r *ui.Request) ui.Page {
	if isNew(r) {
		return ui.Redirect("/welcome")
	}
	in := &inbox{
		Request: r, withRead: r.Query("show") == "all",
		asks: group{id: "asks", title: "Asks"}, reviews: group{id: "reviews", title: "To review"}, failures: group{id: "failures", title: "Failures"},
		budgets: group{id: "budgets", title: "Budgets", brief: true}, news: group{id: "news", title: "From automations", brief: true},
		landings: group{id: "landings", title: "Landed", brief: true},
	}
	in.sortAsks()
	in.sortResults()
	if !in.withRead {
		slices.SortStableFunc(in.reviews.entries, func(a, b entry) int { return a.Time.Compare(b.Time) })
		slices.Reverse(in.news.entries)
		slices.Reverse(in.landings.entries)
	}
	for _, g := range in.groups() {
		if len(g.entries) > firstEntries && r.Query("open") != g.id {
			g.entries, g.more = g.entries[:firstEntries], len(g.entries)-firstEntries
		}
		for i := 0; i < len(g.entries) && !g.brief; i++ {
			g.entries[i].fill(r)
		}
	}
	in.running = readRunning(r)
	return ui.Page{Title: "Inbox", Section: "/", Body: page(in), Watch: ui.Watch{On: "ask task run.ended budget session.changed " + ui.Notices}, Scripts: []string{"inbox.js"}}
}

// isNew reports a home that has had no work. Every task and session has a workspace.
func isNew(r *ui.Request) bool {
	none := func(archived bool) bool {
		return len(ui.Read(r, op.ListWorkspaces(), op.WorkspacesInput{Archived: archived, Paging: op.Paging{Limit: 1}}).Items) == 0
	}
	return none(false) && none(true)
}

// sortAsks takes the open asks, read or not, the oldest first: a new one must not slide
// under a finger that is about to answer another.
func (in *inbox) sortAsks() {
	items := map[string]attention.Item{}
	for _, item := range ui.Read(in.Request, op.ListAttention(), op.AttentionInput{Kind: string(attention.Ask)}).Items {
		items[item.Ask] = item
	}
	for _, a := range ui.Read(in.Request, op.ListAsks(), op.AsksInput{}).Items {
		e := entry{Item: items[a.ID], ask: a}
		if e.ID == "" {
			s := ui.Read(in.Request, op.ShowSession(), op.SessionID{ID: a.Session})
			e.Item = attention.Item{Kind: attention.Ask, Ask: a.ID, Session: s.ID, Task: s.Task, Title: s.Title, Time: a.Created}
		}
		if a.Kind == ask.Approval && !board.IsAboutParking(a) {
			in.reviews.add(e)
		} else {
			in.asks.add(e)
		}
	}
}

func (in *inbox) sortResults() {
	for _, kind := range []attention.Kind{attention.Finished, attention.Failure, attention.Budget} {
		items := ui.Read(in.Request, op.ListAttention(), op.AttentionInput{Kind: string(kind), Unread: !in.withRead}).Items
		// What is to be decided goes the oldest first, as asks do.
		if kind != attention.Budget && !in.withRead {
			slices.Reverse(items)
		}
		for _, item := range items {
			switch e := (entry{Item: item}); {
			case kind == attention.Failure:
				in.failures.add(e)
			case kind == attention.Budget:
				in.budgets.add(e)
			case item.Page != "":
				in.news.add(e)
			case item.State == board.Landed:
				in.landings.add(e)
			default:
				in.reviews.add(e)
			}
		}
	}
}

func (g *group) add(e entry) { g.entries = append(g.entries, e) }

func (g *group) size() int { return len(g.entries) + g.more }
