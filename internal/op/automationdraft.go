package op

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/connect"
	"reeve/internal/work/automation"
	"reeve/internal/work/workflow"
)

// maxWish is the length, in bytes, of the longest request for a draft, and draftTries how often a model may try.
const maxWish, draftTries = 4 << 10, 3

// DraftAutomationInput says in words what is wanted.
type DraftAutomationInput struct {
	Text  string `json:"text" arg:"TEXT" doc:"what is to happen, and when"`
	TZ    string `json:"tz,omitempty" value:"ZONE" doc:"your time zone (default: the server's)"`
	Model string `json:"model,omitempty" value:"MODEL" doc:"the model that writes the draft"`
	Within
	Once
}

// DraftAutomation has a model write one, which does nothing until a person confirms it.
func DraftAutomation() Op[DraftAutomationInput, AutomationDetail] {
	return define((*Node).draftAutomation, Spec{
		Name: "automation draft", Summary: "Turn a sentence into an automation, for you to confirm", Route: "POST /v1/automations/draft", Scope: access.Admin, Status: http.StatusCreated,
	})
}

func (n *Node) draftAutomation(ctx context.Context, in DraftAutomationInput) (d AutomationDetail, err error) {
	if in.Text = strings.TrimSpace(in.Text); in.Text == "" || len(in.Text) > maxWish {
		return d, hint.With(hint.Invalidf("say what is wanted in at most %d KiB", maxWish>>10), `Such as: reeve automation draft "Every weekday at 9, triage new issues"`)
	}
	question, m, err := n.draftingFor(ctx, in)
	if err != nil {
		return d, err
	}
	defer m.close(ctx)
	client, err := connect.Open(ctx, connect.Choice{Model: m.settings.Model}, m.settings.Providers, m.keys.getenv)
	if err != nil {
		return d, err
	}
	for try := 1; ; try++ {
		answer, err := m.thinker(client)(ctx, automation.Drafting, question)
		if err != nil {
			return d, err
		}
		source, why := automation.InAnswer(answer)
		if why != "" {
			return d, hint.With(hint.Invalidf("no automation was drafted, as the model says: %s", why), "Say it another way, or write it yourself: reeve automation add --help")
		}
		a, unfit := n.readAutomation(ctx, "", source, in.Within)
		if unfit == nil {
			return n.saveAutomation(ctx, a, AddAutomationInput{Once: in.Once}, true)
		}
		if try == draftTries {
			return d, hint.With(hint.Invalidf("the model gave no valid draft in %d tries: %w", try, unfit), "Say it another way, or give another --model.")
		}
		question += fmt.Sprintf("\n\nYou answered:\n%s\nThat was refused: %s\nAnswer again.", source, problemOf(unfit))
	}
}

// draftingFor words what the model must know, and returns a mind that meters its calls.
func (n *Node) draftingFor(ctx context.Context, in DraftAutomationInput) (string, *mind, error) {
	zone, errZone := automation.Zone(in.TZ)
	root, errRoot := n.rootOf(ctx, in.Within)
	settings, errSettings := n.settingsWithin(ctx, in.Within)
	flows, errFlows := workflow.List(n.Store.Read(ctx), settings)
	taken, err := automation.List(n.Store.Read(ctx))
	if err = cmp.Or(errZone, errRoot, errSettings, errFlows, err); err != nil {
		return "", nil, err
	}
	m, err := n.mindAt(ctx, root)
	if err != nil {
		return "", nil, err
	}
	m.errandTitle, m.errandAgent, m.settings.SummaryModel, m.settings.Memory.Model = "A draft of an automation", automation.Clerk, "", ""
	if m.settings.Model = cmp.Or(in.Model, settings.Model); m.settings.Model == "" {
		return "", nil, hint.With(hint.Invalidf("no model is set to write the draft"), "Give --model, or: reeve settings set model PROVIDER/MODEL")
	}
	var b strings.Builder
	fmt.Fprintf(&b, "It is %s. The person's time zone: %s.\nWorkflows:\n", time.Now().In(zone).Format("Monday 2006-01-02 15:04"), cmp.Or(in.TZ, "the server's, so leave tz out unless they name one"))
	for _, f := range flows {
		fmt.Fprintf(&b, "- %s: %s\n", f.Name, f.Description)
	}
	fmt.Fprintf(&b, "Trackers: %q\nNames that are taken:", slices.Sorted(maps.Keys(settings.Trackers)))
	for _, a := range taken {
		b.WriteString(" " + a.Name)
	}
	return m.keys.masker.Mask(b.String() + "\n\nThe person asks:\n" + in.Text), m, nil
}
