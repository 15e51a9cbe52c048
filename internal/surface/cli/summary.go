package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"reeve/internal/agent/session"
	"reeve/internal/op"
	"reeve/internal/platform/git"
	"reeve/internal/platform/text"
	"reeve/internal/surface/wording"
	"reeve/internal/work/verify"
)

// changesShown is how many changed files the summary names.
const changesShown = 12

// summarise closes a run. The answer and any proof are results, and go to
// stdout; what it cost and what to type next go to stderr.
func (c *cli) summarise(r op.RunResult, w *watcher) {
	if r.Repeated {
		c.err.line("This work is already over, so nothing was run. Its result was:")
	}
	// On a terminal the answer has just been streamed.
	if r.Repeated || !c.out.terminal || !c.err.terminal {
		if len(r.Checks) > 0 {
			c.err.line("")
		}
		c.out.paragraph(cmp.Or(string(r.Output), r.Answer))
	}
	verdict := c.err
	// A program that has asked for JSON finds nothing else on stdout.
	if r.Output == nil && (len(r.Checks)+len(r.Judgements) > 0 || r.Branch != "") {
		verdict = c.out
	}
	verdict.line("")
	verdict.verdict(r.RunEnded)
	c.err.line("  " + c.err.paint(dim, text.Dotted(text.TookMS(r.DurationMS), wording.Spending(r.Usage))))

	if w.unattended > 0 {
		w.notes(fmt.Sprintf("%s refused, as nobody was there to ask. See --mode and --on-ask.", text.Count(w.unattended, "call")))
	}
	if r.Hint != "" && r.Outcome != session.Failed {
		w.notes(r.Hint)
	}
	if w.run.Served && !r.ResumeAt.IsZero() {
		w.notes(fmt.Sprintf("The server goes on by itself at %s. Watch it with: %s", when(r.ResumeAt), attachCommand(r.Session)))
	}
	for _, a := range r.Asks {
		c.err.line("")
		c.err.question(a)
	}
	c.err.line("")
	for i, command := range next(r) {
		c.err.linef("%s %s", c.err.paint(bold, []string{"Next:", "     "}[min(i, 1)]), command)
	}
}

// next lists the commands that a person most likely wants after a run.
func next(r op.RunResult) (commands []string) {
	gitHere := "git"
	if !isShellsFolder(r.Dir) {
		gitHere += " -C " + quote(r.Dir)
	}
	for _, a := range r.Asks {
		commands = append(commands, answerCommand(a))
	}
	_, inRepository := git.Root(r.Dir)
	switch done := exitCodeOf(r.Outcome) == exitOK; {
	case done && r.Branch != "":
		return append(commands, gitHere+" diff HEAD..."+quote(r.Branch), gitHere+" merge "+quote(r.Branch))
	case done && r.ChangedFiles > 0 && inRepository:
		return append(commands, gitHere+" diff")
	case done, r.Outcome == session.Unverified:
		return append(commands, resumeCommand(r.Session)+` "…"`)
	}
	return append(commands, resumeCommand(r.Session))
}

// isShellsFolder reports whether the person's shell is in dir, which after -C
// this process's own folder no longer tells.
func isShellsFolder(dir string) bool {
	shell, errShell := os.Stat(os.Getenv("PWD"))
	there, errThere := os.Stat(dir)
	return errShell == nil && errThere == nil && os.SameFile(shell, there)
}

// paragraph prints text from outside, if there is any.
func (s *screen) paragraph(words string) {
	if words = strings.TrimSpace(text.Clean(words)); words != "" {
		s.line(words)
	}
}

func (s *screen) mark(passed bool) string {
	if passed {
		return s.paint(green, "✓")
	}
	return s.paint(red, "✗")
}

