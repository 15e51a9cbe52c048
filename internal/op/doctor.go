package op

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/config"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
	"reeve/internal/platform/text"
)

// Health says how a part stands.
type Health string

// The states of health.
const (
	Sound  Health = "ok"
	Weak   Health = "warning"
	Broken Health = "failed"
)

// A Finding is the state of one thing that Reeve needs.
type Finding struct {
	Name   string `json:"name"`
	Status Health `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// DoctorInput says where to look.
type DoctorInput struct {
	Dir string `json:"dir" cli:"dir"`
	// Unopened is why the node has no store, if it has none.
	Unopened error `json:"-"`
}

// Doctor examines the machine and the settings. It calls no model.
func Doctor() Op[DoctorInput, []Finding] {
	return define((*Node).doctor, Spec{
		Name: "doctor", Summary: "Check git, the sandbox, providers, settings and the home",
		Route: "GET /v1/doctor", Scope: access.Admin,
	})
}

func (n *Node) doctor(ctx context.Context, in DoctorInput) ([]Finding, error) {
	return n.examine(ctx, in, false), nil
}

// Repair is Doctor, after it has mended what can be mended safely.
func Repair() Op[DoctorInput, []Finding] {
	repair := func(n *Node, ctx context.Context, in DoctorInput) ([]Finding, error) {
		if in.Unopened != nil {
			return nil, in.Unopened
		}
		return n.examine(ctx, in, true), nil
	}
	return define(repair, Spec{
		Name: "doctor repair", Summary: "Mend what can be mended safely", Route: "POST /v1/doctor/repair", Scope: access.Admin,
	})
}

func (n *Node) examine(ctx context.Context, in DoctorInput, repair bool) []Finding {
	var ofHome []Finding
	if in.Unopened == nil {
		ofHome = n.examineHome(ctx, repair)
	}
	settings, ofSettings := n.examineSettings(ctx, in)
	return append([]Finding{
		examineGit(ctx),
		examineSandbox(ctx, settings),
		n.examineProviders(ctx, settings),
		n.examineTools(ctx, settings),
		ofSettings,
		n.examineDatabase(ctx, in.Unopened),
	}, ofHome...)
}

func found(name, detail string, err error) Finding {
	if err != nil {
		return Finding{name, Broken, err.Error(), hint.Of(err)}
	}
	return Finding{Name: name, Status: Sound, Detail: detail}
}

func examineGit(ctx context.Context) Finding {
	version, err := git.Version(ctx)
	if old := git.CanMerge(version); err == nil && old != nil {
		return Finding{"git", Weak, old.Error(), hint.Of(old)}
	}
	return found("git", version, err)
}

func examineSandbox(ctx context.Context, settings config.Settings) Finding {
	s := sandbox.Probe(ctx, sandbox.Level(settings.Sandbox.Level))
	if s.Weaker == "" {
		return found("sandbox", string(s.Level), nil)
	}
	if s.Fix == "" && settings.Sandbox.Level != "" {
		s.Fix = "Unset sandbox.level and REEVE_SANDBOX to get the best that there is."
	}
	return Finding{"sandbox", Weak, fmt.Sprintf("%s. %s", s.Level, s.Weaker), s.Fix}
}

func (n *Node) examineSettings(ctx context.Context, in DoctorInput) (config.Settings, Finding) {
	var w site
	var err error
	if in.Unopened == nil {
		w, err = n.site(ctx, in.Dir)
	} else {
		w.settings, err = n.userSettings()
	}
	if err == nil {
		_, err = w.rules(RuleOptions{})
	}
	if err == nil {
		err = w.settings.Restrictions.CheckMode(w.settings.Permissions.Mode)
	}
	detail := fmt.Sprintf("%s mode, %s; yours are in %s", w.settings.Permissions.Mode, text.Count(len(w.settings.Rules), "rule"), n.Home.Config)
	if ignored := w.ignored(); err == nil && ignored != "" {
		return w.settings, Finding{"settings", Weak, detail, ignored}
	}
	return w.settings, found("settings", detail, err)
}

func (n *Node) examineProviders(ctx context.Context, settings config.Settings) Finding {
	s, err := n.secrets(ctx, settings)
	if err = cmp.Or(err, s.locked); err != nil {
		return found("providers", "", err)
	}
	client, err := connect.Open(ctx, connect.Choice{Model: settings.Model, Fallbacks: settings.FallbackModels}, settings.Providers, s.getenv)
	if err != nil {
		f := found("providers", "", err)
		// With no model in the settings, --model may be how this person works.
		if settings.Model == "" {
			f.Status = Weak
		}
		return f
	}
	detail := client.Name() + " is set up (it was not called)"
	if unpriced := client.Unpriced(); len(unpriced) > 0 {
		return Finding{"providers", Weak, detail, fmt.Sprintf("Set a price for %s, or --max-cost can't be enforced.", strings.Join(unpriced, " and "))}
	}
	return found("providers", detail, nil)
}

func (n *Node) examineDatabase(ctx context.Context, unopened error) Finding {
	if unopened != nil {
		return found("database", "", unopened)
	}
	return found("database", map[bool]string{false: "SQLite in " + n.Home.Data, true: "PostgreSQL: " + n.Store.Where()}[n.Store.Shared()], n.Store.Check(ctx))
}
