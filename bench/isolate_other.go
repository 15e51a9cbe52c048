//go:build !linux

package main

import (
	"context"
	"errors"
)

var errNeedsLinux = errors.New("the bench needs network namespaces and /proc: run it on Linux")

func rerunIsolated(context.Context, string) error { return errNeedsLinux }

func raiseLoopback() error { return errNeedsLinux }

func adoptOrphans(bool) error { return errNeedsLinux }
