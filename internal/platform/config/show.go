package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// hidden stands for a value that may be a secret.
const hidden = "reeve-hidden"

// Shown returns the settings under the keys of a file, fit for JSON, with the
// rules of all layers. It holds no header's value, and no credentials of a URL.
func (s Settings) Shown() map[string]any {
	texts := map[string][]string{}
	for _, r := range s.Rules {
		texts[r.Decision] = append(texts[r.Decision], r.Text)
	}
	s.Permissions.Allow, s.Permissions.Ask, s.Permissions.Deny = texts["allow"], texts["ask"], texts["deny"]
	s.Channels = maps.Clone(s.Channels)
	for name, c := range s.Channels {
		// Whoever knows a topic can read it.
		if cmp.Or(c.Kind, name) == Ntfy && c.To != "" {
			c.To = hidden
			s.Channels[name] = c
		}
	}
	s.Executors = maps.Clone(s.Executors)
	for name, x := range s.Executors {
		if cmp.Or(x.Kind, name) != SSH {
			s.Executors[name] = x.AsContainer()
		}
	}
	all := shown(reflect.ValueOf(s), "").(map[string]any)
	delete(all, "hooks") // They have a list of their own.
	return all
}

func shown(v reflect.Value, key string) any {
	if server, ok := v.Interface().(MCPServer); ok {
		v = reflect.ValueOf(server.Shown())
	}
	section := map[string]any{}
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		return shown(v.Elem(), key)
	case v.Kind() == reflect.Struct:
		for _, f := range fields(v.Type()) {
			section[f.key] = shown(v.FieldByIndex(f.index), f.key)
		}
		return section
	case v.Kind() == reflect.Map:
		for name, value := range v.Seq2() {
			section[name.String()] = shown(value, key)
		}
		return section
	case key == "headers":
		return hidden
	case key == "base_url":
		return BareURL(v.String())
	case v.IsZero() && slices.Contains([]string{"cpus", "max_memory_mb", "max_processes", "port"}, key):
		// The machine or ssh decides these, and a 0 would pass for no limit.
		return nil
	}
	switch value := v.Interface().(type) {
	case time.Duration:
		return value.String()
	case []string:
		return append([]string{}, value...)
	default:
		return value
	}
}

// BareURL returns a URL without the parts that may hold credentials.
func BareURL(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// Masked returns the file's text with a placeholder for each header's value, and
// for each URL that has credentials. It reports false if they can't all be found,
// as in a file that is not YAML.
func (f UserFile) Masked() (string, bool) {
	masked, _, ok := f.mask()
	return masked, ok
}

// Unmask turns the placeholders in an edit of Masked back into their values.
func (f UserFile) Unmask(edited string) (string, error) {
	_, meanings, _ := f.mask()
	edited = strings.NewReplacer(meanings...).Replace(edited)
	if strings.Contains(edited, hidden) {
		return "", hint.With(hint.Conflict.Refusef("the text holds a %s placeholder that is not from the file as it is", hidden),
			"Read it again, and make the edit anew.")
	}
	return edited, nil
}

// mask also returns each placeholder, followed by its value.
func (f UserFile) mask() (masked string, meanings []string, ok bool) {
	source := strings.ReplaceAll(f.Text, "\u00a0", " ")
	documents, err := parseYAML(source)
	if err != nil || len(documents) > 1 || strings.ContainsAny(source, "\u0085\u2028\u2029") {
		return "", nil, false
	}
	found := secretFinder{}
	for _, document := range documents {
		found.walk(document, false)
	}
	lines := strings.SplitAfter(source, "\n")
	// From the end, so that no change moves a value that is still to come.
	for i, n := range slices.Backward(found.inOrder()) {
		line := []rune(lines[n.Line-1])
		start := min(n.Column-1, len(line))
		if n.Anchor != "" {
			start = min(start+1+len(n.Anchor), len(line))
		}
		before, after, verbatim := strings.Cut(string(line[start:]), n.Value)
		if !verbatim || strings.Trim(before, ` "'`) != "" {
			return "", nil, false
		}
		placeholder := fmt.Sprintf("%s-%d-%x", hidden, i+1, f.Revision)
		lines[n.Line-1], meanings = string(line[:start])+before+placeholder+after, append(meanings, placeholder, n.Value)
	}
	return strings.Join(lines, ""), meanings, true
}

// A secretFinder holds the nodes that are, or are inside, what may be a secret.
type secretFinder map[*yaml.Node]bool

func (found secretFinder) walk(n *yaml.Node, secret bool) {
	if found[n] {
		return
	}
	if secret || strings.Contains(n.Value, "://") && !strings.Contains(n.Value, " ") && strings.ContainsAny(n.Value, "@?") {
		found[n] = true
	}
	if n.Alias != nil && secret {
		found.walk(n.Alias, true)
	}
	for i, child := range n.Content {
		switch {
		case n.Kind != yaml.MappingNode:
			found.walk(child, secret || n.Kind == yaml.SequenceNode && isSecretArgument(n.Content[max(i-1, 0):i+1]))
		case i%2 == 1:
			found.walk(child, secret || holdsSecrets(n.Content[i-1]) || child.Kind == yaml.MappingNode && strings.EqualFold(n.Content[i-1].Value, "env"))
		case strings.ContainsAny(child.Value, ":=") && (secret || isNull(n.Content[i+1])):
			// With no space after its colon, a value is part of its key.
			found.walk(child, true)
		}
	}
}

// isSecretArgument reports whether the last of a command's words is the value of an option such as --token.
func isSecretArgument(words []*yaml.Node) bool {
	var s MCPServer
	for _, word := range words {
		s.Args = append(s.Args, cmp.Or(word.Alias, word).Value)
	}
	return s.Shown().Args[len(words)-1] != s.Args[len(words)-1]
}

// holdsSecrets allows for misspellings, since a broken file is shown too.
func holdsSecrets(key *yaml.Node) bool {
	name := strings.ToLower(cmp.Or(key.Alias, key).Value)
	return text.Nearest(name, []string{"headers"}) != "" || isSecret(name) || name == "authorization" || name == "client_secret"
}

func (found secretFinder) inOrder() (values []*yaml.Node) {
	for n := range found {
		if n.Kind == yaml.ScalarNode && n.Value != "" {
			values = append(values, n)
		}
	}
	slices.SortFunc(values, func(a, b *yaml.Node) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return values
}
