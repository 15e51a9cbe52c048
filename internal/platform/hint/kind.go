package hint

import "errors"

// A Kind sorts errors by what a program can do about them. It is an error
// itself, so that errors.Is finds it, and its text is part of the API.
type Kind string

// The kinds.
const (
	NotFound Kind = "not_found"
	// Conflict is a request that does not fit how things stand, such as an edit
	// of a stale revision.
	Conflict Kind = "conflict"
	// Unauthenticated is a caller who is unknown, and Forbidden one who may not.
	Unauthenticated Kind = "unauthenticated"
	Forbidden       Kind = "forbidden"
	// Untrusted is work that would rely on settings that are not trusted.
	Untrusted Kind = "untrusted"
	TooLarge  Kind = "too_large"
	// TooMany is a full queue or a passed rate: the same request may work later.
	TooMany Kind = "too_many"
	// NoRoom is a full disk, and Unavailable any other part that is out of order.
	NoRoom      Kind = "no_room"
	Unavailable Kind = "unavailable"
)

func (k Kind) Error() string { return string(k) }

// Mark gives err, if there is one, this kind. Its text stays as it is.
func (k Kind) Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err, k}
}

// Refusef is Invalidf for a request that is turned down for this kind of reason.
func (k Kind) Refusef(format string, args ...any) error { return k.Mark(Invalidf(format, args...)) }

// KindOf returns the outermost kind of err, or "".
func KindOf(err error) Kind {
	kind, _ := errors.AsType[Kind](err)
	return kind
}

type marked struct {
	error
	kind Kind
}

func (m marked) Unwrap() []error { return []error{m.kind, m.error} }
