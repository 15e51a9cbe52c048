package external

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// models returns the agent's model, and those that it could use.
func (s *settings) models() (current string, all []choice) {
	if o := s.option("model"); o != nil {
		return o.current(), o.choices()
	}
	for _, m := range s.Models.AvailableModels {
		all = append(all, choice{Value: m.ModelID, Name: m.Name})
	}
	return s.Models.CurrentModelID, all
}

func values(choices []choice) (ids []string) {
	for _, c := range choices {
		ids = append(ids, c.Value)
	}
	return ids
}

// chooseModel has the agent use a model, which it knows by that id or that name.
func (p *process) chooseModel(ctx context.Context, want string) (note string, err error) {
	current, all := p.models()
	i := slices.Index(values(all), want)
	if i < 0 {
		i = slices.IndexFunc(all, func(c choice) bool { return strings.EqualFold(c.Value, want) || strings.EqualFold(c.Name, want) })
	}
	switch {
	case want == "" || want == current:
		return "", nil
	case len(all) == 0:
		return fmt.Sprintf("The agent offers no choice of model, so it uses its own and not %s.", want), nil
	case i < 0:
		return "", hint.Invalidf("the agent has no model %q. %s", want, strings.TrimSuffix(p.listed("models", values(all)), "."))
	}
	id := all[i].Value
	if o := p.option("model"); o != nil {
		err = p.setOption(ctx, *o, id)
	} else {
		p.Models.CurrentModelID = id
		_, err = p.call(ctx, p.patience.Mode, "session/set_model", map[string]string{"sessionId": p.SessionID, "modelId": id})
	}
	return "", p.explain("use the model "+id, err)
}
