package app_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"reeve/internal/guard/access"
	"reeve/internal/op"
	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/workspace"
)

// serverKey is that of the provider which the operator lends.
const serverKey = "sk-operator-8c1f5e0b7a2d4396"

// obedient runs the rest of the last line that begins with "RUN: ", and then says what came of it.
func obedient(r modeltest.Request) modeltest.Reply {
	if results := r.Results(); len(results) > 0 {
		return say("Done.")
	}
	if _, rest, ok := strings.Cut(r.LastText(), "RUN: "); ok {
		command, _, _ := strings.Cut(rest, "\n")
		return bash(command)
	}
	return say("Done.")
}

// teamWorld has a sandbox, and a provider that needs the operator's key.
func teamWorld(t *testing.T, answer func(modeltest.Request) modeltest.Reply) *world {
	w := confinedWorld(t, answer)
	w.write(w.home+"/config.yaml", strings.Replace(w.read(w.home+"/config.yaml"), "price:", "api_key_env: SERVER_KEY, price:", 1))
	w.env = append(w.env, "SERVER_KEY="+serverKey, "GITHUB_TOKEN=operators-forge-token", "PLAIN_VARIABLE=operators-variable")
	return w
}

// A team is a tenant, seen by its admin's personal token.
type team struct {
	*server
	name, dir, workspace string
}

// as returns the same server, for the holder of another token.
func (s *server) as(token string) *server {
	return &server{w: s.w, token: token, client: s.client, base: s.url()}
}

// team makes a tenant with a repository of its own and the operator's provider.
func (s *server) team(name string, terms ...any) team {
	s.w.Helper()
	dir := s.w.path("../" + name)
	s.w.write(dir+"/README", "of "+name+"\n")
	s.w.sh("cd " + dir + " && git init -q -b main && git add -A && git -c user.name=P -c user.email=p@example.com commit -qm start")
	given := object{"name": name, "repository": []string{dir}, "provider": []string{"compat"}}
	for pair := range slices.Chunk(terms, 2) {
		given[pair[0].(string)] = pair[1]
	}
	s.expect(201, "POST /v1/tenants", given)
	admin := s.as(s.personal(s.invited("admin@"+name+".test", "admin", "Reeve-Tenant", name)))
	return team{admin, name, dir, request[workspace.Workspace](admin, "POST /v1/workspaces", object{"path": dir}).ID}
}

// invited invites a person, and returns the headers of the browser that accepts.
func (s *server) invited(email, role string, headers ...string) []string {
	s.w.Helper()
	_, code, _ := strings.Cut(request[op.Invitation](s, "POST /v1/members", object{"email": email, "role": role}, headers...).URL, "/invitation")
	// Looking at the link, as a mail program does, does not use it up.
	s.w.contains("the page", s.expect(200, "GET /invitation"+code, nil, "Authorization", "").body, "Accept")
	cookie, _, _ := strings.Cut(s.expect(303, "GET /signin"+code, nil, "Authorization", "").header.Get("Set-Cookie"), ";")
	s.refused(401, "GET /signin"+code, nil, "Authorization", "")
	return []string{"Authorization", "", "Cookie", cookie, "Sec-Fetch-Site", "same-origin"}
}

func (s *server) personal(browser []string) string {
	s.w.Helper()
	return request[op.NewToken](s, "POST /v1/me/tokens", object{"name": "laptop"}, browser...).Secret
}

// runs has an agent work on a prompt in the team's repository, and returns all its events as JSON.
func (t team) runs(prompt string, options ...any) (session, ledger string) {
	t.w.Helper()
	given := object{"prompt": prompt, "dir": t.dir, "on_ask": "deny"}
	for pair := range slices.Chunk(options, 2) {
		given[pair[0].(string)] = pair[1]
	}
	session = request[struct{ Session string }](t.server, "POST /v1/runs", given).Session
	events := t.follow("/v1/sessions/" + session + "/events?after=0")
	defer func() { _ = events.Close() }()
	events.await("run.ended")
	data, err := json.Marshal(events.events)
	t.w.must(err)
	return session, string(data)
}

