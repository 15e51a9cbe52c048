package model

import "strconv"

// The longest call id and tool name that every provider takes.
const (
	maxIDLength   = 40
	maxNameLength = 64
)

// callIDs is the set of ids that a conversation has used.
type callIDs map[string]struct{}

func idsIn(req Request) callIDs {
	ids := make(callIDs, len(req.Messages)/2)
	for _, id := range req.TakenIDs {
		ids[id] = struct{}{}
	}
	for _, m := range req.Messages {
		for _, p := range m.Parts {
			if p.Kind == CallPart {
				ids[p.Call.ID] = struct{}{}
			}
		}
	}
	return ids
}

// claim returns id if it is valid and unused, and otherwise one that is. The
// choice depends only on what was claimed before.
func (ids callIDs) claim(id string) string {
	for n := len(ids) + 1; ; n++ {
		if _, used := ids[id]; !used && isIdentifier(id, maxIDLength) {
			ids[id] = struct{}{}
			return id
		}
		id = "call_" + strconv.Itoa(n)
	}
}

func isIdentifier(s string, limit int) bool {
	for _, r := range s {
		if !inIdentifier(r) {
			return false
		}
	}
	return s != "" && len(s) <= limit
}

func inIdentifier(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}
