package app

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestTheEchoOfASignalIsStillCaught(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signalled, signal := context.WithCancel(t.Context())
		catching, stopCatching := context.WithCancel(t.Context())
		heedSecondSignal(signalled, stopCatching)
		signal()
		if synctest.Wait(); catching.Err() != nil {
			t.Error("a signal that comes twice at once would end the process outright")
		}
		<-catching.Done()
	})
}