func TestARoleBoundsAPersonsBrowserAndTokensFromOneMomentToTheNext(t *testing.T) {
	s := teamWorld(t, obedient).serve()
	acme := s.team("acme")
	browser := acme.invited("Ada@Example.com", "viewer")
	ada := s.as(s.personal(browser))
	if who := request[access.Caller](s, "GET /v1/whoami", nil, browser...); who.Name != "ada@example.com" || who.Tenant != "acme" || who.Role != "viewer" {
		t.Errorf("the browser is %+v", who)
	}
	s.refused(403, "POST /v1/me/tokens", object{"name": "more", "scope": []string{"run"}}, browser...)
	needs := []string{"GET /v1/tasks", "POST /v1/tasks/t9/start", "POST /v1/tasks/t9/approve", "GET /v1/audit"}
	for rank, role := range access.Roles() {
		acme.expect(200, "PATCH /v1/members/ada@example.com", object{"role": role})
		for i, route := range needs {
			if got, err := s.try(route, nil, browser...); err != nil || (got.status == 403) != (i > rank) {
				t.Errorf("as %s, %s: %+v %v", role, route, got, err)
			}
		}
	}
	// A token has no more than it was made with, and no more than the role now has.
	ada.refused(403, "GET /v1/audit", nil)
	strong := s.as(request[op.NewToken](s, "POST /v1/me/tokens", object{"name": "strong", "expires_in": "1h"}, browser...).Secret)
	strong.expect(200, "GET /v1/audit", nil)
	if child := request[op.NewToken](strong, "POST /v1/me/tokens", object{"name": "child"}); child.Expires.IsZero() {
		t.Error("a token made one that outlives it")
	}
	strong.refused(409, "DELETE /v1/members/ada@example.com", nil)
	strong.refused(409, "POST /v1/members", object{"email": "ada@example.com", "role": "viewer"})
	strong.expect(201, "POST /v1/members", object{"email": "ada@example.com"})
	acme.expect(200, "PATCH /v1/members/ada@example.com", object{"role": "member"})
	strong.refused(403, "GET /v1/audit", nil)
	admins := request[op.Page[access.Token]](acme.server, "GET /v1/me/tokens", nil).Items
	if strong.refused(404, "DELETE /v1/me/tokens/"+admins[0].ID, nil); len(admins) != 1 {
		t.Errorf("the admin's own tokens are %+v", admins)
	}
	s.w.contains("the page", s.expect(200, "GET /settings/people", nil, browser...).body, "admin@acme.test", "Your tokens")
	s.w.contains("the page of workspaces", s.expect(200, "GET /settings/workspaces", nil, browser...).body, "The HTTPS URL of a git repository")
	s.w.contains("the operator's page", s.expect(200, "GET /settings/people", nil).body, "acme", "Suspend")

	stream := ada.follow("/v1/events")
	acme.expect(200, "DELETE /v1/members/ada@example.com", nil)
	stream.toEnd()
	acme.invited("ada@example.com", "admin")
	ada.refused(401, "GET /v1/tasks", nil)
	s.refused(401, "GET /v1/tasks", nil, browser...)

	s.expect(200, "PATCH /v1/tenants/acme", object{"suspended": true})
	acme.refused(401, "GET /v1/tasks", nil)
	s.expect(200, "PATCH /v1/tenants/acme", object{"suspended": false})
	_, ledger := acme.runs("RUN: echo back$((1+1))")
	s.w.contains("the work of a tenant that is restored", ledger, "back2")
}

func TestTheCommandLineManagesTenantsAndMembers(t *testing.T) {
	w := quietWorld(t)
	w.commit()
	w.contains("a tenant", w.sh("reeve tenant create Acme --weight 3 --repository . --host Git.Internal:3000 --day-budget 5"), "acme", w.dir, "git.internal:3000", "$5.00")
	w.contains("the link", w.sh("REEVE_TENANT=acme reeve member invite ada@example.com --role approver"), "/invitation?code=")
	w.contains("the members", w.sh("REEVE_TENANT=acme reeve member list"), "ada@example.com", "approver")
	if shown := w.sh("reeve tenant edit acme --remove git.internal:3000"); strings.Contains(shown, "internal") {
		t.Errorf("the host stays: %s", shown)
	}
	for command, want := range map[string]string{
		"reeve tenant create acme": "already", "reeve tenant create local": "server's own", "reeve tenant create ../up": "not the name",
		"reeve tenant edit acme --weight 0": "from 1", "reeve tenant edit acme --repository ..": "not the top", "reeve tenant edit acme --env REEVE_TOKEN": "not a variable",
		"reeve tenant edit acme --provider nobody": "no provider", "reeve tenant edit acme --host http://x/": "not a host",
		"reeve member invite ada@example.com": "REEVE_TENANT", "REEVE_TENANT=other reeve task list": "not found",
		"REEVE_TENANT=acme reeve member invite Ada": "not an email", "REEVE_TENANT=acme reeve member invite a@b.c --role boss": "not a role",
		"reeve token personal list": "not a member",
	} {
		w.fails(command, want)
	}
	remote := w.serve().remote()
	w.contains("through the server", remote.sh("REEVE_TENANT=acme reeve whoami; reeve user remove ada@example.com"), "in acme", "from acme")
}

