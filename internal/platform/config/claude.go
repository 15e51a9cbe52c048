package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// claudeRules reads the permission rules that a repository has for Claude Code.
func claudeRules(repoRoot string) (rules []Rule, err error) {
	for _, name := range []string{".claude/settings.json", ".claude/settings.local.json"} {
		if !exists(filepath.Join(repoRoot, name)) {
			continue
		}
		data, err := readFile(filepath.Join(repoRoot, name))
		if err != nil {
			return nil, hint.Invalidf("%s: %w", name, err)
		}
		more, err := parseClaude(name, text.Decode(data))
		if err != nil {
			return nil, err
		}
		rules = append(rules, more...)
	}
	return rules, nil
}

func parseClaude(file, source string) (rules []Rule, err error) {
	var settings struct {
		Permissions struct{ Deny, Ask, Allow []located }
	}
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	lineAt := func(offset int64) int { return 1 + strings.Count(source[:min(int(offset), len(source))], "\n") }
	if err := json.Unmarshal([]byte(source), &settings); err != nil {
		line, problem := 1, "permissions must hold lists of rules, each in quotes"
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line, problem = lineAt(syntax.Offset), "not valid JSON: "+syntax.Error()
		}
		return nil, hint.With(hint.Invalidf("%s:%d: %s", file, line, problem), "Mend it. Reeve refuses to start rather than run without its deny rules.")
	}
	p := settings.Permissions
	for i, list := range [][]located{p.Deny, p.Ask, p.Allow} {
		decision := []string{"deny", "ask", "allow"}[i]
		from := max(strings.Index(source, `"`+decision+`"`), 0)
		for _, written := range list {
			from += max(strings.Index(source[from:], written.raw), 0)
			if rule := translateClaude(written.text); rule != "" {
				rules = append(rules, Rule{decision, rule, Repository, file, lineAt(int64(from)), true})
			}
		}
	}
	return rules, nil
}

// located is a JSON string that remembers its spelling, to find its line by.
type located struct{ text, raw string }

func (l *located) UnmarshalJSON(data []byte) error {
	l.raw = string(data)
	return json.Unmarshal(data, &l.text)
}

// translateClaude puts a rule of Claude Code's in Reeve's words. One for a tool
// that Reeve lacks gives "".
func translateClaude(rule string) string {
	rule = strings.TrimSpace(rule)
	if name, ok := strings.CutPrefix(rule, "mcp__"); ok {
		server, tool, _ := strings.Cut(name, "__")
		if tool == "" {
			tool = "*"
		}
		return fmt.Sprintf("Mcp(%s.%s)", server, tool)
	}
	tool, pattern, hasPattern := strings.Cut(rule, "(")
	switch strings.ToLower(tool) {
	case "bash":
	case "read", "grep", "glob":
		tool, pattern = "Read", claudePath(pattern)
	case "edit", "write", "multiedit", "notebookedit":
		tool, pattern = "Edit", claudePath(pattern)
	case "webfetch":
		tool, pattern = "Net", strings.TrimPrefix(pattern, "domain:")
	default:
		if isOtherTool(tool) {
			return ""
		}
	}
	if !hasPattern {
		return tool
	}
	return tool + "(" + pattern
}

// RuleFromClaude returns a rule of Claude Code's as one of Reeve's, or "" if no rule is for its tool.
func RuleFromClaude(rule string) string { return translateClaude(rule) }

// isOtherTool tells the name of a tool that Reeve lacks from a slip of the pen.
func isOtherTool(name string) bool {
	slip := text.Nearest(name, []string{"Bash", "Read", "Edit", "Write", "WebFetch"}) != "" && name != "Task"
	return madeOf(name, letters) && !slip
}

// claudePath translates a path: there, // begins an absolute one, and / one
// from the project's root.
func claudePath(pattern string) string {
	switch {
	case strings.HasPrefix(pattern, "//"):
		return pattern[1:]
	case strings.HasPrefix(pattern, "/"):
		return "." + pattern
	}
	return pattern
}
