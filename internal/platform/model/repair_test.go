package model

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func repair(messages []Message, spec Spec) []Message { return new(history).repair(messages, spec) }

func anyMessage(t *rapid.T) Message {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	m := Message{Role: Role(pick("user", "assistant")), Origin: pick("own", "other")}
	for range rapid.IntRange(0, 4).Draw(t, "parts") {
		p := Part{Kind: PartKind(pick("text", "thinking", "image", "tool_call", "tool_result"))}
		switch id := pick("a", "b", "call_2", "", "x.y"); p.Kind {
		case CallPart:
			p.Call = &Call{ID: id, Name: "t"}
		case ResultPart:
			p.Result = &Result{CallID: id, Text: pick("", "out"), Images: []Image{{}}}
		case ImagePart:
			p.Image = &Image{}
		default:
			p.Text = pick("", " ", m.Origin)
		}
		if m.Role == Assistant {
			p.Replay = pick("", m.Origin)
		}
		m.Parts = append(m.Parts, p)
	}
	return m
}

func TestAnyHistoryIsRepaired(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		given := rapid.SliceOf(rapid.Custom(anyMessage)).Draw(t, "history")
		before, _ := json.Marshal(given)
		got := repair(given, Spec{Name: "own"})
		if after, _ := json.Marshal(given); string(before) != string(after) {
			t.Fatal("the caller's history was changed")
		}
		var open []Call
		ids := map[string]bool{}
		for i, m := range got {
			if (m.Role == User) != (i%2 == 0) || len(got)%2 == 0 || len(m.Parts) < max(1, len(open)) {
				t.Fatalf("message %d is out of turn, or short: %+v", i, m)
			}
			for j, p := range m.Parts {
				if (p.Kind == ResultPart) != (j < len(open)) || j < len(open) && p.Result.CallID != open[j].ID {
					t.Fatalf("message %d does not begin with the results of %+v", i, open)
				}
				if p.Replay == "other" || p.Kind == ThinkingPart && p.Text == "other" || p.Image != nil ||
					p.Result != nil && (p.Result.Images != nil || p.Result.Text == "") {
					t.Fatalf("message %d holds %+v", i, p)
				}
			}
			open = m.Calls()
			for _, c := range open {
				if ids[c.ID] || !isIdentifier(c.ID, maxIDLength) || !json.Valid(c.Arguments) {
					t.Fatalf("message %d holds %+v", i, c)
				}
				ids[c.ID] = true
			}
		}
	})
}

func TestAnAnswerNeverChangesWhatCameBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		say := func(role Role) Message { return Message{Role: role, Parts: []Part{{Kind: TextPart, Text: "Hi"}}} }
		first := append(rapid.SliceOf(rapid.Custom(anyMessage)).Draw(t, "history"), say(User))
		second := slices.Concat(first, []Message{say(Assistant)}, rapid.SliceOf(rapid.Custom(anyMessage)).Draw(t, "more"))
		want := repair(first, Spec{Name: "own"})
		if diff := cmp.Diff(want, repair(second, Spec{Name: "own"})[:len(want)]); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestRepairInStepsIsRepairAtOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h history
		var given []Message
		var got, want [][]Message
		for range 30 {
			given = append(given, rapid.SliceOfN(rapid.Custom(anyMessage), 0, 3).Draw(t, "more")...)
			spec := Spec{Name: "own", Images: true}
			switch rapid.IntRange(0, 9).Draw(t, "edit") {
			case 7:
				spec.Images = false
			case 8:
				spec.Name = "other"
			case 9:
				given = slices.Insert(given, len(given)/2, anyMessage(t))
			}
			got, want = append(got, h.repair(given, spec)), append(want, repair(given, spec))
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatal(cmp.Diff(want, got))
		}
	})
}

func TestResultsFindTheirCallsAcrossNeighbours(t *testing.T) {
	call := func(id string) Message {
		return Message{Role: Assistant, Parts: []Part{{Kind: CallPart, Call: &Call{ID: id, Name: "t"}}}}
	}
	result := func(id string) Part { return Part{Kind: ResultPart, Result: &Result{CallID: id, Text: "from " + id}} }
	got := repair([]Message{call("a"), call("b"), {Role: User, Parts: []Part{result("b"), result("a"), result("a")}}}, Spec{})
	if diff := cmp.Diff([]Part{result("a"), result("b")}, slices.Concat(got[2].Parts, got[4].Parts)); diff != "" {
		t.Error(diff)
	}
}

func TestEstimateAllocatesNothing(t *testing.T) {
	req := Request{System: "12345678", Messages: []Message{{Parts: []Part{{Kind: ResultPart, Result: &Result{Text: "1234", Images: []Image{{}}}}}}}}
	var tokens int
	if allocs := testing.AllocsPerRun(10, func() { tokens = EstimateTokens(req) }); allocs != 0 || tokens != 1607 {
		t.Errorf("%d tokens, in %v allocations", tokens, allocs)
	}
}
