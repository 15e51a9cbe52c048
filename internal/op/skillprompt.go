package op

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/agent/skill"
	"reeve/internal/guard/access"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// ListPrompts lists the saved prompts of every layer, without their texts.
func ListPrompts() Op[SkillsInput, Page[skill.Entry]] {
	return define(listing(skill.Prompt), Spec{
		Name: "prompt list", Summary: "List the saved prompts, which a message names as @name", Route: "GET /v1/prompts", Scope: access.Read,
	})
}

// PromptName names one of the person's own saved prompts.
type PromptName struct {
	Name string `json:"name" arg:"NAME" doc:"letters, digits, - and _"`
}

// SavePromptInput is a prompt to save.
type SavePromptInput struct {
	PromptName
	Text    string `json:"text" arg:"TEXT" audit:"-" doc:"what @name stands for"`
	Replace bool   `json:"replace,omitempty" doc:"replace the one that has this name"`
}

// SavePrompt writes a prompt to the person's own folder of them.
func SavePrompt() Op[SavePromptInput, skill.Entry] {
	return define((*Node).savePrompt, Spec{Name: "prompt save", Summary: "Save a prompt for every workspace", Route: "POST /v1/prompts", Scope: access.Admin})
}

func (n *Node) savePrompt(_ context.Context, in SavePromptInput) (skill.Entry, error) {
	had, err := n.ownPrompt(in.Name)
	switch {
	case err != nil:
		return had, err
	case strings.TrimSpace(in.Text) == "":
		return had, hint.Invalidf("the prompt is empty")
	case len(in.Text) >= config.MaxFileSize:
		return had, hint.TooLarge.Refusef("the prompt is larger than the limit of %d KiB", config.MaxFileSize>>10)
	case fspath.Exists(had.File) && !in.Replace:
		return had, hint.With(hint.Conflict.Refusef("there is a prompt @%s already", had.Name), "Choose another name, or give --replace.")
	}
	if err := config.WriteFile(had.File, []byte(strings.TrimSpace(in.Text)+"\n")); err != nil {
		return had, err
	}
	return n.ownPrompt(in.Name)
}

// DeletePrompt removes one of the person's own, and returns it as it was.
func DeletePrompt() Op[PromptName, skill.Entry] {
	remove := func(n *Node, _ context.Context, in PromptName) (skill.Entry, error) {
		had, err := n.ownPrompt(in.Name)
		if err == nil {
			err = os.Remove(had.File)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = hint.With(hint.NotFound.Refusef("you have saved no prompt @%s", had.Name), "See where each comes from with: reeve prompt list")
		}
		return had, err
	}
	return define(remove, Spec{Name: "prompt delete", Summary: "Delete a prompt that you have saved", Route: "DELETE /v1/prompts/{name}", Scope: access.Admin})
}

// ownPrompt returns the person's prompt of this name, or just the name and file that it would have.
func (n *Node) ownPrompt(given string) (skill.Entry, error) {
	name, err := config.ParseAgentName(strings.TrimPrefix(strings.TrimSpace(given), "@"))
	if err != nil {
		return skill.Entry{}, hint.With(hint.Invalidf("%.60q can't be a prompt's name", given), `Use letters, digits, "-" and "_", as in house-style.`)
	}
	place := skill.Place{Kind: skill.Prompt, Path: filepath.Join(n.Home.Config, "prompts"), Scope: config.User}
	// A file that is a link is kept elsewhere, and is changed only there.
	if e, ok := skill.Read([]skill.Place{place}, nil).Find("@" + name); ok && filepath.Dir(e.File) == fspath.Real(place.Path) {
		return e, nil
	}
	return skill.Entry{Name: name, Kind: skill.Prompt, File: filepath.Join(place.Path, name+".md")}, nil
}