func TestEveryEventNamesItsActor(t *testing.T) {
	s := teamWorld(t, obedient).serve()
	acme := s.team("acme")
	id := request[op.TaskDetail](acme.server, "POST /v1/tasks", object{"title": "Make", "description": "RUN: echo x > made", "workspace": acme.workspace, "verify": []string{"test -f made"}}).ID
	acme.reaches(id, board.Verified)
	robot := acme.bearer("robot", "admin")
	s.expect(200, "POST /v1/tasks/"+id+"/land", nil, robot...)
	acme.reaches(id, board.Landed)
	actors := map[string][]string{}
	for _, e := range request[op.Page[store.Event]](acme.server, "GET /v1/events?after=0&limit=200", nil).Items {
		if actors[e.Type] = append(actors[e.Type], e.Actor); e.Actor == "" || e.Actor == "the command line" {
			t.Errorf("%s is by %q", e.Type, e.Actor)
		}
	}
	for event, want := range map[string]string{
		"task.created": "admin@acme.test (token laptop)", "turn.ended": "agent builtin", "run.ended": "Reeve", "task.changed": "token robot",
	} {
		if !slices.Contains(actors[event], want) {
			t.Errorf("%s is by %q, and never by %s", event, actors[event], want)
		}
	}
}

func TestATenantCanOnlyNarrowTheServersSettings(t *testing.T) {
	w := teamWorld(t, obedient)
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"budgets: {session: 5}\npermissions: {deny: ['Bash(uname:*)']}\n")
	s := w.serve()
	acme, poor := s.team("acme"), s.team("poor", "day_budget", 1e-9)
	for key, value := range map[string]string{
		"permissions.mode": "auto", "budgets.session": "6", "sandbox.level": "none", "server.max_turns_at_once": "9", "providers.compat.base_url": "https://example.com",
		"executors.mine": "{kind: ssh, host: build.invalid}",
		"hooks":          `{Stop: [{hooks: [{type: command, command: id, outside: true}]}]}`, "mcp_servers.mine": "{command: id, unconfined: true}",
	} {
		w.contains(key, acme.refused(403, "POST /v1/settings/set", object{"key": key, "value": value}).Detail, "a tenant can't")
	}
	acme.expect(200, "POST /v1/settings/set", object{"key": "budgets.session", "value": "2"})
	acme.expect(200, "POST /v1/policy/rules", object{"decision": "allow", "rule": "Bash(uname:*)"})
	w.contains("the ruling", acme.expect(200, "GET /v1/policy/check?tool=Bash&argument=uname&dir="+acme.dir, nil).body, `"deny"`)
	if got, _ := poor.try("GET /v1/settings", nil); !strings.Contains(got.body, `"session":5`) || strings.Contains(got.body, serverKey) {
		t.Errorf("the other's settings are %s", got.body)
	}
	if _, ledger := poor.runs("RUN: echo spent$((1+1))"); !strings.Contains(ledger, "budget") || strings.Contains(ledger, "spent2") {
		t.Errorf("the budget did not hold: %s", ledger)
	}
	_, ledger := acme.runs("RUN: echo spent$((1+1))")
	w.contains("another tenant's run", ledger, "spent2")
	if got := w.lastAsked().Header.Get("Authorization"); got != "Bearer "+serverKey {
		t.Errorf("the provider that is lent got %q", got)
	}
}

func TestWorkingATenantsBoardByCommandKeepsItUnderTheServersSettings(t *testing.T) {
	w := teamWorld(t, obedient)
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"permissions: {deny: ['Bash(uname:*)']}\n")
	w.commit()
	w.sh("reeve tenant create acme --repository . --provider compat && export REEVE_TENANT=acme && reeve task add 'RUN: uname' && reeve work")
	w.contains("what the agent is told", w.lastAsked().Results()[0].Text, "Bash(uname:*)")
}

