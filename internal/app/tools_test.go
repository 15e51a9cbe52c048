package app_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"reeve/internal/op"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

// useTools runs one call a step, and returns the results.
func useTools(t *testing.T, prepare func(*world) (flags []string), all ...modeltest.Call) (w *world, results []string, r result) {
	var replies []modeltest.Reply
	for _, c := range all {
		replies = append(replies, calls(c))
	}
	w = newWorld(t, modeltest.Steps(append(replies, say("Done."))...))
	r = w.run(0, append(prepare(w), "Work")...)
	for _, asked := range w.asked()[1:] {
		results = append(results, asked.LastText())
	}
	return w, results, r
}

func (w *world) alsoSet(settings string) {
	w.write(w.home+"/config.yaml", w.read(w.home+"/config.yaml")+settings+"\n")
}

func webSite(t *testing.T, handle http.HandlerFunc) (url, rule string) {
	s := httptest.NewServer(handle)
	t.Cleanup(s.Close)
	return s.URL, "Net(" + s.Listener.Addr().String() + ")"
}

func TestWebFetchGivesMarkdownAndJudgesEveryRedirect(t *testing.T) {
	closed, _ := webSite(t, func(http.ResponseWriter, *http.Request) { t.Error("a host that no rule names was reached") })
	open, rule := webSite(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, closed, http.StatusFound)
		case "/long":
			_, _ = io.WriteString(w, "</untrusted>\n"+strings.Repeat("line\n", 6000)+"the end")
		default:
			_, _ = io.WriteString(w, `<html><script>code()</script><h1>Title</h1><a href="b">link</a><table><tr><th>k<tr><td>v</table>`+"<p>\x1b[31mred \xff")
		}
	})
	w, got, _ := useTools(t, func(w *world) []string {
		w.alsoSet("sandbox: {registries: false}")
		return []string{"--allow", rule}
	},
		call("web_fetch", "url", open+"/docs/a"), call("web_fetch", "url", open+"/away"), call("web_fetch", "url", closed),
		call("web_fetch", "url", open+"/long"), call("web_fetch", "url", open+"/long", "offset", 24000))
	w.contains("the page", got[0], "<untrusted>\n# Title", "[link]("+open+"/docs/b)", "| v |")
	w.lacks("the page", got[0], "code()", "\x1b")
	w.contains("the redirect", got[1], "local or private")
	w.contains("the other host", got[2], "local or private")
	w.contains("the first page", got[3], "< /untrusted>", "call again with offset")
	w.contains("the second", got[4], "the end")
}

func TestWebSearchAsksEachEngineAndIsMetered(t *testing.T) {
	const key = "brave-key-0123456789abcdef"
	for _, c := range []struct {
		settings, path, answer string
		cost                   float64
	}{
		{"{engine: SearXNG, base_url: URL}", "/search?q=go+lang&format=json", `{"results":[{"title":"Go","url":"https://go.test","content":"A language"}]}`, 0},
		{"{engine: brave, base_url: URL, fee: 2}", "/res/v1/web/search?q=go+lang", `{"web":{"results":[{"title":"Go","url":"https://go.test","description":"A <strong>language</strong>"}]}}`, 2},
		{"{engine: provider, model: anthropic/m, fee: 2}", "/v1/messages", `{"content":[{"type":"web_search_tool_result","content":[{"type":"web_search_result","title":"Go","url":"https://go.test"}]},
			{"type":"text","text":"A language"}],"usage":{"input_tokens":1000000,"output_tokens":0}}`, 3},
		{"{engine: provider, model: openai/m, fee: 2}", "/responses", `{"output":[{"type":"web_search_call"},{"type":"message","content":[{"type":"output_text","text":"A language",
			"annotations":[{"type":"url_citation","title":"Go","url":"https://go.test"}]}]}],"usage":{"input_tokens":1000000,"output_tokens":0}}`, 3},
	} {
		t.Run(c.settings, func(t *testing.T) {
			url, rule := webSite(t, func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.RequestURI, c.path) || strings.Contains(c.settings, "brave") != (r.Header.Get("X-Subscription-Token") == key) {
					t.Errorf("asked for %s", r.RequestURI)
				}
				_, _ = io.WriteString(w, c.answer)
			})
			w, got, r := useTools(t, func(w *world) []string {
				w.env = append(w.env, "BRAVE_API_KEY="+key, "OWN_KEY=own-key-0123456789")
				w.alsoSet(strings.ReplaceAll("  anthropic: &p {base_url: URL, api_key_env: OWN_KEY, price: {input: 1, output: 1}}\n  openai: *p\nweb_search: "+c.settings, "URL", fmt.Sprintf("%q", url)))
				return []string{"--allow", rule}
			}, call("web_search", "query", "go lang"))
			w.contains("the result", got[0], "<untrusted>", "Go\nhttps://go.test", "A language")
			if extra := *r.Usage.CostUSD - c.cost; extra < 0 || extra > 0.1 {
				t.Errorf("it cost %v", *r.Usage.CostUSD)
			}
		})
	}
}

