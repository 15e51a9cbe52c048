package connect_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/model/modeltest"
)

// rawRig's server answers every request with status and body as they are.
func rawRig(t *testing.T, provider string, status int, body string) *rig {
	r := &rig{t: t}
	r.root = serve(t, http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		sent, _ := io.ReadAll(in.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests = append(r.requests, modeltest.Request{Body: sent})
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	settings := providers{provider: {BaseURL: r.root, Tuning: config.Tuning{Retries: new(0), Thinking: "high"}}}
	r.client = open(t, connect.Choice{Model: provider + "/anthropic/m"}, settings, nil)
	return r
}

func streamRig(t *testing.T, provider string, events ...string) *rig {
	return rawRig(t, provider, http.StatusOK, "data: "+strings.Join(events, "\n\ndata: ")+"\n\n")
}

func delta(members string) string { return `{"choices":[{"delta":{` + members + `}}]}` }

// again sends the answer back, to see what becomes of it.
func (r *rig) again() model.Response {
	r.t.Helper()
	got := r.ask(user("Go"))
	r.ask(extend([]model.Message{user("Go")}, got.Message)...)
	return got
}

func TestCallFragmentsAreAssembledAsMeant(t *testing.T) {
	// A fragment is index|id|name|arguments, with ' for a double quote.
	const two = "read{'p':1} read{'p':2}"
	for quirk, c := range map[string]struct{ fragments, want string }{
		"interleaved":                     {"0|a|read| 1|b|read| 0|||{'p' 1|||{'p' 0|||:1} 1|||:2}", two},
		"one index for two calls":         {"0|a|read| 0|||{'p':1} 0|b|read| 0|||{'p':2}", two},
		"one index and no ids":            {"0||read|{'p':1} 0||read|{'p':2}", two},
		"one index, no ids, names first":  {"0||read| 0|||{'p':1} 0||read| 0|||{'p':2}", two},
		"one index and one id":            {"0|a|read|{'p':1} 0|a|read|{'p':2}", two},
		"one index, interleaved by id":    {"0|a|read|{'p' 0|b|read|{'p' 0|a||:1} 0|b||:2}", two},
		"no index":                        {"|a|read|{'p' |||:1} |b|read|{'p' |||:2}", two},
		"one id for two indexes":          {"0|a|read| 1|a|read| 0|a||{'p':1} 1|a||{'p':2}", two},
		"name in every fragment":          {"0|a|read|{'p' 0||read|:1} 1|b|read|{'p' 1|b|read|:2} 1||read|", two},
		"name in pieces":                  {"0|a|re| 0||ad| 0|||{'p':1}", "read{'p':1}"},
		"name after the arguments":        {"0|a||{'p':1} 0||read|", "read{'p':1}"},
		"new id in every fragment":        {"0|a|read|{'p' 0|b||: 0|c|read|1}", "read{'p':1}"},
		"new index in every fragment":     {"0|a|read|{'p' 1|||: 2|||1}", "read{'p':1}"},
		"whole call sent again":           {"0|a|read|{'p' 0|||:1} 0|a|read|{'p':1}", "read{'p':1}"},
		"empty object before arguments":   {"0|a|read|{} 0|||{'p':1}", "read{'p':1}"},
		"empty object after arguments":    {"0|a|read|{'p':1} 0|||{}", "read{'p':1}"},
		"arguments sent cumulatively":     {"0|a|read|{'p' 0|||{'p':1}", "read{'p':1}"},
		"nested object in a new fragment": {"0|a|read|{'p': 0|||{'p': 0|||1}}", "read{'p':{'p':1}}"},
		"calls with no arguments":         {"0|a|bare| 0|b|bare| 1|c|read|{'p':1} 2|||", "bare{} bare{} read{'p':1}"},
	} {
		t.Run(quirk, func(t *testing.T) {
			var events, got []string
			for fragment := range strings.FieldsSeq(strings.ReplaceAll(c.fragments, "'", `"`)) {
				f := strings.Split(fragment, "|")
				if f[0] == "" {
					f[0] = "null"
				}
				events = append(events, delta(fmt.Sprintf(`"tool_calls":[{"index":%s,"id":%q,"function":{"name":%q,"arguments":%q}}]`, f[0], f[1], f[2], f[3])))
			}
			taken := map[string]bool{"": true}
			for _, call := range streamRig(t, "compat", append(events, "[DONE]")...).ask(user("Go")).Message.Calls() {
				equal(t, "the id "+call.ID+" is empty or taken", taken[call.ID], false)
				taken[call.ID] = true
				got = append(got, call.Name+strings.ReplaceAll(string(call.Arguments), `"`, "'")+call.Problem)
			}
			equal(t, "calls", strings.Join(got, " "), c.want)
		})
	}
}

func TestStopIsJudgedByContent(t *testing.T) {
	call := delta(`"tool_calls":[{"function":{"name":"read","arguments":{"path":"a"}}}]`)
	got := streamRig(t, "compat", call, `{"choices":[{"finish_reason":"stop"}]}`).ask(user("Go"))
	equal(t, "a call that ends in stop", []any{got.Stop, string(got.Message.Calls()[0].Arguments)}, []any{model.StopCalls, `{"path":"a"}`})
	got = streamRig(t, "compat", delta(`"content":"Hi","tool_calls":[]`), `{"choices":[{"finish_reason":"tool_calls"}]}`).ask(user("Go"))
	equal(t, "text that ends in tool_calls", got.Stop, model.StopEnd)
}

func TestLMStudioNullsAndZeroUsage(t *testing.T) {
	got := streamRig(t, "compat",
		`{"choices":null,"usage":null,"error":null}`, `{"choices":[{"delta":null,"finish_reason":""}]}`,
		delta(`"role":null,"content":null,"tool_calls":null,"reasoning_content":null,"refusal":null`), delta(`"content":"Hi"`),
		`{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0,"prompt_tokens_details":null}}`, "[DONE]").ask(user("Go"))
	equal(t, "answer", []any{got.Message.Text(), got.Receipt.Estimated}, []any{"Hi", true})
}

func TestServerThatDoesNotStream(t *testing.T) {
	body := "{\n\"choices\": [{\"message\": {\"content\": [{\"type\": \"text\", \"text\": \"Hi\"}]}}]\n}"
	equal(t, "text", rawRig(t, "compat", http.StatusOK, body).ask(user("Go")).Message.Text(), "Hi")
}

func TestVLLMReasoningGoesBackInItsOwnField(t *testing.T) {
	r := streamRig(t, "compat", delta(`"reasoning":"Hm."`), delta(`"content":"Hi"`), "[DONE]")
	r.again()
	equal(t, "message", r.sent("messages.2"), `{"role":"assistant","content":"Hi","reasoning":"Hm."}`)
}

func TestOpenRouterReasoningDetailsAndCost(t *testing.T) {
	r := streamRig(t, "openrouter",
		delta(`"reasoning":"One ","reasoning_details":[{"type":"reasoning.text","text":"One ","signature":"","index":0,"format":"f"}]`),
		delta(`"reasoning":"two","reasoning_details":[{"type":"reasoning.text","text":"two","index":0}]`),
		delta(`"reasoning_details":[{"type":"reasoning.text","signature":"sig","index":0},{"type":"reasoning.encrypted","data":"x","id":"r"}]`),
		delta(`"content":"Hi"`),
		`{"usage":{"prompt_tokens":9,"completion_tokens":2,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}}`, "[DONE]")
	equal(t, "cost", r.again().Receipt.CostUSD, new(1.25))
	equal(t, "thinking", r.seen.Thinking, "One two")
	equal(t, "details", r.sent("messages.2.reasoning_details"),
		`[{"format":"f","index":0,"signature":"sig","text":"One two","type":"reasoning.text"},{"data":"x","id":"r","type":"reasoning.encrypted"}]`)
	equal(t, "settings", r.sent("reasoning")+r.sent("cache_control"), `{"effort":"high"}{"type":"ephemeral"}`)
}

func TestOpenRouterGetsAListOfDetailsWithNoUnsignedText(t *testing.T) {
	const sealed = `{"data":"x","format":"google-gemini-v1","type":"reasoning.encrypted"}`
	thought := func(format string) string { return `{"format":"` + format + `","text":"Hm.","type":"reasoning.text"}` }
	for details, want := range map[string]string{
		"": "", thought("anthropic-claude-v1"): "", thought("google-gemini-v1") + "," + sealed: sealed, thought("unknown"): thought("unknown"),
	} {
		r := streamRig(t, "openrouter", delta(`"reasoning_details":[`+details+`]`), delta(`"content":"Hi"`), "[DONE]")
		r.again()
		equal(t, "what goes back of "+details, r.sent("messages.2.reasoning_details"), "["+want+"]")
	}
}

func TestOpenRoutersModerationIsNotBlamedOnTheKey(t *testing.T) {
	for message, blamed := range map[string]bool{"The model requires moderation. Your input was flagged.": false, "Forbidden": true} {
		_, err := rawRig(t, "openrouter", http.StatusForbidden, `{"error":{"code":403,"message":"`+message+`"}}`).try(user("Go"))
		contains(t, fmt.Sprint(err), message)
		equal(t, "advice after "+message, hint.Of(err) != "", blamed)
	}
}

func TestOfTheCompatibleServersOnlyDeepSeekIsAskedForMax(t *testing.T) {
	for provider, want := range map[string]string{"deepseek": `"max"`, "compat": `"high"`} {
		r := streamRig(t, provider, delta(`"content":"Hi"`), "[DONE]")
		r.client = open(t, connect.Choice{Model: provider + "/m"}, providers{provider: {BaseURL: r.root, Tuning: config.Tuning{Thinking: "max"}}}, nil)
		r.ask(user("Go"))
		equal(t, provider+"'s effort", r.sent("reasoning_effort"), want)
	}
}

func TestDeepSeekReasoningContentAndCacheHits(t *testing.T) {
	r := streamRig(t, "deepseek", delta(`"reasoning_content":" Hm.\n"`), delta(`"content":"Hi"`),
		`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_cache_hit_tokens":7}}`, "[DONE]")
	equal(t, "usage", r.again().Receipt.Usage, model.Usage{InputTokens: 9, OutputTokens: 2, CachedTokens: 7})
	equal(t, "sent", r.sent("messages.2.reasoning_content")+r.sent("thinking"), `" Hm.\n"{"type":"enabled"}`)
}

func TestKimiUsageInTheChoiceAndCallWithoutReasoning(t *testing.T) {
	r := streamRig(t, "moonshot", delta(`"tool_calls":[{"index":0,"id":"read:0","function":{"name":"read","arguments":"{}"}}]`),
		`{"choices":[{"finish_reason":"tool_calls","usage":{"prompt_tokens":9,"completion_tokens":2,"cached_tokens":7}}]}`)
	equal(t, "usage", r.again().Receipt.Usage, model.Usage{InputTokens: 9, OutputTokens: 2, CachedTokens: 7})
	equal(t, "reasoning", r.sent("messages.2.reasoning_content"), `" "`)
}

func TestGeminiBehindChatCompletionsKeepsItsSignature(t *testing.T) {
	const extra = `{"google":{"thought_signature":"sig"}}`
	r := streamRig(t, "compat", delta(`"tool_calls":[{"id":"a","extra_content":`+extra+`,"function":{"name":"read","arguments":"{}"}}]`), "[DONE]")
	r.again()
	equal(t, "extra_content", r.sent("messages.2.tool_calls.0.extra_content"), extra)
}

func TestAnthropicRedactedAndOmittedThinking(t *testing.T) {
	r := streamRig(t, "anthropic",
		`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"abc"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"thinking"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"signature_delta","signature":"sig"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"a","name":"read","input":{"path":"a"}}}`,
		`{"type":"content_block_stop","index":2}`, `{"type":"news"}`, `{"type":"message_stop"}`)
	r.again()
	equal(t, "content", r.sent("messages.1.content"), `[{"type":"redacted_thinking","data":"abc"},`+
		`{"type":"thinking","thinking":"","signature":"sig"},{"type":"tool_use","id":"a","name":"read","input":{"path":"a"}}]`)
}

func TestResponsesGatewayThatSendsNoDeltas(t *testing.T) {
	r := streamRig(t, "openai", `{"type":"response.completed","response":{"output":[{"type":"reasoning","id":"unstored","summary":[]},`+
		`{"type":"message","content":[{"type":"output_text","text":"Hi"}]},{"type":"function_call","call_id":"a","name":"bare","arguments":""}]}}`)
	got := r.again().Message
	equal(t, "answer", []any{got.Text(), len(got.Calls()), r.sent("input.1.type")}, []any{"Hi", 1, `"message"`})
}

func TestGeminiBlockedPromptIsARefusal(t *testing.T) {
	equal(t, "stop", streamRig(t, "google", `{"promptFeedback":{"blockReason":"SAFETY"}}`).ask(user("Go")).Stop, model.StopRefusal)
}

func TestEachServersTooLongIsRecognised(t *testing.T) {
	for server, c := range map[string]struct {
		status int
		body   string
	}{
		"OpenAI":              {400, `{"error":{"message":"Too much.","code":"context_length_exceeded"}}`},
		"vLLM":                {400, `{"object":"error","message":"This model's maximum context length is 4096 tokens.","code":400}`},
		"vLLM in stream":      {200, `data: {"object":"error","message":"The prompt is longer than the maximum model length of 4096."}`},
		"llama.cpp":           {400, `{"error":{"code":400,"message":"request exceeds the available context size","type":"exceed_context_size_error"}}`},
		"llama.cpp's field":   {200, "error: {\"code\":500,\"message\":\"Context size has been exceeded.\"}\n\n"},
		"LM Studio":           {400, `{"error":"The number of tokens to keep from the initial prompt is greater than the context length."}`},
		"LM Studio's n_keep":  {400, `{"error":"Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)"}`},
		"vLLM's count":        {400, `{"error":{"message":"You passed 1193 input tokens. Please reduce the length of the input prompt.","code":400}}`},
		"OpenRouter's object": {400, `{"error":{"message":"Provider returned error","metadata":{"raw":{"error":{"message":"prompt is too long"}}}}}`},
		"OpenRouter's type":   {200, `data: {"error":{"code":400,"message":"Too much.","metadata":{"error_type":"context_length_exceeded"}}}`},
		"OpenRouter":          {400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`},
		"Kimi":                {400, `{"error":{"message":"Invalid request: Your request exceeded model token limit: 262144"}}`},
		"Gemini in a list":    {400, `[{"error":{"message":"The input token count exceeds the maximum number of tokens allowed"}}]`},
		"OpenAI's rate":       {429, `{"error":{"message":"Request too large for m on tokens per min (TPM): Limit 30000, Requested 30601.","code":"rate_limit_exceeded"}}`},
		"a proxy's own page":  {413, `<html>Request Entity Too Large</html>`},
	} {
		if _, err := rawRig(t, "compat", c.status, c.body).try(user("Go")); !errors.Is(err, model.ErrContextTooLong) {
			t.Errorf("%s: %v", server, err)
		}
	}
}

func TestOddFailuresSayWhatHappened(t *testing.T) {
	for want, c := range map[string]struct {
		status int
		body   string
	}{
		"need its /v1":        {200, "<!doctype html>"},
		"can't be read":       {200, "data: {\"choices\":\n\n"},
		"ended before":        {200, ""},
		"HTTP 502: Upstream":  {200, `data: {"choices":[{"finish_reason":"error","error":{"code":502,"message":"Upstream"}}]}`},
		"broke off":           {200, `data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"insufficient_system_resource"}]}`},
		"Add credit":          {429, `{"error":{"message":"You exceeded your current quota","code":"insufficient_quota"}}`},
		"for a wait until":    {429, `{"error":{"message":"Quota","details":[{"retryDelay":"7200s"}]}}`},
		"HTTP 422: Bad field": {422, `{"detail":"Bad field"}`},
	} {
		_, err := rawRig(t, "compat", c.status, c.body).try(user("Go"))
		contains(t, fmt.Sprint(err, hint.Of(err)), want)
	}
}

func TestTheProvidersWordDecidesOnARetry(t *testing.T) {
	failed := func(code string) string {
		return `data: {"type":"response.failed","response":{"error":{"code":"` + code + `","message":"No."}}}`
	}
	for _, c := range []struct {
		status              int
		should, after, body string
		attempts            int
	}{
		{500, "false", "", "", 1}, {400, "true", "0", "", 2}, {429, "false", "0", "", 2},
		{402, "", "0", "", 2}, {402, "", "", "", 1}, // OpenRouter gives a time only for credit that other calls hold.
		{200, "", "", failed("bio_policy"), 1}, {200, "", "", failed("data_residency_mismatch"), 1},
		{200, "", "", failed("image_too_small"), 2}, // The second is without the image.
	} {
		r := &rig{t: t}
		root := serve(t, http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
			sent, _ := io.ReadAll(in.Body)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.requests = append(r.requests, modeltest.Request{Body: sent})
			w.Header()["X-Should-Retry"], w.Header()["Retry-After"] = []string{c.should}, []string{c.after}
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		r.client = open(t, connect.Choice{Model: "openai/m"}, providers{"openai": {BaseURL: root, Tuning: config.Tuning{Retries: new(1)}}}, nil)
		_, err := r.try(model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ImagePart, Image: new(picture(t))}}})
		if shown := strings.Contains(string(r.last().Body), "input_image"); err == nil || len(r.seen.Failures) != c.attempts || shown == strings.Contains(c.body, "image") {
			t.Errorf("%+v: error %v after %d attempts, the last with an image: %v", c, err, len(r.seen.Failures), shown)
		}
	}
}

func TestASearchThatFailsUnderAStatusOfSuccessIsAnError(t *testing.T) {
	for want, body := range map[string]string{
		"too_many_requests": `{"content":[{"type":"web_search_tool_result","content":{"type":"web_search_tool_result_error","error_code":"too_many_requests"}},{"type":"text","text":"I recall"}]}`,
		"no reason given":   `{"status":"completed","output":[{"type":"web_search_call","status":"failed"}]}`,
		"incomplete":        `{"status":"incomplete","output":[{"type":"reasoning"}]}`,
	} {
		root := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		s, err := connect.OpenSearcher(t.Context(), "openai/m", providers{"openai": {BaseURL: root}}, env{}.get)
		if err != nil {
			t.Fatal(err)
		}
		_, used, err := s.Search(t.Context(), "go")
		contains(t, fmt.Sprint(err), want)
		equal(t, "charged", used.InputTokens > 0, true)
	}
}

func FuzzAnyStreamGivesAnErrorOrAnAnswerThatCanGoBack(f *testing.F) {
	f.Add(delta(`"reasoning_details":[{"type":"reasoning.text","index":[]},null],"tool_calls":[{"index":0,"function":{"name":"a"}},{"id":"b"}]`), "[DONE]")
	f.Add(`{"type":"content_block_start","content_block":{"type":"tool_use","name":"a"}}`, `{"type":"message_stop"}`)
	f.Add(`{"type":"response.output_text.delta","delta":"a"}`, `{"type":"response.completed"}`)
	f.Add(`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"a"}}]},"finishReason":"STOP"}]}`, `{}`)
	f.Add(`{"message":{"tool_calls":[{"function":{"arguments":1}}]}}`, `{"done":true}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, api := range modeltest.APIs() {
			r := streamRig(t, string(api), first, second)
			if got, err := r.try(user("Go")); err == nil {
				r.ask(extend([]model.Message{user("Go")}, got.Message)...)
			}
		}
	})
}

