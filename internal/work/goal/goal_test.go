package goal_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"reeve/internal/work/goal"
)

// hasCycle peels off the tasks that wait on nothing, which is not how Check looks for one.
func hasCycle(tasks []goal.Piece) bool {
	for left := slices.Clone(tasks); len(left) > 0; {
		i := slices.IndexFunc(left, func(p goal.Piece) bool {
			return !slices.ContainsFunc(left, func(other goal.Piece) bool { return slices.Contains(p.After, other.Key) })
		})
		if i < 0 {
			return true
		}
		left = slices.Delete(left, i, i+1)
	}
	return false
}

func TestAPlanPassesOnlyWithNoCycleAndEveryTermCovered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan, count := goal.Plan{Intake: goal.AsPlan, Contract: goal.Contract{Checks: []string{"make"}, Criteria: []string{"It reads well"}}}, rapid.IntRange(1, 6).Draw(t, "count")
		covered := map[string]bool{}
		for i := range count {
			piece := goal.Piece{Key: fmt.Sprint("k", i), Title: "A task", Checks: []string{"true"}, Covers: rapid.SliceOfN(rapid.SampledFrom(plan.Terms()), 0, 2).Draw(t, "covers")}
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, count-1), 0, 2).Draw(t, "after") {
				piece.After = append(piece.After, fmt.Sprint("k", n))
			}
			for _, term := range piece.Covers {
				covered[term] = true
			}
			plan.Tasks = append(plan.Tasks, piece)
		}
		checked, err := plan.Check(goal.Bounds{})
		if sound := len(covered) == 2 && !hasCycle(plan.Tasks); sound != (err == nil) {
			t.Fatalf("sound is %t, and the error is %v", sound, err)
		} else if !sound {
			return
		}
		var before []string
		for _, wave := range checked.Waves() {
			for _, piece := range wave {
				if slices.ContainsFunc(piece.After, func(key string) bool { return !slices.Contains(before, key) }) {
					t.Fatalf("%s comes before one of %v", piece.Key, piece.After)
				}
			}
			for _, piece := range wave {
				before = append(before, piece.Key)
			}
		}
		if len(before) != count {
			t.Fatalf("the waves have %v", before)
		}
	})
}

func TestAPlanHasAtMost24Tasks(t *testing.T) {
	plan := goal.Plan{Intake: goal.AsPlan, Contract: goal.Contract{Checks: []string{"make"}}}
	for i := range goal.MaxTasks + 1 {
		plan.Tasks = append(plan.Tasks, goal.Piece{Key: fmt.Sprint("k", i), Title: "A task", Checks: []string{"make"}})
		if _, err := plan.Check(goal.Bounds{}); (err == nil) != (i < 24) {
			t.Errorf("with %d tasks: %v", i+1, err)
		}
	}
}

func TestATemplateFillsToThePlanThatItWasMadeFrom(t *testing.T) {
	plan := goal.Plan{Intake: goal.AsTask, Contract: goal.Contract{Checks: []string{"go test ./api/v2 ./api"}}}
	values := goal.Params{"short": "./api", "long": "./api/v2"}
	template, err := plan.Abstract(values)
	if err != nil || template.Checks[0] != "go test {{long}} {{short}}" {
		t.Fatal(template, err)
	}
	if filled, err := template.Fill(values, nil); err != nil || !reflect.DeepEqual(filled, plan) {
		t.Error(filled, err)
	}
	for _, value := range []string{"a b", "a;b", "$(a)", "a`b`c", "-exec", "a\nb", "a*b"} {
		if _, err := template.Fill(values, goal.Params{"short": value}); err == nil {
			t.Errorf("%q went into a command", value)
		}
	}
}

func FuzzAPlanThatPassesReadsBackTheSame(f *testing.F) {
	f.Add("intake: plan\nchecks: [make]\ntasks:\n- {key: a, title: A, checks: [make]}\n- {key: b, title: B, after: [A], role: Reviewer}\n")
	f.Add(`{"intake":"task","criteria":["It reads well"]}`)
	f.Fuzz(func(t *testing.T, source string) {
		plan, err := goal.ReadFile("plan", source)
		if err == nil {
			plan, err = plan.Check(goal.Bounds{})
		}
		if err != nil {
			return
		}
		again, err := goal.ReadFile("plan", plan.YAML())
		if err == nil {
			again, err = again.Check(goal.Bounds{})
		}
		if err != nil || !slices.Equal(again.Commands(), plan.Commands()) || len(again.Tasks) != len(plan.Tasks) {
			t.Fatalf("%v:\n%s", err, strings.TrimSpace(plan.YAML()))
		}
	})
}

func FuzzAParameterIsOneWordInACommand(f *testing.F) {
	f.Add("Pkg=./a/...")
	f.Add("pkg=a; rm {{pkg}}")
	f.Fuzz(func(t *testing.T, pair string) {
		given, err := goal.ParseParams([]string{pair})
		if err != nil {
			return
		}
		var plan goal.Plan
		plan.Checks = []string{"test {{pkg}}"}
		filled, err := plan.Fill(goal.Params{"pkg": ""}, given)
		if err == nil && (len(strings.Fields(filled.Checks[0])) != 2 || strings.ContainsAny(filled.Checks[0], "$`;&|<>(){}*?'\"\\")) {
			t.Errorf("the check is %q", filled.Checks[0])
		}
	})
}
