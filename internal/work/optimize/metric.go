package optimize

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/text"
)

// A Metric is a command, and how to get a number from it.
type Metric struct {
	Command  string `json:"command"`
	Maximize bool   `json:"maximize,omitempty"`
	// Pattern finds the number in its output. With Clock, the number is the time that it takes.
	Pattern string `json:"pattern,omitempty"`
	Clock   bool   `json:"clock,omitempty"`
}

// A Reading is a number, and the word that followed it.
type Reading struct {
	Value float64 `json:"value"`
	Unit  string  `json:"unit,omitempty"`
}

// gain is how much better one value is than another.
func (m Metric) gain(from, to float64) float64 {
	if m.Maximize {
		return to - from
	}
	return from - to
}

// Direction says which way is better.
func (m Metric) Direction() string {
	if m.Maximize {
		return "higher is better"
	}
	return "lower is better"
}

// largest keeps the squares of any readings finite.
const largest = 1e100

// Read finds the number in a command's output. Where a line could mean two numbers, it takes neither.
func (m Metric) Read(output string) (Reading, error) {
	output = strings.TrimSpace(text.Clean(text.Decode([]byte(output))))
	line := output[strings.LastIndexByte(output, '\n')+1:]
	if m.Pattern != "" {
		pattern, err := regexp.Compile("(?m)" + m.Pattern)
		if err != nil {
			return Reading{}, err
		}
		all := pattern.FindAllStringSubmatch(output, -1)
		if all == nil {
			return Reading{}, errors.New("--pattern matches nothing that the metric printed")
		}
		line = all[len(all)-1][min(1, pattern.NumSubexp())]
	} else if output == "" {
		return Reading{}, errors.New("the metric printed nothing")
	}
	// A label, a number, and a unit.
	found := regexp.MustCompile(`^(?:[^:=]*\pL[^:=]*[:=]\s*)?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:\s*([\pL%][\pL%/]*))?$`).FindStringSubmatch(strings.TrimSpace(line))
	if found == nil {
		return Reading{}, fmt.Errorf("the metric printed %.80q, which is not one number", line)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	if err != nil || math.Abs(value) > largest {
		return Reading{}, fmt.Errorf("the metric printed %.80q, which is beyond %g", line, largest)
	}
	return Reading{value, text.Head(found[2], 20)}, nil
}

// In returns the reading in the unit of the others, as a program may print 900ms once and 1.1s the next time.
func (r Reading) In(unit string) (Reading, error) {
	if r.Unit == unit {
		return r, nil
	}
	from, errFrom := time.ParseDuration("1" + r.Unit)
	to, errTo := time.ParseDuration("1" + unit)
	if cmp.Or(errFrom, errTo) != nil {
		return r, fmt.Errorf("the metric's unit has changed from %q to %q", unit, r.Unit)
	}
	return Reading{r.Value * float64(from) / float64(to), unit}, nil
}
