package memory

import (
	"context"
	_ "embed"
	"fmt"

	"reeve/internal/platform/text"
)

//go:embed reflect.md
var reflectPrompt string

const (
	maxLessons = 2
	maxSkill   = 8 << 10
	// MaxRecord is how many bytes of a conversation are reflected on.
	MaxRecord = 48 << 10
)

// Work is what a reflection looks back on.
type Work struct {
	Outcome     string   `json:"outcome,omitempty"`
	Known       []string `json:"known_notes"`
	SkillWanted bool     `json:"skill_wanted"`
	Record      string   `json:"record"`
}

// Lessons are what it found worth keeping.
type Lessons struct {
	Notes []string `json:"notes"`
	Skill *Skill   `json:"skill,omitempty"`
}

// A Skill is a draft, which no agent sees until a person approves it.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Text        string `json:"text"`
}

// Source is its SKILL.md.
func (s Skill) Source() string {
	return fmt.Sprintf("---\nname: %s\ndescription: %q\n---\n%s\n", s.Name, s.Description, s.Text)
}

// Reflect asks a model for the lessons of some work, and holds them to their limits.
func Reflect(ctx context.Context, think Thinker, w Work) (kept Lessons, err error) {
	said, err := ask[Lessons](ctx, think, reflectPrompt, w)
	for _, note := range said.Notes {
		if note, unfit := Check(note, MaxNote); unfit == nil && len(kept.Notes) < maxLessons {
			kept.Notes = append(kept.Notes, note)
		}
	}
	if s := said.Skill; s != nil && w.SkillWanted {
		if steps, unfit := Check(s.Text, maxSkill); unfit == nil {
			kept.Skill = &Skill{slug(s.Name, 6), text.Shorten(text.Line(s.Description), 300), steps}
		}
	}
	return kept, err
}
