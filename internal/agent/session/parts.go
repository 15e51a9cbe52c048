package session

import (
	"crypto/sha256"
	"fmt"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
)

// ClaimsOf returns a claim for each part of a call. An answer about one stands only for the same action.
func ClaimsOf(callID string, call tool.Call) (claims []Claim) {
	for _, part := range call.Parts {
		id := fmt.Sprintf("%s#%.8x", callID, sha256.Sum256(fmt.Append(nil, part.Action)))
		claims = append(claims, Claim{ID: id, Summary: part.Summary, Action: part.Action})
	}
	return claims
}

// Each returns the parts of a call, or else the call itself.
func (t ToolStarted) Each() []ToolStarted {
	if len(t.Parts) > 0 {
		return t.Parts
	}
	return []ToolStarted{t}
}

// Edited lists the files that a call is to change.
func (t ToolStarted) Edited() (paths []string) {
	for _, part := range t.Each() {
		if part.Action.Kind == rules.Edit && !part.Action.Widen {
			paths = append(paths, part.Action.Path)
		}
	}
	return paths
}
