package main

import (
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// readOutputs finds in the source the JSON that the program has no schema for: the data of
// each event, the output of each operation with no route, and what commands put together.
func readOutputs(ctx context.Context, dir, pattern string) (outputs, error) {
	loaded, err := packages.Load(&packages.Config{
		Context: ctx, Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo,
	}, pattern)
	found := outputs{}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("%s: %w", p.PkgPath, p.Errors[0])
		}
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				found.event(p.TypesInfo, node)
				found.operation(p.TypesInfo, node)
				if p.Name == "cli" {
					found.line(p.TypesInfo, node, strings.TrimSuffix(filepath.Base(p.Fset.Position(file.Pos()).Filename), ".go"))
				}
			}
		}
	}
	return found, err
}

// outputs has the shapes that each subject may give.
type outputs map[string][]*schema

func (o outputs) add(subject string, t types.Type) { o[subject] = append(o[subject], schemaOf(t, nil)) }

// event takes a method EventType that returns its name.
func (o outputs) event(info *types.Info, node ast.Node) {
	if f, ok := node.(*ast.FuncDecl); ok && f.Name.Name == "EventType" && f.Recv != nil {
		if r, ok := f.Body.List[0].(*ast.ReturnStmt); ok && wordOf(info, r.Results[0]) != "" {
			o.add("event "+wordOf(info, r.Results[0]), info.TypeOf(f.Recv.List[0].Type))
		}
	}
}

// operation takes a call of define whose Spec has no route.
func (o outputs) operation(info *types.Info, node ast.Node) {
	call := callOf(node, "define", 2)
	if call == nil {
		return
	}
	fields := map[string]ast.Expr{}
	for node := range ast.Preorder(call.Args[1]) {
		if field, ok := node.(*ast.KeyValueExpr); ok {
			fields[types.ExprString(field.Key)] = field.Value
		}
	}
	if op, ok := info.TypeOf(call).(*types.Named); ok && fields["Route"] == nil && fields["Name"] != nil {
		o.add("output of "+wordOf(info, fields["Name"]), op.TypeArgs().At(1))
	}
}

// line takes a note of the board's, and a struct that is made only to be printed.
func (o outputs) line(info *types.Info, node ast.Node, file string) {
	if call := callOf(node, "note", 2); call != nil && strings.HasPrefix(wordOf(info, call.Args[0]), "work.") {
		o.add("event "+wordOf(info, call.Args[0]), info.TypeOf(call.Args[1]))
	} else if made, ok := node.(*ast.CompositeLit); ok {
		if s, ok := info.TypeOf(made).(*types.Struct); ok && s.NumFields() > 0 && s.Tag(0) != "" {
			o.add("output of "+file, s)
		}
	}
}

func callOf(node ast.Node, name string, args int) *ast.CallExpr {
	if call, ok := node.(*ast.CallExpr); ok && len(call.Args) == args && strings.HasSuffix("."+types.ExprString(call.Fun), "."+name) {
		return call
	}
	return nil
}

// wordOf returns a constant string's value.
func wordOf(info *types.Info, e ast.Expr) string {
	if value := info.Types[e].Value; value != nil && value.Kind() == constant.String {
		return constant.StringVal(value)
	}
	return ""
}

// schemaOf describes a type as encoding/json writes it. Within itself, it is only an object.
func schemaOf(t types.Type, within []types.Type) *schema {
	methods := types.NewMethodSet(t)
	if methods.Lookup(nil, "MarshalText") != nil {
		return &schema{Type: "string"}
	} else if methods.Lookup(nil, "MarshalJSON") != nil {
		return &schema{}
	}
	switch under := t.Underlying().(type) {
	case *types.Basic:
		for flag, name := range map[types.BasicInfo]string{types.IsBoolean: "boolean", types.IsInteger: "integer", types.IsFloat: "number", types.IsString: "string"} {
			if under.Info()&flag != 0 {
				return &schema{Type: name}
			}
		}
	case *types.Pointer:
		return schemaOf(under.Elem(), within)
	case *types.Slice:
		if types.Identical(under.Elem(), types.Typ[types.Byte]) {
			return &schema{Type: "string"}
		}
		return &schema{Type: "array", Items: schemaOf(under.Elem(), within)}
	case *types.Map:
		each, _ := json.Marshal(schemaOf(under.Elem(), within)) // A schema always has a JSON form.
		return &schema{Type: "object", Others: each}
	case *types.Struct:
		if slices.Contains(within, t) {
			return &schema{Type: "object"}
		}
		return objectOf(under, append(within, t))
	}
	return &schema{}
}

func objectOf(s *types.Struct, within []types.Type) *schema {
	own, embedded := map[string]*schema{}, map[string]*schema{}
	for i := range s.NumFields() {
		field := s.Field(i)
		switch name, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ","); {
		case name == "" && field.Embedded():
			maps.Copy(embedded, schemaOf(field.Type(), within).Properties)
		case name == "-" || !field.Exported():
		case name == "":
			own[field.Name()] = schemaOf(field.Type(), within)
		default:
			own[name] = schemaOf(field.Type(), within)
		}
	}
	maps.Copy(embedded, own)
	return &schema{Type: "object", Properties: embedded}
}
