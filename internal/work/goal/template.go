package goal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"reeve/internal/platform/hint"
)

// The limits of a template's parameters.
const (
	MaxParams = 20
	maxParam  = 1000 // bytes
)

// Params are a template's parameters, by name. In a template each value is a default.
type Params map[string]string

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{[a-z][a-z0-9_]{0,39}\}\}`) })

func mark(name string) string { return "{{" + name + "}}" }

// ParseParams reads pairs of NAME=VALUE.
func ParseParams(pairs []string) (Params, error) {
	params := Params{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if params[strings.ToLower(strings.TrimSpace(name))] = value; value == "" {
			return nil, hint.Invalidf("--param takes NAME=VALUE, not %.60q", pair)
		}
	}
	return params, hint.Invalid(params.Check())
}

// Check refuses names that no placeholder could have, and what is over the limits.
func (ps Params) Check() error {
	for _, name := range ps.Names() {
		if placeholder().FindString(mark(name)) != mark(name) {
			return fmt.Errorf(`a parameter's name is up to 40 letters, digits and "_", and begins with a letter: not %.60q`, name)
		} else if len(ps) > MaxParams || len(ps[name]) > maxParam {
			return fmt.Errorf("there are at most %d parameters, of %d bytes each", MaxParams, maxParam)
		}
	}
	return nil
}

// Names lists them in order.
func (ps Params) Names() []string { return slices.Sorted(maps.Keys(ps)) }

// rewrite returns a copy of the plan, with each of its texts put through change.
func (p Plan) rewrite(change func(string) string) Plan {
	each := func(all []string) (changed []string) {
		for _, s := range all {
			changed = append(changed, change(s))
		}
		return changed
	}
	p.Summary, p.Contract, p.Tasks = change(p.Summary), Contract{each(p.Checks), each(p.Criteria), each(p.MayChange)}, slices.Clone(p.Tasks)
	for i, t := range p.Tasks {
		t.Title, t.Description, t.Checks, t.Criteria, t.Covers = change(t.Title), change(t.Description), each(t.Checks), each(t.Criteria), each(t.Covers)
		p.Tasks[i] = t
	}
	return p
}

// Abstract returns the plan with a placeholder wherever it has a parameter's value.
func (p Plan) Abstract(values Params) (Plan, error) {
	names := values.Names()
	// The longest goes first, as one value may hold another.
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(len(values[b]), len(values[a])) })
	var pairs []string
	for _, name := range names {
		pairs = append(pairs, values[name], mark(name))
	}
	p = p.rewrite(strings.NewReplacer(pairs...).Replace)
	all, _ := json.Marshal(p) // Its types can't fail.
	for _, name := range names {
		if !strings.Contains(string(all), mark(name)) {
			return p, hint.With(hint.Invalidf("the plan nowhere says %.60q, the value of %s", values[name], name), "Give each parameter the value that it has in this plan.")
		}
	}
	return p, nil
}

// Fill returns a template's plan with the given values, or else the declared ones. A value
// goes into a command only if no shell could take it for more than a word.
func (p Plan) Fill(declared, given Params) (Plan, error) {
	known := "It takes: " + cmp.Or(strings.Join(declared.Names(), ", "), "none")
	for _, name := range given.Names() {
		if _, ok := declared[name]; !ok {
			return p, hint.With(hint.Invalidf("the workflow has no parameter %s", name), "%s", known)
		}
	}
	var pairs []string
	commands := strings.Join(p.Commands(), "\n")
	for _, name := range declared.Names() {
		value := cmp.Or(given[name], declared[name])
		if pairs = append(pairs, mark(name), value); value == "" {
			return p, hint.With(hint.Invalidf("the workflow needs --param %s=VALUE", name), "%s", known)
		} else if strings.Contains(commands, mark(name)) && !isPlain(value) {
			return p, hint.Invalidf(`the parameter %s goes into a command, so it takes only letters, digits and "_-./:@+,", with no "-" first`, name)
		}
	}
	return p.rewrite(strings.NewReplacer(pairs...).Replace), nil
}

func isPlain(word string) bool {
	return word[0] != '-' && strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@+,") == ""
}
