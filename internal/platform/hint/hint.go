// Package hint lets an error say what to do about it, and whether the person's
// own input caused it. Surfaces print the advice once, under the error.
package hint

import (
	"errors"
	"fmt"
	"strings"
)

type advised struct {
	error
	advice string
}

func (a advised) Unwrap() error { return a.error }

type invalid struct{ error }

func (i invalid) Unwrap() error { return i.error }

// With attaches advice to err, if there is one: a few whole sentences at most.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return advised{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost advice attached to err, or "".
func Of(err error) string {
	a, _ := errors.AsType[advised](err)
	return a.advice
}

// Lines words err with its advice, if any, under it.
func Lines(err error) string { return strings.TrimSpace(err.Error() + "\n" + Of(err)) }

// Sentences words err with a full stop, and then its advice, if any.
func Sentences(err error) string { return strings.TrimSpace(err.Error() + ". " + Of(err)) }

// Invalid marks err as bad usage or bad settings, found before any work began.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalid{err}
}

// Invalidf is Invalid over fmt.Errorf.
func Invalidf(format string, args ...any) error {
	return invalid{fmt.Errorf(format, args...)}
}

// IsInvalid reports whether err was marked by Invalid.
func IsInvalid(err error) bool {
	_, ok := errors.AsType[invalid](err)
	return ok
}
