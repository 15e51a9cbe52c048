package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// A bound is a setting that a layer may only tighten.
type bound struct {
	section, key string
	looser       bool
	asked, given any
}

func capBound[T ~int | ~int64 | ~float64](section, key string, asked, given T) bound {
	return bound{section, key, looserCap(asked, given), asked, given}
}

// loosened lists what the layer loosens and may not: any layer, an
// administrator's budgets; a repository's, the user's mode, caps and budgets.
func (l Layer) loosened(beneath []Layer) []bound {
	if len(l.lines) == 0 {
		return nil
	}
	asked, given := l.Settings, Merge(l.bounding(beneath)...)
	bounds := []bound{
		capBound("budgets", "turn", asked.Budgets.Turn, given.Budgets.Turn),
		capBound("budgets", "session", asked.Budgets.Session, given.Budgets.Session),
		capBound("budgets", "workspace", asked.Budgets.Workspace, given.Budgets.Workspace),
		capBound("budgets", "day", asked.Budgets.Day, given.Budgets.Day),
	}
	if l.Scope == Repository {
		bounds = append(bounds,
			bound{"permissions", "mode", LooserMode(asked.Permissions.Mode, given.Permissions.Mode), asked.Permissions.Mode, given.Permissions.Mode},
			capBound("caps", "max_turns", asked.Caps.MaxTurns, given.Caps.MaxTurns),
			capBound("caps", "max_cost", asked.Caps.MaxCost, given.Caps.MaxCost),
			capBound("caps", "timeout", asked.Caps.Timeout, given.Caps.Timeout))
	}
	return slices.DeleteFunc(bounds, func(b bound) bool { return !b.looser || l.Line(b.section, b.key) == 0 })
}

// bounding returns the layers whose bounds hold for this one.
func (l Layer) bounding(beneath []Layer) []Layer {
	return slices.DeleteFunc(slices.Clone(beneath), func(b Layer) bool {
		return b.File == "" || b.Scope == Repository || b.Scope == User && l.Scope != Repository
	})
}

// tightened returns the layer without what it may not loosen. It is for a last
// good layer, beneath which the bounds may since have been lowered.
func (l Layer) tightened(beneath []Layer) Layer {
	l.lines, l.agents = maps.Clone(l.lines), slices.Clone(l.agents)
	for _, b := range l.loosened(beneath) {
		delete(l.lines, address("").child(b.section).child(b.key))
	}
	for i, d := range l.agents {
		for _, b := range d.layer().loosened(beneath) {
			unset(reflect.ValueOf(&l.agents[i].Agent).Elem(), b.section, b.key)
		}
	}
	return l
}

func unset(v reflect.Value, keys ...string) {
	for _, key := range keys {
		f, _ := fieldOf(v.Type(), key)
		v = v.FieldByIndex(f.index)
	}
	v.SetZero()
}

// narrows returns an error if the layer, or an agent of its, loosens what it may not.
func (l Layer) narrows(beneath []Layer) error {
	for _, d := range l.agents {
		if err := d.layer().narrows(beneath); err != nil {
			return err
		}
	}
	loosened := l.loosened(beneath)
	if len(loosened) == 0 {
		return nil
	}
	beneath = l.bounding(beneath)
	b, whose := loosened[0], "these settings"
	if l.Scope == Repository {
		whose = "a repository's settings"
	}
	err := fmt.Errorf("%s can't loosen %s.%s from %v to %v", whose, b.section, b.key, b.given, b.asked)
	if b.section != "budgets" {
		return l.mistake(l.Line(b.section, b.key), hint.With(err, "Remove it here and pass --%s instead, or allow as much in %s.",
			strings.ReplaceAll(b.key, "_", "-"), beneath[len(beneath)-1].File))
	}
	var setBy string
	for _, other := range beneath {
		if other.Line(b.section, b.key) != 0 {
			setBy = other.File
		}
	}
	return l.mistake(l.Line(b.section, b.key), hint.With(err, "Lower it or remove it: %s allows no more, and 0 is no bound.", setBy))
}

// LooserMode reports whether one mode lets an agent do more unasked than another.
func LooserMode(asked, given string) bool {
	return slices.Index(Modes(), asked) > slices.Index(Modes(), given)
}

// looserCap treats zero as no bound.
func looserCap[T ~int | ~int64 | ~float64](asked, given T) bool {
	return given != 0 && (asked == 0 || asked > given)
}
