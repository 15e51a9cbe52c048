package connect_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"reeve/internal/platform/model"
	"reeve/internal/platform/model/modeltest"
)

func (r *rig) offer(tools ...model.Tool) error {
	r.seen = modeltest.Recorder{}
	_, err := r.client.Complete(r.t.Context(), model.Request{Messages: []model.Message{user("Go")}, Tools: tools}, &r.seen)
	return err
}

func TestAnotherProgramsSchemaFailsNoRequest(t *testing.T) {
	const plain = `{"type":"object","required":["n"],"properties":{"n":{"type":"integer","maximum":9007199254740993}}}`
	eachAPI(t, func(t *testing.T, api modeltest.API) {
		for given, want := range map[string]string{
			plain:               plain,
			`{"type":"object"}`: `{"properties":{},"type":"object"}`,

			`{"type":"object","properties":{"a":{"type":"string"}},"anyOf":[{"required":["a"]}]}`: `{"properties":{"a":{"type":"string"}},"type":"object"}`,

			`{"type":"object","oneOf":[{"properties":{"k":{"const":"a"}}},{"properties":{"k":{"const":"b"}}},{"properties":{"k":{"const":"a"}}}]}`: `{"properties":{"k":{"anyOf":[{"const":"a"},{"const":"b"}]}},"type":"object"}`,

			`{"allOf":[{"$ref":"#/$defs/d"}],"$defs":{"d":{"properties":{"a":{}},"required":["a"]}}}`: `{"$defs":{"d":{"properties":{"a":{}},"required":["a"]}},"properties":{"a":{}},"required":["a"],"type":"object"}`,

			`{"type":"object","properties":{"a":true,"l":{"type":["array","null"],"required":true}}}`: `{"properties":{"a":{},"l":{"items":{},"type":["array","null"]}},"type":"object"}`,
		} {
			r := plainRig(t, api, reply{Text: "Hi"})
			if err := r.offer(model.Tool{Name: "t", Schema: json.RawMessage(given)}); err != nil || len(r.seen.Failures) > 0 {
				t.Fatalf("%s: error %v after failures %+v", given, err, r.seen.Failures)
			}
			if api != modeltest.Google { // which has a subset of its own
				equal(t, given, string(r.last().Tools[0].Schema), want)
			}
		}
	})
}

func TestRejectedSchemaDoesNotPoisonTheSession(t *testing.T) {
	const good, odd = `{"type":"object","properties":{"a":{}}}`, `{"type":"object","properties":{"filter[a]":{}}}`
	tools := []model.Tool{{Name: "good", Schema: json.RawMessage(good)}, {Name: "odd", Schema: json.RawMessage(odd)}}
	for api, words := range map[modeltest.API]string{
		modeltest.Anthropic: "tools.1.custom.input_schema.properties: Property keys should match pattern",
		modeltest.OpenAI:    "Invalid schema for function 'odd': it is not a 'regex'.",
	} {
		refusal := reply{Status: http.StatusBadRequest, Error: words}
		r := plainRig(t, api, refusal, reply{Text: "Hi"}, reply{Text: "Hi"}, refusal)
		for _, failures := range []int{1, 0} {
			if err := r.offer(tools...); err != nil || len(r.seen.Failures) != failures {
				t.Fatalf("%s: error %v after failures %+v", api, err, r.seen.Failures)
			}
			if sent := r.last().Tools; string(sent[0].Schema) != good || strings.Contains(string(sent[1].Schema), "filter") || !strings.Contains(sent[1].Description, odd) {
				t.Errorf("%s was sent %s", api, r.last().Body)
			}
		}
		if err := r.offer(tools...); err == nil || len(r.seen.Failures) != 1 {
			t.Errorf("%s: with nothing left to change, error %v after %d attempts", api, err, len(r.seen.Failures))
		}
	}
}
