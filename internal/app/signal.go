package app

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// signalEcho is the time in which signals count as one. timeout(1) sends its
// signal to the process, and then again to the process's group.
const signalEcho = 250 * time.Millisecond

// stopSignals leaves out a hang-up that is ignored, so that nohup works.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// heedSecondSignal stops catching signals soon after the first, so that another
// ends the process outright, which loses nothing either.
func heedSecondSignal(signalled context.Context, stopCatching func()) {
	context.AfterFunc(signalled, func() { time.AfterFunc(signalEcho, stopCatching) })
}
