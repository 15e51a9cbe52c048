package automation_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"reeve/internal/platform/store"
	"reeve/internal/work/automation"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func at(stamp string) time.Time { return must(time.Parse(time.RFC3339, stamp)) }

// A clockwork is a store with one automation, on a clock that the test sets.
type clockwork struct {
	*testing.T
	store *store.Store
	automation.Automation
}

// onClock saves a definition at a time of a fake clock.
func onClock(t *testing.T, start, definition string, test func(*clockwork)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(at(start)))
		c := &clockwork{T: t, store: must(store.Open(t.Context(), t.TempDir()))}
		defer func() { _ = c.store.Close() }()
		a := automation.Automation{Definition: must(automation.Parse("a.yaml", definition+"\ndo: {task: {title: t}}")), Source: automation.Saved, Dir: "/"}
		c.write(func(tx *store.Tx) (err error) {
			c.Automation, err = automation.Store(tx, a)
			return err
		})
		test(c)
	})
}

func (c *clockwork) write(change func(*store.Tx) error) {
	if err := c.store.Write(c.Context(), change); err != nil {
		c.Fatal(err)
	}
}

// tick does what a worker does, twice, as two nodes would.
func (c *clockwork) tick() {
	for range 2 * len(must(automation.Due(c.store.Read(c.Context()), time.Now()))) {
		c.write(func(tx *store.Tx) error {
			_, err := automation.Change(tx, c.ID, func(a *automation.Automation) error { return a.Tick(tx, tx.Now) })
			return err
		})
	}
}

func (c *clockwork) runUntil(end string) {
	for time.Now().Before(at(end)) {
		time.Sleep(30 * time.Minute)
		c.tick()
	}
}

