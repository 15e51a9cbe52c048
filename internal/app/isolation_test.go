package app_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/webhook"
	"reeve/internal/surface/api"
	"reeve/internal/work/board"
)

// private is in all that the victim has written, and in none of its ids and names.
const private = "zebrafish"

// A victim is a tenant with something of every kind.
type victim struct {
	team
	// ids has what each parameter of a route may name.
	ids map[string][]string
}

type identified struct{ ID, Hash, Name, Webhook string }

func newVictim(s *server) victim {
	v := victim{team: s.team("victim")}
	add := func(route string, body any) identified { return request[identified](v.server, route, body) }
	in := func(body object) object {
		body["workspace"] = v.workspace
		return body
	}
	add("PATCH /v1/workspaces/"+v.workspace, object{"name": private})
	blob := add("POST /v1/blobs", private).Hash
	session, _ := v.runs("RUN: echo "+private+" > notes", "attachments", []object{{"name": "a.txt", "blob": blob}})
	task := add("POST /v1/tasks", in(object{"title": private, "description": "RUN: echo " + private + " > made", "verify": []string{"true"}})).ID
	v.reaches(task, board.Verified)
	add("PUT /v1/tasks/"+task+"/documents/theirs", object{"content": private})
	note := request[struct{ ID json.RawMessage }](v.server, "POST /v1/tasks/"+task+"/notes", object{"file": "made:1", "text": private}).ID
	add("PUT /v1/kv/theirs", in(object{"value": `"` + private + `"`}))
	memory := add("POST /v1/memory/notes", in(object{"text": "The " + private + " is kept in the third tank."})).ID
	add("POST /v1/agents", object{"name": "theirs", "description": private})
	add("POST /v1/prompts", object{"name": "theirs", "text": private})
	add("PUT /v1/secrets/THEIRS", object{"value": hookSecret})
	add("POST /v1/providers", object{"name": "theirs", "base_url": "https://" + private + ".invalid"})
	add("POST /v1/mcp/servers", object{"name": "theirs", "address": private})
	automation := add("POST /v1/automations", in(object{"name": "theirs", "webhook": "THEIRS", "task": private}))
	token := add("POST /v1/tokens", object{"name": private, "scope": []string{"read"}}).ID
	goal := add("POST /v1/goals", in(object{"text": private, "verify": []string{"true"}, "no_start": true})).ID
	v.invited(private+"@example.com", "viewer")

	events := v.follow("/v1/events?tail=0")
	waiting := request[struct{ Session string }](v.server, "POST /v1/runs", object{"prompt": "RUN: touch " + private, "dir": v.dir, "mode": "ask"}).Session
	events.await("ask.opened")
	message := add("POST /v1/sessions/"+waiting+"/messages", object{"text": private, "delivery": "follow_up"}).ID
	ids := []string{session, waiting, task, goal, v.workspace, memory, automation.ID, token}
	for _, a := range request[op.Page[identified]](v.server, "GET /v1/asks", nil).Items {
		ids = append(ids, a.ID)
	}
	v.ids = map[string][]string{
		"id": ids, "hash": {blob}, "name": {"theirs", "THEIRS", token, "victim"}, "key": {"theirs"}, "provider": {"theirs"}, "email": {"admin@victim.test"},
		"note": {strings.Trim(string(note), `"`)}, "message": {message}, "number": {"1"}, "seq": {"1"}, "hunk": {"1"},
		"session": {session}, "task": {task}, "parent": {task}, "workspace": {v.workspace}, "dir": {v.dir}, "blob": {blob},
	}
	return v
}

// state is what a change by anybody would show in.
func (v victim) state() (all string) {
	for _, path := range strings.Fields("events?tail=1 audit?limit=1 tasks sessions workspaces secrets settings tokens members agents prompts memory/notes") {
		all += v.expect(200, "GET /v1/"+path, nil).body
	}
	return all
}

// A described is what the OpenAPI document says of a route, or of a part of one.
type described struct {
	Ref         string `json:"$ref"`
	Name, In    string
	Type        any
	Required    any
	Parameters  []described
	Properties  map[string]described
	Schema      *described
	RequestBody struct{ Content map[string]described }
}

type apiDocument struct {
	Paths      map[string]map[string]described
	Components struct{ Schemas map[string]described }
}

// A probe is one request, made from the document, that names something of the victim's.
type probe struct {
	pattern, route string
	body           any
}

