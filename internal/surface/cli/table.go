package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
	"reeve/internal/work/board"
	"reeve/internal/work/verify"
)

// maxTableRows is how many tasks the live table shows.
const maxTableRows = 16

// A table follows the work on a board. It prints a line whenever a task comes to rest,
// and on a terminal keeps a row beneath those for each task at work.
type table struct {
	screen *screen
	// whole is unset for work on one task, which needs no introduction.
	whole  bool
	quit   chan struct{}
	ticker sync.WaitGroup

	mu      sync.Mutex
	began   time.Time
	landing bool
	usage   session.Usage
	rows    map[string]*row
}

type row struct {
	board.Changed
	activity string
	since    time.Time
	usage    session.Usage
}

func (r *row) atWork() bool { return r.State == board.Running || r.Reason == board.IsLanding }

func showTable(s *screen, whole bool) *table {
	t := &table{screen: s, whole: whole, quit: make(chan struct{}), began: time.Now(), usage: session.NoUsage(), rows: map[string]*row{}}
	if s.lively {
		t.ticker.Go(t.animate)
	}
	return t
}

func (t *table) stop() {
	close(t.quit)
	t.ticker.Wait()
	t.screen.endLine()
}

// Began implements op.Follower.
func (t *table) Began(n op.Night) {
	if t.landing = n.Land; !t.whole || n.Tasks == 0 {
		return
	}
	t.screen.line(t.screen.paint(bold, text.Dotted(text.Count(n.Tasks, "task"), fmt.Sprint(n.Parallel, " at a time"), either(n.Land, "landing what is proved", "nothing lands"))))
	t.screen.fields("  ", field{"caps in all", capWords(n.Caps)}, field{"for each run", capWords(n.RunCaps)},
		field{"sleep", either(n.Awake, "held off", "can't be held off here; the work goes on when the machine wakes")})
}

func capWords(c session.Caps) string {
	return text.Dotted(session.Dollars(c.MaxCost), either(c.TimeoutMS == 0, "", (time.Duration(c.TimeoutMS)*time.Millisecond).String()), either(c.MaxCalls == 0, "", text.Count(c.MaxCalls, "model call")))
}

// Checked implements op.Follower.
func (t *table) Checked(c op.Precheck) {
	mark := either(c.Status == op.Sound, t.screen.mark(true), t.screen.paint(yellow, "!"))
	t.screen.linef("  %s %s", mark, text.Dotted(text.Shorten(text.Line(c.What), 80), t.screen.paint(dim, wording.Model(c.Detail))))
}

// Event implements op.Follower.
func (t *table) Event(task string, e store.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows[task] == nil {
		t.rows[task] = &row{usage: session.NoUsage()}
	}
	r := t.rows[task]
	say := func(mark, words string) {
		t.screen.linef("%-5s %s %s", task, mark, text.Dotted(text.Shorten(r.Title, 60), t.screen.paint(dim, text.Line(words))))
	}
	doing := func(activity string) { r.activity = text.Line(text.Head(activity, 200)) }
	// A damaged event shows in `session verify`, and must not stop the work.
	_ = store.Each(
		store.On(func(c board.Changed) {
			was := *r
			if r.Changed = c; !was.atWork() {
				r.since, r.activity = time.Now(), ""
			}
			passing := c.State == board.Open || c.State == board.Blocked || c.State == board.Running && t.screen.lively || c.State == board.Verified && t.landing && t.screen.lively
			if c.State != was.State && !passing {
				say(t.screen.state(c.State), either(c.State == board.Running || c.State == board.Verified, "", c.Reason))
			}
		}),
		store.On(func(c verify.CheckFinished) {
			if c.Attempt > 0 && !c.Passed {
				say(t.screen.paint(yellow, "↺ not done  "), fmt.Sprintf("attempt %d: `%s` %s", c.Attempt, text.Shorten(c.Command, 60), c.Status()))
			}
		}),
		store.On(func(b board.SentBack) { say(t.screen.paint(yellow, "↺ sent back "), b.Reason) }),
		store.On(func(j verify.Judged) {
			if i := slices.IndexFunc(j.Judgements, func(j verify.Judgement) bool { return j.Complaint() != "" }); i >= 0 {
				say(t.screen.paint(yellow, "↺ not done  "), fmt.Sprintf("attempt %d: a judge rejected %q", j.Attempt, text.Shorten(j.Judgements[i].Criterion, 60)))
			}
		}),
		store.On(func(c verify.Consulted) { doing("the " + c.Role + " is reading") }),
		store.On(func(p board.Replanned) { say(t.screen.paint(yellow, "↺ replanning"), p.Reason) }),
		store.On(func(k board.Kept) { say(t.screen.paint(accent, "• keeps     "), k.Task) }),
		store.On(func(c session.ModelCalled) { r.usage, t.usage = r.usage.Plus(c.Receipt), t.usage.Plus(c.Receipt) }),
		store.On(func(session.ModelRequested) { doing("the agent is working") }),
		store.On(func(s session.ToolStarted) { doing(s.Tool + " " + s.Summary) }),
		store.On(func(s verify.SetupStarted) { doing("set-up: " + s.Command) }),
		store.On(func(s verify.CommandStarted) { doing(s.Command) }),
		store.On(func(s verify.ChecksStarted) {
			doing(either(s.Attempt == 0, "baseline", fmt.Sprint("checking attempt ", s.Attempt)))
		}),
		store.On(func(verify.ExamStarted) { doing("checking the result") }),
	)(e)
}

func (t *table) animate() {
	for i, tick := 0, time.Tick(statusInterval); ; i++ {
		select {
		case <-t.quit:
			return
		case <-tick:
			t.draw(spinner(i))
		}
	}
}

func (t *table) draw(frame string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	var atWork, ended int
	for _, id := range slices.SortedFunc(maps.Keys(t.rows), func(a, b string) int { return cmp.Compare(board.Number(a), board.Number(b)) }) {
		switch r := t.rows[id]; {
		case r.atWork():
			if atWork++; atWork <= maxTableRows {
				lines = append(lines, fmt.Sprintf("%-5s %s %-12s %-32s %6s  %s", id, frame, text.Shorten(text.Line(cmp.Or(r.Reason, r.Step)), 12), text.Shorten(r.Title, 32),
					time.Since(r.since).Truncate(time.Second), text.Dotted(either(r.usage.Calls == 0, "", r.usage.Cost()), r.activity)))
			}
		case r.State.Ended():
			ended++
		}
	}
	// Before any task has begun, a person may be typing an answer about trust.
	if len(t.rows) > 0 {
		t.screen.setStatus(append(lines, text.Dotted(fmt.Sprint(atWork, " at work"), fmt.Sprint(ended, " ended"), time.Since(t.began).Truncate(time.Second).String(), t.usage.Cost()))...)
	}
}
