package workflow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The limits of a workflow. Each task keeps a copy of its own.
const (
	maxSteps   = 50
	maxActions = 20 // of one trigger
	maxName    = 64
	maxMoves   = 1000
	maxBytes   = 64 << 10
)

// A checker finds what is wrong with a workflow, and tidies its spelling.
type checker struct {
	*Workflow
	mistakes *hint.Mistakes
	warnings []string
	// lineOf returns the line that keys lead to, or 0.
	lineOf func(keys ...string) int
}

// line returns that of a key of a step, or else of what holds the key.
func (c *checker) line(step int, keys ...string) int {
	keys = append([]string{"steps", strconv.Itoa(step)}, keys...)
	for ; len(keys) > 0; keys = keys[:len(keys)-1] {
		if line := c.lineOf(keys...); line > 0 {
			return line
		}
	}
	return 1
}

func (c *checker) warn(line int, format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf("%s:%d: ", c.mistakes.File, line)+fmt.Sprintf(format, args...))
}

func (c *checker) check() {
	refuse := func(key string, err error) { c.mistakes.At(max(c.lineOf(key), 1), err) }
	data, _ := json.Marshal(c.Workflow) // Its types can't fail.
	switch {
	case len(c.Steps) == 0:
		refuse("steps", hint.With(errors.New("the workflow has no steps"), "Start from a built-in one: reeve workflow export kanban"))
		return
	case len(c.Steps) > maxSteps || len(data) > maxBytes:
		refuse("steps", fmt.Errorf("a workflow takes at most %d steps and %d KiB", maxSteps, maxBytes>>10))
		return
	case c.MaxMoves > maxMoves:
		refuse("max_moves", fmt.Errorf("max_moves must be at most %d", maxMoves))
	}
	if c.Name = strings.ToLower(c.Name); c.Name == "" || slug(c.Name) != c.Name {
		refuse("name", hint.With(fmt.Errorf("%.70q can't be a workflow's name", c.Name), `Give it a name of up to %d letters, digits, "-" and "_".`, maxName))
	}
	for i := range c.Steps {
		c.checkName(i)
		c.checkStep(i, &c.Steps[i])
	}
	if c.mistakes.Err() == nil {
		c.checkGoal()
		c.checkLoops()
		c.checkReach()
	}
}

