package op

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/cell"
	"reeve/internal/agent/script"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
)

// A hire is what will do a run's turns. Making one starts nothing.
type hire struct {
	// model is empty for an agent that uses its own.
	model string
	// unpriced names what the run will use whose cost can't be known.
	unpriced []string
	// client is nil unless Reeve calls the model itself.
	client *model.Client
	driver func(outfitter, *kit) session.Driver
}

// window is the size of the model's context, or 0 if that is unknown.
func (h hire) window() int {
	if h.client == nil {
		return 0
	}
	return h.client.Window()
}

func (l *launch) hire(ctx context.Context) (hire, error) {
	spec, err := cell.NewSpec(l.pin.Agent, l.ws.settings, l.Home.Data, l.keys.getenv)
	if err != nil {
		return hire{}, err
	}
	l.notes = spec.Notes(l.ws.root)
	forCounsel := l.pin.Driver == config.ScriptDriver && (len(l.Criteria) > 0 || l.Persist)
	if l.pin.Driver != config.BuiltinAgent && (l.BaseURL != "" && !forCounsel || len(l.in.Fallbacks) > 0) {
		return hire{}, hint.With(hint.Invalidf("--base-url and --fallback-model are for Reeve's own agent, and %s calls its model itself", l.pin.Name),
			"Set its address in a variable that its profile names.")
	}
	switch l.pin.Driver {
	case config.BuiltinAgent:
		return l.hireBuiltin(ctx)
	case config.ACPDriver:
		return l.hireExternal(spec), nil
	case config.ScriptDriver:
		return hire{unpriced: []string{"a script"}, driver: func(outfitter, *kit) session.Driver {
			return &script.Driver{Spec: spec}
		}}, nil
	}
	return hire{}, hint.Invalidf("this version has no driver %q", l.pin.Driver)
}

// unfit is an agent that can't be hired, for a run that is not to need one.
type unfit struct{ why error }

func (u unfit) Turn(context.Context, session.Input, session.Host) (string, error) { return "", u.why }

func unfitHire(why error) hire {
	return hire{driver: func(outfitter, *kit) session.Driver { return unfit{why} }}
}

func (l *launch) hireBuiltin(ctx context.Context) (hire, error) {
	client, err := l.connect(ctx)
	if err != nil {
		return hire{}, err
	}
	summariser := client
	if name := l.ws.settings.SummaryModel; name != "" {
		if summariser, err = connect.Open(ctx, connect.Choice{Model: name}, l.ws.settings.Providers, l.keys.getenv); err != nil {
			return hire{}, fmt.Errorf("summary_model: %w", err)
		}
	}
	return hire{client.Name(), union(client.Unpriced(), summariser.Unpriced()), client, func(_ outfitter, k *kit) session.Driver {
		return &builtin.Driver{
			Model: client, Summariser: summariser, UserDir: l.Home.Config, Instructions: l.pin.Instructions, Tools: l.pin.Tools, Extensions: k.Extensions,
			Aloof: l.isJudge(),
		}
	}}, nil
}

// model names the run's model, or is "" if one has to be looked for.
func (l *launch) model() string {
	if l.pin.Driver != config.BuiltinAgent {
		return cmp.Or(l.Model, l.pin.Model)
	}
	if l.session.Agent != l.pin.Name {
		return cmp.Or(l.Model, l.ws.settings.Model)
	}
	return cmp.Or(l.Model, l.ws.settings.Model, l.session.Model)
}

func (l *launch) connect(ctx context.Context) (*model.Client, error) {
	commanded, err := l.commandModel(ctx)
	if err != nil {
		return nil, err
	}
	choice := connect.Choice{
		Model: cmp.Or(commanded, l.model()), BaseURL: l.BaseURL,
		Thinking: cmp.Or(l.Thinking, l.pin.Thinking), Fallbacks: orElse(l.Fallbacks, l.ws.settings.FallbackModels),
	}
	client, err := connect.Open(ctx, choice, l.ws.settings.Providers, l.keys.getenv)
	if err != nil && l.keys.locked != nil {
		err = fmt.Errorf("%w (and %w)", err, l.keys.locked)
	}
	// A base URL is kept with its model, so that it never comes to serve another.
	if err == nil && l.BaseURL != "" {
		l.Model = client.Name()
	}
	return client, err
}

// successors lists the agents that may still take this piece of work over, in order.
func (l *launch) successors() (names []string) {
	for _, name := range slices.Concat(l.FallbackAgents, l.Line, l.pin.FallbackAgents) {
		same := func(other string) bool { return strings.EqualFold(other, name) }
		if !same(l.pin.Name) && !slices.ContainsFunc(l.Tried, same) && !slices.ContainsFunc(names, same) {
			names = append(names, name)
		}
	}
	return names
}

// successor returns the launch by which this run goes on: with the next agent, or else
// with the same under the session's new options.
func (l *launch) successor(ctx context.Context, handsOff bool) (*launch, error) {
	next := &launch{Node: l.Node, session: l.session, progress: l.progress, shift: l.shift, task: l.task, in: l.in, takesOver: &l.succession}
	next.in.Prompt, next.in.Once, next.in.Options = "", Once{}, Options{}
	if names := l.successors(); handsOff {
		next.in.Agent = names[0]
		next.takesOver = &succession{Line: names[1:], Tried: append(slices.Clone(l.Tried), l.pin.Name), AttemptsBefore: l.progress.Attempts()}
	}
	var err error
	if next.session, err = session.Find(l.Store.Read(ctx), l.session.ID); err != nil {
		return nil, err
	}
	return next, next.look(ctx)
}
