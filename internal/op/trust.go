package op

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"reeve/internal/agent/builtin"
	"reeve/internal/guard/access"
	"reeve/internal/guard/trust"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/workflow"
)

// TrustInput says what to do about a repository.
type TrustInput struct {
	Dir    string `json:"dir" cli:"dir"`
	Show   bool   `json:"show" doc:"only show what there is to trust"`
	Revoke bool   `json:"revoke" doc:"take the trust back"`
	// Digest, if set, is that of the offer which the person was shown.
	Digest string `json:"digest" cli:"-"`
}

// A Trust is what a repository asks to be trusted with, and whether it is.
type Trust struct {
	Root string `json:"root"`
	config.Offer
	// Flows are what the offer's workflow files define.
	Flows []workflow.Definition `json:"flows,omitempty"`
	// Instructions is set if there is an AGENTS.md, which auto mode then goes by.
	Instructions bool `json:"instructions"`
	agentsIn     string
}

// A Term is one thing that trust lets count. One that is Under belongs to the agent or workflow before it.
type Term struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Under bool   `json:"under,omitempty"`
}

// Terms lists what a person must see before they trust, the same on every surface.
func (t Trust) Terms() (terms []Term) {
	under := false
	add := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				terms = append(terms, Term{name, value, under})
			}
		}
	}
	add("allow", t.Allow...)
	add("check", t.Verify...)
	add("set-up", t.Setup)
	add("clean-up", t.Cleanup)
	add("serve", t.Serve)
	add("executor", t.Executor)
	add("skills", strings.Join(t.Skills, ", "))
	for _, h := range t.Hooks {
		add("hook", h.String())
	}
	under = true
	for _, a := range t.Agents {
		terms = append(terms, Term{Name: "agent", Value: a.Name + ", with the instructions in its file under " + cmp.Or(t.agentsIn, ".reeve/agents")})
		add("runs", a.Command)
		add("profile", a.Profile)
		add("env", a.Env...)
		add("host", a.Hosts...)
		add("port", strings.Trim(fmt.Sprint(a.Ports), "[]"))
		add("kept in", a.AgentMode)
		add("then", a.FallbackAgents...)
		add("model", append([]string{a.Model}, a.FallbackModels...)...)
		add("mode", a.Permissions.Mode)
		add("allow", a.Permissions.Allow...)
	}
	for _, d := range t.Flows {
		what := d.Name + ", with the prompts in " + d.File
		if d.Problem != "" {
			what += " · broken"
		}
		terms = append(terms, Term{Name: "workflow", Value: what})
		add("agent", d.Agent)
		for _, step := range d.Steps {
			add("agent", step.Agent)
			add("check", step.Verify...)
			add("runs", step.Commands()...)
			if step.Does(workflow.Land) {
				add("lands", "by itself, in "+step.Name)
			}
		}
	}
	terms = append(terms, automationTerms(t.Automations)...)
	for _, s := range t.MCP {
		terms = append(terms, mcpTerms(s)...)
	}
	if t.Instructions {
		terms = append(terms, Term{Name: "auto", Value: "goes by AGENTS.md as it is at the time of trusting"})
	}
	return terms
}

// TrustWorkspace accepts a repository's settings as they are now.
func TrustWorkspace() Op[TrustInput, Trust] {
	return define((*Node).trustWorkspace, Spec{
		Name: "trust", Summary: "Trust this repository's allow rules, checks, set-up, hooks, agents, workflows, automations and MCP servers, as they are now",
		Route: "POST /v1/trust", Scope: access.Approve,
	})
}

func (n *Node) trustWorkspace(ctx context.Context, in TrustInput) (Trust, error) {
	if in.Revoke && !in.Show {
		root := workspaceRoot(in.Dir)
		return Trust{Root: root}, n.write(ctx, func(tx *store.Tx) error { return trust.Set(tx, root, trust.Record{}) })
	}
	w, err := n.site(ctx, in.Dir)
	if err != nil {
		return Trust{}, err
	}
	record := trust.Record{Digest: w.settings.Offer.Digest(), Instructions: builtin.ReadInstructions(w.root)}
	t := w.offered(record.Instructions)
	switch {
	case in.Show:
		return t, nil
	case in.Digest != "" && in.Digest != record.Digest:
		return t, hint.Invalidf("the settings have changed since they were shown")
	}
	t.Trusted = true
	return t, n.write(ctx, func(tx *store.Tx) error { return trust.Set(tx, w.root, record) })
}

func (w site) offered(instructions string) Trust {
	return Trust{w.root, w.settings.Offer, workflow.FromFiles(w.settings.Offer.Workflows), instructions != "", ""}
}
