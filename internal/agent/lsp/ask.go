package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
)

const (
	description = "Ask a language server about code. `definition` and `references` take the `line` (from 1) on which `symbol` is written. " +
		"`symbols` outlines the file, or with `symbol` searches the project. `diagnostics` lists the file's errors. Once used, it also checks each edit."
	schema = `{"type": "object", "required": ["action", "path"], "properties": {
		"action": {"type": "string", "enum": ["definition", "references", "symbols", "diagnostics"]},
		"path": {"type": "string"}, "line": {"type": "integer"}, "symbol": {"type": "string"}}}`
	maxAnswers, maxSymbol = 100, 200
)

type question struct {
	action, path, symbol string
	line                 int
}

// Tool returns the tool by which the agent asks.
func (p *Pool) Tool() tool.Extra { return tool.Define("lsp", description, schema, p.prepare) }

func (p *Pool) prepare(args tool.Arguments) (tool.Call, error) {
	q := question{action: strings.ToLower(args.Required("action", "operation"))}
	call, err := p.Tools.Touch(rules.Read, args.Required("path", "file_path", "file"))
	q.path, q.line, q.symbol = call.Action.Path, args.Number("line"), text.Head(strings.TrimSpace(args.Optional("symbol", "name", "query")), maxSymbol)
	s := p.slotFor(q.path)
	switch {
	case err != nil:
		return call, err
	case !slices.Contains([]string{"definition", "references", "symbols", "diagnostics"}, q.action):
		return call, errors.New("action is one of definition, references, symbols and diagnostics")
	case (q.action == "definition" || q.action == "references") && (q.line == 0 || q.symbol == ""):
		return call, fmt.Errorf("%s needs line and symbol", q.action)
	case s == nil:
		return call, fmt.Errorf("no language server is known for %s; use grep. A person can add one under language_servers in the settings", call.Summary)
	case !s.Chosen && !p.Installed(s.Program()):
		return call, fmt.Errorf("%s is not on the PATH; use grep", s.Program())
	}
	call.Summary = strings.Join(strings.Fields(q.action+" "+q.symbol+" "+call.Summary), " ")
	call.Before = func(ctx context.Context, callID string) (err error) {
		if !s.admitted {
			err = p.Admit(ctx, callID, p.startOf(s))
			s.admitted = err == nil
		}
		return err
	}
	call.Run = p.Tools.Fallible(func(ctx context.Context) (tool.Result, error) {
		content, err := p.Tools.Text(q.path)
		if err != nil {
			return tool.Result{}, fmt.Errorf("%s: %w", p.Tools.Show(q.path), err)
		}
		var lines []string
		err = p.use(ctx, s, askTime, func(ctx context.Context, c *client) (err error) {
			// One that has hung is started afresh for the next question.
			if lines, err = p.answer(ctx, c, q, content); ctx.Err() != nil {
				c.Close()
			}
			return err
		})
		return tool.Result{Text: cmp.Or(listed(lines, maxAnswers), "[None]"), Brief: text.Count(len(lines), "result")}, err
	})
	return call, nil
}

func (p *Pool) answer(ctx context.Context, c *client, q question, content string) (lines []string, err error) {
	c.catchUp(ctx)
	if q.action == "diagnostics" {
		found, err := c.check(ctx, []string{q.path}, map[string]string{q.path: content})
		for _, d := range found[q.path] {
			lines = append(lines, p.line(q.path, d.Range.Start, d.Message))
		}
		return lines, err
	}
	if shown, open := c.texts[q.path]; !open || shown != content {
		if err := c.show(q.path, content); err != nil {
			return nil, err
		}
	}
	method, params := "textDocument/"+q.action, object{"textDocument": object{"uri": uriOf(q.path)}}
	switch {
	case q.action != "symbols":
		if q.action == "references" {
			params["context"] = object{"includeDeclaration": true}
		}
		if params["position"], err = p.locate(content, q); err != nil {
			return nil, err
		}
	case q.symbol == "":
		method = "textDocument/documentSymbol"
	default:
		method, params = "workspace/symbol", object{"query": q.symbol}
	}
	var found places
	err = c.Call(ctx, "", method, params, &found)
	return p.describe(found, q.path, "", map[string][]string{}), err
}

// locate finds a name on a line: as a whole word if it can, and for a.b at b.
func (p *Pool) locate(content string, q question) (position, error) {
	lines := strings.Split(content, "\n")
	if q.line > len(lines) {
		return position{}, fmt.Errorf("the file has only %s", text.Count(len(lines), "line"))
	}
	line := lines[q.line-1]
	at := strings.Index(line, q.symbol)
	// A guess at a secret must learn nothing.
	if at < 0 || !strings.Contains(p.Tools.Mask(line), q.symbol) {
		return position{}, fmt.Errorf("line %d does not hold %q", q.line, q.symbol)
	}
	if word, err := regexp.Compile(`(?:^|[^\pL\pN_])(` + regexp.QuoteMeta(q.symbol) + `)(?:$|[^\pL\pN_])`); err == nil && word.MatchString(line) {
		at = word.FindStringSubmatchIndex(line)[2]
	}
	at += strings.LastIndexAny(q.symbol, ".:") + 1
	return position{q.line - 1, len(utf16.Encode([]rune(line[:at])))}, nil
}

// A place is a location or a symbol, in any of the protocol's forms.
type place struct {
	URI            string
	Range          span
	Name, Detail   string
	SelectionRange *span
	Location       *place
	Children       []place
}

// places are a list, or one by itself.
type places []place

func (ps *places) UnmarshalJSON(raw []byte) error {
	if raw[0] == '{' {
		raw = slices.Concat([]byte("["), raw, []byte("]"))
	}
	return json.Unmarshal(raw, (*[]place)(ps))
}

// describe leaves out the places in hidden files. One with no file is in asked.
func (p *Pool) describe(found places, asked, indent string, read map[string][]string) (lines []string) {
	for _, f := range found {
		where, path := cmp.Or(f.Location, &f), asked
		if where.URI != "" {
			path = pathOf(where.URI)
		}
		if path == "" || p.Tools.Hides(path) {
			continue
		}
		at, words := cmp.Or(f.SelectionRange, &where.Range).Start, f.Name+" "+f.Detail
		if f.Name == "" && len(lines) < maxAnswers {
			if read[path] == nil {
				content, _ := p.Tools.Text(path) // The place is worth having without its line.
				read[path] = strings.Split(content, "\n")
			}
			if 0 <= at.Line && at.Line < len(read[path]) {
				words = read[path][at.Line]
			}
		}
		lines = append(append(lines, indent+p.line(path, at, words)), p.describe(f.Children, path, indent+"  ", read)...)
	}
	return lines
}
