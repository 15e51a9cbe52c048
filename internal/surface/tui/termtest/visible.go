package termtest

import "context"

// AwaitVisible is Await for what can be seen. It costs the same however long the scrollback is, so it can be timed.
func (t *Terminal) AwaitVisible(ctx context.Context, wanted func(text string) bool) error {
	for {
		t.mu.Lock()
		text, changed := t.emulator.String(), t.changed
		t.mu.Unlock()
		if wanted(text) {
			return nil
		}
		if changed != nil {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
			}
		}
		// Nothing more will be waited for, and Await says why.
		_, err := t.Await(ctx, func(s Screen) bool { return wanted(s.Text) })
		return err
	}
}
