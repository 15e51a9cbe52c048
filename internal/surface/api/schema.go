package api

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"reeve/internal/op"
)

// schemas makes the JSON Schemas of Go types with huma, and corrects them to what
// this server takes and sends.
type schemas struct {
	registry huma.Registry
	// corrected holds the named schemas that correct has been through.
	corrected map[*huma.Schema]bool
}

func newSchemas() schemas {
	return schemas{huma.NewMapRegistry("#/components/schemas/", uniqueNames()), map[*huma.Schema]bool{}}
}

// uniqueNames gives a type's name to the first that has it, and puts their
// packages' before the others'. A page is named for its items. The SDKs export these
// names, so the contract check refuses a change that would move one.
func uniqueNames() func(reflect.Type, string) string {
	names, taken := map[reflect.Type]string{}, map[string]bool{}
	var nameOf func(reflect.Type, string) string
	nameOf = func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || names[t] != "" {
			return names[t]
		}
		base := huma.DefaultSchemaNamer(t, hint)
		if items, _ := t.FieldByName("Items"); strings.HasPrefix(t.Name(), "Page[") {
			base = "Page" + cmp.Or(nameOf(items.Type.Elem(), ""), strings.TrimPrefix(base, "Page"))
		} else if pkg := path.Base(t.PkgPath()); taken[base] && t.PkgPath() != "" {
			base = strings.ToUpper(pkg[:1]) + pkg[1:] + base
		}
		name := base
		for i := 2; taken[name]; i++ {
			name = base + strconv.Itoa(i)
		}
		names[t], taken[name] = name, true
		return name
	}
	return nameOf
}

func (s schemas) output(t reflect.Type) *huma.Schema {
	return s.correct(s.registry.Schema(t, true, "Result"), t)
}

// input is an object that takes only these fields, and needs those that say so.
func (s schemas) input(fields []op.Field) *huma.Schema {
	object := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{}, AdditionalProperties: false}
	for _, f := range fields {
		object.Properties[f.Name] = s.field(f)
		if f.Required() {
			object.Required = append(object.Required, f.Name)
		}
	}
	return object
}

func (s schemas) field(f op.Field) *huma.Schema {
	schema := s.correct(s.registry.Schema(f.Type, true, f.StructField.Name), f.Type)
	schema.Description = f.Tag.Get("doc")
	return schema
}

// correct says that lists are never null, that a pointer to an object can be, and
// that later versions may add members.
func (s schemas) correct(schema *huma.Schema, t reflect.Type) *huma.Schema {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if schema.Ref != "" {
		if named := s.registry.SchemaFromRef(schema.Ref); !s.corrected[named] {
			s.corrected[named] = true
			s.correctObject(named, t)
		}
	}
	if schema.Items != nil {
		schema.Nullable = false
		s.correct(schema.Items, t.Elem())
	}
	if values, ok := schema.AdditionalProperties.(*huma.Schema); ok {
		s.correct(values, t.Elem())
	}
	return schema
}

// correctObject goes over the fields again, as encoding/json finds them.
func (s schemas) correctObject(object *huma.Schema, t reflect.Type) {
	object.Properties, object.Required, object.AdditionalProperties = map[string]*huma.Schema{}, nil, nil
	for _, f := range members(t) {
		schema := s.field(f.Field)
		if !f.optional {
			object.Required = append(object.Required, f.Name)
		}
		if f.optional {
			schema.Nullable = false
		} else if f.Type.Kind() == reflect.Pointer && !schema.Nullable {
			schema = &huma.Schema{AnyOf: []*huma.Schema{schema, {Type: "null"}}}
		}
		object.Properties[f.Name] = schema
	}
}

// A member is a field of an output, which may be left out if it is optional.
type member struct {
	op.Field
	optional bool
}

// members lists a struct's own fields, then those of the structs that it embeds
// and does not hide.
func members(t reflect.Type) []member {
	var own, promoted []member
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		inner, isPointer := f.Type, f.Type.Kind() == reflect.Pointer
		if isPointer {
			inner = inner.Elem()
		}
		switch {
		case f.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			for _, m := range members(inner) {
				promoted = append(promoted, member{m.Field, m.optional || isPointer})
			}
		case f.IsExported() && name != "-":
			if name == "" {
				name = f.Name
			}
			own = append(own, member{op.Field{Name: name, StructField: f}, strings.Contains(options, "omit")})
		}
	}
	hidden := func(m member) bool { return slices.ContainsFunc(own, func(o member) bool { return o.Name == m.Name }) }
	return append(own, slices.DeleteFunc(promoted, hidden)...)
}
