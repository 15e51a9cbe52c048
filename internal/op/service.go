package op

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/platform/webhook"
	"reeve/internal/work/automation"
	"reeve/internal/work/forge"
	"reeve/internal/work/service"
	"reeve/internal/work/tie"
	"reeve/internal/work/worker"
)

func serviceOps() []Operation { return []Operation{ListForges(), OfferTask()} }

func (n *Node) directory(keys secrets) service.Directory {
	environ := n.Environ
	if n.isGuest() {
		environ = []string{} // With no PATH, neither gh nor glab is asked for its login.
	}
	return service.Directory{Pool: &n.services, Services: n.usableSettings().Services(), Getenv: keys.getenv, Environ: environ, Learn: keys.masker.Learn}
}

// reach returns the services, with a store that masks their tokens.
func (n *Node) reach(ctx context.Context) (service.Directory, *store.Store, error) {
	_, keys, err := n.keyedSettings(ctx)
	if err != nil {
		return service.Directory{}, nil, err
	}
	return n.directory(keys), n.Store.Masking(keys.masker), nil
}

// ForgesInput says where the person is.
type ForgesInput struct {
	Within
	Paging
}

// A Forge is a forge or a tracker, and whether it can be used.
type Forge struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	URL  string `json:"url"`
	// Problem says why there is no token.
	Problem string `json:"problem,omitempty"`
	// Repository is the workspace's, if that is kept here, and Account whom the token signs in as there.
	Repository string `json:"repository,omitempty"`
	Account    string `json:"account,omitempty"`
}

// ListForges lists the services, and signs in to the workspace's own.
func ListForges() Op[ForgesInput, Page[Forge]] {
	return define((*Node).listForges, Spec{
		Name: "forge list", Summary: "List the forges and trackers, and try this repository's", Route: "GET /v1/forges", Scope: access.Admin,
	})
}

func (n *Node) listForges(ctx context.Context, in ForgesInput) (p Page[Forge], err error) {
	d, _, errServices := n.reach(ctx)
	root, err := n.rootOf(ctx, in.Within)
	if err = cmp.Or(errServices, err); err != nil {
		return p, err
	}
	var home service.Home
	if root != "" {
		home, _ = d.HomeOf(ctx, root, service.Place{}) // It need not be at any.
	}
	var all []Forge
	for _, name := range slices.Sorted(maps.Keys(d.Services)) {
		s := d.Services[name]
		f := Forge{Name: name, Kind: s.Kind}
		address, err := forge.Service{Kind: forge.Kind(s.Kind), URL: s.BaseURL}.Address()
		if err == nil {
			f.URL = address.String()
			_, err = d.Token(ctx, name)
		}
		var c *service.Connection
		if home.Service == name {
			if f.Repository = home.Project; err == nil {
				c, err = d.Open(ctx, home.Place)
			}
		}
		if c != nil {
			f.Account, err = c.Me(ctx)
		}
		f.Problem = problemOf(err)
		all = append(all, f)
	}
	return pageOf(in.Paging, all, func(f Forge) string { return f.Name })
}

// ReceiveFromService takes a forge's or a tracker's webhook. That only has Reeve look there
// at once, so nothing in its body is believed.
func (n *Node) ReceiveFromService(ctx context.Context, in Delivery) (Received, error) {
	settings, keys, err := n.keyedSettings(ctx)
	s := settings.Services()[in.Name]
	if err != nil {
		return Received{}, err
	} else if s.SecretEnv == "" || keys.getenv(s.SecretEnv) == "" {
		return Received{}, webhook.ErrUnsigned()
	}
	id, err := forge.CheckDelivery(forge.Kind(s.Kind), keys.getenv(s.SecretEnv), in.Header, in.Body, time.Now())
	if err != nil {
		return Received{}, webhook.ErrUnsigned()
	}
	got := Received{Status: "duplicate"}
	err = n.Store.Write(ctx, func(tx *store.Tx) error {
		if first, err := tx.Claim("delivery "+in.Name, id, store.Request{Made: "a look"}); !first || err != nil {
			return err
		}
		got.Status = "accepted"
		return cmp.Or(automation.Hasten(tx, in.Name, forge.Kind(s.Kind).IsForge()), tie.Hasten(tx, in.Name), worker.Stir(tx))
	})
	return got, err
}

// problemOf words an error and its advice in one line, or is "".
func problemOf(err error) string {
	if err == nil {
		return ""
	}
	return text.Line(text.Dotted(err.Error(), hint.Of(err)))
}
