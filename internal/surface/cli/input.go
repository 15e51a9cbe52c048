package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// An input is an operation's input, as a command line fills it.
type input struct {
	positional []func(string)
	dirs       []*string
	// documents hold JSON, or else the name of a file that does.
	documents []*string
	// body is read from the file that the last argument names.
	body *io.Reader
	file string
}

// bind gives a command the arguments and flags of the struct that in points to.
func bind(cmd *cobra.Command, in any) *input {
	bound, required := &input{}, 0
	value := reflect.ValueOf(in).Elem()
	for _, field := range op.Fields(value.Type()) {
		target := value.FieldByIndex(field.Index).Addr().Interface()
		body, isBody := target.(*io.Reader)
		switch arg := field.Tag.Get("arg"); {
		case field.Tag.Get("cli") == "-":
		case field.Tag.Get("cli") == "dir":
			bound.dirs = append(bound.dirs, target.(*string))
		case isBody:
			bound.body = body
		case arg != "":
			cmd.Use += " " + arg
			if bound.positional = append(bound.positional, setter(target)); field.Required() {
				required++
			}
		default:
			if field.Tag.Get("cli") == "or-file" {
				bound.documents = append(bound.documents, target.(*string))
			}
			name := field.Flag()
			addFlag(cmd, name, field.Tag.Get("doc"), target)
			if word := field.Tag.Get("value"); word != "" {
				flag := cmd.Flags().Lookup(name)
				flag.Value, flag.DefValue = worded{flag.Value, word}, ""
			}
		}
	}
	if bound.body != nil {
		cmd.Use += " [FILE]"
		bound.positional = append(bound.positional, setter(&bound.file))
	}
	cmd.Args = takes(required, len(bound.positional))
	return bound
}

// setter fills a string, or bytes, of any named type.
func setter(target any) func(string) {
	field := reflect.ValueOf(target).Elem()
	return func(word string) { field.Set(reflect.ValueOf(word).Convert(field.Type())) }
}

// fill completes the input, and calls use while its file is open.
func (in *input) fill(args []string, use func() error) (err error) {
	for i, arg := range args {
		in.positional[i](arg)
	}
	for _, dir := range in.dirs {
		if *dir, err = os.Getwd(); err != nil {
			return err
		}
	}
	for _, document := range in.documents {
		if *document, err = orFile(*document); err != nil {
			return err
		}
	}
	switch {
	case in.body == nil:
	case in.file == "" && term.IsTerminal(int(os.Stdin.Fd())):
		return hint.With(hint.Invalidf("no file is named"), "Name one, or pipe it in.")
	case in.file == "" || in.file == "-":
		*in.body = os.Stdin
	default:
		file, err := openFile(in.file)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		*in.body = file
	}
	return use()
}

// maxDocument is how many bytes are read of a file that a flag names.
const maxDocument = 1 << 20

// orFile returns JSON that is given as it is, or else the text of the file that is named.
func orFile(given string) (string, error) {
	if given == "" || strings.HasPrefix(strings.TrimSpace(given), "{") {
		return given, nil
	}
	file, err := openFile(given)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxDocument+1))
	if len(data) > maxDocument {
		return "", hint.Invalidf("%s is longer than %d MiB", given, maxDocument>>20)
	}
	content := strings.TrimSpace(text.Decode(data))
	// It would pass for a flag that was never given.
	if content == "" && err == nil {
		err = hint.Invalidf("%s is empty", given)
	}
	return content, err
}

// openFile opens a file that a person named, to send its content.
func openFile(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, hint.With(hint.Invalidf("%s is a folder", path), "Name a file.")
	}
	file, err := os.Open(path)
	return file, hint.Invalid(err)
}

func addFlag(cmd *cobra.Command, name, doc string, target any) {
	switch flags := cmd.Flags(); target := target.(type) {
	case *string:
		flags.StringVar(target, name, "", doc)
	case *[]string:
		flags.StringArrayVar(target, name, nil, doc)
	case *[]int:
		flags.IntSliceVar(target, name, nil, doc)
	case *bool:
		flags.BoolVar(target, name, false, doc)
	case *int:
		flags.IntVar(target, name, 0, doc)
	case *int64:
		flags.Int64Var(target, name, 0, doc)
	case *float64:
		flags.Float64Var(target, name, 0, doc)
	case **string:
		flags.Var(optional[string]{target, "text", func(s string) (string, error) { return s, nil }}, name, doc)
	case **bool:
		flags.VarPF(optional[bool]{target, "", strconv.ParseBool}, name, "", doc).NoOptDefVal = "true"
	case **int:
		flags.Var(optional[int]{target, "whole number", strconv.Atoi}, name, doc)
	case **int64:
		parse := func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) }
		flags.Var(optional[int64]{target, "whole number", parse}, name, doc)
	case **float64:
		parse := func(s string) (float64, error) { return strconv.ParseFloat(strings.TrimPrefix(s, "$"), 64) }
		flags.Var(optional[float64]{target, "number", parse}, name, doc)
	default:
		flags.Var(asJSON{target}, name, doc)
	}
}

// asJSON is a flag of any other type. It takes JSON, where a string needs no quotes.
type asJSON struct{ target any }

func (asJSON) Type() string   { return "JSON" }
func (asJSON) String() string { return "" }

func (a asJSON) Set(s string) error {
	err := json.Unmarshal([]byte(s), a.target)
	if err != nil && json.Unmarshal([]byte(encode(s)), a.target) == nil {
		return nil
	}
	return err
}

// worded is a flag whose help says what it takes, in place of a Go type.
type worded struct {
	pflag.Value
	word string
}

func (w worded) Type() string   { return w.word }
func (w worded) String() string { return "" }

// optional is a flag that leaves its target nil unless it is given.
type optional[T any] struct {
	target **T
	kind   string
	parse  func(string) (T, error)
}

func (o optional[T]) Type() string   { return o.kind }
func (o optional[T]) String() string { return "" }

func (o optional[T]) Set(s string) error {
	value, err := o.parse(s)
	if err != nil {
		return fmt.Errorf("it is no %s", o.kind)
	}
	*o.target = &value
	return nil
}

func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return hint.With(hint.Invalidf("an argument is missing"), "Usage: %s", cmd.UseLine())
		case len(args) > most:
			return hint.With(hint.Invalidf("there are too many arguments"), "Usage: %s\nPut text with spaces in quotes.", cmd.UseLine())
		}
		return nil
	}
}
