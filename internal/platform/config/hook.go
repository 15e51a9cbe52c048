package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// maxHooks bounds the hooks of one file, and maxHookSeconds the time of one.
const maxHooks, maxHookSeconds = 200, 3600

// HookEvents names all that a hook can be for.
func HookEvents() []string {
	return strings.Fields(`SessionStart SessionEnd UserPromptSubmit PreToolUse PostToolUse PostToolUseFailure PermissionRequest Notification
		PreCompact PostCompact SubagentStart SubagentStop Stop StopFailure TaskCreated TaskChanged TaskCompleted`)
}

// HookTable is hooks as a file gives them, by event. Its shape is Claude Code's.
type HookTable map[string][]HookGroup

// A HookGroup is the hooks that share a matcher.
type HookGroup struct {
	Matcher string        `yaml:"matcher" json:"matcher"`
	Hooks   []HookHandler `yaml:"hooks" json:"hooks"`
}

// A HookHandler is what a hook does.
type HookHandler struct {
	Type    string   `yaml:"type" json:"type"`
	Command string   `yaml:"command" json:"command,omitempty"`
	Args    []string `yaml:"args" json:"args,omitzero"`
	URL     string   `yaml:"url" json:"url,omitempty"`
	// Headers may hold the variables that Variables names.
	Headers   map[string]string `yaml:"headers" json:"headers,omitempty"`
	Variables []string          `yaml:"allowedenvvars" json:"allowedEnvVars,omitempty"`
	If        string            `yaml:"if" json:"if,omitempty"`
	Seconds   float64           `yaml:"timeout" json:"timeout,omitempty"`
	Async     bool              `yaml:"async" json:"async,omitempty"`
	Rewake    bool              `yaml:"-" json:"asyncRewake,omitempty"`
	OnFailure string            `yaml:"onfailure" json:"onFailure,omitempty"`
	// Outside runs a command of the person's own unconfined, and away from the checkout.
	Outside bool `yaml:"outside" json:"outside,omitempty"`
	// Elsewhere leaves the hook to the other program whose file has it.
	Elsewhere bool `yaml:"-" json:"skipInReeve,omitempty"`
}

// A Hook is a handler, when it runs, and whose it is. Its JSON is a stored format.
type Hook struct {
	Event   string `json:"event"`
	Matcher string `json:"matcher,omitempty"`
	HookHandler
	Scope Scope  `json:"source"`
	File  string `json:"file"`
	Pack  string `json:"pack,omitempty"`
	// Skipped says why a hook that was written for another program does not run.
	Skipped string `json:"skipped,omitempty"`
	// Broken says that of one which guards, and so refuses all that it is for.
	Broken string `json:"broken,omitempty"`
}

// Guards reports whether the hook refuses by failing.
func (h Hook) Guards() bool {
	always := slices.Contains([]string{"PreToolUse", "UserPromptSubmit", "PermissionRequest", "TaskCompleted"}, h.Event)
	return !h.Async && (always || h.OnFailure == "block" && slices.Contains(HookEvents(), h.Event))
}

// Does returns the command, or the address without what may be a secret.
func (h Hook) Does() string {
	if h.Type == "http" {
		return "POST " + BareURL(h.URL)
	}
	return cmp.Or(strings.Join(append([]string{h.Command}, h.Args...), " "), h.Type)
}

// Shown returns the hook without the values that may be secrets.
func (h Hook) Shown() Hook {
	h.URL, h.Headers = BareURL(h.URL), maps.Clone(h.Headers)
	for name := range h.Headers {
		h.Headers[name] = hidden
	}
	return h
}

// String words all that a person must know before they let the hook run.
func (h Hook) String() string {
	s := strings.TrimSpace(h.Event+" "+cmp.Or(h.If, h.Matcher)) + ": " + h.Does()
	if len(h.Variables) > 0 {
		s += ", with $" + strings.Join(h.Variables, ", $")
	}
	if h.Broken != "" {
		s += ", which refuses, as " + h.Broken
	}
	return s
}

