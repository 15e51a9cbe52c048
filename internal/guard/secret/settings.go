package secret

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"reeve/internal/platform/text"
)

// InFile returns the values to mask of a file: those that it assigns, judged as
// Environment does, and what has a known shape, such as the lines of a private key.
// It reads the file however that was saved, and finds nothing in one that is not text.
func InFile(data []byte) []string {
	// Bytes that are not UTF-8 stay, as they would in a command's output.
	if decoded := text.Decode(data); utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		data = []byte(decoded)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil
	}
	var parsed any
	_ = json.Unmarshal(data, &parsed) // Any other format is read by lines.
	_, values := Environment(Assignments(data, parsed), nil, nil)
	values = append(values, slices.DeleteFunc(newMasker(nil, nil).secretsIn(string(data)), func(v string) bool { return !LooksLikeToken(v) })...)
	slices.Sort(values)
	return slices.Compact(values)
}

// Assignments returns, as NAME=VALUE, the texts that a JSON, TOML, YAML or .env file
// sets. parsed is what it decodes to, if it is JSON.
func Assignments(data []byte, parsed any) (found []string) {
	var walk func(name string, value any)
	walk = func(name string, value any) {
		switch value := value.(type) {
		case string:
			found = append(found, name+"="+strings.TrimPrefix(value, "Bearer "))
		case []any:
			for _, item := range value {
				walk(name, item)
			}
		case map[string]any:
			for key, item := range value {
				walk(key, item)
			}
		}
	}
	walk("", parsed)
	for line := range strings.Lines(string(data)) {
		for i := range len(line) - 1 {
			// A colon that no space or quote follows is part of the name, as in .npmrc.
			if line[i] == '=' || line[i] == ':' && strings.IndexByte(" \t\"'", line[i+1]) >= 0 {
				walk(line[:i], literal(line[i+1:]))
				break
			}
		}
	}
	return found
}

// literal returns the text after an assignment's sign, less its quotes and any comment.
// It returns "" for a variable or a call, which only say where a secret is.
func literal(rest string) string {
	value := strings.TrimSpace(rest)
	if value != "" && strings.IndexByte("\"'`", value[0]) >= 0 {
		end := 1
		for ; end < len(value) && value[end] != value[0]; end++ {
			if value[end] == '\\' {
				end++
			}
		}
		value = value[1:min(end, len(value))]
	} else {
		value, _, _ = strings.Cut(strings.ReplaceAll(value, "\t", " "), " #")
		if value = strings.TrimRight(value, " ,"); strings.HasPrefix(rest, " ") && strings.Contains(value, "(") {
			return ""
		}
	}
	if strings.HasPrefix(value, "${") || strings.HasPrefix(value, "$(") || strings.HasPrefix(value, "$") && value == strings.ToUpper(value) {
		return ""
	}
	return value
}
