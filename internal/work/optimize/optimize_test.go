package optimize_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"reeve/internal/work/optimize"
)

func TestStudentAgreesWithTheTables(t *testing.T) {
	for _, c := range [][3]float64{{0.05, 1, 6.314}, {0.005, 1, 63.657}, {0.025, 2, 4.303}, {0.005, 4, 4.604}, {0.005, 8, 3.355}, {0.001, 30, 3.385}, {0.05, 120, 1.658}} {
		if got := optimize.Student(c[0], c[1]); math.Abs(got-c[2]) > 0.001 {
			t.Errorf("%v with %v degrees of freedom: %.4f, want %v", c[0], c[1], got, c[2])
		}
	}
}

func TestNoiseAloneIsSeldomKeptAndAClearGainMostlyIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(mean float64) (samples []float64) {
		for range 5 {
			samples = append(samples, mean+random.NormFloat64())
		}
		return samples
	}
	// Of 1,000 trials, with gains in standard deviations. The risk of each is 0.5%.
	for gain, want := range [][2]int{0: {0, 10}, 1: {10, 150}, 2: {300, 550}, 3: {750, 950}, 4: {950, 1000}} {
		kept := 0
		for range 1000 {
			if (optimize.Metric{}).Compare(draw(100-float64(gain)), draw(100), 10).Verdict(0) == optimize.Kept {
				kept++
			}
		}
		if t.Logf("a gain of %d: %d kept", gain, kept); kept < want[0] || kept > want[1] {
			t.Errorf("that is not within %v", want)
		}
	}
}

func TestAMetricWithNoNoiseKeepsAnyGain(t *testing.T) {
	same := func(v float64) []float64 { return []float64{v, v, v} }
	for _, c := range []struct {
		maximize         bool
		value, rival, at float64
		want             optimize.Verdict
	}{
		{false, 999_999, 1e6, 0, optimize.Kept}, {false, 999_999, 1e6, 1, optimize.Noise}, {false, 0.1, 0.1, 0, optimize.Noise},
		{true, 1, 2, 0, optimize.Worse}, {true, -1, -2, 50, optimize.Kept}, {true, 1, 0, 10, optimize.Kept},
	} {
		if got := (optimize.Metric{Maximize: c.maximize}).Compare(same(c.value), same(c.rival), 10).Verdict(c.at); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestAMetricIsOneNumberOrAnError(t *testing.T) {
	for output, want := range map[string]optimize.Reading{
		"building\r\n12.5\r\n\r\n": {Value: 12.5}, "\ufeff-3e2": {Value: -300}, "p99 latency: 12ms": {Value: 12, Unit: "ms"},
		"\x1b[32mscore = .5 %\x1b[0m": {Value: 0.5, Unit: "%"}, "  812 ns/op": {Value: 812, Unit: "ns/op"},
	} {
		if got, err := (optimize.Metric{}).Read(output); err != nil || got != want {
			t.Errorf("%q: %v, %v", output, got, err)
		}
	}
	for _, output := range []string{"", "1,234", "1 234", "ok  \treeve\t1.2s", "1m30s", "12:30", "NaN", "inf", "1e999", "3 of 4", "12\ndone", "0x1F"} {
		if got, err := (optimize.Metric{}).Read(output); err == nil {
			t.Errorf("%q reads as %v", output, got)
		}
	}
	if got, err := (optimize.Metric{Pattern: `(\S+) ns/op$`}).Read("BenchmarkA-2 10 7.5 ns/op\r\nBenchmarkB-2 20 8.5 ns/op\r\nok 1.2s"); err != nil || got.Value != 8.5 {
		t.Errorf("with a pattern: %v, %v", got, err)
	}
	if got, err := (optimize.Reading{Value: 1.5, Unit: "s"}).In("ms"); err != nil || got.Value != 1500 {
		t.Errorf("in another unit of time: %v, %v", got, err)
	}
	if _, err := (optimize.Reading{Value: 1, Unit: "MB"}).In("KB"); err == nil || !strings.Contains(err.Error(), "unit has changed") {
		t.Errorf("in another unit: %v", err)
	}
}

func FuzzReadMetric(f *testing.F) {
	f.Add("time: 1.5e3 ms\n", "")
	f.Add("a 1 b 2", `b (\d)|(x)`)
	f.Fuzz(func(t *testing.T, output, pattern string) {
		m := optimize.Metric{Pattern: pattern}
		r, err := m.Read(output)
		if err != nil {
			return
		}
		if c := m.Compare([]float64{r.Value, 0}, []float64{-r.Value, 1}, 1); math.IsNaN(c.Noise) || math.IsInf(c.Noise, 0) {
			t.Errorf("%v gives %+v", r, c)
		}
	})
}
