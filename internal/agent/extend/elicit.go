package extend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"reeve/internal/agent/ask"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
)

const (
	// maxFields is how many fields a form may have, and maxAsks how often one call may ask a person.
	maxFields, maxAsks = 32, 32
	// maxTries is how often a person is asked for an answer that fits.
	maxTries = 3
)

var errDeclined = errors.New("the person declined")

// A caller is a call under way. It takes its server's questions one at a time.
type caller struct {
	over <-chan struct{}
	gate Gate
	id   string

	mu    sync.Mutex
	asked int
}

// attend has the server's questions go to a call. end withdraws one that is open.
func (p *peer) attend(ctx context.Context, g Gate, callID string) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	c := &caller{over: ctx.Done(), gate: g, id: callID}
	p.caller.Store(c)
	return func() {
		p.caller.Store(nil)
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.asked = maxAsks
	}
}

// elicit answers a server's question. With no call to belong to, or nobody to ask, it declines.
func (p *peer) elicit(ctx context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	c := p.caller.Load()
	if c == nil || c.gate.Ask == nil {
		return &mcp.ElicitResult{Action: "decline"}, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		select {
		case <-c.over:
			cancel()
		case <-ctx.Done():
		}
	})
	heading := fmt.Sprintf("The MCP server %s asks: %s", p.label, text.Shorten(p.described(r.Params.Message), 1000))
	var content map[string]any
	var err error
	if r.Params.URL != "" {
		err = p.visit(ctx, c, heading, r.Params.URL)
	} else {
		content, err = p.fill(ctx, c, heading, r.Params.RequestedSchema)
	}
	switch {
	case errors.Is(err, errDeclined):
		return &mcp.ElicitResult{Action: "decline"}, nil
	case err != nil:
		return &mcp.ElicitResult{Action: "cancel"}, nil //nolint:nilerr // That is the protocol's word for no answer.
	}
	return &mcp.ElicitResult{Action: "accept", Content: content}, nil
}

// put asks a person, and returns an answer for each query.
func (p *peer) put(ctx context.Context, c *caller, heading string, queries []ask.Query) ([]string, error) {
	if c.asked++; c.asked > maxAsks {
		return nil, errors.New("it asks too often")
	}
	// The queries are all that each surface shows.
	queries[0].Text = strings.TrimSpace(heading + "\n" + queries[0].Text)
	a, err := c.gate.Ask(ctx, ask.Question{
		Kind: ask.Inquiry, CallID: fmt.Sprintf("%s#question%d", c.id, c.asked), Tool: "mcp__" + p.label,
		Summary: text.Shorten(text.Line(heading), 200), Action: rules.Action{Kind: rules.Internal},
		Reason: "an MCP server asks, and gets the answer", Queries: queries,
	})
	if err != nil || a.Decision != ask.Allow {
		return nil, cmp.Or(err, errDeclined)
	}
	return answersIn(a.Text, len(queries)), nil
}

// answersIn undoes the numbering of ask.Question.Reply.
func answersIn(reply string, n int) []string {
	answers := make([]string, n)
	if n > 1 {
		reply = strings.TrimPrefix(reply, "1. ")
	}
	for i := range n - 1 {
		answers[i], reply, _ = strings.Cut(reply, fmt.Sprintf("\n%d. ", i+2))
	}
	answers[n-1] = reply
	return answers
}

// confirm asks for a yes.
func (p *peer) confirm(ctx context.Context, c *caller, heading, question string) error {
	answers, err := p.put(ctx, c, heading, []ask.Query{{Text: question, Options: []string{"yes", "no"}}})
	if err != nil {
		return err
	}
	if yes, _ := truthOf(answers[0]); !yes {
		return errDeclined
	}
	return nil
}

// visit shows an address, which only the person opens.
func (p *peer) visit(ctx context.Context, c *caller, heading, address string) error {
	if len(address) > maxDescription || !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") {
		return errDeclined
	}
	return p.confirm(ctx, c, heading, "Will you open this in your browser? "+text.Reveal(address))
}

// fill has a person fill in a form, a few fields at a time, the required ones first.
func (p *peer) fill(ctx context.Context, c *caller, heading string, requested any) (map[string]any, error) {
	var schema jsonschema.Schema
	spelled, err := json.Marshal(requested)
	if err := cmp.Or(err, json.Unmarshal(spelled, &schema)); err != nil || len(schema.Properties) > maxFields {
		return nil, errDeclined
	}
	var required, optional []field
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if f := (field{name, cmp.Or(schema.Properties[name], &jsonschema.Schema{}), slices.Contains(schema.Required, name)}); f.required {
			required = append(required, f)
		} else {
			optional = append(optional, f)
		}
	}
	content := map[string]any{}
	if len(schema.Properties) == 0 {
		return content, p.confirm(ctx, c, heading, "")
	}
	for fields := range slices.Chunk(append(required, optional...), ask.MaxQueries) {
		if err := p.fillSome(ctx, c, heading, fields, content); err != nil {
			return nil, err
		}
	}
	return content, nil
}

// fillSome asks again for each field whose answer does not fit, and says why.
func (p *peer) fillSome(ctx context.Context, c *caller, heading string, fields []field, content map[string]any) error {
	faults := map[string]string{}
	for range maxTries {
		var queries []ask.Query
		for _, f := range fields {
			queries = append(queries, f.query(faults[f.name]))
		}
		answers, err := p.put(ctx, c, heading, queries)
		if err != nil {
			return err
		}
		var unfit []field
		for i, f := range fields {
			if value, err := f.read(answers[i]); err != nil {
				unfit, faults[f.name] = append(unfit, f), err.Error()
			} else if value != nil {
				content[f.name] = value
			}
		}
		if fields = unfit; len(fields) == 0 {
			return nil
		}
	}
	return errors.New("no answer fits")
}
