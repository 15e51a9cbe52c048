package cli

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"reeve/internal/op"
	"reeve/internal/platform/hint"
)

// command makes the command for an operation: its input's fields become the
// arguments and flags, and run gets them filled in.
func command[In, Out any](c *cli, o op.Op[In, Out], run func(context.Context, *op.Node, In) error) *cobra.Command {
	var in In
	cmd := &cobra.Command{Use: o.Name[strings.LastIndex(o.Name, " ")+1:], Short: o.Summary}
	cmd.Flags().SortFlags = false
	var positional []*string
	required, dir := 0, new("")
	value := reflect.ValueOf(&in).Elem()
	for _, field := range reflect.VisibleFields(value.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || name == "-" || field.Tag.Get("cli") == "-" {
			continue
		}
		target := value.FieldByIndex(field.Index).Addr().Interface()
		if field.Tag.Get("cli") == "dir" {
			dir = target.(*string)
			continue
		}
		arg := field.Tag.Get("arg")
		if arg == "" {
			name = strings.ReplaceAll(name, "_", "-")
			addFlag(cmd, name, field.Tag.Get("doc"), target)
			if word := field.Tag.Get("value"); word != "" {
				flag := cmd.Flags().Lookup(name)
				flag.Value, flag.DefValue = worded{flag.Value, word}, ""
			}
			continue
		}
		cmd.Use += " " + arg
		positional = append(positional, target.(*string))
		if !strings.HasPrefix(arg, "[") {
			required++
		}
	}
	cmd.Args = takes(required, len(positional))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		for i, arg := range args {
			*positional[i] = arg
		}
		if *dir, err = os.Getwd(); err != nil {
			return err
		}
		return c.withNode(cmd.Context(), func(n *op.Node) error { return run(cmd.Context(), n, in) })
	}
	return cmd
}

func addFlag(cmd *cobra.Command, name, doc string, target any) {
	switch flags := cmd.Flags(); target := target.(type) {
	case *string:
		flags.StringVar(target, name, "", doc)
	case *[]string:
		flags.StringArrayVar(target, name, nil, doc)
	case *bool:
		flags.BoolVar(target, name, false, doc)
	case *int:
		flags.IntVar(target, name, 0, doc)
	case *int64:
		flags.Int64Var(target, name, 0, doc)
	case **bool:
		flags.VarPF(optional[bool]{target, "", strconv.ParseBool}, name, "", doc).NoOptDefVal = "true"
	case **int:
		flags.Var(optional[int]{target, "whole number", strconv.Atoi}, name, doc)
	case **float64:
		parse := func(s string) (float64, error) { return strconv.ParseFloat(strings.TrimPrefix(s, "$"), 64) }
		flags.Var(optional[float64]{target, "number", parse}, name, doc)
	default:
		panic(fmt.Sprintf("flag --%s has the type %T, which no flag can fill", name, target))
	}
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

// view makes a command that prints an operation's output: as JSON, or by show.
func view[In, Out any](c *cli, o op.Op[In, Out], show func(Out)) *cobra.Command {
	return command(c, o, func(ctx context.Context, n *op.Node, in In) error {
		out, err := o.Call(ctx, n, in)
		if err == nil {
			present(c, out, show)
		}
		return err
	})
}

func present[Out any](c *cli, out Out, show func(Out)) {
	if c.json {
		c.out.json(out)
	} else {
		show(out)
	}
}

// A listing says how a list looks to a person.
type listing[T any] struct {
	header string
	row    func(T)
	// empty says what to do next when there is nothing to list.
	empty string
}

// paged is an input that holds op.Paging.
type paged[In any] interface {
	*In
	Pages() *op.Paging
}

// list makes a command that prints a whole list, a page at a time.
func list[In any, P paged[In], T any](c *cli, o op.Op[In, op.Page[T]], look listing[T]) *cobra.Command {
	return command(c, o, func(ctx context.Context, n *op.Node, in In) error {
		paging, shown := P(&in).Pages(), 0
		for limit := paging.Limit; ; {
			page, err := o.Call(ctx, n, in)
			if err != nil {
				return err
			}
			for _, item := range page.Items {
				look.show(c, item, shown == 0)
				shown++
			}
			if page.Next == "" || shown == limit {
				look.end(c, shown)
				return nil
			}
			paging.Cursor, paging.Limit = page.Next, max(limit-shown, 0)
		}
	})
}

func (l listing[T]) show(c *cli, item T, first bool) {
	switch {
	case c.json && first:
		c.out.write("[\n" + encode(item))
	case c.json:
		c.out.write(",\n" + encode(item))
	case first && l.header != "":
		c.out.line(c.out.paint(dim, l.header))
		fallthrough
	default:
		l.row(item)
	}
}

func (l listing[T]) end(c *cli, shown int) {
	switch {
	case c.json && shown == 0:
		c.out.write("[]\n")
	case c.json:
		c.out.write("\n]\n")
	case shown == 0:
		c.err.line(l.empty)
	}
}
