package goal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/shape"
	"reeve/internal/platform/text"
)

// The limits of a plan's parts.
const (
	maxTerms = 20   // checks, criteria or globs, of the goal or of a task
	maxTerm  = 2000 // bytes
	maxKey   = 40
	maxTitle = 200
)

// Bounds are what a plan must keep to.
type Bounds struct {
	// Intake is set if it is not the plan's to choose.
	Intake Intake
	// Contract is what the goal is held to already. The plan may add to it, unless it is Agreed.
	Contract Contract
	Agreed   bool
	// Firm is set if a person has given criteria, which an answer could not meet.
	Firm bool
	// Unbranched is set if the goal is in a plain folder, where tasks have no branch to land on.
	Unbranched bool
	// Finished are the tasks of earlier plans whose work is on the goal's branch.
	Finished []Piece
}

// Check returns the plan in its usual spelling, with the whole contract and each task
// behind those that it waits on. Its error names all that is wrong.
func (p Plan) Check(b Bounds) (_ Plan, err error) {
	if p.Intake, err = ParseIntake(string(cmp.Or(p.Intake, b.Intake))); err != nil {
		return p, err
	}
	if p.Contract = b.Contract.With(p.Contract); b.Agreed {
		p.Contract = b.Contract
	}
	data, _ := json.Marshal(p) // Its types can't fail.
	switch {
	case len(data) > shape.MaxValue:
		return p, fmt.Errorf("the plan is longer than %d KiB", shape.MaxValue>>10)
	case p.Intake == "" || b.Intake != "" && p.Intake != b.Intake:
		return p, fmt.Errorf("its intake must be %s", cmp.Or(b.Intake, "turn, task or plan"))
	case p.Intake != AsPlan && len(p.Tasks) > 0:
		return p, errors.New("only the intake plan has tasks")
	case p.Intake == AsTurn && b.Firm && b.Intake == "":
		return p, errors.New("the person has given criteria, so its intake must be task or plan")
	case p.Intake == AsTurn:
		return Plan{Intake: AsTurn, Summary: p.Summary}, nil
	case len(p.Terms()) == 0:
		return p, errors.New("it has no check and no criterion, so nothing could be proved")
	case p.Intake == AsPlan && b.Unbranched:
		return p, errors.New("the folder is no git repository, so its intake can't be plan")
	case p.Intake == AsPlan && (len(p.Tasks) == 0 || len(p.Tasks) > MaxTasks):
		return p, fmt.Errorf("a plan has from 1 to %d tasks, not %d", MaxTasks, len(p.Tasks))
	}
	errs := []error{p.Beyond(b.Contract).check("the goal")}
	p.Tasks = slices.Clone(p.Tasks)
	for i := range p.Tasks {
		errs = append(errs, p.Tasks[i].check(p.Terms(), slices.Concat(b.Finished, p.Tasks[:i])))
	}
	if err := errors.Join(errs...); err != nil || p.Intake == AsTask {
		return p, err
	}
	p.Tasks, err = order(p.Tasks, b.Finished)
	return p, errors.Join(err, covered(p.Terms(), slices.Concat(b.Finished, p.Tasks)))
}

func (c Contract) check(whose string) error {
	if max(len(c.Checks), len(c.Criteria), len(c.MayChange)) > maxTerms {
		return fmt.Errorf("%s takes at most %d checks, criteria and paths that may change", whose, maxTerms)
	}
	if slices.ContainsFunc(c.Terms(), func(s string) bool { return s == "" || len(s) > maxTerm }) {
		return fmt.Errorf("each check and criterion of %s must have from 1 to %d bytes", whose, maxTerm)
	}
	// A person approves what they see.
	if i := slices.IndexFunc(c.Checks, func(s string) bool { return text.Reveal(s) != s }); i >= 0 {
		return fmt.Errorf("the check %.80q of %s has characters that can't be seen", c.Checks[i], whose)
	}
	for _, glob := range c.MayChange {
		if _, err := config.ParseProtect(glob); err != nil {
			return err
		}
	}
	return nil
}