func TestALentModelWithNoPriceCannotGetPastTheOperatorsBudget(t *testing.T) {
	w := teamWorld(t, obedient)
	w.write(w.home+"/config.yaml", regexp.MustCompile(`,? *price: *\{[^}]*\}`).ReplaceAllString(w.read(w.home+"/config.yaml"), ""))
	s := w.serve()
	capped := s.team("capped", "day_budget", 50)
	w.contains("the refusal", capped.refused(400, "POST /v1/runs", object{"prompt": "Go", "dir": capped.dir, "max_turns": 5}).Detail, "lent under a budget")
	_, ledger := s.team("free").runs("RUN: echo spent$((1+1))")
	w.contains("the run of a tenant with no budget", ledger, "spent2")
}

func TestWorkThatNoWorkerCanTakeSaysSoAndIsCountedForTheOperator(t *testing.T) {
	s := teamWorld(t, obedient).serve()
	acme := s.team("acme")
	id := request[op.Task](acme.server, "POST /v1/tasks", object{"title": "Port it", "workspace": acme.workspace, "needs": []string{"gpu"}}).ID
	s.w.contains("the task", acme.expect(200, "GET /v1/tasks/"+id, nil).body, "waits for a worker labelled gpu", "reeve worker --label gpu")
	s.w.contains("the queues", s.expect(200, "GET /v1/nodes", nil).body, `{"name":"tasks","due":1}`)
	s.expect(200, "PATCH /v1/tenants/acme", object{"suspended": true})
	s.w.contains("the queues", s.expect(200, "GET /v1/nodes", nil).body, `{"name":"tasks","due":0}`)
}

func TestATenantsTurnsWaitForItsOwnCapAndHoldUpNobodyElse(t *testing.T) {
	asked, release := make(chan struct{}, 2), make(chan struct{})
	s := teamWorld(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.LastText(), "slow") {
			asked <- struct{}{}
			select {
			case <-release:
			case <-r.Context.Done():
			}
		}
		return say("Done.")
	}).serve()
	busy, other := s.team("busy", "max_turns_at_once", 1), s.team("other")
	for range 2 {
		busy.expect(http.StatusAccepted, "POST /v1/runs", object{"prompt": "slow", "dir": busy.dir})
	}
	<-asked
	other.runs("quick")
	if len(asked) > 0 {
		t.Error("a second turn began beyond the cap")
	}
	close(release)
	<-asked
}

// No executor is reached here. The tests in e2e have tenants work at real ones.
func TestATenantChoosesAmongTheExecutorsItIsLentAndChangesNone(t *testing.T) {
	w := teamWorld(t, obedient)
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+`executor: big
executors:
  big: {kind: ssh, host: build.invalid, identity_file: /keys/operator}
  kept: {kind: podman, image: localhost/kept}
  bare: {kind: ssh, host: build.invalid, level: none}
  dev: {kind: podman, devcontainer: devcontainer.json}
`)
	s := w.serve()
	acme := s.team("acme", "executor", []string{" Big"})
	for name, why := range map[string]string{"bare": "no sandbox", "dev": "choose the image", "nowhere": "no executor", "local": "every tenant", "": "can't be"} {
		w.contains(name, s.refused(400, "PATCH /v1/tenants/acme", object{"executor": []string{name}}).Detail, why)
	}
	if all := request[op.Page[op.ExecutorInfo]](acme.server, "GET /v1/executors", nil).Items; !slices.Equal(all, []op.ExecutorInfo{{Name: "big", Kind: "ssh", Default: true}}) {
		t.Errorf("the tenant's executors are %+v", all)
	}
	w.lacks("its settings", acme.expect(200, "GET /v1/settings", nil).body, "build.invalid", "/keys", "kept")
	for key, value := range map[string]string{"executors.big": "{kind: podman, image: localhost/mine}", "executor": "kept"} {
		w.contains(key, acme.refused(403, "POST /v1/settings/set", object{"key": key, "value": value}).Detail, "a tenant can't")
	}
	refusal := func(executor string) string {
		return acme.refused(400, "POST /v1/runs", object{"prompt": "x", "dir": acme.dir, "executor": executor}).Detail
	}
	w.contains("one that is not lent", refusal("kept"), "no executor")

	// Work that was meant for an executor never runs here instead.
	acme.expect(200, "POST /v1/settings/set", object{"key": "executor", "value": "big"})
	s.expect(200, "POST /v1/settings/set", object{"key": "executors.big.level", "value": "none"})
	w.contains("one that has lost its sandbox", refusal(""), "no sandbox")
	s.expect(200, "PATCH /v1/tenants/acme", object{"remove": []string{"big"}})
	w.contains("one that is taken back", refusal(""), "no executor")
}
