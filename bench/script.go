package main

import (
	"fmt"
	"net/http"
	"strings"

	"reeve/internal/platform/model/modeltest"
	"reeve/internal/platform/text"
)

const finalAnswer = "All the steps are done."

// A script asks for so many shell commands, one at a time, and then answers.
// The shell has to work out each output, so an echo of the call can't pass.
type script struct {
	steps int
	shell func(command string) modeltest.Call
	// observe, if set, sees each request, with the number of steps behind it.
	observe func(step int, r modeltest.Request)

	served int
	fault  error
}

func (s *script) answer(r modeltest.Request) modeltest.Reply {
	step := s.served
	s.served++
	if s.fault == nil {
		s.fault = checkStep(step, r)
	}
	if s.fault != nil {
		return modeltest.Reply{Status: http.StatusBadRequest, Error: s.fault.Error()}
	}
	if s.observe != nil {
		s.observe(step, r)
	}
	if step >= s.steps {
		return modeltest.Reply{Text: finalAnswer}
	}
	return modeltest.Reply{Calls: []modeltest.Call{s.shell(fmt.Sprintf("echo step-$((%d+1))-ran", step))}}
}

func checkStep(step int, r modeltest.Request) error {
	if r.Step() != step {
		return fmt.Errorf("the request after step %d holds %d steps", step, r.Step())
	}
	if step == 0 {
		return nil
	}
	want := fmt.Sprintf("step-%d-ran", step)
	if results := r.Results(); len(results) != 1 || !strings.Contains(results[0].Text, want) {
		return fmt.Errorf("step %d returned %q, not %q", step, text.Shorten(r.LastText(), 300), want)
	}
	return nil
}

// verdict says why a run that made so many requests does not count, if so.
func (s *script) verdict(requests int) error {
	if s.fault == nil && (s.served != s.steps+1 || requests != s.served) {
		return fmt.Errorf("%d steps take %d requests, but %d came and %d were well formed", s.steps, s.steps+1, requests, s.served)
	}
	return s.fault
}
