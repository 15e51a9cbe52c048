package modeltest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// A fake that accepts everything would make the conformance suite worthless.
func TestFakesRejectWhatTheServicesReject(t *testing.T) {
	const (
		anthropic = "/v1/messages"
		openAI    = "/v1/responses"
		compat    = "/v1/chat/completions"
		google    = "/v1beta/models/m:streamGenerateContent?alt=sse"
		ollama    = "/api/chat"
	)
	valid := map[string]string{
		anthropic: `{"model":"m","stream":true,"max_tokens":9,"messages":[{"role":"user","content":"Hi"},
			{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"t","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}]}`,
		openAI: `{"model":"m","stream":true,"input":[{"role":"user","content":"Hi"},
			{"type":"function_call","call_id":"a","name":"t","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":""}]}`,
		compat: `{"model":"m","stream":true,"messages":[{"role":"user","content":"Hi"},
			{"role":"assistant","content":null,"tool_calls":[{"id":"a","function":{"name":"t","arguments":"{}"}}]},{"role":"tool","tool_call_id":"a","content":""}]}`,
		google: `{"tools":[{"functionDeclarations":[{"name":"t","parameters":{"type":"OBJECT","properties":{"p":{"type":"STRING"}}}}]}],
			"contents":[{"role":"user","parts":[{"text":"Hi"}]},
			{"role":"model","parts":[{"functionCall":{"name":"t","args":{}},"thoughtSignature":"skip_thought_signature_validator"}]},
			{"role":"user","parts":[{"functionResponse":{"name":"t","response":{}}}]}]}`,
		ollama: `{"model":"m","messages":[{"role":"assistant","tool_calls":[{"function":{"name":"t","arguments":{}}}]},{"role":"tool","tool_name":"t"}]}`,
	}
	post := func(path, body, key string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
		r.Header = http.Header{"Authorization": {key}, "X-Goog-Api-Key": {key}, "Anthropic-Version": {"2023-06-01"}}
		New(Steps(Reply{Text: "Hello."})).ServeHTTP(w, r)
		return w
	}
	for path, body := range valid {
		if w := post(path, body, "key"); w.Code != http.StatusOK {
			t.Errorf("%s rejects a valid request: %s", path, w.Body)
		}
		if refused := post(path, body, "").Code == http.StatusUnauthorized; refused != (path != compat && path != ollama) {
			t.Errorf("%s refuses a request with no key: %v", path, refused)
		}
	}
	for _, c := range []struct{ path, old, with, want string }{
		{anthropic, `"a"`, `"a:1"`, "call id"},
		{anthropic, `"tool_use_id":"a"`, `"tool_use_id":"b"`, "answers no call"},
		{anthropic, `{"type":"tool_result"`, `{"type":"text","text":"x"},{"type":"tool_result"`, "no result right after"},
		{anthropic, `{"type":"tool_use",`, `{"type":"thinking","thinking":"x","signature":"y"},{"type":"tool_use",`, "signature"},
		{anthropic, `"Hi"`, `" "`, "non-whitespace"},
		{anthropic, `"max_tokens":9`, `"max_tokens":9,"seed":1`, "unknown parameter"},
		{anthropic, `"max_tokens":9`, `"max_tokens":2000,"thinking":{"type":"enabled","budget_tokens":1024}`, "Expected `thinking`"},
		{openAI, `{"type":"function_call",`, `{"type":"reasoning","id":"rs","summary":[]},{"type":"function_call",`, "could not be verified"},
		{openAI, `"{}"`, `"{"`, "no object"},
		{compat, `{"role":"tool","tool_call_id":"a","content":""}`, `{"role":"user","content":"x"}`, "no result"},
		{compat, `"Hi"`, `[{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]`, "said to be image/png"},
		{google, `{"type":"STRING"}`, `{"type":"STRING","const":"a"}`, "unknown parameter"},
		{google, `{"type":"STRING"}`, `{"type":"ARRAY"}`, "items"},
		{google, `skip_thought_signature_validator`, ``, "missing a thought_signature"},
		{google, `skip_thought_signature_validator`, `AAAA`, "corrupted"},
		{ollama, `"arguments":{}`, `"arguments":"{}"`, "no object"},
	} {
		if w := post(c.path, strings.ReplaceAll(valid[c.path], c.old, c.with), "key"); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), c.want) {
			t.Errorf("%s with %s: %d %s", c.path, c.with, w.Code, w.Body)
		}
	}
}
