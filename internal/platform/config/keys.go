package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// An address is the keys that lead to a setting. A NUL comes before each,
// because a model's id can hold any visible separator.
type address string

func (a address) child(key string) address { return a + "\x00" + address(key) }

// key returns the last key.
func (a address) key() string { return string(a[strings.LastIndexByte(string(a), 0)+1:]) }

func (a address) String() string {
	if a == "" {
		return "the file"
	}
	return text.Shorten(text.Line(strings.ReplaceAll(string(a[1:]), "\x00", ".")), 120)
}

// A field is a key of a section, and its place in the section's struct.
type field struct {
	key   string
	index []int
	typ   reflect.Type
}

func fields(section reflect.Type) []field {
	all := make([]field, 0, section.NumField())
	for f := range section.Fields() {
		if f.Anonymous {
			for _, inner := range fields(f.Type) {
				all = append(all, field{inner.key, slices.Concat(f.Index, inner.index), inner.typ})
			}
		} else if key, _, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "-" {
			all = append(all, field{key, f.Index, f.Type})
		}
	}
	return all
}

// fieldOf finds a section's key, in any letter case.
func fieldOf(section reflect.Type, key string) (field, bool) {
	for _, f := range fields(section) {
		if f.key == strings.ToLower(key) {
			return f, true
		}
	}
	return field{}, false
}

// unknownKey explains a key that a section does not have.
func unknownKey(key string, section, whole reflect.Type) error {
	// What follows a colon with no space after it is a value, and may be secret.
	if i := strings.IndexAny(key, ":="); i >= 0 {
		return hint.With(fmt.Errorf("unknown key %s", quote(key[:i+1]+"…")), "Write a colon and a space after the key.")
	}
	name := strings.ToLower(key)
	err := fmt.Errorf("unknown key %s", quote(key))
	var siblings []string
	for _, f := range fields(section) {
		siblings = append(siblings, f.key)
	}
	if isSecret(name) {
		return hint.With(err, "Keys are not kept in settings. Put the key in an environment variable, "+
			"and give that variable's name as providers.NAME.api_key_env.")
	} else if slices.Contains(siblings, name+"_env") {
		return hint.With(err, "Secrets are not kept in settings. Put it in an environment variable, and give that variable's name as %s_env.", name)
	}
	places := placesOf(whole, "")
	near := text.Nearest(name, siblings)
	// An exact name from another level beats a misspelling on this one, unless
	// it is only that one's plural: "models" at the top level means "model".
	exact := slices.IndexFunc(places, func(p address) bool { return p.key() == name || p.String() == name })
	if exact >= 0 && name != near+"s" {
		return misplaced(err, places[exact])
	}
	if near != "" {
		return hint.With(err, "Did you mean %q?", near)
	}
	for _, place := range places {
		if text.Nearest(name, []string{place.key()}) != "" {
			return misplaced(err, place)
		}
	}
	return hint.With(err, "The keys here are %s.", strings.Join(siblings, ", "))
}

func misplaced(err error, place address) error {
	section := place[:len(place)-len(place.key())-1]
	if section == "" {
		return hint.With(err, "Did you mean %q at the top level, with no indent?", place.key())
	}
	return hint.With(err, "Did you mean %q under %q?", place.key(), section.String())
}

// placesOf lists the address of every key in t, a section's own keys first.
func placesOf(t reflect.Type, at address) []address {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return placesOf(t.Elem(), at)
	case reflect.Map:
		return placesOf(t.Elem(), at.child("NAME"))
	case reflect.Struct:
		var own, nested []address
		for _, f := range fields(t) {
			own = append(own, at.child(f.key))
			nested = append(nested, placesOf(f.typ, at.child(f.key))...)
		}
		return append(own, nested...)
	default:
		return nil
	}
}

func isSecret(key string) bool {
	key = strings.NewReplacer("_", "", "-", "").Replace(key)
	return strings.HasSuffix(key, "apikey") || slices.Contains([]string{"key", "token", "secret", "password"}, key)
}

// refuse is an error with its advice.
func refuse(problem, advice string) error {
	return hint.With(errors.New(problem), "%s", advice)
}

// quote shows a word from a file, bounded and with its escapes spelled out.
func quote(s string) string { return fmt.Sprintf("%q", text.Shorten(s, 60)) }
