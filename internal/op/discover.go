package op

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"

	"reeve/internal/agent/builtin"
	"reeve/internal/agent/cell"
	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/git"
	"reeve/internal/platform/model/connect"
	"reeve/internal/work/verify"
)

func discoveryOps() []Operation { return []Operation{Discover(), InspectFolder(), Use()} }

// A Discovery is what this machine has to do work with.
type Discovery struct {
	Agent     string                 `json:"agent" doc:"the one that new tasks get"`
	Model     string                 `json:"model,omitempty" doc:"the one that the settings name"`
	Agents    []FoundAgent           `json:"agents" doc:"the other makers' agents that are installed"`
	Providers []connect.ProviderInfo `json:"providers" doc:"those whose key is in the environment or the vault"`
	Servers   []connect.LocalServer  `json:"servers" doc:"the local model servers that answered"`
}

// A FoundAgent is an agent whose program is on this machine.
type FoundAgent struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Program     string   `json:"program"`
	HasLogin    bool     `json:"has_login" doc:"whether a login of its own was found, which may have expired"`
	NeedsLogin  bool     `json:"needs_login" doc:"whether it needs a login or a key, and has neither"`
	Keys        []string `json:"keys,omitempty" doc:"the variables that it is given in place of a login"`
}

// Discover looks for agents, keys and local models. It starts no program, and calls no model.
func Discover() Op[struct{}, Discovery] {
	return define((*Node).discover, Spec{
		Name: "discover", Summary: "Find the agents, keys and local models on this machine", Route: "GET /v1/discovery", Scope: access.Run,
	})
}

func (n *Node) discover(ctx context.Context, _ struct{}) (d Discovery, err error) {
	settings, keys, err := n.keyedSettings(ctx)
	if err != nil {
		return d, err
	}
	d = Discovery{Agent: cmp.Or(settings.Board.Agent, config.BuiltinAgent), Model: settings.Model}
	d.Providers = slices.DeleteFunc(n.providers(settings, keys), func(p connect.ProviderInfo) bool { return !p.KeySet })
	if d.Agents, err = n.installedAgents(ctx, settings, keys); err != nil {
		return d, err
	}
	d.Servers, err = connect.Local(ctx, settings.Providers, keys.getenv)
	return d, err
}

func (n *Node) installedAgents(ctx context.Context, settings config.Settings, keys secrets) ([]FoundAgent, error) {
	agents, err := n.toCheck(ctx, settings, "")
	found := []FoundAgent{}
	for _, a := range agents {
		spec, err := cell.NewSpec(a.Agent, settings, n.Home.Data, keys.getenv)
		// Finding Reeve itself is no help to someone who has yet to give it a model.
		if program, _ := spec.Program(); err == nil && program != "" && (a.Name != "reeve" || a.Source != roster.Builtin) {
			found = append(found, FoundAgent{a.Name, a.Description, program, spec.SignedIn(), spec.LacksLogin(), spec.Keys()})
		}
	}
	return found, err
}

// An Inspection is what a person should know of a folder before work starts there.
type Inspection struct {
	Trust
	Repository bool `json:"repository" doc:"whether it is a git repository"`
	// Digest is for TrustInput.
	Digest    string   `json:"digest" doc:"give this to trust, which then refuses settings that have changed"`
	Changed   bool     `json:"changed,omitempty" doc:"whether it was trusted, and has changed since"`
	Checks    []string `json:"checks" doc:"those that a task gets if it names none"`
	Suggested string   `json:"suggested_check,omitempty" doc:"the command that most likely tests it, going by its files"`
}

// InspectFolder describes a workspace, a folder, or with neither the one that Reeve was started in.
func InspectFolder() Op[Within, Inspection] {
	return define((*Node).inspectFolder, Spec{
		Name: "workspace inspect", Summary: "Show a folder's checks, a likely one, and what there is to trust",
		Route: "GET /v1/inspection", Scope: access.Read,
	})
}

func (n *Node) inspectFolder(ctx context.Context, in Within) (i Inspection, err error) {
	if in == (Within{}) {
		if in.Dir, err = os.Getwd(); err != nil {
			return i, err
		}
	}
	root, err := n.rootOf(ctx, in)
	if err != nil {
		return i, err
	}
	w, err := n.site(ctx, root)
	if err != nil {
		return i, err
	}
	i = Inspection{
		Trust: w.offered(builtin.ReadInstructions(w.root)), Digest: w.settings.Offer.Digest(),
		Checks: append([]string{}, w.settings.Verify...), Suggested: verify.Suggest(w.root),
	}
	_, i.Repository = git.Root(w.root)
	i.Changed = w.trusted.Digest != "" && w.trusted.Digest != i.Digest
	i.Trusted = w.trusted.Digest == i.Digest
	// One who may trust a folder must see exactly what it would run.
	if access.From(ctx).Need(access.Approve) == nil {
		return i, nil
	}
	keys, err := n.secrets(ctx, w.settings)
	data, errJSON := json.Marshal(i)
	if err = cmp.Or(err, errJSON); err != nil {
		return Inspection{}, err
	}
	var masked Inspection
	err = json.Unmarshal(keys.masker.MaskJSON(data, false), &masked)
	return masked, err
}
