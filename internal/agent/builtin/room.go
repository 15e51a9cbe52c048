package builtin

import (
	"context"

	"reeve/internal/platform/model"
)

// The shares of the window at which room is made. Some servers cut a request that is too
// long without saying so.
const (
	// From earlyPercent on, old output is pruned if that gets under prunedPercent. If
	// not, a summary is begun, to be ready by fullPercent.
	prunedPercent, earlyPercent, fullPercent = 60, 75, 85
	// recentPercent is the latest part, whose output is never pruned.
	recentPercent = 25
	// worthCompacting is the least saving, in tokens, for which the provider's
	// cache is given up before the provider has complained.
	worthCompacting = 500

	bytesPerToken = 4
)

// window is the model's, in the units of estimates, or 0 if it is unknown.
func (t *turn) window() int { return int(float64(t.Model.Window()) / max(t.density, 1)) }

// size estimates a request that holds a history.
func (t *turn) size(h history) int {
	request := t.request()
	request.Messages = h.messages
	return model.EstimateTokens(request)
}

// calibrate compares the provider's count of the last exchange with the estimate. Dense
// text can take twice the tokens that its size suggests.
func (t *turn) calibrate() {
	if t.talk.tokens > 0 {
		sent := history{messages: t.talk.messages[:t.talk.indexOf(t.talk.counted)]}
		t.density = float64(t.talk.tokens) / float64(t.size(sent))
	}
}

// makeRoom keeps the next request within the window, by the gentlest means that will do.
func (t *turn) makeRoom(ctx context.Context) error {
	t.calibrate()
	if wish := t.talk.wish; wish != nil {
		return t.compactAsWished(ctx, *wish)
	}
	window, used := t.window(), t.size(t.talk.history)
	if window == 0 || used*100 < window*earlyPercent {
		return nil
	}
	recent := t.talk.recent(window * recentPercent / 100)
	if after := t.size(t.talk.pruned(recent)); after*100 <= window*prunedPercent {
		return t.note(ctx, Pruned{recent, used, after})
	}
	if used*100 < window*fullPercent {
		t.beginSummary(ctx, Leaving{})
		return nil
	}
	_, err := t.compact(ctx, Leaving{}, worthCompacting)
	return err
}