// probes fills each route in with every id that fits its path, and then with each that fits another field.
func (d apiDocument) probes(ids map[string][]string) (all []probe) {
	for _, pattern := range slices.Sorted(maps.Keys(d.Paths)) {
		paths := []string{pattern}
		for _, found := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(pattern, -1) {
			var filled []string
			for _, path := range paths {
				for _, id := range orSome(ids[found[1]]) {
					filled = append(filled, strings.Replace(path, found[0], url.PathEscape(id), 1))
				}
			}
			paths = filled
		}
		for _, method := range slices.Sorted(maps.Keys(d.Paths[pattern])) {
			for _, path := range paths {
				for _, field := range []string{"", "session", "task", "parent", "workspace", "dir"} {
					if p, ok := d.probe(d.Paths[pattern][method], field, ids[field]); ok {
						p.pattern, p.route = strings.ToUpper(method)+" "+pattern, strings.ToUpper(method)+" "+path+p.route
						all = append(all, p)
					}
				}
			}
		}
	}
	return all
}

func orSome(ids []string) []string {
	if len(ids) == 0 {
		return []string{"theirs"}
	}
	return ids
}

// probe returns the query and the body that give a route what it requires, and one field more.
func (d apiDocument) probe(route described, field string, ids []string) (p probe, ok bool) {
	sample := func(name string) string {
		return cmp.Or(map[string]string{
			"query": private[:5] + "*", "decision": "allow", "role": "viewer", "file": "made:1", "severity": "minor", "path": "made", "tool": "Bash",
		}[name], "x")
	}
	query := url.Values{}
	for _, q := range route.Parameters {
		if q.In == "query" && q.Name == field {
			query.Set(field, ids[0])
			ok = true
		} else if q.In == "query" && q.Required == true {
			query.Set(q.Name, sample(q.Name))
		}
	}
	if schema := route.RequestBody.Content["application/json"].Schema; schema != nil {
		if schema.Ref != "" {
			schema = new(d.Components.Schemas[schema.Ref[strings.LastIndexByte(schema.Ref, '/')+1:]])
		}
		body := object{}
		required, _ := schema.Required.([]any)
		for name, property := range schema.Properties {
			switch {
			case name == field:
				body[name], ok = ids[0], true
			case !slices.Contains(required, any(name)) && !slices.Contains([]string{"text", "title", "file"}, name):
			case property.Type == "string":
				body[name] = sample(name)
			case property.Type == "integer":
				body[name] = 1
			}
		}
		p.body = body
	}
	p.route = "?" + query.Encode()
	return p, ok || field == ""
}

func TestNoRouteGivesATenantAnythingOfAnothers(t *testing.T) {
	w := teamWorld(t, obedient)
	w.commit()
	s := w.serve()
	w.run(0, "The operator's own "+private)
	v, rival := newVictim(s), s.team("rival")
	before, document := v.state(), request[apiDocument](rival.server, "GET /v1/openapi.json", nil)
	probes := document.probes(v.ids)
	shown, found, lookedUp := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, p := range probes {
		got, err := rival.try(p.route, p.body)
		byID := strings.Contains(p.pattern, "{id}") || strings.Contains(p.pattern, "{hash}")
		if err != nil || got.status >= 500 || byID && got.status < 400 || strings.Contains(got.body, private) {
			t.Errorf("%s %v: %d %.300s %v", p.route, p.body, got.status, got.body, err)
		}
		if byID {
			lookedUp[p.pattern] = lookedUp[p.pattern] || got.status == http.StatusNotFound || got.status == http.StatusForbidden
		}
		if !strings.HasPrefix(p.route, "GET ") || p.pattern == "GET /v1/kv-changes" {
			continue
		}
		// The same request shows the owner what the rival was after.
		if own, _ := v.try(p.route, nil); own.status == http.StatusOK {
			found[p.pattern], shown[p.pattern] = true, shown[p.pattern] || strings.Contains(own.body, private)
		}
	}
	for pattern, reached := range lookedUp {
		if !reached {
			t.Errorf("%s was refused before its id was looked at, so this proves nothing of it", pattern)
		}
	}
	maps.DeleteFunc(shown, func(_ string, is bool) bool { return !is })
	t.Logf("%d requests to %d paths; %d routes take an id; the owner is answered by %d and shown its words by %d", len(probes), len(document.Paths), len(lookedUp), len(found), len(shown))
	if len(shown) < 30 {
		t.Errorf("the owner sees its own words only by %q", slices.Sorted(maps.Keys(shown)))
	}
	if after := v.state(); after != before {
		t.Errorf("the victim has changed from\n%s\nto\n%s", before, after)
	}
	rival.refused(403, "GET /v1/tasks", nil, api.HeaderTenant, "victim")
	rival.refused(403, "GET /v1/tasks", nil, api.HeaderTenant, "local")
	for _, other := range []string{".victim", "", ".nobody"} {
		s.as(strings.TrimSuffix(rival.token, ".rival")+other).refused(401, "GET /v1/tasks", nil)
	}
}

