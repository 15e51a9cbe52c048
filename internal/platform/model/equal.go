package model

import (
	"bytes"
	"slices"
)

// Equal reports whether two messages are alike in every field. It allocates
// nothing, and does not read parts, text or images that the two share.
func (m Message) Equal(other Message) bool {
	if m.Role != other.Role || m.Origin != other.Origin || len(m.Parts) != len(other.Parts) {
		return false
	}
	return len(m.Parts) == 0 || &m.Parts[0] == &other.Parts[0] || slices.EqualFunc(m.Parts, other.Parts, samePart)
}

func samePart(a, b Part) bool {
	return a.Kind == b.Kind && a.Text == b.Text && a.Replay == b.Replay &&
		sameTarget(a.Image, b.Image, sameImage) && sameTarget(a.Call, b.Call, sameCall) && sameTarget(a.Result, b.Result, sameResult)
}

func sameTarget[T any](a, b *T, same func(a, b T) bool) bool {
	return a == b || a != nil && b != nil && same(*a, *b)
}

func sameImage(a, b Image) bool { return a.MediaType == b.MediaType && bytes.Equal(a.Data, b.Data) }

func sameCall(a, b Call) bool {
	return a.ID == b.ID && a.Name == b.Name && a.Problem == b.Problem && bytes.Equal(a.Arguments, b.Arguments)
}

func sameResult(a, b Result) bool {
	return a.CallID == b.CallID && a.Text == b.Text && a.IsError == b.IsError && slices.EqualFunc(a.Images, b.Images, sameImage)
}
