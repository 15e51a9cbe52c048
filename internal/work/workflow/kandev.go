package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// kandevType marks a file that Kandev has exported.
const kandevType = "kandev_workflow"

// A converter turns one of Kandev's workflows into Reeve's, and names all that it leaves.
type converter struct {
	checker
	agents []string
	// steps are Kandev's, by position.
	steps []config.Node
	// left holds what does not carry over, each with its first line.
	left []config.Node
}

func field(n config.Node, key string) config.Node {
	if i := slices.IndexFunc(n.Children, func(c config.Node) bool { return strings.EqualFold(c.Key, key) }); i >= 0 {
		return n.Children[i]
	}
	return config.Node{Line: n.Line}
}

func word(n config.Node, key string) string { return strings.TrimSpace(field(n, key).Value) }

func fromKandev(file string, root config.Node, agents []string) (f File, _ error) {
	mistakes := &hint.Mistakes{File: file}
	if version := field(root, "version"); version.Value != "1" && version.Value != "2" {
		mistakes.At(version.Line, fmt.Errorf("version %.20q of Kandev's format is unknown", version.Value))
	} else if len(field(root, "workflows").Children) == 0 {
		mistakes.At(root.Line, errors.New("the file holds no workflows"))
	}
	for _, n := range field(root, "workflows").Children {
		c := &converter{checker: checker{Workflow: new(Workflow), mistakes: mistakes}, agents: agents}
		c.lineOf = func(keys ...string) int {
			if i, err := strconv.Atoi(keys[min(1, len(keys)-1)]); err == nil {
				return c.steps[i].Line
			}
			return n.Line
		}
		c.convert(n)
		if slices.ContainsFunc(f.Workflows, func(w Workflow) bool { return w.Name == c.Name }) {
			mistakes.At(n.Line, fmt.Errorf("another workflow of the file is also named %s", c.Name))
		}
		for _, left := range c.left {
			c.warn(left.Line, "%s does not carry over", left.Value)
		}
		c.check()
		f.Workflows, f.Warnings = append(f.Workflows, *c.Workflow), append(f.Warnings, c.warnings...)
	}
	return f, mistakes.Err()
}

func (c *converter) leave(n config.Node, format string, args ...any) {
	what := text.Shorten(text.Line(fmt.Sprintf(format, args...)), 200)
	if len(c.left) < 100 && !slices.ContainsFunc(c.left, func(n config.Node) bool { return n.Value == what }) {
		c.left = append(c.left, config.Node{Line: n.Line, Value: what})
	}
}

// leaveRest names each key that is set, and is none of those that were taken.
func (c *converter) leaveRest(n config.Node, of string, taken ...string) {
	for _, f := range n.Children {
		// Anyone may move a task to any step here.
		idle := strconv.FormatBool(f.Key == "allow_manual_move")
		if !slices.Contains(taken, strings.ToLower(f.Key)) && (len(f.Children) > 0 || f.Value != "" && !strings.EqualFold(f.Value, idle)) {
			c.leave(f, "%s%s", f.Key, of)
		}
	}
}

func (c *converter) convert(n config.Node) {
	c.Name, c.Description, c.Agent = slug(word(n, "name")), word(n, "description"), c.agent(n)
	// Kandev has a Kanban of its own, which must not become everyone's default.
	if slices.ContainsFunc(builtinFiles(), func(f config.DefinitionFile) bool { return f.Name == c.Name }) {
		c.Name = "kandev-" + c.Name
	}
	c.leaveRest(n, "", "name", "description", "prompt", "agent_profile", "steps")
	if c.steps = slices.Clone(field(n, "steps").Children); len(c.steps) > maxSteps {
		c.Steps = make([]Step, len(c.steps))
		return
	}
	slices.SortStableFunc(c.steps, func(a, b config.Node) int { return cmp.Compare(c.number(a, "position"), c.number(b, "position")) })
	for i, s := range c.steps {
		if i > 0 && word(s, "position") == word(c.steps[i-1], "position") {
			c.mistakes.At(s.Line, fmt.Errorf("the step on line %d has the same position", c.steps[i-1].Line))
		}
		c.Steps = append(c.Steps, Step{Name: word(s, "name")})
	}
	for i, s := range c.steps {
		c.convertStep(&c.Steps[i], s, word(n, "prompt"))
	}
}

func (c *converter) number(n config.Node, key string) int {
	number, err := strconv.ParseUint(cmp.Or(word(n, key), "0"), 10, 20)
	if err != nil {
		c.mistakes.At(field(n, key).Line, fmt.Errorf("%s must be a whole number from 0 to a million", key))
	}
	return int(number)
}

func (c *converter) flag(n config.Node, key string) bool {
	set, err := config.ParseBool(cmp.Or(word(n, key), "false"))
	c.mistakes.At(field(n, key).Line, err)
	return set
}

// stepAt names the step at the position that a key gives.
func (c *converter) stepAt(n config.Node, key string) string {
	i := slices.IndexFunc(c.steps, func(s config.Node) bool { return cmp.Or(word(s, "position"), "0") == word(n, key) })
	if i < 0 {
		c.mistakes.At(field(n, key).Line, fmt.Errorf("%s is not the position of a step", key))
		return ""
	}
	return c.Steps[i].Name
}