// Rule returns the hook's condition as a rule of Reeve's, or "" if it has none.
func (h Hook) Rule() string { return translateClaude(h.If) }

// Matches reports whether the hook is for one of these names. With none, every hook is,
// and so is one whose matcher can't be read.
func (h Hook) Matches(names ...string) bool {
	pattern, err := h.pattern()
	return len(names) == 0 || err != nil || slices.ContainsFunc(names, pattern.MatchString)
}

func (h Hook) pattern() (*regexp.Regexp, error) {
	switch {
	case h.Matcher == "*":
		h.Matcher = ""
	case madeOf(h.Matcher, letters+digits+"_-, |"):
		names := strings.FieldsFunc(h.Matcher, func(c rune) bool { return strings.ContainsRune(", |", c) })
		return text.Pattern("(?i)^(" + strings.Join(names, "|") + ")$")
	}
	return text.Pattern("(?i)" + h.Matcher)
}

// Misses says what the matcher plainly means and can't match, here or in Claude Code. It is "" if nothing.
func (h Hook) Misses() string {
	if !strings.Contains(h.Event, "ToolUse") && h.Event != "PermissionRequest" {
		return ""
	}
	for choice := range strings.SplitSeq(h.Matcher, "|") {
		choice = strings.TrimLeft(strings.TrimSpace(choice), "(?:^")
		rest := strings.TrimLeft(choice, letters+digits+"_-")
		name := strings.TrimSuffix(choice, rest)
		isTool := slices.Contains(strings.Fields("bash read edit write grep glob webfetch websearch agent task skill todowrite"), strings.ToLower(name))
		switch server, isMCP := strings.CutPrefix(strings.ToLower(name), "mcp__"); {
		case isTool && !h.Matches(name):
			return fmt.Sprintf(`the matcher %s does not match %s. Give just that name, and any condition under "if"`, quote(h.Matcher), name)
		case isMCP && rest == "" && !strings.Contains(strings.TrimSuffix(server, "__"), "__") && !h.Matches(name+"__tool"):
			return fmt.Sprintf("the matcher %s matches no tool of that server. For all of them, give %s__.*", quote(h.Matcher), strings.TrimSuffix(name, "__"))
		}
	}
	return ""
}

// withHooks adds the hooks that no earlier file has too, so that none runs twice.
func withHooks(had, more []Hook) []Hook {
	had = slices.Clip(had)
	for _, h := range more {
		if !slices.ContainsFunc(had, func(o Hook) bool {
			return o.Event == h.Event && o.Matcher == h.Matcher && o.Pack == h.Pack && reflect.DeepEqual(o.HookHandler, h.HookHandler)
		}) {
			had = append(had, h)
		}
	}
	return slices.Clip(had)
}

// hooksOf lists and checks those of a table. For a file that is another program's, what
// Reeve can't do is Skipped or Broken, where in one of Reeve's own it is a mistake.
func (l Layer) hooksOf(table HookTable, foreign bool) (hooks []Hook, err error) {
	for _, event := range slices.Sorted(maps.Keys(table)) {
		for g, group := range table[event] {
			line := max(l.Line("hooks", event, strconv.Itoa(g)), 1)
			if len(group.Hooks) == 0 && !foreign {
				return nil, l.mistake(line, refuse("there is nothing to run for "+quote(event), `List it under "hooks:", as "- command: ...".`))
			}
			for _, handler := range group.Hooks {
				h := Hook{Event: event, Matcher: strings.TrimSpace(group.Matcher), HookHandler: handler, Scope: l.Scope, File: l.File}
				switch err := h.check(); {
				case h.Elsewhere:
					h.Skipped = "it has skipInReeve"
				case err == nil:
				case !foreign:
					return nil, l.mistake(line, err)
				case h.Guards():
					h.Broken = err.Error()
				default:
					h.Skipped = err.Error()
				}
				if hooks = append(hooks, h); len(hooks) > maxHooks {
					return nil, l.mistake(line, fmt.Errorf("there are more than the limit of %d hooks", maxHooks))
				}
			}
		}
	}
	return hooks, nil
}

