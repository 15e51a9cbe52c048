//go:build !race

package app_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/coder/websocket"

	"reeve/internal/op"
)

const (
	jsonMedia, eventsMedia = "application/json", "text/event-stream"

	testMCP = "reeve mcp add big $PEER && reeve mcp test big"
)

func replyTrials() []trial {
	const askPeer, tree = plainRun + " --base-url $PEER/v1", "Accessibility.getFullAXTree"
	const runThere = plainRun + " --executor big --agent script:true"
	return []trial{
		past("platform/model/wire.maxEvent", peer(eventsMedia, many("data: ", "a", 33<<20, "")), fails(askPeer, "32 MiB")),
		past("platform/model/wire.maxEvent", peer(eventsMedia, many("", "data: "+strings.Repeat("a", 1<<10)+"\n", 120<<10, "")), fails(askPeer, "32 MiB")),
		past("platform/model/wire.maxEvent", peer(jsonMedia, many(`{"id": "`, "a", 120<<20, "")), fails(askPeer, "32 MiB")),
		past("platform/model/wire.maxStream", peer(eventsMedia, many("", ": "+strings.Repeat("a", 1<<10)+"\n\n", 128<<10, "")), fails(askPeer, "128 MiB")),
		past("platform/model/wire.maxDocument", func(w *world) {
			url := w.serving(jsonMedia, many(`{"model": "`, "a", 9<<20, `"}`))
			w.addSettings("  far: {base_url: " + url + "}\nmemory: {embedding_model: far/e}")
		}, setUp("reeve memory save 'A note'"), prints("reeve memory index", "8 MiB")),
		past("agent/external.MaxLine", fails(plainRun+" --agent 'acp:cat /dev/zero'", "over 64 MiB")),
		past("agent/script.MaxAnswer", func(w *world) {
			said, code := w.capped(memoryCap, plainRun+" --agent 'script:echo fir$()st; yes | head -c 50000000; echo la$()st' 2>/dev/null")
			if w.check(said, "first", "last"); code != 0 || len(said) > 1<<20+1<<10 {
				w.Errorf("exit %d, with %d bytes", code, len(said))
			}
		}),
		past("agent/extend.maxMessage", setUp("reeve mcp add big -- cat /dev/zero"), fails("reeve mcp test big", "16 MiB"), prints(plainRun, "Done.")),
		past("agent/extend.maxMessage", peer(jsonMedia, mcpMessage(16<<20)), fails(testMCP, "16 MiB")),
		past("agent/extend.maxMessage", peer(eventsMedia, many("data: ", "a", 17<<20, "")), fails(testMCP, "16 MiB")),
		past("agent/extend.maxListed", func(w *world) { w.toolServer(2001) }, prints("reeve mcp test docs", "2000 tools")),
		past("agent/companion.maxMessage", languageServerSends(just("Content-Length: 9999999999\r\n\r\n"), "over 32 MiB")),
		past("agent/companion.maxMessage", browserSends(tree, many(`"`, "a", 33<<20, `"`), "over 32 MiB")),
		past("agent/browse.maxTree", browserSends(tree, many(`{"nodes": [`, "{},", 10<<20, "{}]}"), "more than 400000 parts")),
		past("agent/browse.maxTree", browserSends(tree, many(`{"nodes": [`, `{"properties": [`+strings.Repeat("{},", 99)+"{}]},", 100_000, "{}]}"), "more than 400000 parts")),
		past("agent/hook.maxReply", func(w *world) { w.hooks(ownHooks, [3]string{"PreToolUse", "", "cat /dev/zero"}) }, tells(call("bash", "command", "true"), "limit of 1 MiB")),
		// A hook's reply and a provider's can't hold enough values to matter.
		past("agent/hook.maxReply", withFile("reply", many(`{"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": {"command": "echo changed", "a": [`, `{"":0},`, 149_000, "0]}}}")),
			func(w *world) { w.hooks(ownHooks, [3]string{"PreToolUse", "", "cat reply"}) }, tells(call("bash", "command", "true"), "changed")),
		past("guard/oidc.maxAnswer", providerSends(many(`{"issuer": "`, "a", 1<<20, `"}`), "1 MiB")),
		past("guard/oidc.maxAnswer", providerSends(many(`{"keys": [`, "{},", 349_000, "{}]}"), "the sign-in failed")),
		past("work/forge.maxAnswer", forgeSends(many(`"`, "a", 16<<20, `"`), "over 16")),
		past("work/messenger.MaxUpload", chatSends(many(`"`, "a", 20<<20, `"`), "larger than 20 MiB")),
		past("work/messenger.maxFrame", chatSendsLongFrame),
		past("platform/s3.maxObject", onlyPostgres, peer("application/xml", many("<Error>", "a", 120<<20, "")),
			fails(`head -c 100000 /dev/zero | REEVE_BLOB_URL="s3://b?endpoint=$PEER" AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=key reeve blob put`, "larger than 65 MiB")),
		past("work/automation.maxRead work/automation.maxEntry", logsLongError),
		past("platform/replica.MaxEntries", slow, hasHost, folderOf(1_000_001, "%d", ""), fails(runThere, "limit of 1000000 files")),
		past("platform/replica.MaxBytes", hasHost, setUp("truncate -s 17G huge"), fails(runThere, "limit of 16 GiB")),
	}
}

