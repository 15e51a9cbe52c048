package op

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"reeve/internal/agent/fetch"
	"reeve/internal/agent/session"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/model/connect"
)

// The list prices of one search, in US dollars.
const braveFee, providerFee = 0.005, 0.01

// A searcher is an engine, and what it charges.
type searcher struct {
	url    string
	search func(ctx context.Context, way http.RoundTripper, query string) (string, model.Usage, error)
	// spec names who is paid, and prices the tokens: likely ones, before a search.
	spec   model.Spec
	likely model.Usage
	fee    float64
}

func openSearcher(ctx context.Context, settings config.Settings, keys secrets, agentModel string) (searcher, error) {
	set := settings.WebSearch
	var engine fetch.Engine
	var fee float64
	switch variable := cmp.Or(set.APIKeyEnv, "BRAVE_API_KEY"); {
	case set.Engine == "provider":
		s, err := connect.OpenSearcher(ctx, cmp.Or(set.Model, agentModel), settings.Providers, keys.getenv)
		search := func(ctx context.Context, _ http.RoundTripper, query string) (string, model.Usage, error) {
			return s.Search(ctx, query)
		}
		return searcher{s.URL, search, s.Spec, s.Likely(), *cmp.Or(set.Fee, new(providerFee))}, err
	case set.Engine == "brave" && keys.getenv(variable) == "":
		return searcher{}, hint.With(hint.Invalidf("Brave's key, %s, is not set", variable), "Store it with: reeve secret set %s", variable)
	case set.Engine == "brave":
		keys.masker.Learn(keys.getenv(variable))
		engine, fee = fetch.Brave(set.BaseURL, keys.getenv(variable)), braveFee
	case set.BaseURL == "":
		return searcher{}, hint.With(hint.Invalidf("SearXNG's address is not set"), "Set web_search.base_url.")
	default:
		engine = fetch.SearXNG(set.BaseURL)
	}
	search := func(ctx context.Context, way http.RoundTripper, query string) (string, model.Usage, error) {
		found, err := engine.Search(ctx, way, query)
		return found, model.Usage{}, err
	}
	return searcher{url: engine.URL, search: search, spec: model.Spec{Name: set.Engine + "/search", Price: &model.Price{}}, fee: *cmp.Or(set.Fee, &fee)}, nil
}

// receipt is for a search that took some tokens.
func (s searcher) receipt(used model.Usage) model.Receipt {
	r := model.Receipt{Model: s.spec.Name, Attempt: 1, Usage: used, CostUSD: s.spec.Price.Cost(used)}
	if r.CostUSD != nil {
		*r.CostUSD += s.fee
	}
	return r
}

// searchEngine holds each search that costs anything to the run's caps and budgets.
func (o outfitter) searchEngine(ctx context.Context) (fetch.Engine, error) {
	s, err := openSearcher(ctx, o.ws.settings, o.keys, o.client.Name())
	if err == nil && s.spec.Price == nil {
		err = meterable([]string{s.spec.Name}, o.run.Caps)
	}
	return fetch.Engine{URL: s.url, Search: func(ctx context.Context, way http.RoundTripper, query string) (string, error) {
		quote := model.Quote{Estimate: s.receipt(s.likely)}
		if cost := quote.Estimate.CostUSD; cost != nil && *cost == 0 {
			found, _, err := s.search(ctx, way, query)
			return found, err
		} else if cost != nil {
			quote.Least, quote.Most = *cost, *cost
		}
		meter, began := session.Meter{Runner: o.runner, Budget: o.gate.Budget, Purpose: "web search"}, time.Now()
		if _, err := meter.Attempting(ctx, quote); err != nil {
			return "", err
		}
		found, used, err := s.search(ctx, way, query)
		receipt := s.receipt(used)
		// An engine does not charge for a search that it refuses.
		if receipt.DurationMS = time.Since(began).Milliseconds(); err != nil && used == (model.Usage{}) {
			receipt.CostUSD = new(0.0)
		}
		return found, errors.Join(err, meter.Charge(context.WithoutCancel(ctx), receipt))
	}}, err
}

func (n *Node) trySearch(ctx context.Context, settings config.Settings) (set bool, err error) {
	if settings.WebSearch.Engine == "" {
		return false, nil
	}
	keys, err := n.secrets(ctx, settings)
	if err == nil {
		_, err = openSearcher(ctx, settings, keys, settings.Model)
	}
	return true, err
}
