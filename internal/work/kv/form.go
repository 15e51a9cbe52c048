package kv

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// The bounds of a key and its value.
const (
	MaxKey   = 200      // bytes
	MaxValue = 64 << 10 // bytes, as it is stored
	// MaxDepth keeps a value within what any client's JSON parser reads.
	MaxDepth = 32
	// maxWritten is for a value as it comes, with its white space and escapes.
	maxWritten = 8 * MaxValue
)

const (
	wordLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	marks       = "-./:"
)

func checkKey(key string) error {
	if key == "" {
		return hint.Invalidf("the key is empty")
	}
	return CheckPrefix(key)
}

// CheckPrefix refuses what no key can begin with.
func CheckPrefix(prefix string) error {
	if len(prefix) > MaxKey || strings.Trim(prefix, wordLetters+marks) != "" || strings.IndexAny(prefix, marks) == 0 {
		return hint.With(hint.Invalidf("%.80q can't be a key, or the start of one", prefix),
			"A key is up to %d letters, digits and _ - . / : and begins with a letter, a digit or _", MaxKey)
	}
	return nil
}

// Parse returns a value as it is stored: compact, with the members of each object in
// the order of their names, and each number as it was written.
func Parse(given []byte) (json.RawMessage, error) {
	const advice = `Give one JSON value, such as 3, true, {"a": 1} or, with its double quotes, "some text".`
	given = bytes.TrimPrefix(given, []byte("\ufeff"))
	if len(given) > maxWritten {
		return nil, tooLarge()
	}
	if !utf8.Valid(given) {
		return nil, hint.With(hint.Invalidf("the value is not UTF-8"), "Put other bytes in a string, as base64.")
	}
	// Unlike a decoder, this refuses what follows the value.
	if err := json.Unmarshal(given, new(json.RawMessage)); err != nil {
		return nil, hint.With(hint.Invalidf("the value is not JSON: %w", err), advice)
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(given))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if depth(value) > MaxDepth {
		return nil, hint.With(hint.Invalidf("the value is nested more than %d deep", MaxDepth), "Flatten it, or split it among keys.")
	}
	var stored bytes.Buffer
	encoder := json.NewEncoder(&stored)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	compact := bytes.TrimSpace(stored.Bytes())
	if len(compact) > MaxValue {
		return nil, tooLarge()
	}
	return compact, nil
}

func tooLarge() error {
	return hint.With(hint.TooLarge.Refusef("a value takes at most %d KiB", MaxValue>>10), "Split it among keys.")
}

func depth(value any) (deepest int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			deepest = max(deepest, depth(item))
		}
	case map[string]any:
		for _, member := range value {
			deepest = max(deepest, depth(member))
		}
	default:
		return 0
	}
	return deepest + 1
}

// withoutSecrets is Parse, with a placeholder for each secret.
func withoutSecrets(tx *store.Tx, given []byte) (value json.RawMessage, masked bool, err error) {
	if value, err = Parse(given); err != nil {
		return nil, false, err
	}
	// The second pass is for what no one string shows: a number, or a secret that its member's name gives away.
	safe := []byte(tx.Mask(string(tx.MaskJSON(value))))
	switch {
	case bytes.Equal(safe, value):
		return value, false, nil
	case !json.Valid(safe):
		return nil, false, hint.With(hint.Invalidf("the value holds a secret that is not within a string"), "Leave it out. Secrets belong in: reeve secret set")
	}
	value, err = Parse(safe)
	return value, true, err
}
