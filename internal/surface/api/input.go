package api

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// read returns a pointer to the input that a request gives an operation.
func (rt *route) read(o *operation, r *http.Request) (any, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, hint.Invalidf("the query can't be read: %w", err)
	}
	var members map[string]json.RawMessage
	if !o.has(InBody) {
		if members, err = readObject(r.Body); err != nil {
			return nil, err
		}
	}
	if err := refuseUnknown(rt.params(), InQuery, slices.Sorted(maps.Keys(query))); err != nil {
		return nil, err
	}
	if err := refuseUnknown(o.params(), InJSON, slices.Sorted(maps.Keys(members))); err != nil {
		return nil, err
	}
	// A client that resumes repeats its first URL, whose start no longer counts.
	if r.Header.Get(HeaderLastEvent) != "" {
		query.Del("tail")
	}
	in := reflect.New(o.in)
	for _, p := range o.params() {
		if err := p.fill(in.Elem().FieldByIndex(p.Index), r, query[p.Name], members[p.Name]); err != nil {
			return nil, fieldError{err, p.Name}
		}
	}
	return in.Interface(), nil
}

func (p Param) fill(field reflect.Value, r *http.Request, words []string, member json.RawMessage) error {
	header := r.Header.Get(p.Tag.Get("header"))
	switch {
	case p.Place == InBody:
		field.Set(reflect.ValueOf(r.Body))
	case p.Place == InPath:
		return setWords(p.Name, field, r.PathValue(p.Name))
	case header != "":
		return setWords(p.Tag.Get("header"), field, header)
	case words != nil:
		return setWords(p.Name, field, words...)
	case member != nil:
		return setJSON(p.Name, field, member)
	case p.Required():
		return hint.With(hint.Invalidf("%s is missing", p.Name), "%s", p.advice())
	}
	return nil
}

func (p Param) advice() string {
	advice := fmt.Sprintf("Give %q in the %s", p.Name, p.Place.noun())
	if doc := p.Tag.Get("doc"); doc != "" {
		advice += ": " + doc
	}
	return advice + "."
}

func (p Place) noun() string {
	if p == InJSON {
		return "JSON body"
	}
	return string(p)
}

// readObject takes an empty body for an object with no members.
func readObject(body io.Reader) (members map[string]json.RawMessage, err error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, hint.Invalidf("the body could not be read: %w", err)
	}
	if data = bytes.TrimSpace(data); len(data) == 0 {
		return nil, nil
	}
	if data[0] != '{' {
		return nil, hint.Invalidf("the body must be a JSON object")
	}
	if err := text.CheckValues(data); err != nil {
		return nil, hint.TooLarge.Refusef("the body %w", err)
	}
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, hint.Invalidf("the body is not JSON: %w", err)
	}
	return members, nil
}

func refuseUnknown(params []Param, place Place, given []string) error {
	var known []string
	for _, p := range params {
		if p.Place == place {
			known = append(known, p.Name)
		}
	}
	for _, name := range given {
		if slices.Contains(known, name) {
			continue
		}
		err := fieldError{hint.Invalidf("unknown field %.60q in the %s", name, place.noun()), text.Shorten(name, 60)}
		if i := slices.IndexFunc(params, func(p Param) bool { return p.Name == name }); i >= 0 {
			return hint.With(err, "It belongs in the %s.", params[i].Place.noun())
		}
		return suggest(err, name, known)
	}
	return nil
}

func suggest(err error, name string, known []string) error {
	if len(known) == 0 {
		return hint.With(err, "It takes none there.")
	}
	if nearest := text.Nearest(text.Shorten(name, 60), known); nearest != "" {
		return hint.With(err, "Did you mean %q?", nearest)
	}
	return hint.With(err, "It takes: %s.", strings.Join(known, ", "))
}

func setJSON(name string, field reflect.Value, data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(field.Addr().Interface())
	if err == nil {
		return nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return wrongType(name, field.Type())
		}
		return wrongType(name+"."+wrong.Field, wrong.Type)
	}
	// The decoder has no type for this error.
	if quoted, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		unknown, _ := strconv.Unquote(quoted)
		return suggest(hint.Invalidf("unknown field %.60q in %s", unknown, name), unknown, namesWithin(field.Type()))
	}
	return hint.Invalidf("%s: %w", name, err)
}

// namesWithin lists the fields of a struct, or of the structs in a list or a map.
func namesWithin(t reflect.Type) (names []string) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return namesWithin(t.Elem())
	case reflect.Struct:
		for _, f := range op.Fields(t) {
			names = append(names, f.Name)
		}
	}
	return names
}

// setWords fills a field from a path, a query or a header.
func setWords(name string, field reflect.Value, words ...string) error {
	if field.Kind() == reflect.Slice && field.Type().Elem().Kind() != reflect.Uint8 {
		field.Set(reflect.MakeSlice(field.Type(), len(words), len(words)))
		for i, word := range words {
			if !setWord(field.Index(i), word) {
				return wrongType(name, field.Type())
			}
		}
		return nil
	}
	if len(words) > 1 {
		return hint.Invalidf("%s is given more than once", name)
	}
	if !setWord(field, words[0]) {
		return wrongType(name, field.Type())
	}
	return nil
}

func setWord(field reflect.Value, word string) bool {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	if parser, ok := field.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return parser.UnmarshalText([]byte(word)) == nil
	}
	switch field.Kind() {
	case reflect.String:
		field.SetString(word)
		return true
	case reflect.Bool:
		yes, err := strconv.ParseBool(word)
		field.SetBool(yes)
		return err == nil
	}
	return word != "null" && json.Unmarshal([]byte(word), field.Addr().Interface()) == nil
}

func wrongType(name string, t reflect.Type) error {
	return hint.Invalidf("%s must be %s", name, typeInWords(t))
}

func typeInWords(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return typeInWords(t.Elem())
	case t.Kind() == reflect.Slice:
		return "a list, each of whose items is " + typeInWords(t.Elem())
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.String() == "time.Time":
		return "a time such as 2026-01-31T09:00:00Z"
	case zero.CanInt(), zero.CanUint():
		return "a whole number"
	case zero.CanFloat():
		return "a number"
	}
	return "an object"
}