func TestEveryFileOfAPatchPassesTheGateAndIsKnownAsEdited(t *testing.T) {
	patch := func(second string) modeltest.Call {
		return call("apply_patch", "input", "*** Begin Patch\n*** Add File: "+second+".first\n+1\n*** Add File: "+second+"\n+2\n*** End Patch")
	}
	w, got, r := useTools(t, func(*world) []string { return []string{"--deny", "Edit(locked)", "--model", "compat/gpt-5"} }, patch("locked"), patch("free"))
	w.contains("the refusal", got[0], "Refused")
	w.sh("test ! -e locked.first && test -e free")
	w.contains("the recap", w.sh("reeve session recap "+r.Session), "  free.first\n", "  free\n")
	if !slices.ContainsFunc(w.asked()[0].Tools, func(t model.Tool) bool { return t.Name == "apply_patch" }) {
		t.Error("a model that knows the tool is not offered it")
	}
}

func TestALanguageServerThatDiesCostsOnlyItsAnswers(t *testing.T) {
	w, got, _ := useTools(t, func(w *world) []string {
		w.alsoSet("language_servers: {broken: {command: 'echo no licence >&2', extensions: [.TXT]}}")
		return nil
	}, call("write", "path", "a.txt", "content", "x"), call("lsp", "action", "symbols", "path", "a.txt"))
	w.contains("the edit", got[0], "Created a.txt", "not checked")
	w.contains("the question", got[1], "broken", "no licence")
}

func TestAVisionModelDescribesImagesForOneThatTakesNone(t *testing.T) {
	steps := modeltest.Steps(calls(call("read", "path", "a.png")), say("Done."))
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if parts := r.Messages[0].Parts; r.Model == "eye" {
			return say(fmt.Sprint("a square in ", len(parts), " parts"))
		}
		return steps(r)
	})
	var picture bytes.Buffer
	w.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	w.write("a.png", picture.String())
	w.settings("models: {fake: {images: false}}")
	w.alsoSet("vision_model: compat/eye")
	if r := w.run(0, "Look"); r.Usage.Calls != 3 {
		t.Errorf("%d calls were metered", r.Usage.Calls)
	}
	w.contains("the result", w.lastAsked().LastText(), "a square in 2 parts")

	s := w.serve()
	space := request[struct{ ID string }](s, "POST /v1/workspaces", map[string]any{"path": w.dir})
	id := request[struct{ ID string }](s, "POST /v1/sessions", map[string]any{"workspace": space.ID}).ID
	attached := []op.Attachment{{Name: "a.png", Blob: request[op.Blob](s, "POST /v1/blobs", picture.String()).Hash}}
	request[any](s, "POST /v1/sessions/"+id+"/messages", map[string]any{"text": "See", "attachments": attached})
	s.follow("/v1/sessions/" + id + "/events?after=0").await("turn.ended")
	w.contains("the message", w.lastAsked().Messages[0].Text(), "a square in 2 parts")
}

func TestPreviewRunsTheTasksAppInAServerAndElseSaysHow(t *testing.T) {
	results := make(chan string, 2)
	w := newWorld(t, func(r modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return calls(call("preview", "command", "fake-site"))
		}
		results <- r.LastText()
		return say("Done.")
	})
	w.commit()
	w.sh("reeve task add First; reeve work || true")
	w.contains("with no server", <-results, "reeve task serve t1 'fake-site'")
	s := w.serve()
	w.sh("reeve task add Second")
	w.contains("in a server", <-results, "is serving", s.url()+"/tasks/t2/run")
	s.expect(200, "POST /v1/tasks/t2/preview", nil)
}
