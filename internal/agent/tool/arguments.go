package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

// arguments reads a call's arguments in all the forms that models send: in any
// letter case, under other agents' names, as null for absent, and with numbers
// and booleans in quotes. Each method takes the proper name, then its aliases.
// The first fault is kept in err.
type arguments struct {
	unread map[string]json.RawMessage
	known  []string
	err    error
}

func parseArguments(raw json.RawMessage) *arguments {
	a := &arguments{}
	if len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(raw, &a.unread) != nil {
		a.err = errors.New("the arguments are not a JSON object")
	}
	maps.DeleteFunc(a.unread, func(_ string, v json.RawMessage) bool { return string(v) == "null" })
	return a
}

// plainName makes file_path, filePath and file-path the same.
func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_- ", r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func (a *arguments) fail(format string, args ...any) {
	if a.err == nil {
		a.err = fmt.Errorf(format, args...)
	}
}

// take returns an argument's JSON, or nil.
func (a *arguments) take(names ...string) json.RawMessage {
	a.known = append(a.known, names[0])
	return a.takeUnlisted(names...)
}

// takeUnlisted is take for an argument that is understood but not offered.
func (a *arguments) takeUnlisted(names ...string) json.RawMessage {
	keys := slices.Sorted(maps.Keys(a.unread))
	for _, name := range names {
		for _, key := range keys {
			if plainName(key) == plainName(name) {
				defer delete(a.unread, key)
				return a.unread[key]
			}
		}
	}
	return nil
}

// scalar returns a string's content, or a number or boolean as it was written.
func (a *arguments) scalar(name string, value json.RawMessage) (s string) {
	if value == nil || json.Unmarshal(value, &s) == nil {
		return s
	}
	if value[0] == '{' || value[0] == '[' {
		a.fail("%q must be a single value, not a list or an object", name)
		return ""
	}
	return string(value)
}

func (a *arguments) optional(names ...string) string {
	return a.scalar(names[0], a.take(names...))
}

// present returns a string that must be given, though it may be empty.
func (a *arguments) present(names ...string) string {
	value := a.take(names...)
	if value == nil {
		a.fail("%q is missing", names[0])
	}
	return a.scalar(names[0], value)
}

func (a *arguments) required(names ...string) string {
	s := a.present(names...)
	if s == "" {
		a.fail("%q is empty", names[0])
	}
	return s
}

func (a *arguments) filePath() string {
	return a.required("path", "file_path", "file", "filename", "absolute_path", "target_file")
}

func (a *arguments) searchPath() string {
	return a.optional("path", "dir", "directory", "folder", "dir_path", "file_path")
}

// number returns 0 for one that is absent, and at most a billion.
func (a *arguments) number(names ...string) float64 {
	s := strings.TrimSpace(a.optional(names...))
	if s == "" {
		return 0
	}
	if n, err := strconv.ParseFloat(s, 64); err == nil && n >= 0 {
		return min(n, 1e9)
	}
	a.fail("%q must be a number, 0 or more", names[0])
	return 0
}

func (a *arguments) seconds(names ...string) time.Duration {
	return time.Duration(a.number(names...) * float64(time.Second))
}

func (a *arguments) flag(names ...string) bool {
	return a.truth(names[0], a.take(names...))
}

func (a *arguments) truth(name string, value json.RawMessage) bool {
	s := a.scalar(name, value)
	on, err := strconv.ParseBool(s)
	if err != nil && s != "" {
		a.fail("%q must be true or false", name)
	}
	return on
}

// unusedNote keeps a model from believing in an option that does not exist.
func (a *arguments) unusedNote() string {
	unused := slices.DeleteFunc(slices.Sorted(maps.Keys(a.unread)), func(key string) bool {
		return key == "description" || key == "explanation"
	})
	if len(unused) == 0 {
		return ""
	}
	return "Ignored, as this tool has no such argument: " + text.Shorten(strings.Join(unused, ", "), 200)
}
