package automation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/forge"
	"reeve/internal/work/service"
	"reeve/internal/work/tie"
)

const (
	// maxTroubles is how many looks in a row may fail before a person is told.
	maxTroubles = 5
	// maxAtALook bounds the occasions of one look. The next has the rest.
	maxAtALook = 200
	// overlap is how far before the last look the next begins, since clocks differ.
	overlap = 5 * time.Minute
)

// A Sighting is what one look for occasions has found.
type Sighting struct {
	Occasions []Occasion
	Mark      Mark
	// Pause is the time until the next look.
	Pause time.Duration
	Err   error
}

// A Lookout finds the occasions that nobody brings.
type Lookout struct {
	store.Reader
	Services service.Directory
	// RootOf returns the repository that a stream's task or session belongs to.
	RootOf func(stream string) (string, error)
	// Root is that of the automation's own folder.
	Root string
	// NoLogs is set where no file of the server may be read.
	NoLogs bool
}

// Look changes nothing. What it has found before an error still counts.
func (l Lookout) Look(ctx context.Context, a Automation) (s Sighting) {
	s.Mark = a.Mark
	place := service.Place{Service: a.On.Tracker, Project: a.On.Project}
	switch {
	case a.On.Event != "":
		s.Err = l.events(a, &s)
		return s
	case a.On.Log != "" && l.NoLogs:
		s.Pause, s.Err = logPause, hint.With(hint.Invalidf("a tenant can't watch a file on the server"), "Send its errors to a webhook.")
		return s
	case a.On.Log != "":
		s.Pause, s.Err = logPause, a.readLog(&s)
		return s
	case a.On.Forge != "":
		var home service.Home
		home, s.Err = l.Services.HomeOf(ctx, l.Root, service.Place{})
		place = home.Place
	}
	if s.Err == nil {
		s.Err = l.poll(ctx, a, place, &s)
	}
	s.Pause = l.Services.Pause(place.Service, s.Err)
	return s
}

// Note records a sighting of the automation as it was before the look, inside Change. It
// drops one that another process has overtaken.
func (a *Automation) Note(tx *store.Tx, looked Automation, s Sighting) error {
	if !a.Active() || a.On != looked.On || a.Mark != looked.Mark {
		return nil
	}
	for _, o := range s.Occasions {
		if _, _, err := a.Fire(tx, o); errors.Is(err, hint.TooMany) {
			// They are found again, once there is room.
			s.Err, s.Mark = err, a.Mark
			break
		} else if err != nil {
			return err
		}
	}
	// A webhook that came during the look asks for another.
	if a.Mark = s.Mark; a.On.IsPolled() && a.Next.Equal(looked.Next) {
		a.Next = tx.Now.Add(s.Pause)
		if schedule, err := a.On.Schedule(); a.On.Look != "" && cmp.Or(err, s.Err) == nil && len(s.Occasions) < maxAtALook {
			a.Next = schedule(tx.Now)
		}
	}
	if s.Err == nil {
		a.Trouble, a.Troubles = "", 0
	} else if a.Troubles++; a.Troubles <= maxTroubles {
		a.Trouble = tx.Mask(hint.Lines(s.Err))
	}
	return nil
}

func (l Lookout) events(a Automation, s *Sighting) error {
	const pages, page = 50, 200
	for range pages {
		events, err := l.Events(store.AllStreams, s.Mark.Position, page)
		for _, e := range events {
			if Fits(a.On.Event, e.Type) {
				if err := l.event(a, e, s); err != nil {
					return err
				}
			}
			if s.Mark.Position = e.Position; len(s.Occasions) >= maxAtALook {
				return nil
			}
		}
		if err != nil || len(events) < page {
			return err
		}
	}
	return nil
}

// event takes one of the automation's workspace, unless its own work has caused that.
func (l Lookout) event(a Automation, e store.Event, s *Sighting) error {
	root, errRoot := l.RootOf(e.Stream)
	cause, err := causeOf(l.Reader, e)
	if err = cmp.Or(errRoot, err); err != nil || root != l.Root {
		return err
	}
	if cause.ID == "" && a.Do.Message != nil && strings.HasPrefix(e.Stream, a.Do.Message.Session) || cause.Automation == a.ID {
		return nil
	}
	o := Occasion{Key: fmt.Sprint("event ", e.Position), Summary: e.Type + " of " + e.Stream, Data: object("type", e.Type, "of", e.Stream)}
	if own := strings.TrimPrefix(string(e.Data), "{"); own != "}" {
		o.Data = append(o.Data[:len(o.Data)-1], ","+own...)
	}
	if cause.ID != "" {
		o.Depth = cause.Depth + 1
	}
	if o.Fields().Unmatched(a.If) == "" {
		s.Occasions = append(s.Occasions, o)
	}
	return nil
}

