//go:build !linux

package store

import (
	"net"
	"time"
)

// limitSilence leaves a silent connection to the system's own limit.
func limitSilence(net.Conn, time.Duration) {}
