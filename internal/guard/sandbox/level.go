package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Level is a way to confine commands.
type Level string

// The levels. docs/sandbox.md says what each stops.
const (
	Bubblewrap Level = "bubblewrap"
	Landlock   Level = "landlock"
	Seatbelt   Level = "seatbelt"
	None       Level = "none"
)

// Support is what a machine offers.
type Support struct {
	Level Level
	// Weaker says in a sentence what the level lacks, and is "" for the best.
	Weaker string
	// Fix says why there is no better level, and how to get one.
	Fix string
}

// Probe tries the wanted level, or with "" each from the best down, and returns
// the first that works. If none does, the level is None.
func Probe(ctx context.Context, want Level) Support {
	const unconfined = "There is no sandbox: commands can read, write and reach all that you can."
	tried := levels()
	switch {
	case want == None:
		return Support{Level: None, Weaker: unconfined}
	case slices.Contains(tried, want):
		tried = []Level{want}
	case want != "":
		return Support{None, unconfined, fmt.Sprintf("This system has no sandbox level %q: choose one of %v.", want, tried)}
	}
	var fixes []string
	for _, level := range tried {
		s := try(ctx, level)
		if s.Fix != "" {
			fixes = append(fixes, s.Fix)
		}
		if s.Level == level {
			return Support{level, s.Weaker, strings.Join(fixes, " ")}
		}
	}
	return Support{None, unconfined, strings.Join(fixes, " ")}
}

// A Prober is Probe for a process that starts many runs. Its zero value is ready.
type Prober struct {
	mu    sync.Mutex
	want  Level
	found Support
	until time.Time
}

// Probe returns what Probe found in the last minute, or else probes.
func (p *Prober) Probe(ctx context.Context, want Level) Support {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.want != want || time.Now().After(p.until) {
		// One caller's cancelling must not pass for a machine with no sandbox.
		p.want, p.found, p.until = want, Probe(context.WithoutCancel(ctx), want), time.Now().Add(time.Minute)
	}
	return p.found
}
