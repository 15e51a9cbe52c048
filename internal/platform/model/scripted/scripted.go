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

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

// A Provider replays one script.
type Provider struct{ steps []step }

type step struct {
	Thinking string `yaml:"thinking"`
	Text     string `yaml:"text"`
	Calls    []call `yaml:"calls"`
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
		for _, c := range s.Calls {
			if c.Name == "" {
				return nil, fmt.Errorf("step %d has a call with no name", i+1)
			}
		}
	}
	return &p, nil
}

// Stream implements model.Provider.
func (p *Provider) Stream(_ context.Context, req model.Request, draft *model.Draft) error {
	answered := 0
	for _, m := range req.Messages {
		if m.Role == model.Assistant {
			answered++
		}
	}
	if answered >= len(p.steps) {
		return &model.Failure{
			Message: "the script ends after " + text.Count(len(p.steps), "step"), Final: true,
			Advice: "Add a step for each answer that the session needs.",
		}
	}
	s := p.steps[answered]
	draft.Write(model.ThinkingPart, s.Thinking)
	draft.Write(model.TextPart, s.Text)
	for _, c := range s.Calls {
		block := draft.Open(model.CallPart)
		block.Name = c.Name
		block.Write(string(c.Arguments))
	}
	return nil
}
