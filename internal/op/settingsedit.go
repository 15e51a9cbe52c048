package op

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// RuleInput is one rule of the user's own file.
type RuleInput struct {
	Decision string `json:"decision" arg:"DECISION" doc:"allow, ask or deny"`
	Rule     string `json:"rule" arg:"RULE" doc:"such as Bash(go test:*)"`
}

// AddRule adds a rule to the user's file, unless it is there.
func AddRule() Op[RuleInput, RuleInput] {
	add := func(n *Node, ctx context.Context, in RuleInput) (RuleInput, error) {
		return in, n.editRules(ctx, in, func(others []string, _ bool) ([]string, error) {
			return append(others, strings.TrimSpace(in.Rule)), nil
		})
	}
	return define(add, Spec{Name: "policy add", Summary: "Add a rule to your settings", Route: "POST /v1/policy/rules", Scope: access.Admin})
}

// RemoveRule takes a rule out of the user's file, however it is spelled there.
func RemoveRule() Op[RuleInput, RuleInput] {
	remove := func(n *Node, ctx context.Context, in RuleInput) (RuleInput, error) {
		return in, n.editRules(ctx, in, func(others []string, found bool) ([]string, error) {
			if !found {
				return nil, hint.With(hint.NotFound.Refusef("your settings have no such rule as %.80q", in.Rule), "See where each is from with: reeve policy list")
			}
			return others, nil
		})
	}
	return define(remove, Spec{Name: "policy remove", Summary: "Take a rule out of your settings", Route: "DELETE /v1/policy/rules", Scope: access.Admin})
}

// editRules sets the file's list for a decision to what edit makes of its other rules.
func (n *Node) editRules(ctx context.Context, in RuleInput, edit func(others []string, found bool) ([]string, error)) error {
	decision := rules.Decision(strings.ToLower(in.Decision))
	if !slices.Contains([]rules.Decision{rules.Allow, rules.Ask, rules.Deny}, decision) {
		return hint.Invalidf("the decision must be allow, ask or deny, not %.40q", in.Decision)
	}
	meant, err := rules.Parse(in.Rule, decision, rules.Source{})
	if err != nil {
		return err
	}
	_, err = n.editSettings(ctx, Edited{}, func(f config.UserFile) (string, error) {
		// The settings in force may be older than the file, which is locked here.
		fresh, err := config.Load(n.Home, "", n.Getenv, func(config.Offer) bool { return false })
		if err != nil {
			return "", err
		}
		others, found := []string{}, false
		for _, r := range fresh.Rules {
			switch parsed, _ := rules.Parse(r.Text, decision, rules.Source{}); {
			case r.Scope != config.User || r.Imported || r.Decision != string(decision):
			case parsed.Text == meant.Text:
				found = true
			default:
				others = append(others, r.Text)
			}
		}
		edited, errEdit := edit(others, found)
		list, err := json.Marshal(edited)
		if err := cmp.Or(errEdit, err); err != nil {
			return "", err
		}
		return f.Set("permissions."+string(decision), string(list))
	})
	return err
}

// AddProviderInput is a server of models.
type AddProviderInput struct {
	Name      string `json:"name" arg:"NAME" doc:"what comes before the slash in its models' names"`
	BaseURL   string `json:"base_url" arg:"URL" audit:"-" doc:"where it is served, with /v1 for Chat Completions"`
	API       string `json:"api,omitempty" value:"API" doc:"compat (Chat Completions, the default), anthropic, openai, google or ollama"`
	APIKeyEnv string `json:"api_key_env,omitempty" value:"NAME" doc:"the variable or secret that holds its key, if it takes one"`
}

// AddProvider adds a provider to the user's file.
func AddProvider() Op[AddProviderInput, SettingsView] {
	return define((*Node).addProvider, Spec{
		Name: "provider add", Summary: "Add a provider to your settings", Route: "POST /v1/providers", Scope: access.Admin, Status: http.StatusCreated,
	})
}

func (n *Node) addProvider(ctx context.Context, in AddProviderInput) (SettingsView, error) {
	settings, keys, err := n.keyedSettings(ctx)
	name := strings.ToLower(strings.TrimSpace(in.Name))
	if err != nil {
		return SettingsView{}, err
	}
	if name == "" || name == "scripted" || strings.Contains(name, ".") {
		return SettingsView{}, hint.With(hint.Invalidf("%.40q can't name a provider", in.Name), "Give a word such as openrouter.")
	}
	// One that exists may have a key, which must not go to another URL unseen.
	for _, p := range n.providers(settings, keys) {
		if p.Name == name && p.BaseURL != "" {
			return SettingsView{}, hint.With(hint.Conflict.Refusef("there is a provider %s already", name), "Give another name, or edit that one in the settings.")
		}
	}
	key := "providers." + name + "."
	given := [][2]string{{key + "api", in.API}, {key + "api_key_env", in.APIKeyEnv}}
	return n.setAll(ctx, append([][2]string{{key + "base_url", in.BaseURL}}, slices.DeleteFunc(given, func(pair [2]string) bool { return pair[1] == "" })...))
}

// setAll sets keys of the user's file to their values, in one step.
func (n *Node) setAll(ctx context.Context, pairs [][2]string) (SettingsView, error) {
	return n.editSettings(ctx, Edited{}, func(f config.UserFile) (_ string, err error) {
		for i := 0; i < len(pairs) && err == nil; i++ {
			f.Text, err = f.Set(pairs[i][0], pairs[i][1])
		}
		return f.Text, err
	})
}