func TestMistralGetsIDsOfNineAndNoUserAfterATool(t *testing.T) {
	r := newRig(t, "compat/Devstral-Small", config.Tuning{}, reply{Calls: reads("a", "b")}, reply{Text: "Done"})
	history := extend([]model.Message{user("Go")}, r.ask(user("Go")).Message)
	r.ask(append(history, user("And be quick"))...)
	equal(t, "the second result's id", r.sent("messages.4.tool_call_id"), r.sent("messages.2.tool_calls.1.id"))
	equal(t, "the person's words", r.sent("messages.6"), `{"role":"user","content":"And be quick"}`)
}

func TestAnAnswerThatAServerCutShortInItsOwnWordsIsNotWhole(t *testing.T) {
	ending := func(reason string) *rig {
		return streamRig(t, "compat", `{"choices":[{"delta":{"content":"Half"},"finish_reason":"`+reason+`"}]}`, "[DONE]")
	}
	equal(t, "Mistral's stop", ending("model_length").ask(user("Go")).Stop, model.StopLength)
	equal(t, "Z.ai's stop", ending("model_context_window_exceeded").ask(user("Go")).Stop, model.StopLength)
	equal(t, "Z.ai's filter", ending("sensitive").ask(user("Go")).Stop, model.StopRefusal)
	_, err := ending("network_error").try(user("Go"))
	contains(t, fmt.Sprint(err), "broke off")
}
