// Package scripted is a model that replays a file, for demos and tests. It
// keeps no state: the number of answers in a request picks the next step, so a
// script goes on where it was after a session is resumed.
package scripted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// A Provider replays one script.
type Provider struct {
	// Pace is how long each word takes to arrive. At 0 an answer comes whole.
	Pace  time.Duration
	steps []step
}

type step struct {
	Thinking string `yaml:"thinking"`
	Text     string `yaml:"text"`
	Calls    []call `yaml:"calls"`
	// Repeat makes the last step the answer to all that comes after it too.
	Repeat bool `yaml:"repeat"`
}

type call struct {
	Name      string    `yaml:"name"`
	Arguments arguments `yaml:"arguments"`
}

// arguments is JSON text. A script gives it as a mapping, or as a string to be
// taken as the model's own words, mistakes and all.
type arguments string

func (a *arguments) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode((*string)(a))
	}
	var object map[string]any
	if err := node.Decode(&object); err != nil {
		return err
	}
	data, err := json.Marshal(object)
	if err != nil {
		return fmt.Errorf("line %d: the arguments are not JSON: %w", node.Line, err)
	}
	*a = arguments(data)
	return nil
}

// New reads a script: a list of steps, in YAML or JSON.
func New(script []byte) (*Provider, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text.Decode(script)))
	decoder.KnownFields(true)
	var p Provider
	if err := decoder.Decode(&p.steps); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.New(text.Line(err.Error()))
	}
	if len(p.steps) == 0 {
		return nil, errors.New("the script has no steps")
	}
	for i, s := range p.steps {
		if strings.TrimSpace(s.Text) == "" && len(s.Calls) == 0 {
			return nil, fmt.Errorf("step %d has neither text nor calls", i+1)
		}
		if s.Repeat && i < len(p.steps)-1 {
			return nil, fmt.Errorf("step %d repeats, and only the last one can", i+1)
		}
		for _, c := range s.Calls {
			if c.Name == "" {
				return nil, fmt.Errorf("step %d has a call with no name", i+1)
			}
		}
	}
	return &p, nil
}

// Stream implements model.Provider.
func (p *Provider) Stream(ctx context.Context, req model.Request, draft *model.Draft) error {
	answered := 0
	for _, m := range req.Messages {
		if m.Role == model.Assistant {
			answered++
		}
	}
	if last := len(p.steps) - 1; p.steps[last].Repeat {
		answered = min(answered, last)
	}
	if answered >= len(p.steps) {
		return &model.Failure{
			Message: "the script ends after " + text.Count(len(p.steps), "step"), Final: true,
			Advice: "Add a step for each answer that the session needs.",
		}
	}
	s := p.steps[answered]
	p.say(ctx, s.Thinking, func(word string) { draft.Write(model.ThinkingPart, word) })
	p.say(ctx, s.Text, func(word string) { draft.Write(model.TextPart, word) })
	for _, c := range s.Calls {
		block := draft.Open(model.CallPart)
		block.Name = c.Name
		p.say(ctx, string(c.Arguments), block.Write)
	}
	return ctx.Err()
}

// say writes words at the provider's pace, until ctx ends.
func (p *Provider) say(ctx context.Context, words string, write func(string)) {
	if p.Pace <= 0 {
		write(words)
		return
	}
	for word := range strings.SplitAfterSeq(words, " ") {
		select {
		case <-ctx.Done():
			return
		case <-time.After(p.Pace):
			write(word)
		}
	}
}
