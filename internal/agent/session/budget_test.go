package session

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheClockStopsWhileAPersonDecides(t *testing.T) {
	// Time in the bubble is simulated: nothing here waits.
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(Caps{TimeoutMS: time.Minute.Milliseconds()})
		start := time.Now()
		ctx, stop := budget.Start(t.Context(), 0)
		defer stop()
		<-time.After(40 * time.Second)
		first, second := budget.Pause(), budget.Pause()
		first()
		<-time.After(time.Hour)
		second()
		<-ctx.Done()
		if outcome, _ := Ending(ctx, ctx.Err()); outcome != Limit || budget.Paused() != time.Hour || time.Since(start) != time.Hour+time.Minute {
			t.Errorf("%s after %s", outcome, time.Since(start))
		}
	})
}