// check also puts the hook in its usual spelling.
func (h *Hook) check() (err error) {
	known := slices.IndexFunc(HookEvents(), func(name string) bool { return strings.EqualFold(name, strings.ReplaceAll(h.Event, "_", "")) })
	if known < 0 {
		return hint.With(fmt.Errorf("there is no event %s in Reeve", quote(h.Event)), "Use one of %s.", strings.Join(HookEvents(), ", "))
	}
	h.Event, h.Type, h.OnFailure = HookEvents()[known], strings.ToLower(h.Type), strings.ToLower(h.OnFailure)
	if h.Type == "" && h.URL != "" {
		h.Type = "http"
	}
	h.Type, h.Async = cmp.Or(h.Type, "command"), h.Async || h.Rewake
	if _, err = h.pattern(); err != nil {
		return refuse("the matcher "+quote(h.Matcher)+" is not a regular expression that Reeve reads", "Give names, as in Edit|Write, or a pattern of up to 16 KiB in RE2's syntax.")
	}
	switch {
	case h.Type != "command" && h.Type != "http":
		return refuse("hooks of the type "+quote(h.Type)+" are not run", "Use command or http.")
	case h.Type == "command" && strings.TrimSpace(h.Command) == "":
		return errors.New("the hook has no command")
	case h.Seconds < 0 || h.Seconds > maxHookSeconds:
		h.Seconds = maxHookSeconds
	}
	switch {
	case h.Outside && h.Scope != User && h.Scope != Managed:
		return refuse("only your own hooks can run outside the sandbox", "Remove outside, or move the hook to your own config.yaml.")
	case h.Outside && strings.Contains(h.Does(), "_PROJECT_DIR"):
		return refuse("a hook outside the sandbox must not run what is in the checkout", "An agent can change that. Remove outside, or move the script.")
	case h.Type == "http":
		_, err = parseBaseURL(h.URL)
	}
	return err
}

// ParseHooks reads the hooks of a JSON file that was written for Claude Code.
func ParseHooks(scope Scope, file, source string) ([]Hook, error) {
	var settings struct {
		Hooks           HookTable
		DisableAllHooks bool
	}
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(source), &settings); err != nil {
		var offset int64
		problem := `hooks must hold, for each event, a list of {"matcher", "hooks": [{"type", "command"}]}`
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset, problem = syntax.Offset, "not valid JSON: "+syntax.Error()
		} else if shape, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			offset, problem = shape.Offset, fmt.Sprintf("%s can't hold a JSON %s; %s", quote(shape.Field), shape.Value, problem)
		}
		line := 1 + strings.Count(source[:min(int(offset), len(source))], "\n")
		return nil, hint.With(hint.Invalidf("%s:%d: %s", file, line, problem), "Mend it. Reeve refuses to start rather than run without its hooks.")
	}
	if settings.DisableAllHooks {
		return nil, nil
	}
	return Layer{Scope: scope, File: file}.hooksOf(settings.Hooks, true)
}

// claudeHooksSource has the hooks in Claude Code's folder of settings, the person's or a repository's.
func claudeHooksSource(scope Scope, root, dir, shownDir string) source {
	names := []string{"settings.json", "settings.local.json"}
	return source{
		name: dir + " hooks", root: root,
		files: func() []string { return []string{filepath.Join(dir, names[0]), filepath.Join(dir, names[1])} },
		read: func() (Layer, error) {
			l := Layer{Scope: scope}
			for _, name := range names {
				if !exists(filepath.Join(dir, name)) {
					continue
				}
				data, err := readFile(filepath.Join(dir, name))
				if err != nil {
					return l, hint.Invalidf("%s: %w", filepath.Join(shownDir, name), err)
				}
				hooks, err := ParseHooks(scope, filepath.Join(shownDir, name), text.Decode(data))
				if l.hooks = append(l.hooks, hooks...); err != nil {
					return l, err
				}
			}
			return l, nil
		},
	}
}
