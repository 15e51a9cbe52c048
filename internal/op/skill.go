package op

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/session"
	"reeve/internal/agent/skill"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/pack"
)

func skillOps() []Operation {
	return []Operation{ListSkills(), ShowSkill(), ListPrompts(), SavePrompt(), DeletePrompt()}
}

// library returns the skills, commands and saved prompts of a workspace, which may be none.
// A repository's count only once it is trusted.
func (n *Node) library(w site) skill.Library {
	places := skill.In(n.Home.Config, config.User, "")
	home := n.Getenv("HOME")
	if filepath.IsAbs(home) {
		places = append(places, skill.In(filepath.Join(home, ".agents"), config.User, "")...)
	}
	if dir := config.ClaudeHome(n.Getenv); dir != "" {
		places = append(places, skill.In(dir, config.User, "")...)
	}
	for _, p := range w.settings.Packs {
		places = append(places, pack.Places(p, p.Dir(n.Home))...)
	}
	if w.root == "" || !w.settings.Offer.Trusted {
		return skill.Read(places, nil)
	}
	var theirs []skill.Place
	for _, dir := range []string{".reeve", ".agents", ".claude"} {
		theirs = append(theirs, skill.In(filepath.Join(w.root, dir), config.Repository, w.root)...)
	}
	all, _ := w.rules(RuleOptions{}) // Any run says what is wrong with them.
	return skill.Read(append(theirs, places...), rules.Policy{Mode: rules.FullMode, Workspace: w.root, Home: fspath.Real(home), Rules: all}.Hider())
}

func (n *Node) libraryWithin(ctx context.Context, in Within) (skill.Library, error) {
	root, err := n.rootOf(ctx, in)
	var w site
	if err == nil && root != "" {
		w, err = n.site(ctx, root)
	} else if err == nil {
		w.settings, err = n.userSettings()
	}
	if err != nil {
		return skill.Library{}, err
	}
	l := n.library(w)
	if agentOf(ctx) != nil {
		l.Entries = l.Only(skill.Entry.IsForAgent)
	}
	return l, nil
}

// addSkills writes out commands and saved prompts for any agent, and lets it read the files of skills.
func (o outfitter) addSkills(_ context.Context, k *kit) error {
	l := o.library(o.ws)
	if len(l.Entries) == 0 {
		return nil
	}
	at := skill.Setting{Session: o.session.ID, Dir: o.run.Checkout.Dir, Root: o.run.Checkout.Root, Brief: o.task != nil}
	for _, dir := range l.Folders {
		if !fspath.Within(dir, at.Root) && !fspath.Within(at.Root, dir) {
			o.gate.Policy.Library = append(o.gate.Policy.Library, dir)
		}
	}
	if loader, ok := l.Tool(at); ok {
		k.Extra = append(k.Extra, loader)
	}
	// A script is one call, which no list of tools is about.
	if slices.ContainsFunc(l.Entries, skill.Entry.Narrows) && o.pin.Driver != config.ScriptDriver {
		k.around = append(k.around, (&skill.Narrower{Library: l, Setting: at, Policy: o.gate.Policy}).Around)
	}
	if broken := l.Only(func(e skill.Entry) bool { return e.Problem != "" }); len(broken) > 0 {
		o.run.Notes = append(o.run.Notes, text.Line(broken[0].File+" is left out, as "+broken[0].Problem+". See all with: reeve skill list"))
	}
	k.intake = append(k.intake, func(_ context.Context, m session.UserMessage) (string, error) {
		words, err := l.Expand(m.Words(), at)
		if err != nil {
			return "", hint.With(&session.Refusal{Reason: err.Error()}, "%s", hint.Of(err))
		}
		return words, nil
	})
	return nil
}

// commandModel returns the model of the command that the run is for, or "". One that the person
// has named stands, and so does one that is only known from the session's last run.
func (l *launch) commandModel(ctx context.Context) (_ string, err error) {
	prompt := l.prompt
	if l.Model != "" || l.BaseURL != "" || l.ws.settings.Model == "" || l.lineage != nil || l.isJudge() {
		return "", nil
	} else if !l.prompted && l.progress.Started.Model != l.ws.settings.Model {
		_, err = session.ReplayKept(l.Store.Read(ctx), l.session.ID, 0, store.On(func(m session.UserMessage) {
			if m.Source.Prompts() {
				prompt = m.Text
			}
		}))
	}
	if err != nil || !strings.Contains("\n"+prompt, "\n/") {
		return "", err
	}
	return l.library(l.ws).CalledBy(prompt, skill.Setting{Brief: l.task != nil}).Model, nil
}

// SkillsInput says whose count.
type SkillsInput struct {
	Within
	Paging
}

// ListSkills lists the skills and commands of every layer, without their texts.
func ListSkills() Op[SkillsInput, Page[skill.Entry]] {
	return define(listing(skill.Skill, skill.Command), Spec{
		Name: "skill list", Summary: "List the skills and commands, and what each is for", Route: "GET /v1/skills", Scope: access.Read,
	})
}

func listing(kinds ...skill.Kind) func(*Node, context.Context, SkillsInput) (Page[skill.Entry], error) {
	return func(n *Node, ctx context.Context, in SkillsInput) (Page[skill.Entry], error) {
		l, errLibrary := n.libraryWithin(ctx, in.Within)
		p, err := pageOf(in.Paging, l.Only(func(e skill.Entry) bool { return slices.Contains(kinds, e.Kind) }), skill.Entry.Called)
		for i := range p.Items {
			p.Items[i].Body = ""
		}
		return p, cmp.Or(errLibrary, err)
	}
}

// SkillInput names a skill, a command or a saved prompt.
type SkillInput struct {
	Name string `json:"name" arg:"NAME" doc:"its name; a saved prompt's begins with @"`
	Within
}

// ShowSkill returns one with its text.
func ShowSkill() Op[SkillInput, skill.Entry] {
	return define((*Node).showSkill, Spec{
		Name: "skill show", Summary: "Read a skill, a command or a saved prompt", Route: "GET /v1/skills/{name}", Scope: access.Read,
	})
}

func (n *Node) showSkill(ctx context.Context, in SkillInput) (skill.Entry, error) {
	l, err := n.libraryWithin(ctx, in.Within)
	if err != nil {
		return skill.Entry{}, err
	}
	for _, called := range []string{"", "/", "@"} {
		if e, ok := l.Find(called + strings.TrimSpace(in.Name)); ok {
			keys, err := n.secrets(ctx, n.usableSettings())
			own, _ := n.ownPrompt(e.Name)
			// Saved again as it is shown, it must lose nothing.
			written, _ := config.ReadFile(e.File)
			e.Body = keys.masker.Mask(e.Body)
			e.Saved = e.File == own.File && e.Body == strings.TrimSpace(string(written))
			return e, err
		}
	}
	return skill.Entry{}, hint.With(hint.NotFound.Refusef("there is no skill, command or saved prompt %.60q", in.Name), "List them with: reeve skill list")
}