func TestNothingBesideTheAPIGivesATenantAnythingOfAnothers(t *testing.T) {
	w := teamWorld(t, obedient)
	s := w.serve()
	v, rival := newVictim(s), s.team("rival")
	task, session := v.ids["task"][0], v.ids["session"][0]

	// Each page that the victim can click its way to.
	pages, shown := []string{"/", "/board", "/settings/people", "/tasks/" + task, "/bell", "/palette"}, 0
	for i := 0; i < len(pages) && i < 300; i++ {
		own, _ := v.try("GET "+pages[i], nil)
		for _, link := range regexp.MustCompile(`(?:href|src|data-src)="(/[^"#]*)`).FindAllStringSubmatch(own.body, -1) {
			if path := html.UnescapeString(link[1]); !slices.Contains(pages, path) && !strings.HasPrefix(path, "/assets/") {
				pages = append(pages, path)
			}
		}
		if strings.Contains(own.body, private) {
			shown++
		}
		if got, err := rival.try("GET "+pages[i], nil); err != nil || got.status >= 500 || own.status >= 500 || strings.Contains(got.body, private) {
			t.Errorf("%s: %d for its owner; %d %.300s %v", pages[i], own.status, got.status, got.body, err)
		}
	}
	if t.Logf("%d pages, of which %d show the owner its words", len(pages), shown); shown < 20 {
		t.Errorf("only %d of these show the owner its words: %q", shown, pages)
	}

	for _, call := range []object{{"name": "task_show", "arguments": object{"id": task}}, {"name": "task_list"}, {"name": "session_show", "arguments": object{"id": session}}} {
		ask := func(by *server) string {
			return by.expect(200, "POST /mcp", object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
				"Content-Type", "application/json", "Accept", "application/json, "+api.MediaStream).body
		}
		if own, got := ask(v.server), ask(rival.server); !strings.Contains(own, private) || strings.Contains(got, private) {
			t.Errorf("%v gives its owner %.300s\nand the rival %.300s", call, own, got)
		}
	}
	for _, route := range []string{"GET /metrics", "POST /v1/backup", "GET /v1/bundle", "GET /v1/doctor", "GET /v1/tenants", "GET /v1/users"} {
		rival.refused(403, route, nil)
	}
	for _, path := range []string{"/v1/sessions/" + session + "/events", "/v1/events?session=" + session, "/v1/kv-changes?workspace=" + v.workspace} {
		rival.refused(404, "GET "+path, nil, "Accept", api.MediaStream)
	}

	// The rival's feeds are open while the victim works, and end with an event of the rival's own.
	feeds := []*eventStream{rival.follow("/v1/events?after=0&deltas=true"), rival.follow("/live?signals=" + session)}
	deliver := func(tenant string) int {
		h := http.Header{}
		webhook.Sign(h, hookSecret, "1", time.Now(), []byte("{}"))
		return s.deliver(tenant+"automations/theirs", h, []byte("{}")).status
	}
	if got := fmt.Sprint(deliver("tenants/rival/"), deliver("tenants/nobody/"), deliver(""), deliver("tenants/victim/")); got != "401 401 401 202" {
		t.Errorf("deliveries got %s", got)
	}
	own := v.follow("/v1/events?tail=0")
	self, err := os.Executable()
	w.must(err)
	w.sh(fmt.Sprintf("ln %q %q 2>/dev/null || cp %[1]q %[2]q", self, v.reaches(task, board.Verified).WorkDir+"/fake-site"))
	v.expect(202, "POST /v1/tasks/"+task+"/server", object{"command": "./fake-site"})
	own.await("task.command_serving")
	site, browser := w.visitor(request[op.Link](v.server, "POST /v1/tasks/"+task+"/preview", nil).URL)
	w.contains("the owner's preview", site.expect(200, "GET /made", nil, browser...).body, private)
	rival.expect(403, "GET /made", nil, "Host", browser[3])
	rival.refused(404, "POST /v1/tasks/"+task+"/preview", nil)

	last := request[identified](rival.server, "POST /v1/sessions", object{"workspace": rival.workspace}).ID
	for _, feed := range feeds {
		for e, ok := (store.Event{}), true; ok && e.Stream != last; e, ok = feed.next() {
			if e.Stream == task || e.Stream == session || strings.Contains(string(e.Data), private) || strings.Contains(e.Actor, "victim") {
				t.Errorf("the rival's feed has %+v", e)
			}
		}
	}
}
