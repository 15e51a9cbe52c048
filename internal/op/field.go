package op

import (
	"cmp"
	"reflect"
	"strings"
)

// A Field is one part of an operation's input, as its struct tags describe it.
//
//	json:"name"     its name; "-" is for the program's own use
//	doc:"…"         what it means
//	value:"WORD"    the word for what it takes
//	arg:"WORD"      a command takes it by position; "[WORD]" may be left out
//	flag:"name"     its flag, if that is not its name
//	cli:"-"         commands have no flag for it
//	cli:"dir"       commands fill it with the folder that the person is in
//	header:"Name"   an HTTP header can give it too
//	audit:"-"       it stays out of the audit log
//
// A field of the type io.Reader is the raw body of a request. The other fields
// of its input are then in the query, as are all of a GET's or a DELETE's.
type Field struct {
	Name string
	reflect.StructField
}

// Fields lists the fields of an input that callers can set.
func Fields(input reflect.Type) (fields []Field) {
	for _, f := range reflect.VisibleFields(input) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); !f.Anonymous && f.IsExported() && name != "-" {
			fields = append(fields, Field{name, f})
		}
	}
	return fields
}

// Flag is the field's name on a command line.
func (f Field) Flag() string { return cmp.Or(f.Tag.Get("flag"), strings.ReplaceAll(f.Name, "_", "-")) }

// Required reports whether the field must be given.
func (f Field) Required() bool {
	arg := f.Tag.Get("arg")
	return arg != "" && !strings.HasPrefix(arg, "[") || f.Tag.Get("required") == "true"
}
