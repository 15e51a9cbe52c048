package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Each line is a subject, a colon and what holds of it. Most are promises, which break by going. One that
// says needs is a demand, which breaks by coming to a subject that was there before.
const needs = ": needs "

// breaks lists what a program that was written against the recorded lines would trip over.
func breaks(recorded, now []string) (broken []string) {
	was, is, subjects := setOf(recorded), setOf(now), map[string]bool{}
	for _, line := range recorded {
		subject, _, _ := strings.Cut(line, ": ")
		if subjects[subject] = true; !is[line] && !strings.Contains(line, needs) {
			broken = append(broken, "gone: "+line)
		}
	}
	for _, line := range now {
		if subject, _, demands := strings.Cut(line, needs); demands && subjects[subject] && !was[line] {
			broken = append(broken, "new:  "+line)
		}
	}
	return broken
}

func setOf(lines []string) map[string]bool {
	set := map[string]bool{}
	for _, line := range lines {
		set[line] = true
	}
	return set
}

// A ledger gathers lines.
type ledger struct {
	lines map[string]bool
	named map[string]*schema
}

func (l ledger) say(subject, format string, args ...any) (isNew bool) {
	line := subject + ": " + fmt.Sprintf(format, args...)
	isNew, l.lines[line] = !l.lines[line], true
	return isNew
}

func (s surface) promises() []string {
	l := ledger{map[string]bool{}, s.api.Components.Schemas}
	for _, c := range s.commands {
		l.command(c)
	}
	for route, o := range s.api.routes() {
		l.route(route, o)
	}
	for kind, file := range s.files {
		file.eachKey("", func(key string, value *schema) {
			for _, word := range value.words() {
				l.say("file "+kind, "%s may be %s", key, word)
			}
			l.say("file "+kind, "%s is %s", key, value.kind())
			if each := cmp.Or(value.others(), value.item()); each != value {
				l.say("file "+kind, "%s holds %s", key, each.kind())
			}
		})
	}
	for name, arguments := range s.tools {
		l.say("mcp", "tool %s", name)
		l.say("mcp "+name, "is a tool")
		l.value("mcp "+name, "takes", "", arguments)
	}
	for name, code := range s.exits {
		l.say("exit", "%s is %d", name, code)
	}
	for subject, shapes := range s.outputs {
		if name, ok := strings.CutPrefix(subject, "event "); ok {
			l.say("event", "%s", name)
		}
		for _, shape := range shapes {
			l.value(subject, "gives", "", shape)
		}
	}
	return slices.Sorted(maps.Keys(l.lines))
}

func (l ledger) command(c command) {
	l.say(c.Name, "is a command")
	for _, alias := range c.Aliases {
		l.say(c.Name, "is also %s", alias)
	}
	words, _, _ := strings.Cut(strings.TrimPrefix(c.Usage, c.Name), "|")
	for n := range strings.Fields(words) {
		l.say(c.Name, "takes argument %d", n+1)
	}
	// What stands in no brackets must be given.
	usage, _, _ := strings.Cut(strings.TrimPrefix(c.Usage, c.Name), "[")
	usage, _, _ = strings.Cut(usage, " -")
	for n := range strings.Fields(usage) {
		l.say(c.Name, "needs argument %d", n+1)
	}
	for _, f := range c.Flags {
		value := map[bool]string{true: " VALUE"}[f.Takes != ""]
		if value != "" {
			l.say(c.Name, "--%s takes %s", f.Name, f.Type)
		}
		if l.say(c.Name, "--%s%s", f.Name, value); f.Short != "" {
			l.say(c.Name, "-%s is --%s", f.Short, f.Name)
		}
	}
}

func (d document) routes() map[string]operation {
	all := map[string]operation{}
	for at, methods := range d.Paths {
		for method, o := range methods {
			all[strings.ToUpper(method)+" "+at] = o
		}
	}
	return all
}

func (o operation) scope() string {
	if len(o.Security) == 0 {
		return ""
	}
	return strings.Join(o.Security[0]["token"], " ")
}

func (l ledger) route(route string, o operation) {
	if l.say(route, "is %s", o.OperationID); o.scope() != "" {
		l.say(route, "needs the scope %s", o.scope())
	}
	for _, p := range o.Parameters {
		if l.value(route, "takes", p.In+" "+p.Name, p.Schema); p.Required {
			l.say(route, "needs %s %s", p.In, p.Name)
		}
	}
	for media, content := range o.RequestBody.Content {
		l.say(route, "takes %s", media)
		l.value(route, "takes", "", content.Schema)
	}
	for status, response := range o.Responses {
		for media, content := range response.Content {
			l.value(route, "gives", status+" "+media, content.Schema)
		}
	}
}

// value describes what a subject takes or gives at a place.
func (l ledger) value(subject, verb, at string, s *schema) {
	if s == nil {
		return
	} else if at != "" {
		l.say(subject, "%s %s as %s", verb, at, s.kind())
	}
	if name := path.Base(s.Ref); s.Ref != "" && l.say("type "+name, "is what a route %s", verb) {
		l.value("type "+name, verb, "", l.named[name])
	}
	for _, choice := range s.AnyOf {
		l.value(subject, verb, at, choice)
	}
	l.value(subject, verb, at+"[]", s.Items)
	l.value(subject, verb, at+".*", s.others())
	for name, field := range s.Properties {
		l.value(subject, verb, at+"."+name, field)
	}
	for _, name := range s.Required {
		l.say(subject, "%s %s.%s", map[string]string{"takes": "needs", "gives": "always gives"}[verb], at, name)
	}
}

// kind names a schema's type, or the first of them.
func (s *schema) kind() string {
	switch types, _ := s.Type.([]any); {
	case s.Ref != "":
		return path.Base(s.Ref)
	case len(s.AnyOf) > 0:
		return s.AnyOf[0].kind()
	case len(s.Enum) > 0:
		return "string"
	case len(types) > 0:
		return fmt.Sprint(types[0])
	case s.Type != nil:
		return fmt.Sprint(s.Type)
	}
	return "anything"
}

// others is the schema of the values whose keys are not known beforehand, or nil.
func (s *schema) others() (each *schema) {
	if json.Unmarshal(s.Others, &each) != nil {
		return nil
	}
	return each
}

// item is the schema of each item of a list in a file, and else the schema itself.
func (s *schema) item() *schema {
	if len(s.AnyOf) > 0 && s.AnyOf[0].Items != nil {
		return s.AnyOf[0].Items.item()
	} else if len(s.AnyOf) > 0 {
		return s.AnyOf[0]
	}
	return s
}

// words are the values that a key of a file can have, if those are fixed.
func (s *schema) words() (all []string) {
	for _, word := range s.item().Enum {
		if word != nil {
			all = append(all, fmt.Sprint(word))
		}
	}
	return all
}

// eachKey visits all keys of a file, in order.
func (s *schema) eachKey(at string, visit func(key string, value *schema)) {
	s = s.item()
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		visit(at+name, s.Properties[name])
		s.Properties[name].eachKey(at+name+".", visit)
	}
	if each := s.others(); each != nil {
		each.eachKey(at+"NAME.", visit)
	}
}
