package docs_test

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheLimitsPageGivesTheFiguresOfTheCode(t *testing.T) {
	page, err := os.ReadFile("limits.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile(`(?m)^\|[^|]*\|(.*)\|.*<!-- (.*) --> \|$`).FindAllStringSubmatch(string(page), -1)
	if len(rows) != strings.Count(string(page), "--> |") || len(rows) == 0 {
		t.Fatalf("only %d rows could be read", len(rows))
	}
	figure, packages := regexp.MustCompile(`\d+( [KMG]iB)?`), map[string]map[string]ast.Expr{}
	for _, row := range rows {
		given := figure.FindAllString(strings.ReplaceAll(row[1], ",", ""), -1)
		for name := range strings.FieldsSeq(row[2]) {
			dir, own, _ := strings.Cut(name, ".")
			if packages[dir] == nil {
				packages[dir] = constantsIn(t, "../internal/"+dir)
			}
			if n := valueOf(packages[dir][own]); !slices.ContainsFunc(spellings(n), func(s string) bool { return slices.Contains(given, s) }) {
				t.Errorf("%s is %d, and the page says:%s", name, n, row[1])
			}
		}
	}
}

func spellings(n int64) []string {
	all := []string{fmt.Sprint(n)}
	for _, unit := range []string{" KiB", " MiB", " GiB"} {
		if n%1024 != 0 {
			break
		}
		n /= 1024
		all = append(all, fmt.Sprint(n, unit))
	}
	return all
}

// valueOf returns -1 for a constant that is gone, or is not made of numbers alone.
func valueOf(e ast.Expr) int64 {
	if e == nil {
		return -1
	}
	found, err := types.Eval(token.NewFileSet(), nil, token.NoPos, types.ExprString(e))
	if err != nil {
		return -1
	}
	n, _ := constant.Int64Val(found.Value)
	return n
}

func constantsIn(t *testing.T, dir string) map[string]ast.Expr {
	all := map[string]ast.Expr{}
	paths, _ := filepath.Glob(dir + "/*.go")
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declared := range file.Decls {
			if group, ok := declared.(*ast.GenDecl); ok && group.Tok == token.CONST {
				for _, spec := range group.Specs {
					for i, value := range spec.(*ast.ValueSpec).Values {
						all[spec.(*ast.ValueSpec).Names[i].Name] = value
					}
				}
			}
		}
	}
	return all
}