func (c *converter) convertStep(s *Step, n config.Node, preamble string) {
	s.Start, s.Signal, s.WIP = c.flag(n, "is_start_step"), c.flag(n, "auto_advance_requires_signal"), c.number(n, "wip_limit")
	s.Agent, s.AutoArchive = c.agent(n), Duration(time.Duration(c.number(n, "auto_archive_after_hours"))*time.Hour)
	if word(n, "pull_from_step_position") != "" {
		s.PullFrom = c.stepAt(n, "pull_from_step_position")
	}
	c.leaveRest(n, "", "name", "position", "prompt", "events", "is_start_step", "agent_profile", "wip_limit",
		"auto_advance_requires_signal", "auto_archive_after_hours", "pull_from_step_position")
	events := field(n, "events")
	convert := func(trigger string) []Action { return c.actions(s, trigger, field(events, trigger)) }
	s.OnEnter, s.OnTurnStart, s.OnTurnComplete = convert("on_enter"), convert("on_turn_start"), convert("on_turn_complete")
	s.OnExit, s.OnChildrenCompleted = convert("on_exit"), convert("on_children_completed")
	c.leaveRest(events, " in "+s.Name, "on_enter", "on_turn_start", "on_turn_complete", "on_exit", "on_children_completed")

	if s.Prompt = word(n, "prompt"); preamble != "" && s.Does(StartAgent) {
		s.Prompt = preamble + "\n\n" + cmp.Or(s.Prompt, Placeholder)
	} else if preamble != "" && !slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Does(StartAgent) }) && s == &c.Steps[len(c.Steps)-1] {
		c.leave(n, "the workflow's prompt")
	}
	s.Prompt = strings.NewReplacer("{{task_prompt}}", Placeholder, "step_complete_kandev", "task_finish").Replace(s.Prompt)
	for _, name := range strings.FieldsFunc(s.Prompt, func(r rune) bool { return (r < 'a' || r > 'z') && r != '_' }) {
		if strings.HasSuffix(name, "_kandev") {
			c.leave(field(n, "prompt"), "the tool %s, which a prompt names,", name)
		}
	}
	if strings.Contains(s.Prompt, "{task_id}") {
		c.leave(field(n, "prompt"), "the placeholder {task_id}")
	}
}

// agent looks for one with the name that Kandev shows, or its first word: "Claude Code" is claude.
func (c *converter) agent(holder config.Node) string {
	profile := field(holder, "agent_profile")
	c.leaveRest(profile, " of the agent "+word(profile, "agent_name"), "agent_name")
	name := slug(word(profile, "agent_name"))
	for _, candidate := range append([]string{name}, strings.Split(name, "-")...) {
		if slices.Contains(c.agents, candidate) {
			return candidate
		}
	}
	if name != "" {
		c.leave(profile, "the agent %s", word(profile, "agent_name"))
	}
	return ""
}

// actions converts a trigger's. Kandev settles the context before it starts an agent, and
// makes only the first move, whatever their order.
func (c *converter) actions(s *Step, trigger string, list config.Node) []Action {
	var fresh, start, move []Action
	for _, n := range list.Children {
		kind, settings := word(n, "type"), field(n, "config")
		c.leaveRest(settings, fmt.Sprintf(" of %s in %s", kind, s.Name), "step_position", "mode", "requires_approval")
		switch to := strings.TrimPrefix(kind, "move_to_"); {
		case kind == "reset_agent_context" && trigger == "on_enter":
			fresh = []Action{{Kind: FreshContext}}
		case kind == "auto_start_agent" && (trigger == "on_enter" || trigger == "on_children_completed"):
			start = []Action{{Kind: StartAgent}}
		case kind == "enable_plan_mode", kind == "set_session_mode" && word(settings, "mode") == "plan":
			s.Mode = "plan"
		case kind == "disable_plan_mode": // A mode ends with its step.
		case to != kind && move == nil && trigger != "on_exit":
			move = c.move(s, trigger, n, to)
		default:
			c.leave(n, "%s in %s", strings.TrimSpace(kind+" "+word(settings, "mode")), s.Name)
		}
	}
	return slices.Concat(fresh, start, move)
}

func (c *converter) move(s *Step, trigger string, n config.Node, to string) []Action {
	settings := field(n, "config")
	if to == "step" {
		to = c.stepAt(settings, "step_position")
	}
	_, leads := c.Destination(s.Name, to)
	// A move that has a condition must not be made without one.
	isGuarded := c.flag(settings, "requires_approval") || field(settings, "if").Shape != config.Null || field(settings, "wait_for_quorum").Shape != config.Null
	switch {
	case !leads, isGuarded && trigger == "on_turn_start":
		c.leave(n, "%s in %s", word(n, "type"), s.Name)
		return nil
	case isGuarded:
		return []Action{{Kind: Approval}, {Move, to}}
	}
	return []Action{{Move, to}}
}
