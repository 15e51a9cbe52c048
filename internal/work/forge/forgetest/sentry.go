package forgetest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// sentry is Sentry's API. An issue's last label is its level.
type sentry struct{ *fake }

func (f *fake) routeSentry() {
	s, issues := sentry{f}, " /api/0/organizations/acme/issues/"
	f.route("GET /api/0/{$}", func(c call) { c.ok(object{"version": "0", "user": object{"username": Bot}}) })
	f.route("GET /api/0/projects/"+f.project+"/{$}", func(c call) { c.ok(object{"id": "7", "slug": "app"}) })
	f.route("GET"+issues+"{$}", func(c call) {
		words, unresolved := strings.CutPrefix(c.query("query"), "is:unresolved")
		s.page(c, each(f.newest(func(it *item) bool {
			return (c.query("project") == "7" || c.query("project") == "-1") && (!unresolved || !it.Closed) && it.says(words)
		}), s.issue))
	})
	f.routeItem("GET"+issues+"{key}/{$}", nil, func(c call, it *item) { c.ok(s.issue(it)) })
	f.routeItem("GET"+issues+"{key}/events/latest/{$}", nil, func(c call, it *item) { c.ok(s.event(it)) })
	f.routeItem("GET"+issues+"{key}/comments/{$}", nil, func(c call, it *item) { s.page(c, each(reversed(it.notes), s.note)) })
	f.routeItem("POST"+issues+"{key}/comments/{$}", nil, func(c call, it *item) {
		switch {
		case c.text("text") == "":
			reply(c.w, http.StatusBadRequest, object{"text": []string{"This field may not be blank."}})
		case slices.ContainsFunc(it.notes, func(n *note) bool { return n.Author == Bot && n.Body == c.text("text") }):
			c.refuse(http.StatusBadRequest, "You have already posted that comment.")
		default:
			c.created(s.note(f.say(Bot, it, c.text("text"))))
		}
	})
}

// page links to a next page even after the last.
func (sentry) page(c call, all []object) {
	var from int
	_, _ = fmt.Sscanf(c.query("cursor"), "0:%d:0", &from)
	page, next := cut(all, from)
	cursor := fmt.Sprintf("0:%d:0", from+PageSize)
	c.w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="previous"; results="false"; cursor="0:0:1", <%s>; rel="next"; results="%t"; cursor="%s"`,
		c.link("cursor", "0:0:1"), c.link("cursor", cursor), next > 0, cursor))
	c.ok(page)
}

func (sentry) issue(it *item) object {
	return object{"id": it.Key, "shortId": "APP-" + it.Key, "permalink": it.URL, "title": it.Title, "culprit": "app.cart in total", "count": "3",
		"level": append([]string{"error"}, it.Labels...)[len(it.Labels)], "status": either(it.Closed, "resolved", "unresolved"), "firstSeen": it.Created}
}

func (sentry) event(it *item) object {
	kind, value, _ := strings.Cut(it.Title, ": ")
	frames := []object{
		{"function": "main", "filename": "app/main.py", "lineNo": 3, "context": [][]any{}, "vars": nil},
		{"function": "total", "filename": "app/cart.py", "lineNo": 12, "context": [][]any{{11, "def total(cart):"}, {12, it.Body}}, "vars": object{"card": "4242 4242"}},
	}
	return object{"groupID": it.Key, "message": "", "user": object{"email": "customer@example.com"}, "entries": []object{
		{"type": "breadcrumbs", "data": object{"values": []object{{"type": "default", "message": "checkout"}}}},
		{"type": "exception", "data": object{"values": []object{{"type": kind, "value": value, "stacktrace": object{"frames": frames}}}}},
	}}
}

func (sentry) note(n *note) object {
	return object{"id": n.ID, "type": "note", "user": object{"username": n.Author}, "data": object{"text": n.Body}, "dateCreated": n.Created}
}
