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
			say("# %s\n\nSession %s, started %s in %s.", code(title), e.Stream, e.Time.Format(time.RFC3339), code(c.Dir))
			return nil
		}),
		store.On(func(t session.TurnStarted) { say("## Turn %d (%s, %s mode)", t.Turn, code(t.Model), t.Mode) }),
		store.On(func(m session.UserMessage) {
			say("**From the %s**\n\n%s", m.Source, block("", m.Text))
			for _, a := range m.Attachments {
				say("Attached %s: `reeve blob get %s`", code(a.Name), a.Blob)
			}
		}),
		store.On(func(m session.AssistantMessage) {
			if m.Text() != "" {
				say("**From the agent**\n\n%s", block("markdown", m.Text()))
			}
		}),
		store.On(func(t session.ToolStarted) {
			say("%s", block("diff", t.Action.Diff)+block("sh", t.Action.Command))
			for _, t := range t.Each() {
				if t.ReplacedBlob != "" {
					say("What the file held is saved: `reeve blob get %s`", t.ReplacedBlob)
				} else if t.ReplacedFile != "" {
					say("What the file held is saved in %s", code(t.ReplacedFile))
				}
			}
		}),
		store.On(func(t session.ToolFinished) {
			say("%s: %s\n\n%s", code(t.Tool+" "+t.Summary), t.Status, block("", t.Output))
		}),
		store.On(func(p external.Prompted) {
			say("%s", block("", strings.Join(append([]string{p.Summary()}, p.Notes...), "\n")))
		}),
		store.On(func(g external.Governed) { say("%s", block("", strings.Join(g.Findings(), "\n"))) }),
		store.On(func(w session.Rewound) { say("## Rewind\n\n%s", block("", w.Summary())) }),
		store.On(func(a ask.Opened) { say("Asked about %s, as %s.", code(a.Tool+" "+a.Summary), a.Reason) }),
		store.On(func(a ask.Settled) { say("Answered by %s: %s.", a.By, a.Decision) }),
		store.On(func(c verify.CheckFinished) {
			when := fmt.Sprint("attempt ", c.Attempt)
			if c.Attempt == 0 {
				when = "baseline"
			}
			say("**Check (%s)** %s %s on tree %s.\n\n%s", when, code(c.Command), c.Status(), c.Tree, block("", c.Excerpt))
		}),
		store.On(func(c verify.CheckRepeated) { say("**Check (again)** %s %s.", code(c.Command), c.Status()) }),
		store.On(func(r verify.RunEnded) {
			say("## Result: %s\n\n%s\n\n%s, %s.", r.Outcome, block("", r.Reason), text.Count(r.Usage.Calls, "model call"), r.Usage.Cost())
			for _, flag := range r.Flags {
				say("Flagged: %s", code(flag.String()))
			}
			if r.Branch != "" {
				say("The work is on %s, at %s.", code(r.Branch), r.Commit)
			}
		}),
	)
}

// block and code set text off, so that nothing in it is read as Markdown or HTML.
func block(language, content string) string {
	if content = strings.TrimRight(text.Clean(content), "\n"); content == "" {
		return ""
	}
	fence := backticks(content, 3)
	return fence + language + "\n" + content + "\n" + fence + "\n"
}

func code(content string) string {
	content = text.Line(content)
	fence := backticks(content, 1)
	if len(fence) > 1 {
		content = " " + content + " "
	}
	return fence + content + fence
}

// backticks returns a fence that is longer than any run of them in content.
func backticks(content string, least int) string {
	run := 0
	for i := range len(content) {
		if run++; content[i] != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
