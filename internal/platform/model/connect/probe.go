package connect

import (
	"context"
	"errors"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/catalog"
)

const (
	// probeOutput leaves room for a model that can't be kept from thinking.
	probeOutput   = 256
	probePatience = time.Minute
)

// A Probe is how one small call went.
type Probe struct {
	OK     bool   `json:"ok"`
	Model  string `json:"model"`
	Error  string `json:"error,omitempty"`
	Advice string `json:"advice,omitempty"`
	// Receipt is that of the call, if it was answered.
	Receipt *model.Receipt `json:"receipt,omitempty"`
}

// Try makes one small call, with no retry, to a provider's model: for the id "",
// the one that the settings name or that it has by default. Its error is for a
// call that could not be made.
func Try(ctx context.Context, provider, id string, settings config.Settings, getenv func(string) string) (Probe, error) {
	o := opener{choice: Choice{Thinking: string(model.Off)}, providers: settings.Providers, getenv: getenv}
	provider, err := o.pick(provider)
	if err != nil {
		return Probe{}, err
	}
	if id == "" {
		if id, err = o.usual(ctx, provider, settings); err != nil {
			return Probe{}, err
		}
	}
	endpoint, err := o.endpoint(ctx, provider+"/"+id)
	if err != nil {
		return Probe{}, hint.Invalid(err)
	}
	endpoint.Retries = 0
	ctx, cancel := context.WithTimeoutCause(ctx, probePatience, errors.New("there was no answer within a minute"))
	defer cancel()
	response, err := model.NewClient(endpoint).Complete(ctx, model.Request{
		MaxOutput: probeOutput,
		Messages:  []model.Message{{Role: model.User, Parts: []model.Part{{Kind: model.TextPart, Text: "Answer with the word OK."}}}},
	}, unobserved{})
	probe := Probe{OK: err == nil, Model: endpoint.Name, Advice: hint.Of(err)}
	if probe.OK {
		probe.Receipt = &response.Receipt
	} else {
		probe.Error = err.Error()
	}
	return probe, nil
}

func (o opener) usual(ctx context.Context, provider string, settings config.Settings) (string, error) {
	if ids := namedIn(settings, provider); len(ids) > 0 {
		return ids[0], nil
	}
	if id := catalog.Default(o.apiOf(provider)); id != "" {
		return id, nil
	}
	if known := o.models(ctx, provider, settings); len(known) > 0 {
		return known[0].Name[len(provider)+1:], nil
	}
	return "", hint.With(hint.Invalidf("no model of %s is known", provider), "Give one's id with --model.")
}

type unobserved struct{}

func (unobserved) Attempting(context.Context, model.Quote) (float64, error) { return 0, nil }
func (unobserved) Failed(context.Context, model.Receipt) error              { return nil }
func (unobserved) Streamed(model.Delta)                                     {}
