package store

import "reeve/internal/platform/hint"

// CheckRevision refuses an edit that was made to another revision than the row
// has. An edit that names none is made to whichever that is.
func CheckRevision(what string, edited, current int64) error {
	if edited == 0 || edited == current {
		return nil
	}
	return hint.With(hint.Conflict.Refusef("%s is at revision %d, not %d", what, current, edited),
		"Read it again, and make the edit anew.")
}