// slug makes a name of any words.
func slug(words string) string {
	parts := strings.FieldsFunc(strings.ToLower(words), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' })
	return strings.TrimRight(text.Head(strings.Join(parts, "-"), maxName), "-")
}

func (c *checker) checkName(i int) {
	var err error
	switch name := c.Steps[i].Name; {
	case name == "":
		err = errors.New("the step has no name")
	case len(name) > maxName || name != text.Line(name):
		err = fmt.Errorf("a step's name is one line of at most %d bytes", maxName)
	case strings.EqualFold(name, Next), strings.EqualFold(name, Previous):
		err = fmt.Errorf("a step can't be named %s, which a move takes for a direction", name)
	case c.index(name) < i:
		err = fmt.Errorf("the step on line %d is also named %q", c.line(c.index(name)), name)
	}
	c.mistakes.At(c.line(i, "name"), err)
}

func (c *checker) checkStep(i int, s *Step) {
	refuse := func(key string, err error) { c.mistakes.At(c.line(i, key), err) }
	s.Mode, s.Proof = strings.ToLower(s.Mode), Proof(strings.ToLower(string(s.Proof)))
	refuse("mode", oneOf("mode", s.Mode, config.Modes()))
	refuse("proof", oneOf("proof", s.Proof, proofs()))
	if s.Mode == "plan" && (s.Proof == Red || s.Proof == RedGreen) {
		refuse("proof", fmt.Errorf("the proof %s needs a new test, and plan mode writes none", s.Proof))
	}
	if first := slices.IndexFunc(c.Steps, func(s Step) bool { return s.Start }); s.Start && first < i {
		refuse("start", fmt.Errorf("only one step can be the start, and %s is", c.Steps[first].Name))
	}
	if slices.Contains(s.Verify, "") {
		refuse("verify", errors.New("an empty command would always pass"))
	}
	if _, ok := c.Step(s.PullFrom); s.PullFrom != "" && !ok {
		refuse("pull_from", oneOf("step", s.PullFrom, c.Names()))
	} else if puller, _ := c.Puller(s.PullFrom); ok && puller.Name != s.Name {
		c.warn(c.line(i, "pull_from"), "%s takes every task from %s first, so %s gets none", puller.Name, s.PullFrom, s.Name)
	}
	for _, t := range s.Triggers() {
		if len(t.Actions) > maxActions {
			refuse(t.Name, fmt.Errorf("%s takes at most %d actions", t.Name, maxActions))
			continue
		}
		for j := range t.Actions {
			c.mistakes.At(c.line(i, t.Name, strconv.Itoa(j)), c.checkAction(*s, t, j))
		}
	}
	if s.Prompt != "" && !s.Does(StartAgent) {
		c.warn(c.line(i, "prompt"), "the prompt of %s is never sent, as it has no start_agent", s.Name)
	}
	if strings.Contains(strings.ReplaceAll(s.Prompt, Placeholder, ""), "{{") {
		c.warn(c.line(i, "prompt"), "only %s is filled in, and the rest of the prompt is sent as it is", Placeholder)
	}
}

func (c *checker) checkAction(s Step, t Trigger, j int) error {
	a, all := t.Actions[j], kinds()
	allowed := all
	switch t.Name {
	case "on_exit":
		allowed = []Kind{FreshContext, Run, Verify}
	case "on_turn_start", "on_landed":
		allowed = []Kind{Move, Run}
	}
	_, leads := c.Destination(s.Name, a.Arg)
	switch {
	case !slices.Contains(all, a.Kind):
		return hint.With(fmt.Errorf("unknown action %.40q", a.Kind), "%s", choose(a.Kind, all))
	case !slices.Contains(allowed, a.Kind):
		return fmt.Errorf("%s can't be done in %s, which takes only %s", a.Kind, t.Name, join(allowed))
	case j > 0 && t.Actions[j-1].Kind == Move:
		return hint.With(fmt.Errorf("%s is never done, as it follows a move", a.Kind), "Put the move last.")
	case a.Kind == TakePlan || a.Kind == RunPlan:
		return checkGoalAction(s, t, j)
	case a.Arg == "" && (a.Kind == Run || a.Kind == Move):
		return hint.With(fmt.Errorf("%s needs an argument", a.Kind), `Write it as "- run: make fmt" or "- move: next".`)
	case a.Arg != "" && a.Kind == Verify:
		return hint.With(errors.New("verify takes no argument"), `Give a step's own checks as its key "verify".`)
	case a.Arg != "" && (a.Kind == FreshContext || a.Kind == Land):
		return fmt.Errorf("%s takes no argument", a.Kind)
	case a.Kind == Move && !leads && (strings.EqualFold(a.Arg, Next) || strings.EqualFold(a.Arg, Previous)):
		return fmt.Errorf("%s has no %s step", s.Name, strings.ToLower(a.Arg))
	case a.Kind == Move && !leads:
		return oneOf("step", a.Arg, append(c.Names(), Next, Previous))
	}
	return nil
}

// oneOf refuses a word that is set, and is none of the choices.
func oneOf[W ~string](noun string, word W, choices []W) error {
	if word == "" || slices.Contains(choices, word) {
		return nil
	}
	return hint.With(fmt.Errorf("unknown %s %.70q", noun, word), "%s", choose(word, choices))
}

func choose[W ~string](word W, choices []W) string {
	if near := text.Nearest(string(word), stringsOf(choices)); near != "" {
		return fmt.Sprintf("Did you mean %q?", near)
	}
	return "Use one of " + join(choices) + "."
}

func join[W ~string](words []W) string { return strings.Join(stringsOf(words), ", ") }

func stringsOf[W ~string](words []W) (all []string) {
	for _, word := range words {
		all = append(all, string(word))
	}
	return all
}

// onward returns the step that a task goes to from one by itself, if any, and whether
// an agent works on the way.
func (w Workflow) onward(s Step) (to string, works bool) {
	for i, a := range slices.Concat(s.OnEnter, s.OnTurnComplete) {
		switch afterTurn := i >= len(s.OnEnter); {
		case afterTurn && !works:
		case a.Kind == Approval:
			return "", works
		case a.Kind == Land && len(s.OnLanded) == 0:
			return "", works
		case a.Kind == Move:
			next, _ := w.Destination(s.Name, a.Arg)
			return next.Name, works
		case a.Kind == StartAgent && afterTurn:
			return s.Name, works
		case a.Kind == StartAgent:
			works = true
		}
	}
	puller, _ := w.Puller(s.Name)
	return puller.Name, works
}

// loopFrom returns the way from a step back to itself, if next leads there and passes no
// earlier step, so that each loop is found once.
func (c *checker) loopFrom(i int, next func(Step) string) []string {
	path := []string{c.Steps[i].Name}
	for at := i; len(path) <= len(c.Steps); {
		if at = c.index(next(c.Steps[at])); at < i {
			return nil
		}
		if path = append(path, c.Steps[at].Name); at == i {
			return path
		}
	}
	return nil
}

func (c *checker) checkLoops() {
	for i := range c.Steps {
		if path := c.loopFrom(i, func(s Step) string { return s.PullFrom }); path != nil {
			c.mistakes.At(c.line(i, "pull_from"), fmt.Errorf("the steps pull from each other: %s", strings.Join(path, " ← ")))
			return
		}
	}
	for i := range c.Steps {
		works := false
		path := c.loopFrom(i, func(s Step) string {
			to, worksHere := c.onward(s)
			works = works || worksHere
			return to
		})
		switch loop := strings.Join(path, " → "); {
		case path == nil:
		case !works:
			c.mistakes.At(c.line(i), fmt.Errorf("a task would go round %s with no agent or person acting", loop))
		case c.MaxMoves == 0:
			c.warn(c.line(i), "a task goes round %s until it fails at the default max_moves of %d", loop, DefaultMaxMoves)
		}
	}
}

func (c *checker) checkReach() {
	first := c.First()
	reached := []string{first.Name}
	for i := 0; i < len(reached); i++ {
		s, _ := c.Step(reached[i])
		puller, _ := c.Puller(s.Name)
		ways := []string{cmp.Or(puller.Name, s.Name)}
		if s.Does(TakePlan) {
			ways = append(ways, c.intakes()...)
		}
		for _, t := range s.Triggers() {
			for _, a := range t.Actions {
				if to, _ := c.Destination(s.Name, a.Arg); a.Kind == Move {
					ways = append(ways, to.Name)
				}
			}
		}
		for _, to := range ways {
			if !slices.Contains(reached, to) {
				reached = append(reached, to)
			}
		}
	}
	for i, s := range c.Steps {
		if !slices.Contains(reached, s.Name) {
			c.warn(c.line(i), "nothing leads to %s, so a task gets there only if it is moved", s.Name)
		}
	}
	if !c.Does(StartAgent) {
		c.warn(c.line(0), "no step starts an agent")
	}
}
