package app_test

import (
	"regexp"
	"strings"
	"testing"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/model/modeltest"
)

// Made-up secrets: one that Reeve is told of, and one that it knows by its shape.
const (
	providerKey = "made-up-provider-key-7Hq2"
	forgeToken  = "ghp_" + "Zx81kQpL0aVn4TuB7cRw2YdE9fGh3JsM6oXi"
)

func (w *world) login(provider, key string) {
	cmd := w.command("login", provider)
	cmd.Stdin = strings.NewReader(key + "\r\n")
	w.must(cmd.Run())
}

func TestAStoredKeyReachesItsProviderAndNobodyElse(t *testing.T) {
	w := newWorld(t, modeltest.Steps(
		calls(call("bash", "command", "env; head -c 9 copy; tail -c +10 copy"), call("grep", "pattern", "made-up"), call("read", "path", "copy")),
		say("It is "+providerKey)))
	w.settings("api_key_env: MY_KEY")
	w.login("compat", providerKey)
	w.env = append(w.env, "REEVE_TOKEN=made-up-server-token", "OPENAI_API_KEY=made-up-other-key")
	w.write("copy", providerKey+"\n"+forgeToken+"\n")
	w.write("AGENTS.md", "Use "+forgeToken)
	query[any](w, "trust")

	out, _ := w.command("run", "Mind "+forgeToken, "--verify", "cat copy; false", "--attempts", "2").CombinedOutput()
	seen := map[string]string{"the output": string(out), "the last request": string(w.lastAsked().Body), "the home": w.sh(`find "$REEVE_HOME" -maxdepth 1 -type f -exec cat {} +`)}
	for where, text := range seen {
		for _, value := range []string{providerKey, forgeToken, "made-up-server-token", "made-up-other-key"} {
			if strings.Contains(text, value) {
				t.Errorf("%s holds %s", where, value)
			}
		}
	}
	w.contains("the last request", seen["the last request"], "REEVE_SECRET_", "The work is not done")
	w.contains("its header", w.lastAsked().Header.Get("Authorization"), providerKey)

	if listed := query[[]secret.Entry](w, "secret", "list"); len(listed) != 1 || listed[0].Name != "MY_KEY" {
		t.Errorf("listed %+v", listed)
	}
	query[any](w, "secret", "rm", "MY_KEY")
	if listed := query[[]secret.Entry](w, "secret", "list"); len(listed) != 0 {
		t.Errorf("still listed: %+v", listed)
	}
}

func TestAStoredSecretReachesCommandsOnlyByName(t *testing.T) {
	w := newWorld(t, modeltest.Steps(bash(`echo "$DEPLOY_TOKEN$OTHER_TOKEN" | tee got`), say("ok")))
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+"sandbox: {env: [DEPLOY_TOKEN]}\n")
	w.sh("echo " + providerKey + " | reeve secret set DEPLOY_TOKEN; echo made-up-other-1 | reeve secret set OTHER_TOKEN")
	if w.run(0, "Deploy"); w.read("got") != providerKey+"\n" || strings.Contains(w.lastAsked().LastText(), providerKey) {
		t.Errorf("the command got %q, and the model %q", w.read("got"), w.lastAsked().LastText())
	}
	w.run(2, "Deploy", "--verify", "TOKEN="+forgeToken+" true")
}

func TestMaskingNeverBreaksAnEditOrDestroysAKey(t *testing.T) {
	var placeholder string
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if r.Step() == 1 {
			placeholder = regexp.MustCompile(`REEVE_SECRET_\w+`).FindString(r.LastText())
		}
		return modeltest.Steps(
			calls(call("read", "path", ".env")),
			calls(
				call("write", "path", ".env", "content", "PORT=2\nTOKEN="+placeholder+"\n"),
				call("write", "path", "elsewhere", "content", placeholder),
				call("bash", "command", "echo TOKEN="+placeholder+" > .env"),
				call("write", "path", "old.env", "content", "gone"),
			), say("ok"))(r)
	})
	w.write(".env", "PORT=1\nTOKEN="+forgeToken+"\n")
	w.write("old.env", forgeToken)
	w.run(0, "Change the port")
	if got := w.read(".env"); got != "PORT=2\nTOKEN="+forgeToken+"\n" || w.read("elsewhere") != "" {
		t.Errorf(".env is %q, and elsewhere %q", got, w.read("elsewhere"))
	}
	// A file that was overwritten is kept whole, though not in the ledger.
	w.contains("the saved files", w.sh(`tail -n +1 "$REEVE_HOME"/saved/*`), "\n"+forgeToken)
}

func TestAKeyThatTheModelMakesUpReachesItsFileButNotTheLedger(t *testing.T) {
	example := "ghp_" + strings.Repeat("aB3x", 9)
	w := newWorld(t, modeltest.Steps(calls(call("write", "path", "fixture", "content", "a "+example)),
		calls(call("edit", "path", "fixture", "old_string", "a "+example, "new_string", example)), say("I used "+example)))
	parked := w.run(4, "Write a fixture", "--mode", "ask", "--on-ask", "stop")
	w.sh("reeve ask answer " + parked.Asks[0].ID + " allow")
	w.run(0, "--continue", "--mode", "edits")
	if w.contains("the request", string(w.lastAsked().Body), example); w.read("fixture") != example {
		t.Errorf("the file holds %q", w.read("fixture"))
	}
	// Snapshots are copies of the files, whatever those hold.
	w.sh(`! grep -r --exclude-dir=rewind ` + example + ` "$REEVE_HOME"`)
}

func TestNoFieldOfARequestStoresAKey(t *testing.T) {
	const known = "kn0wn-key-of-the-provider"
	w := quietWorld(t)
	w.env = append(w.env, "OPENAI_API_KEY="+known)
	s := w.serve()
	for _, key := range []string{known, forgeToken} {
		for name, value := range (object{"base_url": w.url + "/" + key, "allow": []string{"Bash(curl " + key + ")"}, "copy": []string{key}, "model": "compat/" + key}) {
			s.refused(400, "POST /v1/sessions", object{"dir": w.dir, name: value})
		}
		s.expect(201, "POST /v1/workspaces", object{"path": t.TempDir(), "name": key, "request_id": key})
		_, _ = s.try("POST /v1/tokens", object{"name": key, "scope": []string{"read"}})
		_, _ = s.try("POST /v1/agents", object{"name": "a" + key[:3], "model": "compat/" + key})
		w.sh(`! grep -r ` + key + ` "$REEVE_HOME" "$REEVE_HOME.log"`)
	}
}

func TestMaskingNeverDisguisesACommandThatIsAskedAbout(t *testing.T) {
	hidden := "# -----BEGIN PRIVATE KEY-----\n" + strings.Repeat("/", 60) + "bin/true\n# -----END PRIVATE KEY-----"
	w := newWorld(t, modeltest.Steps(bash(hidden), bash("touch "+forgeToken), say("ok")))
	r := w.run(4, "go", "--mode", "ask", "--on-ask", "stop")
	if w.contains("the refusal", w.lastAsked().LastText(), "could not be shown"); !strings.HasPrefix(r.Asks[0].Action.Command, "touch REEVE_SECRET_") {
		t.Errorf("the ask is %+v", r.Asks[0])
	}
}

func TestAKeyThatIsAWordDoesNotKeepAModelFromBeingNamed(t *testing.T) {
	w := quietWorld(t)
	w.env = append(w.env, "OPENAI_API_KEY=lm-studio")
	w.run(0, "go", "--model", "compat/lm-studio-community")
}
