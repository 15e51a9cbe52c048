package op

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"reeve/internal/agent/ask"
	"reeve/internal/agent/external"
	"reeve/internal/agent/session"
	"reeve/internal/guard/access"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/verify"
)

// ExportInput picks a session and a format.
type ExportInput struct {
	SessionID
	Format string `json:"format" value:"FORMAT" doc:"markdown (the default), or jsonl for every event with its hash"`
}

// ExportSession writes a session out.
func ExportSession() Op[ExportInput, Document] {
	return define((*Node).exportSession, Spec{
		Name: "session export", Summary: "Write a session out as Markdown or JSON Lines",
		Route: "GET /v1/sessions/{id}/export", Scope: access.Read,
	})
}

func (n *Node) exportSession(ctx context.Context, in ExportInput) (Document, error) {
	r := n.Store.Read(ctx)
	s, err := session.Find(r, in.ID)
	export := func(mediaType string, format func(io.Writer) store.Handler) Document {
		return Document{mediaType, func(w io.Writer) error {
			// A bufio.Writer keeps its first error for Flush.
			buffer := bufio.NewWriter(w)
			if _, err := r.Replay(s.ID, 0, format(buffer)); err != nil {
				return err
			}
			return buffer.Flush()
		}}
	}
	switch strings.ToLower(in.Format) {
	case "", "markdown", "md":
		return export("text/markdown", func(w io.Writer) store.Handler { return asMarkdown(w, s.Title) }), err
	case "jsonl", "json":
		return export("application/jsonl", asJSONLines), err
	}
	return Document{}, hint.With(hint.Invalidf("unknown format %.40q", in.Format), "The formats are markdown and jsonl.")
}

func asJSONLines(w io.Writer) store.Handler {
	encoder := json.NewEncoder(w)
	// Escaping would change the bytes that were hashed.
	encoder.SetEscapeHTML(false)
	return func(e store.Event) error { return encoder.Encode(e) }
}

func asMarkdown(w io.Writer, title string) store.Handler {
	say := func(format string, args ...any) {
		if paragraph := strings.TrimSpace(text.Clean(fmt.Sprintf(format, args...))); paragraph != "" {
			_, _ = io.WriteString(w, paragraph+"\n\n")
		}
	}
	return store.Each(
		store.Try(func(e store.Event, c session.Created) error {
			say("# %s\n\nSession %s, started %s in %s.", text.Code(title), e.Stream, e.Time.Format(time.RFC3339), text.Code(c.Dir))
			return nil
		}),
		store.On(func(t session.TurnStarted) { say("## Turn %d (%s, %s mode)", t.Turn, text.Code(t.Model), t.Mode) }),
		store.On(func(m session.UserMessage) {
			say("**From the %s**\n\n%s", m.Source, text.Block("", m.Text))
			for _, a := range m.Attachments {
				say("Attached %s: `reeve blob get %s`", text.Code(a.Name), a.Blob)
			}
		}),
		store.On(func(m session.AssistantMessage) {
			if m.Text() != "" {
				say("**From the agent**\n\n%s", text.Block("markdown", m.Text()))
			}
		}),
		store.On(func(t session.ToolStarted) {
			say("%s", text.Block("diff", t.Action.Diff)+text.Block("sh", t.Action.Command))
			for _, t := range t.Each() {
				if t.ReplacedBlob != "" {
					say("What the file held is saved: `reeve blob get %s`", t.ReplacedBlob)
				} else if t.ReplacedFile != "" {
					say("What the file held is saved in %s", text.Code(t.ReplacedFile))
				}
			}
		}),
		store.On(func(t session.ToolFinished) {
			say("%s: %s\n\n%s", text.Code(t.Tool+" "+t.Summary), t.Status, text.Block("", t.Output))
		}),
		store.On(func(p external.Prompted) {
			say("%s", text.Block("", strings.Join(append([]string{p.Summary()}, p.Notes...), "\n")))
		}),
		store.On(func(g external.Governed) { say("%s", text.Block("", strings.Join(g.Findings(), "\n"))) }),
		store.On(func(w session.Rewound) { say("## Rewind\n\n%s", text.Block("", w.Summary())) }),
		store.On(func(a ask.Opened) { say("Asked about %s, as %s.", text.Code(a.Tool+" "+a.Summary), a.Reason) }),
		store.On(func(a ask.Settled) { say("Answered by %s: %s.", a.By, a.Decision) }),
		store.On(func(c verify.CheckFinished) {
			when := fmt.Sprint("attempt ", c.Attempt)
			if c.Attempt == 0 {
				when = "baseline"
			}
			say("**Check (%s)** %s %s on tree %s.\n\n%s", when, text.Code(c.Command), c.Status(), c.Tree, text.Block("", c.Excerpt))
		}),
		store.On(func(c verify.CheckRepeated) { say("**Check (again)** %s %s.", text.Code(c.Command), c.Status()) }),
		store.On(func(r verify.RunEnded) {
			say("## Result: %s\n\n%s\n\n%s, %s.", r.Outcome, text.Block("", r.Reason), text.Count(r.Usage.Calls, "model call"), r.Usage.Cost())
			for _, flag := range r.Flags {
				say("Flagged: %s", text.Code(flag.String()))
			}
			if r.Branch != "" {
				say("The work is on %s, at %s.", text.Code(r.Branch), r.Commit)
			}
		}),
	)
}
