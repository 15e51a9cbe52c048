package builtin

import (
	"fmt"
	"hash/fnv"

	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
)

// An agent that goes round a cycle of steps with the same results is warned,
// and then stopped.
const (
	longestCycle = 3
	warnAtRounds = 3
	stopAtRounds = 6
)

// repeats holds a fingerprint of each recent step: its calls and their results.
type repeats struct {
	steps []uint64
}

func (r *repeats) beginStep() {
	r.steps = append(r.steps[max(0, len(r.steps)-longestCycle*stopAtRounds):], 0)
}

func (r *repeats) add(call model.Call, output string) {
	if len(r.steps) == 0 {
		return
	}
	h := fnv.New64a()
	_, _ = fmt.Fprintf(h, "%s\x00%s\x00%s", call.Name, call.Arguments, output)
	// A sum, because parallel calls finish in any order.
	r.steps[len(r.steps)-1] += h.Sum64()
}

// judge returns the warning that is due after a step, or the reason to stop.
func (r *repeats) judge() ([]store.Payload, error) {
	for length := 1; length <= longestCycle; length++ {
		switch run := r.run(length); {
		case run >= length*stopAtRounds:
			return nil, fmt.Errorf("the agent is stuck in a loop: it repeated the same call with the same result %d times, despite a warning", stopAtRounds)
		case run == length*warnAtRounds:
			return []store.Payload{Noted{Kind: RepeatNote, Text: fmt.Sprintf(
				"You have repeated the same call with the same result %d times. Try something else, or say what blocks you; "+
					"if you keep repeating it, the turn will be ended.", warnAtRounds)}}, nil
		case run > length*warnAtRounds:
			return nil, nil
		}
	}
	return nil, nil
}

// run counts the latest steps that follow a cycle of the given length.
func (r *repeats) run(length int) int {
	n := length
	for i := len(r.steps) - 1; i >= length && r.steps[i] == r.steps[i-length]; i-- {
		n++
	}
	return n
}
