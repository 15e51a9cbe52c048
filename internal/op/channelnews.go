package op

import (
	"cmp"
	"context"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/attention"
	"reeve/internal/work/channel"
	"reeve/internal/work/worker"
)

// newsDuty tells the channels what wants attention. With none set, it asks the store nothing.
func (n *Node) newsDuty(ctx context.Context) duty {
	var noneSet bool
	due := func(r store.Reader, _ time.Time) ([]string, error) {
		// While the settings are broken, news waits. Whatever runs work says what is wrong.
		settings, broken := n.userSettings()
		if broken != nil || noneSet && len(settings.Channels) == 0 {
			return nil, nil
		}
		if err := n.followChannels(ctx, settings); err != nil {
			return nil, err
		}
		noneSet = len(settings.Channels) == 0
		return channel.Behind(r)
	}
	// News counts from before any work starts. A failure is met again at the first sweep.
	_, _ = due(n.Store.Read(ctx), time.Now())
	return duty{"news", due, n.tellNews}
}

func (n *Node) followChannels(ctx context.Context, settings config.Settings) error {
	inStep, err := channel.InStep(n.Store.Read(ctx), settings)
	if err == nil && !inStep {
		err = n.Store.Write(ctx, func(tx *store.Tx) error { return channel.Follow(tx, settings) })
	}
	if err == nil && n.Connect != nil {
		n.Connect(settings)
	}
	return err
}

func (n *Node) tellNews(ctx context.Context, name string) error {
	l, err := n.OpenLine(ctx, name)
	news, errNews := l.Untold(n.Store.Read(ctx))
	if err := cmp.Or(err, errNews); err != nil {
		return err
	}
	l.Barred = map[string]string{}
	for _, item := range news {
		if item.Kind == attention.Ask {
			l.Barred[item.Ask] = n.barred(ctx, l.Channel, item.Ask)
		}
	}
	return l.Store.Write(ctx, func(tx *store.Tx) error { return cmp.Or(l.Tell(tx, news), worker.Stir(tx)) })
}

// Asking words an open ask for a channel.
func (n *Node) Asking(ctx context.Context, l Line, a ask.Ask) (channel.Saying, error) {
	s, err := n.showSession(ctx, SessionID{a.Session})
	l.Barred = map[string]string{a.ID: n.barred(ctx, l.Channel, a.ID)}
	return l.Asking(a, cmp.Or(s.Task, s.ID), s.Title), err
}

func (n *Node) barred(ctx context.Context, c channel.Channel, askID string) string {
	a, err := ask.Find(n.Store.Read(ctx), askID)
	if err == nil {
		err = n.MayAllow(ctx, c, a)
	}
	if err != nil {
		return err.Error()
	}
	return ""
}
