package connect_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

func TestAnswerIsStreamedAndMetered(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		usage := model.Usage{InputTokens: 1000, CachedTokens: 600, OutputTokens: 50}
		price := &config.Price{Input: 2, Output: 10, CacheRead: new(0.5)}
		r := newRig(t, string(api)+"/org/m:7b", config.Tuning{Price: price}, reply{Thinking: "Hm, 日本.", Text: "Héllo <b>\n", Usage: usage})
		got := r.ask(user("Hi"))
		equal(t, "streamed", []string{r.seen.Thinking, r.seen.Text}, []string{"Hm, 日本.", "Héllo <b>\n"})
		equal(t, "text", got.Message.Text(), "Héllo <b>\n")
		equal(t, "stop", got.Stop, model.StopEnd)
		equal(t, "origin", got.Message.Origin, string(api)+"/org/m:7b")
		equal(t, "usage", got.Receipt.Usage, usage)
		equal(t, "cost", *got.Receipt.CostUSD, 0.0016)
		sent := r.last()
		equal(t, "request", []string{sent.Model, sent.System, sent.LastText(), sent.Tools[0].Description},
			[]string{"org/m:7b", "Be brief.", "Hi", "Reads a file."})
	})
}

func TestParallelCallsMeetTheirResults(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := plainRig(t, api, reply{Text: "Looking.", Calls: reads("a", "b")}, reply{Text: "Done."})
		got := r.ask(user("Go"))
		equal(t, "stop", got.Stop, model.StopCalls)
		answers := results(got.Message)
		r.ask(user("Go"), got.Message, user("And hurry."), answers[1], answers[0])
		equal(t, "results", r.last().Results(), []model.Result{
			{CallID: "call_0_0", Text: `result of {"path":"a"}`}, {CallID: "call_0_1", Text: `result of {"path":"b"}`},
		})
		contains(t, r.last().LastText(), "And hurry.")
	})
}

func TestBadCallIDsAreReplaced(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		calls := reads("a", "b", "c", "d")
		calls[0].ID, calls[1].ID, calls[2].ID, calls[3].ID = "same", "same", "functions.read:0", strings.Repeat("x", 70)
		r := plainRig(t, api, reply{Calls: calls})
		history, ids := []model.Message{user("Go")}, map[string]bool{}
		for range 3 {
			answer := r.ask(history...).Message
			for _, c := range answer.Calls() {
				ids[c.ID] = true
			}
			history = extend(history, answer)
		}
		if len(ids) != 12 || !ids["same"] || ids[calls[2].ID] || ids[calls[3].ID] {
			t.Errorf("ids are %v", ids)
		}
	})
}

func TestThinkingGoesBackToItsOriginAlone(t *testing.T) {
	eachAPI(t, func(t *testing.T, from modeltest.API) {
		first := plainRig(t, from, reply{Thinking: "secret one", Text: "Hello."}, reply{Thinking: "secret two", Calls: reads("a", "b")})
		history := []model.Message{user("Hi")}
		history = append(history, first.ask(history...).Message, user("Go"))
		history = extend(history, first.ask(history...).Message)
		first.ask(history...)
		equal(t, "thoughts sent back", bytes.Count(first.last().Body, []byte("secret")), 2)

		for _, to := range modeltest.APIs() {
			second := newRig(t, string(to)+"/other", config.Tuning{}, reply{Thinking: "private", Calls: reads("c")})
			longer := extend(history, second.ask(history...).Message)
			equal(t, "thoughts sent to "+string(to), bytes.Count(second.last().Body, []byte("secret")), 0)
			equal(t, "results", len(second.last().Results()), 2)
			first.ask(longer...)
			equal(t, "thoughts brought back from "+string(to), bytes.Count(first.last().Body, []byte("private")), 0)
		}
	})
}

