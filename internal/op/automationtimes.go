package op

import (
	"cmp"
	"context"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/work/automation"
)

// MaxTimes is how many of a schedule's times are listed at most.
const MaxTimes = 1000

// NextInput names an automation, or gives a schedule.
type NextInput struct {
	Name  string `json:"name,omitempty" arg:"[NAME]" doc:"an automation with a schedule"`
	Cron  string `json:"cron,omitempty" value:"EXPR" doc:"or this cron expression"`
	TZ    string `json:"tz,omitempty" value:"ZONE" doc:"in this time zone (default: the server's)"`
	From  string `json:"from,omitempty" value:"TIME" doc:"list those after this time (default: now)"`
	Count *int   `json:"count,omitempty" value:"N" doc:"how many (default 5)"`
	Within
}

// NextTimes lists when a schedule fires.
func NextTimes() Op[NextInput, Page[time.Time]] {
	return define((*Node).nextTimes, Spec{Name: "automation next", Summary: "List the next times of a schedule", Route: "GET /v1/schedule", Scope: access.Read})
}

func (n *Node) nextTimes(ctx context.Context, in NextInput) (p Page[time.Time], err error) {
	a := automation.Automation{Definition: automation.Definition{On: automation.Trigger{Cron: in.Cron, TZ: in.TZ}}}
	count, from := *cmp.Or(in.Count, new(5)), time.Now()
	switch {
	case (in.Name == "") == (strings.TrimSpace(in.Cron) == "") || in.Name != "" && in.TZ != "":
		return p, hint.With(hint.Invalidf("give an automation's name, or --cron and its --tz"), `Such as: reeve automation next --cron "0 9 * * mon-fri" --tz Europe/Berlin`)
	case count < 1 || count > MaxTimes:
		return p, hint.Invalidf("--count must be from 1 to %d", MaxTimes)
	case in.Name != "":
		if a, err = n.findAutomation(ctx, AutomationName{in.Name, in.Within}); err != nil || !a.On.HasTimes() {
			return p, cmp.Or(err, hint.Invalidf("%s has no schedule: it fires at %s", a.Name, a.On))
		}
	}
	zone, err := automation.Zone(a.On.TZ)
	if err == nil && in.From != "" {
		from, err = automation.ParseTime(in.From, zone)
	}
	if err == nil {
		p.Items, err = timesOf(a, from.In(zone), count)
	}
	return p, err
}

func timesOf(a automation.Automation, from time.Time, count int) (times []time.Time, err error) {
	schedule, err := a.On.Schedule()
	if times = []time.Time{}; err != nil {
		return times, err
	}
	at := schedule(from.Truncate(time.Second))
	// An interval counts from when it began.
	if a.On.Every != "" && a.Active() && !a.Next.IsZero() {
		every := schedule(a.Next).Sub(a.Next)
		at = a.Next.Add(max(from.Add(every).Sub(a.Next)/every, 0) * every).In(from.Location())
	}
	for ; !at.IsZero() && len(times) < count && at.Year() < 10000; at = schedule(at) {
		times = append(times, at)
	}
	return times, nil
}
