package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxRule is the length of the longest rule, in bytes.
const maxRule = 1024

// A Source is where a rule was written.
type Source struct {
	// Layer is managed, user, repository, agent or run; or, for a remembered
	// grant, session or workspace.
	Layer string `json:"layer"`
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitempty"`
}

// A Rule gives its decision to the actions that it matches. Only one that
// comes from Parse matches anything.
type Rule struct {
	Decision Decision `json:"decision"`
	// Text is the canonical spelling.
	Text string `json:"text"`
	Source

	kind    Kind
	command commandPattern
	path    pathPattern
	host    hostPattern
	tool    wildcard
}

// Parse reads a rule such as Bash(git push:*).
func Parse(rule string, d Decision, from Source) (Rule, error) {
	r := Rule{Decision: d, Source: from}
	if err := r.parse(strings.TrimSpace(rule)); err != nil {
		return Rule{}, hint.Invalid(fmt.Errorf("the rule %q: %w", text.Shorten(rule, 80), err))
	}
	return r, nil
}

func (r *Rule) parse(rule string) (err error) {
	tool, pattern, err := splitRule(rule)
	if err != nil {
		return err
	}
	if !slices.Contains([]Decision{Allow, Ask, Deny}, r.Decision) {
		return fmt.Errorf("%q is not allow, ask or deny", r.Decision)
	}
	if r.kind, err = kindOf(tool); err != nil {
		return err
	}
	switch r.kind {
	case Bash:
		r.command, pattern, err = parseCommandPattern(pattern)
	case Net:
		r.host, pattern, err = parseHostPattern(pattern)
	case Mcp:
		r.tool, err = parseToolPattern(pattern)
	default:
		r.path, err = parsePathPattern(pattern)
	}
	r.Text = strings.ToUpper(string(r.kind[:1])) + string(r.kind[1:])
	if pattern != "" {
		r.Text += "(" + pattern + ")"
	}
	if len(r.Text) > maxRule {
		return fmt.Errorf("it is longer than %d bytes", maxRule)
	}
	return err
}

// splitRule returns an empty pattern for a tool's bare name.
func splitRule(rule string) (tool, pattern string, err error) {
	tool, rest, opens := strings.Cut(rule, "(")
	pattern, closes := strings.CutSuffix(rest, ")")
	trimmed := strings.TrimSpace(pattern)
	if strings.HasSuffix(trimmed, `\`) && strings.HasPrefix(strings.TrimSpace(pattern+"."), trimmed+" ") {
		trimmed += " " // The backslash keeps the space after it.
	}
	switch {
	case len(rule) > maxRule:
		err = fmt.Errorf("it is longer than %d bytes", maxRule)
	case !utf8.ValidString(rule) || strings.ContainsFunc(rule, unicode.IsControl):
		err = errors.New("it is not one line of plain text")
	case opens && !closes:
		err = errors.New("it does not end in a closing parenthesis")
	case opens && trimmed == "":
		err = hint.With(errors.New("its parentheses are empty"), "Put a pattern in them, or leave them out to match everything.")
	}
	return strings.TrimSpace(tool), trimmed, err
}

func kindOf(tool string) (Kind, error) {
	name := strings.ToLower(tool)
	switch name {
	case "bash", "read", "edit", "net", "mcp":
		return Kind(name), nil
	case "write":
		return Edit, nil
	case "grep", "glob":
		return Read, nil
	}
	err := fmt.Errorf("unknown tool %q", text.Shorten(tool, 40))
	if near := text.Nearest(name, []string{"bash", "read", "edit", "write", "net", "mcp"}); near != "" {
		return "", hint.With(err, "Did you mean %q?", strings.ToUpper(near[:1])+near[1:])
	}
	return "", hint.With(err, "Rules are Bash(command), Read(path), Edit(path), Net(host) and Mcp(server.tool).")
}

func parseToolPattern(pattern string) (wildcard, error) {
	server, tool, named := strings.Cut(strings.ToLower(pattern), ".")
	if pattern == "" {
		server = "*"
	}
	if !named {
		tool = "*"
	}
	if server == "" || tool == "" || strings.ContainsAny(pattern, " ()") {
		return "", errors.New("it is not of the form Mcp(server) or Mcp(server.tool)")
	}
	return starred(server + "." + tool), nil
}

// IsCatchAll reports whether the rule matches every action of its kind.
func (r Rule) IsCatchAll() bool {
	switch r.kind {
	case Bash:
		return strings.Trim(string(r.command.words), anything+gap) == "" && strings.Contains(string(r.command.words), anything)
	case Net:
		return r.host.name == "*"
	case Mcp:
		return strings.Trim(string(r.tool), anything+".") == ""
	case Read, Edit:
		return r.path.isEverything()
	}
	return false
}

// IsGrant reports whether the rule is a person's remembered answer.
func (r Rule) IsGrant() bool { return r.Layer == "session" || r.Layer == "workspace" }

// Names reports whether this is a Net rule that spells out this very host or
// address, with no wildcard.
func (r Rule) Names(host string) bool {
	return r.kind == Net && !strings.Contains(r.host.name, "*") && r.host.name == canonicalHost(host)
}