func TestEachRequestExtendsTheLast(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := plainRig(t, api, reply{Thinking: "a", Calls: reads("a", "b")}, reply{Thinking: "b", Text: "So?"}, reply{Calls: reads("c")})
		history, prefix := []model.Message{user("Go"), user("A note.")}, []byte{}
		for step := range 5 {
			answer := r.ask(history...).Message
			if !bytes.HasPrefix(r.last().Body, prefix) {
				t.Fatalf("step %d sent\n%s\nafter\n%s", step, r.last().Body, prefix)
			}
			prefix = bytes.TrimSuffix(r.last().Body, []byte("]}\n"))
			if step == 2 { // a crash loses the result
				history = append(history, answer, user("Go on."))
			} else {
				history = append(extend(history, answer), user(fmt.Sprint("Note ", step)))
			}
		}
	})
}

func TestBrokenHistoryIsAccepted(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := plainRig(t, api, reply{Calls: reads("a", "b")}, reply{Text: "Fine."})
		answer := r.ask(user("Go")).Message
		orphan := model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ResultPart, Result: &model.Result{CallID: "gone"}}}}
		r.ask(orphan, user(" "), answer, results(answer)[1], model.Message{Role: model.Assistant}, answer)
		contains(t, r.last().LastText(), "interrupted")
	})
}

func TestImagesReachTheModel(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		image := picture(t)
		shown := model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ImagePart, Image: &image}}}
		for sees, want := range map[bool]int{true: 3, false: 0} {
			r := newRig(t, string(api)+"/m", config.Tuning{Images: &sees}, reply{Calls: reads("a", "b")})
			answer := r.ask(shown).Message
			r.ask(append([]model.Message{shown, answer}, results(answer, image)...)...)
			equal(t, "images", countImages(r.last()), want)
			equal(t, "placeholders", bytes.Count(r.last().Body, []byte("cannot see images")), 3-want)
		}
	})
}

func TestHalfACallIsNeverRun(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		calls := []modeltest.Call{{Name: "read", Arguments: `{"path":"a","limit":"7"}`}, {Name: "read", Arguments: `{"path":"b`}}
		r := plainRig(t, api, reply{Calls: calls, Stop: model.StopLength}, reply{Text: "Sorry."})
		answer := r.ask(user("Go")).Message
		got := answer.Calls()
		if len(got) != 2 || string(got[0].Arguments) != `{"limit":7,"path":"a"}` || got[0].Problem != "" ||
			string(got[1].Arguments) != "{}" || got[1].Problem == "" {
			t.Errorf("calls are %+v", got)
		}
		r.ask(extend([]model.Message{user("Go")}, answer)...)
	})
}

func TestLengthAndRefusalAreReported(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		r := plainRig(t, api, reply{Thinking: "On and on", Stop: model.StopLength}, reply{Stop: model.StopRefusal})
		cut := r.ask(user("Go"))
		equal(t, "stop", cut.Stop, model.StopLength)
		if api != modeltest.Ollama { // which has no refusals
			equal(t, "stop", r.ask(user("Go"), cut.Message, user("Go on")).Stop, model.StopRefusal)
		}
	})
}

func TestMissingUsageIsEstimated(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		got := plainRig(t, api, reply{Text: strings.Repeat("word", 100), NoUsage: true}).ask(user(strings.Repeat("word", 1000))).Receipt
		if !got.Estimated || got.InputTokens < 1000 || got.InputTokens > 1200 || got.OutputTokens != 100 || *got.CostUSD == 0 {
			t.Errorf("receipt is %+v", got)
		}
	})
}

func TestBrokenStreamIsDroppedChargedAndRetried(t *testing.T) {
	for _, fault := range []modeltest.Fault{modeltest.Cut, modeltest.Overloaded} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			eachAPI(t, func(t *testing.T, api modeltest.API) {
				r := plainRig(t, api, reply{Text: "Half an ans", Calls: reads("a"), Fault: fault}, reply{Text: "Whole."})
				got, err := r.try(user("Go"))
				if err != nil || len(r.seen.Failures) != 1 {
					t.Fatalf("error %v after failures %+v", err, r.seen.Failures)
				}
				equal(t, "answer", []any{got.Message.Text(), got.Stop, got.Receipt.Attempt}, []any{"Whole.", model.StopEnd, 2})
				if f := r.seen.Failures[0]; f.OutputTokens < 3 || *f.CostUSD == 0 || f.Error == "" || f.RetryInMS == 0 {
					t.Errorf("the failure's receipt is %+v", f)
				}
			})
		})
	}
}

