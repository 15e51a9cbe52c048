package wire

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"reeve/internal/platform/model"
)

func TestOnlyNewMessagesAreEncodedAndOldBodiesStay(t *testing.T) {
	var encoded string
	transcript := NewTranscript(func(_, m model.Message) []string {
		encoded += m.Text()
		return []string{m.Text()}
	})
	var bodies [][][]byte
	var want []string
	for _, step := range []struct{ history, encoded string }{{"ab", "ab"}, {"abc", "c"}, {"abc", ""}, {"ax", "x"}, {"a", ""}, {"ay", "y"}, {"zy", "zy"}} {
		letters := strings.Split(step.history, "")
		var messages []model.Message
		for _, letter := range letters {
			messages = append(messages, model.Message{Parts: []model.Part{{Kind: model.TextPart, Text: letter}}})
		}
		encoded = ""
		pieces, err := transcript.Body(struct{ L []string }{[]string{}}, messages)()
		if err != nil || encoded != step.encoded {
			t.Errorf("for %q it encoded %q, want %q; error %v", step.history, encoded, step.encoded, err)
		}
		bodies, want = append(bodies, pieces), append(want, `{"L":["`+strings.Join(letters, `","`)+"\"]}\n")
	}
	for i, pieces := range bodies {
		if got := slices.Concat(pieces...); !bytes.Equal(got, []byte(want[i])) {
			t.Errorf("body %d is %q, want %q", i, got, want[i])
		}
	}
}
