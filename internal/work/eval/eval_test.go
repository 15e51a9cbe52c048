package eval_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"reeve/internal/work/eval"
)

// The expected intervals are those of the score method with no continuity correction.
func TestWilsonGivesTheScoreInterval(t *testing.T) {
	for _, c := range []struct {
		successes, tries int
		low, high        float64
	}{{81, 263, 0.2553, 0.3662}, {15, 148, 0.0624, 0.1605}, {0, 20, 0, 0.1611}, {1, 29, 0.0061, 0.1718}} {
		if got := eval.Wilson(c.successes, c.tries); math.Abs(*got.Low-c.low) > 1e-4 || math.Abs(*got.High-c.high) > 1e-4 {
			t.Errorf("%d of %d: %.4f to %.4f", c.successes, c.tries, *got.Low, *got.High)
		}
	}
	if eval.Wilson(0, 0) != nil {
		t.Error("no tries have a share")
	}
}

func TestBootstrapAgreesWithTheStandardError(t *testing.T) {
	var values []float64
	for i := range 100 {
		values = append(values, float64(i))
	}
	// Their mean has a standard error of 2.887.
	got := eval.Bootstrap(values)
	if got.Value != 49.5 || math.Abs(*got.Low-43.84) > 0.5 || math.Abs(*got.High-55.16) > 0.5 || *eval.Bootstrap(values).Low != *got.Low {
		t.Errorf("%v, from %v to %v", got.Value, *got.Low, *got.High)
	}
	if one := eval.Bootstrap([]float64{3}); one.Value != 3 || one.Low != nil {
		t.Errorf("one value has an interval: %+v", one)
	}
}

const instance = `{"instance_id":"a","base_commit":"ABCDEF0","problem_statement":"x","FAIL_TO_PASS":"[\"t[1]\"]","PASS_TO_PASS":["u"]}`

func TestAFileOfInstancesSaysWhereItIsWrong(t *testing.T) {
	for source, want := range map[string]string{
		"[\n" + instance + "\n]":         "",
		"\ufeff\r\n" + instance + "\r\n": "",
		"":                               "f holds no instance",
		"PAR1\x00":                       "Parquet",
		instance + "\n\n" + instance:     "f:3: a is there twice",
		instance + "\n{\"instance_id\"":  "f:2: this is not JSON",
		instance + "\n7":                 "f:2: this is not an object",
		"[" + instance:                   "f",
		instance + "}":                   "does not end",
		`{"instance_id":7}`:              "f:1: instance_id must be a string",
		`{"FAIL_TO_PASS":"t"}`:           "must be lists of names",
		strings.Replace(instance, "ABCDEF0", "--all", 1): "not the id of a commit",
	} {
		all, err := instancesOf(source)
		if want == "" && (err != nil || all[0].FailToPass[0] != "t[1]" || all[0].PassToPass[0] != "u") || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: %+v, %v; want %q", source, all, err, want)
		}
	}
}

func instancesOf(source string) (all []eval.Instance, err error) {
	err = eval.ReadInstances("f", strings.NewReader(source), func(in eval.Instance) error {
		all = append(all, in)
		return nil
	})
	return all, err
}

func FuzzReadInstances(f *testing.F) {
	f.Add(instance + "\n")
	f.Add("[" + instance + ",]")
	f.Fuzz(func(t *testing.T, source string) {
		all, err := instancesOf(source)
		if err != nil {
			return
		}
		written, _ := json.Marshal(all)
		if again, err := instancesOf(string(written)); err != nil || len(again) != len(all) {
			t.Errorf("what was read does not read again: %v", err)
		}
	})
}
