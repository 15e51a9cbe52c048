package config

import (
	"fmt"
	"slices"
	"strconv"

	"reeve/internal/platform/hint"
)

// A Rule is a permission rule as it was written, and where.
type Rule struct {
	// Decision is allow, ask or deny.
	Decision string `json:"decision"`
	Text     string `json:"text"`
	Scope    Scope  `json:"scope"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	// Imported is set for a rule that was written for another program.
	Imported bool `json:"imported,omitempty"`
}

// rules lists a layer's rules. Unlike other lists, those of all layers add up.
func (l Layer) rules() (rules []Rule) {
	p := l.Settings.Permissions
	for _, list := range []struct {
		decision string
		texts    []string
	}{{"deny", p.Deny}, {"ask", p.Ask}, {"allow", p.Allow}} {
		for i, text := range list.texts {
			rules = append(rules, Rule{list.decision, text, l.Scope, l.File, l.Line("permissions", list.decision, strconv.Itoa(i)), false})
		}
	}
	return append(rules, l.imported...)
}

// Restrictions are what administrators forbid, with the file that says so.
type Restrictions struct {
	Modes map[string]string
	// CatchAllFile, if set, forbids allow rules that cover a whole tool.
	CatchAllFile string
}

func restrictions(layers []Layer) Restrictions {
	r := Restrictions{Modes: map[string]string{}}
	for _, l := range layers {
		for _, mode := range l.Settings.Permissions.ForbidModes {
			r.Modes[mode] = l.File
		}
		if l.Settings.Permissions.ForbidCatchAll {
			r.CatchAllFile = l.File
		}
	}
	return r
}

// CheckMode returns an error for a mode that is forbidden.
func (r Restrictions) CheckMode(mode string) error {
	if r.Modes[mode] == "" {
		return nil
	}
	allowed := slices.DeleteFunc(Modes(), func(m string) bool { return r.Modes[m] != "" })
	return hint.With(hint.Invalid(fmt.Errorf("%s mode is forbidden by %s", mode, r.Modes[mode])), "Choose one of %v with --mode.", allowed)
}
