package op

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

func settingOps() []Operation {
	return []Operation{ShowSettings(), SetSetting(), UnsetSetting(), ReplaceSettings()}
}

// SettingsView is the settings as anyone may see them.
type SettingsView struct {
	Settings map[string]any `json:"settings,omitempty" doc:"those in force, from every layer; absent if there are no good ones"`
	File     string         `json:"file" doc:"the user's own file"`
	Text     *string        `json:"text,omitempty" doc:"that file, with placeholders for secrets; absent if they can't be told apart"`
	Revision int64          `json:"revision" doc:"changes whenever that file does"`
	Problems []string       `json:"problems" doc:"mistakes in the files as they are, and what does not count"`
}

// ShowSettings shows the settings, broken ones too.
func ShowSettings() Op[Within, SettingsView] {
	return define((*Node).showSettings, Spec{
		Name: "settings show", Summary: "Show the settings in force, and any mistakes in them", Route: "GET /v1/settings", Scope: access.Read,
	})
}

func (n *Node) showSettings(ctx context.Context, in Within) (SettingsView, error) {
	root, err := n.rootOf(ctx, in)
	if err != nil {
		return SettingsView{}, err
	}
	settings, broken := n.settingsWithin(ctx, in)
	if broken != nil && !hint.IsInvalid(broken) {
		return SettingsView{}, broken
	}
	masker, err := n.settingsMasker(ctx)
	if err != nil {
		return SettingsView{}, err
	}
	f, err := config.ReadUserFile(n.Home)
	if err != nil {
		return SettingsView{}, err
	}
	view := SettingsView{File: f.Path, Revision: f.Revision, Problems: []string{}}
	if text, ok := f.Masked(); ok {
		view.Text = new(masker.Mask(text))
	}
	for _, problem := range n.settingsProblems(root) {
		view.Problems = append(view.Problems, masker.Mask(hint.Lines(problem)))
	}
	if broken != nil {
		return view, nil
	}
	if ignored := (site{settings: settings}).ignored(); ignored != "" {
		view.Problems = append(view.Problems, ignored)
	}
	shown, err := json.Marshal(settings.Shown())
	if err != nil {
		return view, err
	}
	return view, json.Unmarshal(masker.MaskJSON(shown, false), &view.Settings)
}

// settingsProblems reads the files afresh, as those in force may be the last good ones.
func (n *Node) settingsProblems(root string) (problems []error) {
	settings, err := config.Load(n.Home, root, n.Getenv, func(config.Offer) bool { return true })
	if err != nil {
		return []error{err}
	}
	problems = n.overreach(settings)
	lists := [][]config.Rule{withoutImportedAllows(settings.Rules)}
	for _, d := range settings.Agents {
		lists = append(lists, d.Rules())
	}
	for _, rules := range lists {
		if err := roster.CheckRules(rules, settings.Restrictions); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

// withoutImportedAllows leaves out the rules that a run passes over if it can't read them.
func withoutImportedAllows(all []config.Rule) []config.Rule {
	return slices.DeleteFunc(all, func(r config.Rule) bool { return r.Imported && r.Decision == "allow" })
}

func (n *Node) settingsMasker(ctx context.Context) (*secret.Masker, error) {
	settings, _ := n.userSettings() // Broken ones must not keep a person from mending them.
	keys, err := n.secrets(ctx, settings)
	return keys.masker, err
}

func (n *Node) editSettings(ctx context.Context, r Edited, edit func(config.UserFile) (string, error)) (SettingsView, error) {
	check := func(s config.Settings) error {
		return cmp.Or(append(n.overreach(s), roster.CheckRules(s.Rules, s.Restrictions))...)
	}
	if err := config.EditUserFile(n.Home, n.Getenv, r.Revision, edit, check); err != nil {
		return SettingsView{}, err
	}
	return n.showSettings(ctx, Within{})
}

// SettingKey names a setting in the user's file.
type SettingKey struct {
	Key string `json:"key" arg:"KEY" doc:"the keys that lead to it, joined by dots: caps.max_cost"`
	Edited
}

// SettingInput is a setting's new value.
type SettingInput struct {
	SettingKey
	// The value may be a header's.
	Value string `json:"value" arg:"VALUE" audit:"-" doc:"a single value as it is; a [list] or a {section} in YAML or JSON"`
}

// SetSetting sets one key, and keeps the rest of the file.
func SetSetting() Op[SettingInput, SettingsView] {
	set := func(n *Node, ctx context.Context, in SettingInput) (SettingsView, error) {
		return n.editSettings(ctx, in.Edited, func(f config.UserFile) (string, error) { return f.Set(in.Key, in.Value) })
	}
	return define(set, Spec{Name: "settings set", Summary: "Set one key in your settings", Route: "POST /v1/settings/set", Scope: access.Admin})
}

// UnsetSetting takes one key out, and keeps the rest of the file.
func UnsetSetting() Op[SettingKey, SettingsView] {
	unset := func(n *Node, ctx context.Context, in SettingKey) (SettingsView, error) {
		return n.editSettings(ctx, in.Edited, func(f config.UserFile) (string, error) { return f.Unset(in.Key) })
	}
	return define(unset, Spec{Name: "settings unset", Summary: "Take one key out of your settings", Route: "POST /v1/settings/unset", Scope: access.Admin})
}

// SettingsText is the whole of the user's file.
type SettingsText struct {
	Text string `json:"text" arg:"TEXT" audit:"-" doc:"the file's new text; the placeholders of settings show keep their values"`
	Edited
}

// ReplaceSettings replaces the user's file.
func ReplaceSettings() Op[SettingsText, SettingsView] {
	return define((*Node).replaceSettings, Spec{
		Name: "settings replace", Summary: "Replace the whole text of your settings", Route: "PUT /v1/settings", Scope: access.Admin,
	})
}

func (n *Node) replaceSettings(ctx context.Context, in SettingsText) (SettingsView, error) {
	// Text that was lost on the way would take every deny rule with it.
	if strings.TrimSpace(in.Text) == "" {
		return SettingsView{}, hint.With(hint.Invalidf("the text is empty"), `To clear the settings, give a comment alone: "# none".`)
	}
	masker, err := n.settingsMasker(ctx)
	if err != nil {
		return SettingsView{}, err
	}
	return n.editSettings(ctx, in.Edited, func(f config.UserFile) (string, error) {
		shown, _ := f.Masked()
		text, err := masker.Restore(in.Text, shown)
		if err != nil {
			return "", hint.With(hint.Conflict.Refusef("the text holds a placeholder for a secret that the file does not hold"),
				"Read it again, and make the edit anew.")
		}
		return f.Unmask(text)
	})
}
