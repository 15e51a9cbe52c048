package automation

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zones.

	cron "github.com/netresearch/go-cron"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	maxCatchUp = 100
	// grace is how late a time may be met and not count as missed.
	grace = 2 * time.Minute
	// searchYears reaches from one leap day to the next, across a century's end too.
	searchYears = 9
)

// A Schedule returns its first time after another, or the zero time if there is none.
type Schedule func(after time.Time) time.Time

// Schedule returns that of a trigger which has one.
func (t Trigger) Schedule() (Schedule, error) {
	zone, err := Zone(t.TZ)
	switch {
	case err != nil:
		return nil, err
	case t.Cron != "", t.Look != "":
		return cronSchedule(cmp.Or(t.Cron, t.Look), zone)
	case t.At != "":
		at, err := ParseTime(t.At, zone)
		return func(after time.Time) time.Time {
			if at.After(after) {
				return at
			}
			return time.Time{}
		}, err
	}
	every, err := config.ParseDuration(t.Every)
	if err == nil && (every < time.Second || strings.Trim(t.Every, "0123456789.") == "") {
		err = hint.With(hint.Invalidf("%.40q is no interval of a second or more", t.Every), "Give it with its unit, as 30m, 6h or 7d.")
	}
	return func(after time.Time) time.Time { return after.Add(every).In(zone) }, err
}

// Zone reads a zone's name, in any usual letter case. With none it is this machine's.
func Zone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	titled := []byte(strings.ToLower(strings.ReplaceAll(name, " ", "_")))
	for i, c := range titled {
		if c >= 'a' && c <= 'z' && (i == 0 || strings.IndexByte("/_-", titled[i-1]) >= 0) {
			titled[i] -= 'a' - 'A'
		}
	}
	for _, spelling := range []string{name, string(titled), strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, hint.With(hint.Invalidf("%.60q is no time zone", name), "Give a name such as Europe/Berlin, America/New_York or UTC.")
}

// ParseTime reads a time. One with no offset is on the clocks of a zone.
func ParseTime(s string, zone *time.Location) (time.Time, error) {
	spelled := strings.Replace(strings.ToUpper(strings.TrimSpace(s)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, spelled); err == nil {
			return t.In(zone), nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if wall, err := time.Parse(layout, spelled); err == nil {
			return instant(wall, zone), nil
		}
	}
	return time.Time{}, hint.With(hint.Invalidf("%.40q is no time", s), "Write it as 2030-01-02 15:04, or in RFC 3339.")
}

// cronSchedule has the library count on a wall clock that never changes, and places the
// result in the zone itself. So each time of day comes once, whatever the clocks do.
func cronSchedule(expression string, zone *time.Location) (Schedule, error) {
	const advice = `Give minute, hour, day, month and weekday, as in "0 9 * * mon-fri", or @hourly, @daily, @weekly or @monthly. The zone goes in tz.`
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.Extended)
	parsed, err := parser.WithMaxSearchYears(searchYears).Parse(strings.ToLower(strings.Join(strings.Fields(expression), " ")))
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, hint.With(hint.Invalidf("%.60q is no cron expression: %.200w", expression, cmp.Or(err, fmt.Errorf("it names no times"))), advice)
	}
	spec.Location = time.UTC
	if spec.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, hint.With(hint.Invalidf("%.60q never comes", expression), advice)
	}
	return func(after time.Time) time.Time {
		_, offset := after.In(zone).Zone()
		for wall := spec.Next(after.UTC().Add(time.Duration(offset) * time.Second)); !wall.IsZero(); wall = spec.Next(wall) {
			if at := instant(wall, zone); at.After(after) {
				return at
			}
		}
		return time.Time{}
	}, nil
}

// instant returns when a zone's clocks first show a time, or else when they jump over it.
func instant(wall time.Time, zone *time.Location) time.Time {
	by := func(near time.Duration) (at time.Time, shown bool) {
		_, offset := wall.Add(near).In(zone).Zone()
		at = wall.Add(-time.Duration(offset) * time.Second).In(zone)
		_, then := at.Zone()
		return at, then == offset
	}
	early, shown := by(-24 * time.Hour)
	if shown {
		return early
	}
	if late, shown := by(24 * time.Hour); shown {
		return late
	}
	jump, _ := early.ZoneBounds()
	return jump
}

// catchUp reads a policy for missed times, as how many of them are run.
func catchUp(missed string) (int, bool) {
	switch missed {
	case "skip":
		return 0, true
	case "once", "":
		return 1, true
	}
	n, err := strconv.Atoi(missed)
	return n, err == nil && n >= 1 && n <= maxCatchUp
}

// Reckon returns which of the times from next up to now are run, how many are not, and the time after them.
func (s Schedule) Reckon(next, now time.Time, missed string) (run []time.Time, passed int, after time.Time) {
	most, _ := catchUp(missed)
	for after = next; !after.IsZero() && !after.After(now); after = s(after) {
		if run = append(run, after); len(run) > max(most, 1) {
			run, passed = run[1:], passed+1
		}
	}
	if most == 0 && len(run) > 0 && now.Sub(run[0]) > grace {
		return nil, passed + 1, after
	}
	return run, passed, after
}

// Tick fires for the times that have come by now, inside Change.
func (a *Automation) Tick(tx *store.Tx, now time.Time) error {
	if !a.Active() || !a.On.IsSchedule() || a.Next.IsZero() || a.Next.After(now) {
		return nil
	}
	schedule, errSchedule := a.On.Schedule()
	zone, err := Zone(a.On.TZ)
	if err = cmp.Or(errSchedule, err); err != nil {
		return err
	}
	first := a.Next.In(zone)
	run, passed, next := schedule.Reckon(first, now, a.Missed)
	if a.Next = next; passed > 0 {
		_, _, err = a.Fire(tx, Occasion{
			Key: "missed " + AtTime(first).Key, Summary: text.Count(passed, "time") + " from " + first.Format(time.RFC3339), Refused: "missed while no server ran",
		})
	}
	for i := 0; i < len(run) && err == nil; i++ {
		o := AtTime(run[i])
		o.Late = len(run) > 1
		if _, _, err = a.Fire(tx, o); hint.KindOf(err) == hint.TooMany {
			o.Refused = err.Error()
			_, _, err = a.Fire(tx, o)
		}
	}
	return err
}