func (c *clockwork) fired(want ...string) {
	c.Helper()
	var got []string
	for _, f := range must(c.History(c.store.Read(c.Context()), 0, 1000)) {
		if f.State == automation.Skipped {
			f.Summary = "skipped " + f.Summary
		}
		got = append([]string{f.Summary}, got...)
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		c.Errorf("it fired for:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEachWallClockTimeFiresOnceAcrossClockChanges(t *testing.T) {
	for name, c := range map[string]struct {
		cron, zone, from, to string
		want                 []string
	}{
		"Berlin skips":          {"30 2 * * *", "Europe/Berlin", "2027-03-27T00:00:00Z", "2027-03-29T12:00:00Z", []string{"2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"}},
		"Berlin repeats":        {"30 2 * * *", "europe/berlin", "2027-10-30T00:00:00Z", "2027-11-01T12:00:00Z", []string{"2027-10-30T02:30:00+02:00", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"}},
		"New York skips":        {"0,30 2-3 * * *", "America/New_York", "2027-03-14T05:00:00Z", "2027-03-14T12:00:00Z", []string{"2027-03-14T03:00:00-04:00", "2027-03-14T03:30:00-04:00"}},
		"New York repeats":      {"0 * * * *", "America/New_York", "2027-11-07T03:30:00Z", "2027-11-07T07:00:00Z", []string{"2027-11-07T00:00:00-04:00", "2027-11-07T01:00:00-04:00", "2027-11-07T02:00:00-05:00"}},
		"Lord Howe skips":       {"15 2 * * *", "Australia/Lord_Howe", "2027-10-01T00:00:00Z", "2027-10-03T20:00:00Z", []string{"2027-10-02T02:15:00+10:30", "2027-10-03T02:30:00+11:00", "2027-10-04T02:15:00+11:00"}},
		"Lord Howe repeats":     {"45 1 * * *", "Australia/Lord_Howe", "2027-04-03T00:00:00Z", "2027-04-04T20:00:00Z", []string{"2027-04-04T01:45:00+11:00", "2027-04-05T01:45:00+10:30"}},
		"Santiago has no 00:00": {"@daily", "America/Santiago", "2027-09-04T12:00:00Z", "2027-09-06T12:00:00Z", []string{"2027-09-05T01:00:00-03:00", "2027-09-06T00:00:00-03:00"}},
		"a leap day":            {"0 9 28-31 2 *", "UTC", "2028-02-27T00:00:00Z", "2028-03-02T00:00:00Z", []string{"2028-02-28T09:00:00Z", "2028-02-29T09:00:00Z"}},
	} {
		t.Run(name, func(t *testing.T) {
			onClock(t, c.from, "on: {cron: '"+c.cron+"', tz: "+c.zone+"}\noverlap: queue", func(w *clockwork) {
				w.runUntil(c.to)
				w.fired(c.want...)
			})
		})
	}
}

func TestAWeekOfDowntimeFollowsThePolicy(t *testing.T) {
	day := func(n string) string { return "2027-06-" + n + "T09:00:00Z" }
	for policy, want := range map[string][]string{
		"skip": {"skipped 7 times from " + day("01")},
		"once": {"skipped 6 times from " + day("01"), day("07")},
		"3":    {"skipped 4 times from " + day("01"), day("05"), day("06"), day("07")},
	} {
		onClock(t, "2027-06-01T00:00:00Z", "on: {cron: '0 9 * * *', tz: UTC}\nmissed: "+policy, func(w *clockwork) {
			time.Sleep(7 * 24 * time.Hour)
			w.tick()
			w.fired(want...)
		})
	}
}

func TestAnIntervalKeepsItsBeatAndOnceIsOnce(t *testing.T) {
	onClock(t, "2027-06-01T00:00:00Z", "on: {every: 2h}\noverlap: queue", func(w *clockwork) {
		time.Sleep(5 * time.Hour)
		w.tick()
		if next := must(automation.Get(w.store.Read(t.Context()), w.ID)).Next; !next.Equal(at("2027-06-01T06:00:00Z")) {
			t.Errorf("the next is at %s", next)
		}
	})
	onClock(t, "2027-06-01T00:00:00Z", "on: {at: 2027-06-01 09:00, tz: Asia/Tokyo}", func(w *clockwork) {
		w.runUntil("2027-06-02T00:00:00Z")
		w.fired()
	})
	onClock(t, "2027-05-30T00:00:00Z", "on: {at: 2027-06-01 09:00, tz: Asia/Tokyo}", func(w *clockwork) {
		time.Sleep(7 * 24 * time.Hour)
		w.runUntil("2027-06-08T00:00:00Z")
		w.fired("2027-06-01T09:00:00+09:00")
	})
}

func TestLeapDaysAreFoundAcrossACentury(t *testing.T) {
	if next := must(automation.Trigger{Cron: "0 0 29 2 *", TZ: "UTC"}.Schedule())(at("2096-03-01T00:00:00Z")); !next.Equal(at("2104-02-29T00:00:00Z")) {
		t.Errorf("the next is at %s", next)
	}
}

func TestNoWallClockTimeComesTwiceOrIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"Europe/Dublin", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca", "Antarctica/Troll"}).Draw(t, "zone")
		zone := must(automation.Zone(name))
		_, change := time.Date(rapid.IntRange(2026, 2036).Draw(t, "year"), time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, zone).ZoneBounds()
		next, seen := must(automation.Trigger{Cron: "*/15 * * * *", TZ: name}.Schedule()), map[string]bool{}
		from := change.Add(-time.Duration(rapid.IntRange(3*3600, 5*3600).Draw(t, "before")) * time.Second)
		for now := next(from); now.Before(change.Add(6 * time.Hour)); now = next(now) {
			if wall := now.Format(time.DateTime); seen[wall] {
				t.Fatalf("%s comes twice", wall)
			}
			seen[now.Format(time.DateTime)] = true
		}
		for now := change.Add(-2 * time.Hour); now.Before(change.Add(5 * time.Hour)); now = now.Add(15 * time.Minute) {
			if wall := now.In(zone).Format(time.DateTime); !seen[wall] {
				t.Fatalf("%s never comes", wall)
			}
		}
	})
}

func (c *clockwork) change(change func(*store.Tx, *automation.Automation) error) {
	c.write(func(tx *store.Tx) (err error) {
		c.Automation, err = automation.Change(tx, c.ID, func(a *automation.Automation) error { return change(tx, a) })
		return err
	})
}

func TestAnAgentsAutomationExpiresAndAPauseIsNotCaughtUp(t *testing.T) {
	onClock(t, "2027-06-01T00:00:00Z", "on: {cron: '0 9 15 * *', tz: UTC}\noverlap: queue", func(w *clockwork) {
		resume := func(tx *store.Tx, a *automation.Automation) error { return a.Resume(tx.Now) }
		w.change(func(_ *store.Tx, a *automation.Automation) error {
			a.Maker, a.Paused = &automation.Maker{Depth: 1}, automation.Unconfirmed
			return nil
		})
		w.change(resume)
		w.runUntil("2027-07-20T00:00:00Z")
		if a := must(automation.Get(w.store.Read(t.Context()), w.ID)); a.Paused != "it has expired" {
			t.Errorf("it is %s", a.State())
		}
		w.change(resume)
		w.runUntil("2027-08-16T00:00:00Z")
		w.fired("2027-06-15T09:00:00Z", "2027-08-15T09:00:00Z")
	})
}

func TestAFiringOverTheDaysCapWaitsForTheNext(t *testing.T) {
	onClock(t, "2027-06-01T12:00:00Z", "on: {webhook: S}\ndaily_runs: 1", func(w *clockwork) {
		ready := func() automation.Firing { return must(w.Ready(w.store.Read(t.Context()), time.Now())) }
		for _, key := range []string{"first", "second"} {
			w.change(func(tx *store.Tx, a *automation.Automation) error {
				_, _, err := a.Fire(tx, automation.Occasion{Key: key})
				return err
			})
		}
		first := ready()
		w.change(func(tx *store.Tx, a *automation.Automation) error {
			return a.Start(tx, first.ID, nil, func() (automation.Made, error) { return automation.Made{Task: "t1"}, nil })
		})
		if f := ready(); f.ID != "" {
			t.Errorf("%s may start on the same day", f.Key)
		}
		time.Sleep(24 * time.Hour)
		if due := must(automation.Due(w.store.Read(t.Context()), time.Now())); len(due) != 1 || ready().Key != "second" {
			t.Errorf("due: %v, ready: %+v", due, ready())
		}
	})
}

func FuzzAScheduleOnlyMovesOn(f *testing.F) {
	for _, seed := range []string{"30 2 * * SUN", "0 0 L 2 *", "0 9 * * fri#2", "@daily", "7d", "2030-03-31 02:30"} {
		f.Add(seed, uint32(1901000000))
	}
	f.Fuzz(func(t *testing.T, written string, seconds uint32) {
		for _, trigger := range []automation.Trigger{{Cron: written}, {Every: written}, {At: written}} {
			trigger.TZ = "europe/berlin"
			next, err := trigger.Schedule()
			if now := time.Unix(int64(seconds), 0); err == nil && !next(now).IsZero() && !next(now).After(now) {
				t.Errorf("%+v goes from %v to %v", trigger, now, next(now))
			}
		}
	})
}
