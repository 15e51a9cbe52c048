package compat

import (
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strings"
)

// mistralIDLength is that of every call's id, which may hold only letters and digits.
const mistralIDLength = 9

// isMistrals knows a model by its family: Mistral, Devstral, Codestral, Mixtral and so on.
func isMistrals(id string) bool {
	id = strings.ToLower(id)
	return strings.Contains(id, "stral") || strings.Contains(id, "ixtral")
}

// forMistral fits the messages that one of ours has become to Mistral's validator. That
// takes ids of one form, and nothing of the user's straight after a result.
func forMistral(messages []message) []message {
	for i := range messages {
		m := &messages[i]
		if m.Role == "tool" {
			m.ToolCallID = mistralID(m.ToolCallID)
		}
		for j, call := range m.ToolCalls {
			m.ToolCalls[j].ID = mistralID(call.ID)
		}
	}
	if last := len(messages) - 1; last > 0 && messages[last].Role == "user" {
		return slices.Insert(messages, last, message{Role: "assistant", Content: "I have the results."})
	}
	return messages
}

// mistralID relies on a repaired history, whose ids have only letters, digits, _ and -.
func mistralID(id string) string {
	if len(id) == mistralIDLength && !strings.ContainsAny(id, "_-") {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return base32.StdEncoding.EncodeToString(sum[:])[:mistralIDLength]
}