func (p *Piece) check(terms []string, earlier []Piece) error {
	p.Key, p.Title = strings.ToLower(strings.TrimSpace(p.Key)), strings.TrimSpace(text.Line(p.Title))
	p.Role, p.Description = cmp.Or(strings.ToLower(strings.TrimSpace(p.Role)), config.Worker), strings.TrimSpace(p.Description)
	p.After, p.Checks, p.Criteria, p.Covers = distinct(p.After), distinct(p.Checks), distinct(p.Criteria), distinct(p.Covers)
	for i := range p.After {
		p.After[i] = strings.ToLower(p.After[i])
	}
	own, stray := Contract{Checks: p.Checks, Criteria: p.Criteria}, slices.IndexFunc(p.Covers, func(s string) bool { return !slices.Contains(terms, s) })
	switch {
	case p.Key == "" || len(p.Key) > maxKey || strings.Trim(p.Key, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return fmt.Errorf(`a task's key is up to %d letters, digits, "-" and "_", not %.60q`, maxKey, p.Key)
	case find(earlier, p.Key) >= 0:
		return fmt.Errorf("the key %s is taken, by another task or a finished one", p.Key)
	case p.Title == "" || len(p.Title) > maxTitle:
		return fmt.Errorf("the title of %s must have from 1 to %d bytes", p.Key, maxTitle)
	case p.Role == config.Planner || !slices.Contains(config.Roles(), p.Role):
		return fmt.Errorf("the role of %s must be worker, tester or reviewer, not %.40q", p.Key, p.Role)
	case p.Role == config.Reviewer && len(own.Terms())+len(p.Covers) > 0:
		return fmt.Errorf("%s is a reviewer, which changes nothing: it has no checks or criteria, and covers none", p.Key)
	case p.Role != config.Reviewer && len(own.Terms()) == 0:
		return fmt.Errorf("%s has no check and no criterion, so nothing could be proved of it", p.Key)
	case stray >= 0:
		return fmt.Errorf("%s covers %.200q, which is not the exact text of a check or criterion of the goal", p.Key, p.Covers[stray])
	}
	if p.Output != "" {
		if _, err := shape.Parse(string(p.Output)); err != nil {
			return fmt.Errorf("the output of %s: %w", p.Key, err)
		}
	}
	return own.check(p.Key)
}

func find(pieces []Piece, key string) int {
	return slices.IndexFunc(pieces, func(p Piece) bool { return p.Key == key })
}

// order puts each task behind those that it waits on, and otherwise keeps their order.
func order(tasks, finished []Piece) (ordered []Piece, err error) {
	var visit func(key string, path []string) error
	visit = func(key string, path []string) error {
		i := find(tasks, key)
		switch at := slices.Index(path, key); {
		case find(ordered, key) >= 0, find(finished, key) >= 0:
			return nil
		case i < 0:
			return fmt.Errorf("%s waits on %.60q, which is no task's key", path[len(path)-1], key)
		case at >= 0:
			return fmt.Errorf("the tasks would wait on each other: %s", strings.Join(append(path[at:], key), " → "))
		}
		for _, needed := range tasks[i].After {
			if err := visit(needed, append(slices.Clone(path), key)); err != nil {
				return err
			}
		}
		ordered = append(ordered, tasks[i])
		return nil
	}
	for _, piece := range tasks {
		if err := visit(piece.Key, nil); err != nil {
			return tasks, err
		}
	}
	return ordered, nil
}

// covered names each of the goal's terms that no task works towards.
func covered(terms []string, tasks []Piece) (err error) {
	for _, term := range terms {
		if !slices.ContainsFunc(tasks, func(p Piece) bool { return slices.Contains(slices.Concat(p.Covers, p.Checks, p.Criteria), term) }) {
			err = errors.Join(err, fmt.Errorf("no task covers %.200q", term))
		}
	}
	return err
}
