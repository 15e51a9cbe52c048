package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/text"
	"reeve/internal/surface/tui/paint"
	"reeve/internal/work/attention"
	"reeve/internal/work/board"
)

// An inboxScreen lists what a person should look at: the open asks, and then the news.
type inboxScreen struct {
	*app
	table
	items   []attention.Item
	reading refresher
	ready   bool
}

func (a *app) showInbox() {
	in := &inboxScreen{app: a}
	a.layers = []layer{in}
	in.refresh()
}

func (a *app) inboxTab() string {
	return either(len(a.watch.asks) == 0, "Inbox", fmt.Sprint("Inbox ", len(a.watch.asks)))
}

func (in *inboxScreen) refresh() { in.reading.run(in.app, 0, in.read) }

func (in *inboxScreen) read() func() step {
	return func() step {
		asks, errAsks := op.ListAttention().Call(in.ctx, in.node, op.AttentionInput{Kind: string(attention.Ask)})
		news, err := op.ListAttention().Call(in.ctx, in.node, op.AttentionInput{Unread: true})
		return func() {
			if err = cmp.Or(errAsks, err); err != nil {
				in.fail(err)
			} else {
				in.arrange(asks.Items, slices.DeleteFunc(news.Items, func(item attention.Item) bool { return item.Kind == attention.Ask }))
			}
		}
	}
}

func (in *inboxScreen) arrange(asks, news []attention.Item) {
	var rows []tableRow
	for i, items := range [][]attention.Item{asks, news} {
		if len(items) > 0 {
			rows = append(rows, fixedRow(in.In(paint.Bold, []string{"Needs you", "News"}[i])+" "+in.In(paint.Dim, fmt.Sprint(len(items)))))
			for _, item := range items {
				rows = append(rows, tableRow{item.ID, func(picked bool) string { return in.itemLine(item, picked) }})
			}
			rows = append(rows, fixedRow(""))
		}
	}
	in.items, in.ready = slices.Concat(asks, news), true
	in.setRows(rows)
}

func (in *inboxScreen) itemLine(item attention.Item, picked bool) string {
	mark := map[attention.Kind]string{attention.Ask: in.In(paint.Warn, "?"), attention.Failure: in.In(paint.Bad, "✗"), attention.Finished: in.In(paint.Good, "✓")}[item.Kind]
	title := in.Line(either(picked, paint.Bold, paint.None), text.Shorten(strings.TrimSpace(item.Task+" "+item.Title), max(in.Width*2/5, 20)))
	when := either(in.Width < 60, "", " "+in.In(paint.Dim, ago(item.Time)))
	return paint.Pad(in.pointer(picked)+cmp.Or(mark, in.In(paint.Warn, "!"))+" "+title+"  "+in.Line(paint.Dim, text.Head(item.Summary, 400)), in.Width-paint.Width(when)) + when
}

func (in *inboxScreen) key(k tea.KeyPressMsg) {
	i := slices.IndexFunc(in.items, func(item attention.Item) bool { return item.ID == in.picked })
	markRead := func(which op.MarkInput) { do(in.app, op.MarkRead(), which, func(attention.Counts) { in.refresh() }) }
	switch name := k.String(); {
	case name == "esc", name == "q", name == "ctrl+t":
		in.close(in)
	case name == "tab":
		in.showBoard()
	case name == "M":
		markRead(op.MarkInput{All: true})
	case in.move(name), i < 0:
	case name == "m":
		markRead(op.MarkInput{ID: in.picked})
	case name == "o" && in.items[i].Session != "":
		in.open(in.items[i].Session, in.fail)
	case name == "enter":
		markRead(op.MarkInput{ID: in.picked})
		in.visit(in.items[i])
	}
}

// visit answers an ask in place, unless it is about a task's work, which is to be read first.
func (in *inboxScreen) visit(item attention.Item) {
	switch i := slices.IndexFunc(in.watch.asks, func(q ask.Ask) bool { return q.ID == item.Ask }); {
	case i >= 0 && !isReview(in.watch.asks[i]):
		in.showAsk(in.watch.asks[i])
	case item.Task != "":
		in.showTask(item.Task)
	case item.Session != "":
		in.open(item.Session, in.fail)
	default:
		in.page(item.Title, in.Hang("", paint.Clean(item.Summary)))
	}
}

func isReview(q ask.Ask) bool { return q.Kind == ask.Approval && !board.IsAboutParking(q) }

func (in *inboxScreen) view(height int) frame {
	some := func(words string) string { return either(in.picked == "", "", words) }
	keys := in.keys("enter", some("open"), "o", some("conversation"), "m", some("mark read"), "M", some("all"), "tab", "board", "esc", "back")
	return in.framed(height, in.tabs(in.inboxTab(), "Board", in.inboxTab()), "", keys, func(rows int) []string {
		if len(in.rows) == 0 && in.ready {
			return in.Hang("  ", in.In(paint.Dim, "Nothing waits for you. Asks, failures and finished work from all sessions and tasks come here."))
		}
		return in.lines(rows)
	})
}

// markSeen takes news that the person has watched happen out of the inbox.
func (a *app) markSeen(session string) {
	a.beside(func() step {
		// If this fails, the news only stays unread.
		news, _ := op.ListAttention().Call(a.ctx, a.node, op.AttentionInput{Unread: true, Paging: op.Paging{Limit: 20}})
		for _, item := range news.Items {
			if item.Session == session && item.Kind != attention.Ask {
				_, _ = op.MarkRead().Call(a.ctx, a.node, op.MarkInput{ID: item.ID})
			}
		}
		return nil
	})
}
