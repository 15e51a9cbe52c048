package forgetest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/work/forge"
)

// linear is Linear's GraphQL API. It goes by an operation's name and variables, and reads no further.
type linear struct{ *fake }

func (f *fake) routeLinear() {
	l := linear{f}
	f.route("POST /graphql", func(c call) {
		operation := regexp.MustCompile(`^\w+ \w+`).FindString(c.text("query"))
		it := f.find(forge.Ref{Key: c.text("variables", "id") + c.text("variables", "input", "issueId")})
		if it == nil && slices.Contains([]string{"query Issue", "query Comments", "mutation Comment"}, operation) {
			c.notFound()
			return
		}
		if data := l.resolve(c, operation, it); data != nil {
			c.ok(object{"data": data})
			return
		}
		c.refuse(http.StatusBadRequest, "A required field is empty.")
	})
}

func (l linear) resolve(c call, operation string, it *item) object {
	input := func(name string) string { return c.text("variables", "input", name) }
	switch {
	case operation == "query Me":
		return object{"viewer": object{"displayName": Bot}}
	case operation == "query Issue":
		return object{"issue": l.issue(it)}
	case operation == "query Issues":
		found := l.newest(func(it *item) bool { return passes(l.fields(it), dig(c.body, "variables", "filter")) })
		return object{"issues": l.connection(c, each(found, l.issue))}
	case operation == "query Comments":
		return object{"issue": object{"comments": l.connection(c, each(reversed(it.notes), l.comment))}}
	case operation == "query Team":
		teams := only([]object{{"id": "team-1", "key": l.project}}, func(t object) bool { return passes(t, dig(c.body, "variables", "team")) })
		labels := only(l.labels(), func(label object) bool { return passes(label, dig(c.body, "variables", "labels")) })
		return object{"teams": object{"nodes": teams}, "issueLabels": object{"nodes": labels}}
	case operation == "mutation Comment" && input("body") != "":
		return object{"commentCreate": object{"comment": l.comment(l.say(Bot, it, input("body")))}}
	case operation == "mutation File" && input("teamId") == "team-1" && input("title") != "":
		labels := each(c.texts("variables", "input", "labelIds"), func(id string) string { return strings.TrimPrefix(id, "label-") })
		return object{"issueCreate": object{"issue": l.issue(l.open(Bot, input("title"), input("description"), false, labels))}}
	}
	return nil
}

// labels are the workspace's: those that its issues have.
func (l linear) labels() []object {
	var names []string
	for _, it := range l.items {
		names = append(names, it.Labels...)
	}
	slices.Sort(names)
	return each(slices.Compact(names), func(name string) object {
		return object{"id": "label-" + name, "name": name, "isGroup": false, "team": nil}
	})
}

// fields are what a filter can ask of an issue.
func (l linear) fields(it *item) object {
	o := l.issue(it)
	o["team"], o["creator"], o["labels"] = object{"key": l.project}, object{"isMe": it.Author == Bot}, dig(o, "labels", "nodes")
	return o
}

// passes applies one of Linear's filters to a value.
func passes(value, filter any) bool {
	tests, _ := filter.(object)
	for name, operand := range tests {
		have, want := fmt.Sprint(value), fmt.Sprint(operand)
		list, _ := operand.([]any)
		var ok bool
		switch name {
		case "and":
			ok = !slices.ContainsFunc(list, func(f any) bool { return !passes(value, f) })
		case "or":
			ok = slices.ContainsFunc(list, func(f any) bool { return passes(value, f) })
		case "some":
			members, _ := value.([]object)
			ok = slices.ContainsFunc(members, func(m object) bool { return passes(m, operand) })
		case "null":
			ok = (value == nil) == operand
		case "eq":
			ok = have == want
		case "nin":
			ok = !slices.Contains(list, value)
		case "eqIgnoreCase":
			ok = strings.EqualFold(have, want)
		case "containsIgnoreCase":
			ok = value != nil && strings.Contains(strings.ToLower(have), strings.ToLower(want))
		case "gte":
			from, err := time.Parse(time.RFC3339, want)
			at, _ := value.(time.Time)
			ok = err == nil && !at.Before(from)
		default:
			ok = passes(dig(value, name), operand)
		}
		if !ok {
			return false
		}
	}
	return true
}

func (linear) connection(c call, all []object) object {
	from, _ := strconv.Atoi(c.text("variables", "after"))
	page, next := cut(all, from)
	return object{"nodes": page, "pageInfo": object{"hasNextPage": next > 0, "endCursor": strconv.Itoa(from + len(page))}}
}

func (linear) issue(it *item) object {
	return object{"identifier": it.Key, "url": it.URL, "title": it.Title, "description": orNull(it.Body), "createdAt": it.Created,
		"creator": object{"displayName": it.Author}, "state": object{"type": either(it.Closed, "completed", "unstarted")},
		"labels": object{"nodes": each(it.Labels, func(name string) object { return object{"name": name} })}}
}

func (linear) comment(n *note) object {
	return object{"id": n.ID, "url": n.URL, "body": n.Body, "createdAt": n.Created, "user": object{"displayName": n.Author}}
}
