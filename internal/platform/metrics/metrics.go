// Package metrics keeps counters and histograms, and writes them in Prometheus's
// text format. No family grows past a fixed number of series, whatever it is given.
package metrics

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// MediaType is that of a Page.
	MediaType = "text/plain; version=0.0.4; charset=utf-8"
	// MaxSeries is how many sets of labels a family tells apart.
	MaxSeries = 1000
	// Other is the label of what is not told apart.
	Other = "other"
)

// A Page is the answer to one scrape. Parts of one metric must be written one after the other.
type Page struct {
	bytes.Buffer
	last string // the metric that is being written
}

// Gauge writes a value that can go up and down. Labels come as name and value.
func (p *Page) Gauge(name, help string, value float64, labels ...string) {
	p.heading(name, help, "gauge")
	p.sample(name, strings.Join(pairsOf(labels), ","), value)
}

// pairsOf leaves out a label that is empty, which to Prometheus is the same.
func pairsOf(labels []string) (pairs []string) {
	for pair := range slices.Chunk(labels, 2) {
		if pair[1] != "" {
			pairs = append(pairs, label(pair[0], pair[1]))
		}
	}
	return pairs
}

// Total writes a counter that is kept elsewhere.
func (p *Page) Total(name, help string, value float64) {
	p.heading(name, help, "counter")
	p.sample(name, "", value)
}

func (p *Page) heading(name, help, kind string) {
	if name != p.last {
		fmt.Fprintf(&p.Buffer, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	p.last = name
}

func (p *Page) sample(name, labels string, value float64) {
	if labels != "" {
		name += "{" + labels + "}"
	}
	fmt.Fprintln(&p.Buffer, name, number(value))
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func label(name, value string) string {
	for _, escape := range [...][2]string{{`\`, `\\`}, {`"`, `\"`}, {"\n", `\n`}} {
		value = strings.ReplaceAll(value, escape[0], escape[1])
	}
	return name + `="` + strings.ToValidUTF8(value, "\uFFFD") + `"`
}

// A Family is a counter or a histogram, with a series for each set of labels. It
// is safe for concurrent use.
type Family struct {
	name, help string
	labels     []string
	// fixed are the labels that all its series have, as they are written.
	fixed []string
	// bounds are a histogram's, and end with +Inf.
	bounds []float64

	mu     sync.Mutex
	series map[string]*series // by their labels, as they are written
}

type series struct {
	sum     float64
	buckets []uint64
}

// Counter returns a family that sums what is added.
func Counter(name, help string, labels ...string) *Family {
	return &Family{name: name, help: help, labels: labels, series: map[string]*series{}}
}

// Histogram returns a family that also counts what is added, by rising bounds.
func Histogram(name, help string, bounds []float64, labels ...string) *Family {
	f := Counter(name, help, labels...)
	f.bounds = append(slices.Clip(bounds), math.Inf(1))
	return f
}

// Fix gives labels, as name and value, to all the series of a family that has none yet.
// Families of one name that differ in those are parts of one metric, each with its own limit.
func (f *Family) Fix(labels ...string) { f.fixed = pairsOf(labels) }

// Add adds an amount to the series with these labels, one for each of the family's.
func (f *Family) Add(amount float64, labels ...string) {
	amount = max(amount, 0)
	key := f.key(labels)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.series[key] == nil && len(f.series) >= MaxSeries {
		key = f.key(slices.Repeat([]string{Other}, len(labels)))
	}
	s := f.series[key]
	if s == nil {
		s = &series{buckets: make([]uint64, len(f.bounds))}
		f.series[key] = s
	}
	s.sum += amount
	for i, bound := range f.bounds {
		if amount <= bound {
			s.buckets[i]++
		}
	}
}

func (f *Family) key(values []string) string {
	pairs := make([]string, len(f.labels))
	for i, name := range f.labels {
		pairs[i] = label(name, values[i])
	}
	return strings.Join(append(pairs, f.fixed...), ",")
}

// Families writes each family as it is at this moment.
func (p *Page) Families(families ...*Family) {
	for _, f := range families {
		f.mu.Lock()
		if f.bounds == nil {
			p.counter(f)
		} else {
			p.histogram(f)
		}
		f.mu.Unlock()
	}
}

func (p *Page) counter(f *Family) {
	p.heading(f.name, f.help, "counter")
	for _, key := range slices.Sorted(maps.Keys(f.series)) {
		p.sample(f.name, key, f.series[key].sum)
	}
}

func (p *Page) histogram(f *Family) {
	p.heading(f.name, f.help, "histogram")
	for _, key := range slices.Sorted(maps.Keys(f.series)) {
		s := f.series[key]
		for i, bound := range f.bounds {
			p.sample(f.name+"_bucket", strings.TrimPrefix(key+","+label("le", number(bound)), ","), float64(s.buckets[i]))
		}
		p.sample(f.name+"_sum", key, s.sum)
		p.sample(f.name+"_count", key, float64(s.buckets[len(s.buckets)-1]))
	}
}