func (l Lookout) poll(ctx context.Context, a Automation, place service.Place, s *Sighting) error {
	c, err := l.Services.Open(ctx, place)
	if err != nil {
		return err
	}
	p, query := poller{l.Reader, c, a, s}, forge.Query{Label: a.On.Label, Text: a.On.Query}
	var items []forge.Item
	switch a.On.Forge {
	case OnComment:
		return p.comments(ctx)
	case OnCIFailed:
		return p.failedRun(ctx)
	case OnPull:
		var pulls []forge.Pull
		pulls, err = c.Forge.Pulls(ctx, query)
		for _, pull := range pulls {
			if !pull.Draft {
				items = append(items, pull.Item)
			}
		}
	default:
		items, err = c.Issues(ctx, query)
	}
	// With nothing to pick them by, only those count that are opened from now on.
	everything := query == forge.Query{}
	for i := len(items) - 1; i >= 0 && err == nil && len(s.Occasions) < maxAtALook; i-- {
		if !everything || !items[i].Created.Before(a.Mark.Began.Truncate(time.Second)) {
			err = p.item(ctx, items[i])
		}
	}
	return err
}

type poller struct {
	store.Reader
	*service.Connection
	a Automation
	s *Sighting
}

// add takes an occasion that is new and passes the filter. One that a stranger has brought
// about is noted under a key of its own, so that an allowed person still can.
func (p poller) add(ctx context.Context, o Occasion, who func() (string, error)) error {
	if f, err := p.a.FiredFor(p.Reader, o.Key); err != nil || f.ID != "" || o.Fields().Unmatched(p.a.If) != "" {
		return err
	}
	user, err := who()
	if err != nil {
		return err
	}
	allowed, err := p.Allows(ctx, user)
	if err != nil {
		return err
	}
	if !allowed {
		o.Key, o.Refused = o.Key+" by "+user, cmp.Or(user, "whoever did that")+" is not allowed to start work"
		if f, err := p.a.FiredFor(p.Reader, o.Key); err != nil || f.ID != "" {
			return err
		}
	}
	p.s.Occasions = append(p.s.Occasions, o)
	return nil
}

func (p poller) item(ctx context.Context, i forge.Item) error {
	link := service.Link{Place: p.Place, Ref: i.Ref, URL: i.URL}
	if service.IsOwn(i.Body) && p.a.On.Label == "" {
		return nil
	}
	return p.add(ctx, Occasion{
		Key: fmt.Sprint("item ", link, " ", i.Pull), Summary: link.String() + " " + i.Title, Item: &link,
		Data: object("key", i.Key, "url", i.URL, "title", i.Title, "body", i.Body, "author", i.Author, "labels", i.Labels),
	}, func() (string, error) {
		if p.Forge == nil || p.a.On.Label == "" {
			return i.Author, nil
		}
		return p.Forge.Labeller(ctx, i.Ref, p.a.On.Label)
	})
}

func (p poller) comments(ctx context.Context) error {
	began, mark := time.Now().UTC(), &p.s.Mark
	// The time moves on in steps, so that most looks ask the same and are answered by their ETag.
	all, err := p.Forge.Remarks(ctx, cmp.Or(mark.Looked, mark.Began).Add(-overlap))
	for i := 0; i < len(all) && err == nil; i++ {
		c, link := all[i], service.Link{Place: p.Place, Ref: all[i].On, URL: all[i].URL}
		words := strings.Fields(c.Body)
		if len(words) == 0 || !strings.EqualFold(words[0], p.a.On.mention()) || c.Created.Before(mark.Began.Truncate(time.Second)) || service.IsOwn(c.Body) {
			continue
		}
		o := Occasion{
			Key: fmt.Sprint("comment ", link, " ", c.ID), Summary: c.Author + " on " + link.String(), Item: &link,
			Data: object("key", c.On.Key, "url", c.URL, "author", c.Author, "body", strings.TrimSpace(strings.TrimSpace(c.Body)[len(words[0]):])),
		}
		var task string
		if task, err = tie.Watcher(p.Reader, link); task != "" && c.On.Pull {
			o.Refused = "it goes to " + task + ", whose pull request that is"
		}
		err = cmp.Or(err, p.add(ctx, o, func() (string, error) { return c.Author, nil }))
	}
	if err == nil && began.Sub(cmp.Or(mark.Looked, mark.Began)) > time.Hour {
		mark.Looked = began
	}
	return err
}

// failedRun needs nobody's leave, as only those who may push can move a branch.
func (p poller) failedRun(ctx context.Context) error {
	repository, err := p.Forge.Repository(ctx)
	if err != nil {
		return err
	}
	branch := cmp.Or(p.a.On.Branch, repository.DefaultBranch)
	commit, err := p.Forge.Tip(ctx, branch)
	if err != nil {
		return err
	}
	if f, err := p.a.FiredFor(p.Reader, "ci "+commit); err != nil || f.ID != "" {
		return err
	}
	run, err := p.RunOf(ctx, commit)
	failed := run.Failures()
	if err != nil || len(failed) == 0 {
		return err
	}
	var names []string
	for _, c := range failed {
		names = append(names, c.Name)
	}
	p.s.Occasions = append(p.s.Occasions, Occasion{
		Key: "ci " + commit, Summary: fmt.Sprintf("%s failed on %.10s", strings.Join(names, ", "), commit), Branch: branch,
		Data: object("title", "Mend the CI failure on "+branch, "branch", branch, "commit", commit, "checks", names, "body", p.Logs(ctx, failed)),
	})
	return nil
}