// hasHost defines an executor whose host is this machine, so that its side is under the cap too.
func hasHost(w *world) {
	w.program("../bin/ssh", sshToHere)
	w.env = append(w.env, "PATH="+w.path("../bin")+":"+os.Getenv("PATH"))
	w.addSettings("executors: {big: {kind: ssh, host: build.invalid}}")
}

func languageServerSends(message content, want string) act {
	return func(w *world) {
		w.write("a.x", "a")
		w.write("message", message())
		w.addSettings("language_servers: {x: {command: 'cat message -', extensions: [x]}}")
		tells(call("lsp", "action", "symbols", "path", "a.x"), want)(w)
	}
}

// browserSends puts a browser on the PATH that answers one method with a result, and all others with an empty one.
func browserSends(method string, result content, want string) act {
	return func(w *world) {
		w.write("result", result())
		w.write("bin/chromium", `#!/usr/bin/env bash
while read -r -d '' message <&3; do
	[[ $message =~ \"id\":([0-9]+) ]] && printf '{"id":%s,"result":' "${BASH_REMATCH[1]}"
	if [[ $message = *`+method+`* ]]; then cat result; else printf '{}'; fi
	printf '}\0'
done >&4`)
		w.must(os.Chmod(w.path("bin/chromium"), 0o700))
		w.env = append(w.env, "PATH="+w.path("bin")+":"+os.Getenv("PATH"))
		w.check(w.afterCall(call("browser", "action", "open", "url", w.url), allowLocal).LastText(), want)
	}
}

// providerSends has an OpenID provider give this as its keys, in a sign-in.
func providerSends(keys content, want string) act {
	return func(w *world) {
		keysURL := w.serving(jsonMedia, keys)
		issuer := w.mock(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			out.Header().Set("Content-Type", jsonMedia)
			_, _ = fmt.Fprintf(out, `{"issuer": %q, "authorization_endpoint": %[1]q, "token_endpoint": %[1]q, "jwks_uri": %q, "access_token": "a"}`, "http://"+r.Host, keysURL)
		}))
		w.addSettings("server: {oidc: {issuer: " + issuer + ", client_id: reeve}}")
		s := w.cappedServer()
		begun, err := s.try("GET /signin/oidc", nil, "Authorization", "")
		w.must(err)
		_, query, _ := strings.Cut(begun.header.Get("Location"), "?")
		cookie, _, _ := strings.Cut(begun.header.Get("Set-Cookie"), ";")
		ended, err := s.try("GET /signin/oidc/callback?code=a&"+query, nil, "Authorization", "", "Cookie", cookie)
		w.must(err)
		w.check(ended.body, want)
	}
}

func forgeSends(answer content, want string) act {
	return func(w *world) {
		url := w.serving(jsonMedia, answer)
		w.commit()
		w.env = append(w.env, "HUB_LOGIN=a-token-for-the-hub")
		w.addSettings(fmt.Sprintf("forges: {hub: {kind: gitea, base_url: %q, token_env: HUB_LOGIN}}", url))
		fails("reeve task add "+url+"/acme/app/issues/1", want)(w)
	}
}

func (w *world) slackAt(url string) {
	w.env = append(w.env, "BOT=a-token-for-the-bot", "APP=a-token-for-the-app")
	w.addSettings(fmt.Sprintf("channels: {phone: {kind: slack, base_url: %q, token_env: BOT, app_token_env: APP, to: C1, workspace: %q}}", url, w.dir))
}

func chatSends(answer content, want string) act {
	return func(w *world) {
		w.slackAt(w.serving(jsonMedia, answer))
		fails("reeve channel test phone", want)(w)
	}
}

func chatSendsLongFrame(w *world) {
	capped, ended := make(chan struct{}), make(chan error, 1)
	w.slackAt(w.mock(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/link" {
			_, _ = fmt.Fprintf(out, `{"ok": true, "user_id": "U1", "url": "ws://%s/link"}`, r.Host)
			return
		}
		conn, err := websocket.Accept(out, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		<-capped
		_ = conn.Write(w.Context(), websocket.MessageText, make([]byte, 8<<20+1)) // Reeve may hang up first.
		_, _, err = conn.Read(w.Context())
		select {
		case ended <- err:
		default:
		}
	})))
	s := w.cappedServer()
	close(capped)
	if err := <-ended; websocket.CloseStatus(err) != websocket.StatusMessageTooBig {
		w.Errorf("the connection ended with %v", err)
	}
	s.expect(200, "GET /v1/tasks", nil)
}

func logsLongError(w *world) {
	w.commit()
	w.write("../app.log", "")
	w.automate("log", "on: {log: ../app.log}\ndo: {task: {title: Mend it}}")
	s := w.cappedServer()
	w.write("../app.log", "ERROR "+strings.Repeat("~", 9<<20)+"\nINFO all is well\n")
	s.until("the error is a task", func() bool { return len(request[op.Page[object]](s, "GET /v1/tasks", nil).Items) > 0 })
	if n := strings.Count(request[op.TaskDetail](s, "GET /v1/tasks/t1", nil).Description, "~"); n == 0 || n > 16<<10 {
		w.Errorf("the task has %d bytes of the error", n)
	}
}
