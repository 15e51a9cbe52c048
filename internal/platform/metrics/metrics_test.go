package metrics_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reeve/internal/platform/metrics"
)

func TestAHistogramIsCumulativeAndItsLabelsAreEscaped(t *testing.T) {
	f := metrics.Histogram("took_seconds", "Time.", []float64{0.5, 2}, "who")
	for _, seconds := range []float64{0.5, 1, 7} {
		f.Add(seconds, "a\"\\\n\xff")
	}
	var page metrics.Page
	page.Families(f)
	want := `# HELP took_seconds Time.
# TYPE took_seconds histogram
took_seconds_bucket{who="a\"\\\n�",le="0.5"} 1
took_seconds_bucket{who="a\"\\\n�",le="2"} 2
took_seconds_bucket{who="a\"\\\n�",le="+Inf"} 3
took_seconds_sum{who="a\"\\\n�"} 8.5
took_seconds_count{who="a\"\\\n�"} 3
`
	if diff := cmp.Diff(want, page.String()); diff != "" {
		t.Error(diff)
	}
}

func TestAFullFamilyCountsTheRestTogether(t *testing.T) {
	f := metrics.Counter("n_total", "Things.", "n")
	for i := range metrics.MaxSeries + 50 {
		f.Add(1, strconv.Itoa(i))
	}
	f.Add(1, "0")
	var page metrics.Page
	page.Families(f)
	got := page.String()
	if strings.Count(got, "n_total{") != metrics.MaxSeries+1 || !strings.Contains(got, `{n="other"} 50`) || !strings.Contains(got, `{n="0"} 2`) {
		t.Error(got)
	}
}
