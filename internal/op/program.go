package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"reeve/internal/agent/cell"
	"reeve/internal/agent/profile"
	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// A ListedAgent is an agent, and whether its program is on this machine.
type ListedAgent struct {
	roster.Agent
	Installed *bool  `json:"installed,omitempty" doc:"whether its program was found; absent if only running it would tell"`
	Program   string `json:"program,omitempty" doc:"the file that it runs"`
	HasLogin  bool   `json:"has_login,omitempty" doc:"whether a login of its own was found, which may have expired"`
	// Models is empty until the agent has been checked.
	Models []string `json:"models,omitempty" doc:"the models that it offered when it was last checked"`
}

// listed looks at files, and starts nothing.
func (n *Node) listed(a roster.Agent, settings config.Settings) ListedAgent {
	if a.Driver == config.BuiltinAgent {
		return ListedAgent{Agent: a, Installed: new(true)}
	}
	spec, err := cell.NewSpec(a.Agent, settings, n.Home.Data, n.Getenv)
	l := ListedAgent{Agent: a, HasLogin: spec.SignedIn(), Models: spec.LastModels()}
	if program, known := spec.Program(); known || err != nil {
		l.Program, l.Installed = program, new(program != "" && err == nil)
	}
	return l
}

// profiled returns the spec of an agent that has a profile, and the person's own
// environment, for programs that are run on their behalf.
func (n *Node) profiled(ctx context.Context, name string) (spec cell.Spec, keys secrets, err error) {
	settings, err := n.userSettings()
	if err != nil {
		return spec, keys, err
	}
	a, err := roster.Find(n.Store.Read(ctx), settings, name)
	if err != nil {
		return spec, keys, err
	}
	if keys, err = n.secrets(ctx, settings); err != nil {
		return spec, keys, err
	}
	if spec, err = cell.NewSpec(a.Agent, settings, n.Home.Data, keys.getenv); err == nil && spec.Profile.Name == "" {
		err = hint.With(hint.Invalidf("the agent %s has no profile, which would say how", a.Name),
			"The profiles are %s. Reeve's own agent signs in with: reeve login", strings.Join(spec.Profiles.Names(), ", "))
	}
	return spec, keys, err
}

// InstallAgentInput names the agent to install.
type InstallAgentInput struct {
	AgentName
	// Starting, if set, is told of the command before it runs.
	Starting func(command string) `json:"-"`
}

// An Installation is a package in Reeve's home.
type Installation struct {
	Profile string `json:"profile"`
	Package string `json:"package"`
	Version string `json:"version"`
	Program string `json:"program"`
}

// InstallAgent installs the version of an agent that its profile pins, with the person's npm.
func InstallAgent() Op[InstallAgentInput, Installation] {
	return define((*Node).installAgent, Spec{Name: "agent install", Summary: "Install an agent into Reeve's home, with npm", Scope: access.Admin})
}

func (n *Node) installAgent(ctx context.Context, in InstallAgentInput) (Installation, error) {
	spec, keys, err := n.profiled(ctx, in.Name)
	if err != nil {
		return Installation{}, err
	}
	if in.Starting == nil {
		in.Starting = func(string) {}
	}
	p := spec.Profile
	if err := profile.Install(ctx, spec.Data, p, n.Getenv("PATH"), keys.unconfined, in.Starting); err != nil {
		// npm's complaints can hold a registry's login.
		if masked := keys.masker.Mask(err.Error()); masked != err.Error() {
			err = errors.New(masked)
		}
		return Installation{}, err
	}
	spec.Agent.Command = p.Command
	program, _ := spec.Program()
	if !strings.HasPrefix(program, profile.Dir(spec.Data, p)+"/") {
		return Installation{}, hint.With(fmt.Errorf("%s is installed, but has no program for the command %q", p.Package, p.Command),
			"Check the package and the command in %s.", cmp.Or(p.File, "its profile"))
	}
	return Installation{p.Name, p.Package, p.Version, program}, nil
}

// LoginAgentInput names the agent to sign in to.
type LoginAgentInput struct {
	AgentName
	// Attach gives the sign-in's command its input and output.
	Attach func(cmd *exec.Cmd, command string) `json:"-"`
}

// A SignedIn says whether a login was found afterwards.
type SignedIn struct {
	Profile  string `json:"profile"`
	HasLogin bool   `json:"has_login"`
}

// LoginAgent runs an agent's own sign-in as the person would: unconfined, on their own
// files, and away from any repository.
func LoginAgent() Op[LoginAgentInput, SignedIn] {
	return define((*Node).loginAgent, Spec{Name: "agent login", Summary: "Sign in to an agent, by its own sign-in", Scope: access.Admin})
}

func (n *Node) loginAgent(ctx context.Context, in LoginAgentInput) (SignedIn, error) {
	spec, keys, err := n.profiled(ctx, in.Name)
	if err != nil {
		return SignedIn{}, err
	}
	p := spec.Profile
	if p.Login.Command == "" {
		return SignedIn{}, hint.With(hint.Invalidf("the profile %s has no login.command", p.Name), "Sign in with the agent itself.")
	}
	spec.Agent.Command = p.Command
	if err := spec.Installed(); err != nil {
		return SignedIn{}, err
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", p.Login.Command)
	// Given a key, some agents offer no sign-in.
	cmd.Dir, cmd.Env = "/", append(slices.DeleteFunc(slices.Clone(keys.unconfined), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(p.Keys, name)
	}), "PATH="+spec.Path())
	if in.Attach != nil {
		in.Attach(cmd, p.Login.Command)
	}
	if err := cmd.Run(); err != nil {
		return SignedIn{}, fmt.Errorf("%s: %w", p.Login.Command, cmp.Or(context.Cause(ctx), err))
	}
	return SignedIn{p.Name, spec.SignedIn()}, nil
}