func TestKeepAlivesDoNotStopTheStallClock(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		tuning := config.Tuning{StallTimeout: 200 * time.Millisecond, Retries: new(0)}
		_, err := newRig(t, string(api)+"/m", tuning, reply{Text: "Well", Fault: modeltest.Stall}).try(user("Go"))
		contains(t, fmt.Sprint(err), "no content for 200ms")
		contains(t, hint.Of(err), "stall_timeout")
	})
}

func TestBusyServerIsRetriedForFree(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		busy := func(status int) reply { return reply{Status: status, RetryAfter: "0"} }
		r := plainRig(t, api, busy(429), busy(529), busy(500), busy(503), reply{Text: "At last."}, busy(502))
		if got, err := r.try(user("Go")); err != nil || got.Receipt.Attempt != 5 {
			t.Fatalf("got %+v, %v", got, err)
		}
		_, err := r.try(user("Go"))
		contains(t, fmt.Sprint(err), "HTTP 502: Bad Gateway (tried 5 times)")
		for _, f := range r.seen.Failures {
			equal(t, "charge", []any{f.Usage, *f.CostUSD}, []any{model.Usage{}, 0.0})
		}
	})
}

func TestNoRetryWhereNoneCanHelp(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, refusal := range []reply{
			{Status: http.StatusUnauthorized, Error: "Incorrect key: " + testKey + "\x1b[2J" + strings.Repeat("!", 9000)},
			{Status: http.StatusBadRequest}, {Status: http.StatusPaymentRequired}, {Status: http.StatusNotFound},
			{Status: http.StatusTooManyRequests, Error: "Insufficient Balance"},
			{Status: http.StatusTooManyRequests, RetryAfter: "259200"}, {Fault: modeltest.TooLong},
		} {
			r := plainRig(t, api, refusal)
			_, err := r.try(user("Go"))
			if err == nil || len(r.seen.Failures) != 1 {
				t.Fatalf("%+v: error %v after %d attempts", refusal, err, len(r.seen.Failures))
			}
			if said := err.Error() + r.seen.Failures[0].Error; strings.Contains(said, testKey) || strings.Contains(said, "\x1b") || len(said) > 1200 {
				t.Errorf("the error is %q", said)
			}
			equal(t, "too long", errors.Is(err, model.ErrContextTooLong), refusal.Fault == modeltest.TooLong)
			wait, waits := errors.AsType[*model.WaitError](err)
			equal(t, "a wait of days", waits && time.Until(wait.Until) > 71*time.Hour, refusal.RetryAfter != "")
		}
	})
}

func TestRejectedSignatureDoesNotPoisonTheSession(t *testing.T) {
	for _, api := range []modeltest.API{modeltest.Anthropic, modeltest.OpenAI, modeltest.Google} {
		r := plainRig(t, api, reply{Thinking: "old", Calls: reads("a")}, reply{Thinking: "fresh", Calls: []modeltest.Call{{Name: "bare"}}})
		answer := r.ask(user("Go")).Message
		for i, p := range answer.Parts {
			answer.Parts[i].Replay = strings.Replace(p.Replay, "=", "A", 1)
		}
		history := extend([]model.Message{user("Go")}, answer)
		got, err := r.try(history...)
		if err != nil || len(r.seen.Failures) != 1 {
			t.Fatalf("%s: error %v after failures %+v", api, err, r.seen.Failures)
		}
		r.ask(extend(history, got.Message)...)
		contains(t, string(r.last().Body), "fresh")
	}
}

func TestRejectedImageDoesNotPoisonTheSession(t *testing.T) {
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		forged := model.Message{Role: model.User, Parts: []model.Part{{Kind: model.ImagePart, Image: &model.Image{MediaType: "image/png", Data: []byte("no")}}}}
		r := plainRig(t, api, reply{Text: "Fine."})
		if _, err := r.try(forged); err != nil || len(r.seen.Failures) != 1 {
			t.Fatalf("error %v after failures %+v", err, r.seen.Failures)
		}
		r.ask(forged)
	})
}
