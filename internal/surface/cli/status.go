package cli

import (
	"sync"
	"time"

	"reeve/internal/agent/session"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const statusInterval = 100 * time.Millisecond

// A status is the live line on a terminal: what is under way, the time and the
// cost so far.
type status struct {
	screen *screen
	quit   chan struct{}
	ticker sync.WaitGroup

	mu       sync.Mutex
	activity string
	usage    session.Usage
	hushed   bool
}

func showStatus(s *screen) *status {
	st := &status{screen: s, quit: make(chan struct{}), usage: session.NoUsage()}
	if s.lively {
		st.ticker.Go(st.animate)
	}
	return st
}

func (st *status) animate() {
	start := time.Now()
	for i, tick := 0, time.Tick(statusInterval); ; i++ {
		select {
		case <-st.quit:
			return
		case <-tick:
		}
		st.mu.Lock()
		if st.activity != "" && !st.hushed {
			elapsed := time.Since(start).Truncate(time.Second).String()
			st.screen.setStatus("  " + spinner(i) + " " + text.Dotted(elapsed, st.usage.Cost(), st.activity))
		}
		st.mu.Unlock()
	}
}

func spinner(i int) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[i%len(frames)])
}

func (st *status) doing(activity string) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.activity = text.Line(text.Head(activity, 400))
}

func (st *status) charge(r model.Receipt) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.usage = st.usage.Plus(r)
}

// hush hides the line while a person types.
func (st *status) hush() (resume func()) {
	set := func(hushed bool) {
		st.mu.Lock()
		defer st.mu.Unlock()
		st.hushed = hushed
	}
	set(true)
	return func() { set(false) }
}

func (st *status) stop() {
	close(st.quit)
	st.ticker.Wait()
	st.screen.endLine()
}