// verdict prints a run's outcome, its evidence and where the work is.
func (s *screen) verdict(r verify.RunEnded) {
	outcome, reason := strings.ReplaceAll(string(r.Outcome), "_", " "), text.Line(r.Reason)
	switch r.Outcome {
	case session.Verified:
		outcome, reason = s.paint(green, "✓ "+outcome), text.Dotted("after "+text.Count(r.Attempts, "attempt"), r.Grounds())
	case session.Completed:
		outcome, reason = s.paint(accent, "• "+outcome), "on the agent's word: no checks were run"
	case session.Failed, session.Unverified:
		outcome = s.paint(red, "✗ "+outcome)
	default:
		outcome = s.paint(yellow, "! "+outcome)
	}
	if len(r.Flags) > 0 {
		reason = text.Dotted(reason, s.paint(yellow, text.Count(len(r.Flags), "flag")+" to read before you merge"))
	}
	s.line(text.Dotted(s.paint(bold, outcome), reason))

	width := 0
	for _, check := range r.Checks {
		width = max(width, min(utf8.RuneCountInString(check.Command), 40))
	}
	for _, check := range r.Checks {
		s.linef("  %s %-*s  %s", s.mark(check.Passed), width, text.Line(check.Command), s.beforeAndAfter(check))
	}
	s.judgements(r.Judgements)
	if r.Outcome != session.Verified {
		s.tries(r.Tried)
	}
	s.caveats(r.Caveats)
	for _, change := range r.Changes[:min(len(r.Changes), changesShown)] {
		size := s.paint(green, fmt.Sprint("+", change.Added)) + " " + s.paint(red, fmt.Sprint("-", change.Deleted))
		if change.Binary {
			size = "binary"
		}
		s.linef("  %s %s  %s", s.paint(dim, fmt.Sprintf("%-8s", change.Status)), text.Line(change.Path), size)
	}
	if more := r.ChangedFiles - changesShown; more > 0 {
		s.line("  " + s.paint(dim, "and "+text.Count(more, "more file")))
	}
	if r.Branch != "" {
		s.linef("  %s %s  %s", s.paint(dim, "branch  "), s.paint(bold, text.Line(r.Branch)), s.paint(dim, short(r.Commit)))
	}
}

func (s *screen) judgements(all []verify.Judgement) {
	for _, j := range all {
		s.linef("  %s %s  %s", s.mark(j.Passed), text.Line(j.Criterion), s.paint(dim, text.Dotted(j.Status(), either(j.Stale, "stale", ""))))
		r := j.Telling()
		s.line("      " + s.paint(dim, text.Line(r.Model+": "+r.Reason)))
		for _, c := range r.Citations {
			s.line("      " + s.paint(dim, text.Shorten(text.Line(c.Source+": "+c.Quote), 160)))
		}
	}
}

func (s *screen) tries(all []verify.Try) {
	for _, t := range all {
		s.linef("  %s %s", s.paint(dim, fmt.Sprintf("tried %-2d", t.Attempt)), text.Line(text.Dotted(text.Shorten(t.Agent, 30), t.Failure)))
		if t.Advice != "" {
			s.line("           " + s.paint(dim, text.Shorten(text.Line("the strategist: "+t.Advice), 300)))
		}
	}
}

// caveats prints what a person should know before they rely on a result.
func (s *screen) caveats(c verify.Caveats) {
	warning := s.paint(yellow, "!")
	if len(c.Unseen) > 0 {
		s.linef("  %s A Read rule hid these from the checks, so any test among them did not run: %s", warning, some(c.Unseen, len(c.Unseen)))
	}
	for _, flag := range c.Flags {
		s.linef("  %s %s", s.paint(yellow, "! flagged"), text.Line(flag.String()))
	}
	for _, r := range c.Restored {
		s.restored(r)
	}
	if c.Lingering != nil {
		s.linef("  %s %s", warning, strings.Join(c.Lingering.Warning(), "\n    "))
	}
}

func (s *screen) restored(r verify.Restored) {
	s.linef("  %s Protected, and put back: %s. The edited versions are in the checkout's git tree %s", s.paint(yellow, "!"), some(r.Paths, len(r.Paths)), r.Tree)
}

func (s *screen) beforeAndAfter(check verify.Result) string {
	words := "after: " + check.Status()
	if check.Before != nil {
		words = fmt.Sprintf("before: %s → %s", check.Before.Status(), words)
	}
	tree := "tree " + short(check.Tree)
	if check.Stale {
		tree += ", stale: the files have changed since"
	}
	return text.Dotted(words, s.paint(bold, string(check.Label)), s.paint(dim, tree))
}
