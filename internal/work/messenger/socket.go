package messenger

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"reeve/internal/platform/text"
)

const (
	maxFrame = 8 << 20
	// maxWaiting is how many frames may wait while one is dealt with.
	maxWaiting    = 64
	socketTimeout = 20 * time.Second
)

// A socket carries frames of JSON, which are read as an F.
type socket[F any] struct{ *websocket.Conn }

func dial[F any](ctx context.Context, address string) (socket[F], error) {
	ctx, cancel := context.WithTimeout(ctx, socketTimeout)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, address, nil)
	if err != nil {
		return socket[F]{}, fmt.Errorf("the socket can't be opened: %w", bare(err))
	}
	conn.SetReadLimit(maxFrame)
	return socket[F]{conn}, nil
}

// read passes over what it can't make sense of, which would else be sent again for ever.
func (s socket[F]) read(ctx context.Context) (F, error) {
	for {
		var frame F
		if _, data, err := s.Read(ctx); err != nil || text.CheckValues(data) == nil && json.Unmarshal(data, &frame) == nil {
			return frame, err
		}
	}
}

func (s socket[F]) write(ctx context.Context, frame any) error {
	ctx, cancel := context.WithTimeout(ctx, socketTimeout)
	defer cancel()
	return s.Write(ctx, websocket.MessageText, encode(frame))
}

// follow hands each frame to skim at once, and those that skim keeps to handle, in order.
// Meanwhile it calls beat after the first wait, and then after every other. What was
// read before the connection ended is still handled.
func (s socket[F]) follow(ctx context.Context, skim func(F) bool, handle func(F) error, first, every time.Duration, beat func() error) error {
	waiting := make(chan F, maxWaiting)
	group, live := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(waiting)
		for {
			frame, err := s.read(live)
			if err != nil {
				return err
			} else if skim(frame) {
				select {
				case waiting <- frame:
				case <-live.Done():
				}
			}
		}
	})
	group.Go(func() error {
		for frame := range waiting {
			if err := handle(frame); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		for wait := first; ; wait = every {
			select {
			case <-live.Done():
				return nil
			case <-time.After(wait):
			}
			if err := beat(); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}
