package verify

import (
	"context"
	"fmt"
	"time"

	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/store"
)

// Evidence is what Reeve saw when it ran a command itself.
type Evidence struct {
	Command  string `json:"command"`
	Passed   bool   `json:"passed"`
	ExitCode int    `json:"exit_code"`
	TimedOut bool   `json:"timed_out,omitempty"`
	// Flaky is set if it failed, and then passed on a fresh copy of the same tree.
	Flaky bool `json:"flaky,omitempty"`
	// Tree is the git tree that a check ran on. It proves nothing of any other.
	Tree       string `json:"tree,omitempty"`
	DurationMS int64  `json:"duration_ms"`
	// Excerpt is the telling part of a failure's output, and OutputBlob the
	// output itself.
	Excerpt    string `json:"excerpt,omitempty"`
	OutputBlob string `json:"output_blob,omitempty"`
}

// Blobs lists the blobs that the evidence names.
func (e Evidence) Blobs() []string { return []string{e.OutputBlob} }

// Status says in a few words how the command ended.
func (e Evidence) Status() string {
	switch {
	case e.Flaky:
		return "passed on a second try (flaky)"
	case e.Passed:
		return "passed"
	case e.TimedOut:
		return fmt.Sprintf("timed out after %s", (time.Duration(e.DurationMS) * time.Millisecond).Round(100*time.Millisecond))
	}
	return fmt.Sprintf("failed (exit %d)", e.ExitCode)
}

// Complaint tells an agent how the command failed. It is empty if it passed.
func (e Evidence) Complaint() string {
	if e.Passed {
		return ""
	}
	return fmt.Sprintf("\n$ %s\nIt %s.\n%s", e.Command, e.Status(), e.Excerpt)
}

// A Label compares a check after the work with the same check before it.
type Label string

// The labels. A check that has no baseline has no label.
const (
	Fixed        Label = "fixed"
	NoRegression Label = "no regression"
	Regression   Label = "regression"
	StillFailing Label = "still failing"
)

// A Result is a check's evidence after the work, beside that from before it.
type Result struct {
	Evidence
	Label  Label     `json:"label,omitempty"`
	Before *Evidence `json:"before,omitempty"`
	// Stale is set if the files have changed since the check ran.
	Stale bool `json:"stale,omitempty"`
}

func compare(before *Evidence, after Evidence) Result {
	r := Result{Evidence: after, Before: before}
	switch {
	case before == nil:
	case before.Passed && after.Passed:
		r.Label = NoRegression
	case before.Passed:
		r.Label = Regression
	case after.Passed:
		r.Label = Fixed
	default:
		r.Label = StillFailing
	}
	return r
}

// witness runs a command, and records what it saw as the event that wrap makes.
func (e Examiner) witness(ctx context.Context, box *sandbox.Sandbox, c sandbox.Command, wrap func(Evidence) store.Payload) (Evidence, error) {
	shown, hide := e.Runner.Showing(ctx, "")
	exit, err := box.Run(shown, c)
	if hide(); err != nil {
		return Evidence{}, fmt.Errorf("%s: %w", c.Script, err)
	}
	// A command that was kept from a host until a person answers proves nothing.
	refused, halt := e.Gate.Aftermath()
	if halt != nil {
		return Evidence{}, halt
	}
	seen := Evidence{
		Command: c.Script, Passed: exit.Code == 0 && !exit.TimedOut, ExitCode: exit.Code,
		TimedOut: exit.TimedOut, DurationMS: exit.Duration.Milliseconds(),
	}
	output := exit.Output.Bytes()
	if !seen.Passed {
		seen.Excerpt = refused + excerpt(string(output))
		if bound := box.Explain(exit); bound != "" {
			seen.Excerpt = "[" + bound + "]\n" + seen.Excerpt
		}
	}
	err = e.Runner.Write(ctx, func(tx *store.Tx) (err error) {
		if seen.OutputBlob, err = tx.PutBlob([]byte(tx.Mask(string(output)))); err != nil {
			return err
		}
		return tx.Append(e.Runner.ID, wrap(seen))
	})
	return seen, err
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
