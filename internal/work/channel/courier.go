package channel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"reeve/internal/platform/config"
	"reeve/internal/platform/store"
	"reeve/internal/work/messenger"
	"reeve/internal/work/outbox"
)

// A Courier is the outbox's for the letters of all channels.
type Courier struct {
	Store    *store.Store
	Settings config.Settings
	Getenv   func(string) string
}

// open has a letter wait for what its channel lacks, which a person may yet mend.
func (c Courier) open(l outbox.Letter) (client messenger.Client, what content, err error) {
	if err := json.Unmarshal(l.Content, &what); err != nil {
		return nil, what, &outbox.Refusal{Err: err}
	}
	to, ok := c.Settings.Channel(what.Channel)
	if !ok || to.Kind != what.Kind {
		err = errors.New("it is no longer in the settings")
	} else if client, err = messenger.New(to, c.Getenv); err == nil {
		return client, what, nil
	}
	return nil, what, &outbox.Refusal{Err: fmt.Errorf("channel %s: %w", what.Channel, err), Passing: true}
}

// Send implements outbox.Courier.
func (c Courier) Send(ctx context.Context, l outbox.Letter) (r outbox.Receipt, err error) {
	client, what, err := c.open(l)
	if err != nil {
		return r, err
	}
	m, mark := what.Message, l.Mark()
	if what.Blob != "" {
		m.Data, err = c.Store.Read(ctx).Blob(what.Blob)
	} else if what.Edits != "" {
		var first outbox.Letter
		// A message that is not known to have arrived can't be edited.
		if first, err = outbox.Find(c.Store.Read(ctx), what.Edits); err == nil && first.Receipt.ID == "" {
			return r, nil
		}
		m.Replaces = first.Receipt.ID
	}
	if err != nil {
		return r, &outbox.Refusal{Err: err}
	}
	r.ID, err = client.Send(ctx, m, mark)
	return r, err
}

// Find implements outbox.Courier.
func (c Courier) Find(ctx context.Context, l outbox.Letter) (r outbox.Receipt, found bool, err error) {
	client, what, err := c.open(l)
	// To make an edit twice does no harm.
	if err != nil || what.Edits != "" {
		return r, false, err
	}
	r.ID, err = client.Find(ctx, what.Message, l.Mark(), l.Created)
	if refusal, ok := errors.AsType[*outbox.Refusal](err); ok && !refusal.Passing {
		err = fmt.Errorf("%w (%w)", outbox.ErrNoLookUp, refusal.Err)
	}
	return r, r.ID != "", err
}
