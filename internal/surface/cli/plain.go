package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"reeve/internal/op"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

// plain makes a command from nothing but an operation's types.
func (c *cli) plain(o op.Operation) *cobra.Command {
	inType, outType := o.Types()
	in := reflect.New(inType).Interface()
	return c.commandFor(o.Describe(), in, func(ctx context.Context, n *op.Node) error {
		call := func() (any, error) { return o.Invoke(ctx, n, in) }
		if item, isList := itemType(outType); isList {
			return c.table(item, in, call)
		}
		out, err := call()
		if err != nil {
			return err
		}
		switch out := out.(type) {
		case op.Document:
			return c.document(out, nil)
		case op.Feed:
			return c.feed(ctx, out)
		}
		present(c, out, func(out any) { c.out.fields("", flatten(out)...) })
		return nil
	})
}

// itemType returns the type of what a Page or a slice holds.
func itemType(t reflect.Type) (_ reflect.Type, isList bool) {
	switch {
	case t.Kind() == reflect.Slice:
		return t.Elem(), true
	case strings.HasPrefix(t.Name(), "Page["):
		return t.Field(0).Type.Elem(), true
	}
	return nil, false
}

// table prints a list, with a column for each of its items' simple fields.
func (c *cli) table(item reflect.Type, in any, call func() (any, error)) error {
	names, paging := columnsOf(item), new(op.Paging)
	if p, ok := in.(interface{ Pages() *op.Paging }); ok {
		paging = p.Pages()
	}
	look := listing[any]{columns: strings.ToUpper(strings.Join(names, " ")), empty: "There is nothing to list."}
	look.cells = func(item any) []string {
		cells := make([]string, len(names))
		for _, f := range flatten(item) {
			if i := slices.Index(names, f.name); i >= 0 {
				cells[i] = f.value
			}
		}
		return cells
	}
	return look.print(c, paging, func() (page op.Page[any], err error) {
		out, err := call()
		items := reflect.ValueOf(out)
		if items.Kind() == reflect.Struct {
			items, page.Next = items.FieldByName("Items"), items.FieldByName("Next").String()
		}
		for _, item := range items.Seq2() {
			page.Items = append(page.Items, item.Interface())
		}
		return page, err
	})
}

func columnsOf(item reflect.Type) (names []string) {
	if item.Kind() != reflect.Struct {
		return []string{""}
	}
	for _, f := range op.Fields(item) {
		t := f.Type
		if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		if t == reflect.TypeFor[time.Time]() || t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
			names = append(names, cmp.Or(f.Name, f.StructField.Name))
		}
	}
	return names
}

// flatten lists a value's fields as its JSON has them. Those inside others are named
// with dots, and a list of simple values is one field.
func flatten(value any) (fields []field) {
	tokens := json.NewDecoder(strings.NewReader(encode(value)))
	tokens.UseNumber()
	var walk func(name, position string)
	walk = func(name, position string) {
		token, _ := tokens.Token() // What was just encoded can be read.
		open, nested := token.(json.Delim)
		if last := len(fields) - 1; !nested && last >= 0 && fields[last].name == name {
			fields[last].value += ", " + wordFor(token)
		} else if !nested {
			fields = append(fields, field{name, wordFor(token)})
		} else {
			name = strings.Trim(name+"."+position, ".")
			for i := 1; tokens.More(); i++ {
				if open == '[' {
					walk(name, strconv.Itoa(i))
				} else {
					key, _ := tokens.Token()
					walk(strings.TrimPrefix(fmt.Sprint(name, ".", key), "."), "")
				}
			}
			_, _ = tokens.Token()
		}
	}
	walk("", "")
	return fields
}

func wordFor(token json.Token) string {
	switch token := token.(type) {
	case nil:
		return ""
	case bool:
		return either(token, "yes", "no")
	case string:
		if t, err := time.Parse(time.RFC3339, token); err == nil {
			return either(t.IsZero(), "", when(t))
		}
	}
	return fmt.Sprint(token)
}

func either(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

// feed prints a line for each event, until the person stops it or stdout fails.
func (c *cli) feed(ctx context.Context, f op.Feed) error {
	return f.Follow(ctx, func(e store.Event) error {
		switch {
		case c.json:
			c.out.json(e)
		case e.Seq == 0: // A line for each piece of an answer would bury the rest.
		case f.Stream == store.AllStreams:
			c.showAnyEvent(e)
		default:
			c.showEvent(e)
		}
		return c.out.failure
	})
}

func (c *cli) showEvent(e store.Event) { c.eventLine(fmt.Sprintf("%5d", e.Seq), e) }

func (c *cli) showAnyEvent(e store.Event) {
	c.eventLine(fmt.Sprintf("%7d  %s", e.Position, text.Line(e.Stream)), e)
}

func (c *cli) eventLine(place string, e store.Event) {
	line := fmt.Sprintf("%s  %s  %-18s %s", place, e.Time.Local().Format(time.TimeOnly), text.Line(e.Type), text.Clean(string(e.Data)))
	if c.out.terminal {
		line = fit(line, c.out.width())
	}
	c.out.line(line)
}
