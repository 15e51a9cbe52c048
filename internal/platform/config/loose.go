package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ReadFile reads a regular file of up to MaxFileSize. Its errors follow the file's name.
func ReadFile(path string) ([]byte, error) { return readFile(path) }

// WriteFile leaves the old content or the new, whenever it is cut short, and makes the file's folder.
func WriteFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return replaceFile(path, data)
}

// ClaudeHome returns the folder of the person's settings for Claude Code, or "".
func ClaudeHome(getenv func(string) string) string {
	if dir := cmp.Or(getenv("CLAUDE_CONFIG_DIR"), filepath.Join(getenv("HOME"), ".claude")); filepath.IsAbs(dir) {
		return dir
	}
	return ""
}

// LooseFrontMatter parts Markdown that was written for any agent, whose front matter is often
// not quite YAML. Keys are in lower case with hyphens, and a value that is no scalar is
// given as it was written. Without front matter, all is body.
func LooseFrontMatter(source string) (keys map[string]string, body string) {
	front, body, err := Layer{}.frontMatter(source)
	if err != nil {
		return nil, strings.TrimSpace(source)
	}
	keys = map[string]string{}
	lines := strings.Split(strings.ReplaceAll(front, "\u00a0", " "), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "#") })
	isKey := func(line string) bool {
		key, _, found := strings.Cut(line, ":")
		return found && madeOf(strings.TrimRight(key, " "), letters+digits+"-_") && key[0] != '-'
	}
	for i := slices.IndexFunc(lines, isKey); i >= 0 && i < len(lines); {
		end := i + 1
		for end < len(lines) && !isKey(lines[end]) {
			end++
		}
		key, value, _ := strings.Cut(strings.Join(lines[i:end], "\n"), ":")
		keys[strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "_", "-")], i = looseValue(value), end
	}
	// Prose between two rules is no front matter.
	if len(keys) == 0 && strings.TrimSpace(front) != "" {
		return nil, strings.TrimSpace(source)
	}
	return keys, body
}

// looseValue reads quotes and blocks as YAML does, and takes all else as it stands.
func looseValue(written string) string {
	var section map[string]yaml.Node
	value := strings.TrimSpace(written)
	before, _, commented := strings.Cut(value, " #")
	isWord := commented && len(strings.Fields(before)) == 1
	if (isWord || strings.IndexAny(value, `"'|>`) == 0) && yaml.Unmarshal([]byte("key: "+written), &section) == nil && section["key"].Kind == yaml.ScalarNode {
		return strings.TrimSpace(section["key"].Value)
	}
	return value
}

// LooseList reads a value of LooseFrontMatter as a list, however that was written. What
// stands in parentheses is left out.
func LooseList(value string) (items []string) {
	depth := 0
	for item := range strings.FieldsFuncSeq(value, func(c rune) bool {
		switch c {
		case '(':
			depth++
		case ')':
			depth = max(depth-1, 0)
		}
		return depth > 0 || strings.ContainsRune("[], \t\n\"')", c)
	}) {
		if item != "-" {
			items = append(items, item)
		}
	}
	return items
}
