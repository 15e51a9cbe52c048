// Package lsp lets the built-in agent ask language servers about its code, and tells it of the
// errors that an edit brings. A server is a command like any other: it passes the gate and runs
// in the sandbox. One that hangs or dies costs only its own answers.
package lsp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
)

const (
	// askTime bounds a question, and checkTime the wait after an edit. Either gets startTime more for a start.
	askTime, checkTime, startTime = 30 * time.Second, 5 * time.Second, 30 * time.Second
	// maxStarts is how often one server is started in a run, and maxSilences how many edits in a row it may fail to check.
	maxStarts, maxSilences = 3, 2
	maxErrors              = 20
)

// A Pool has the language servers of one run. Set its fields before the first call.
type Pool struct {
	Servers []Server
	Tools   *tool.Set
	// Installed reports whether a program is on the PATH.
	Installed func(program string) bool
	// Admit takes a server's start through the gate, and Allows says if that would ask nobody.
	Admit  func(ctx context.Context, callID string, start rules.Action) error
	Allows func(ctx context.Context, start rules.Action) bool

	mu    sync.Mutex
	slots map[string]*slot
}

// A slot is a server, and how it has done.
type slot struct {
	Server
	client           *client
	admitted         bool
	starts, silences int
}

func (s *slot) runs() bool { return s.client != nil && s.client.Runs() }

// slotFor returns the server for a file, or nil.
func (p *Pool) slotFor(path string) *slot {
	i := slices.IndexFunc(p.Servers, func(s Server) bool { return slices.Contains(s.Extensions, extension(path)) })
	if i < 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.Servers[i]
	if p.slots == nil {
		p.slots = map[string]*slot{}
	}
	if p.slots[s.Name] == nil {
		p.slots[s.Name] = &slot{Server: s}
	}
	return p.slots[s.Name]
}

func (p *Pool) startOf(s *slot) rules.Action {
	return rules.Action{Kind: rules.Bash, Path: p.Tools.Dir(), Command: s.Command}
}

// use has a server do something within a time, and starts it first if need be.
func (p *Pool) use(ctx context.Context, s *slot, limit time.Duration, do func(context.Context, *client) error) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !s.runs() {
		limit += startTime
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it gave no answer in %s", limit))
	defer cancel()
	if !s.runs() {
		if s.starts == maxStarts {
			return fmt.Errorf("%s has failed %d times, and is not started again in this run; use grep, and build with bash", s.Name, maxStarts)
		}
		s.starts++
		s.close()
		s.client, err = start(ctx, p.Tools, s.Server)
	}
	if err == nil {
		err = do(ctx, s.client)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}

func (s *slot) close() {
	if s.client != nil {
		s.client.Close()
	}
}

// Close ends the servers.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.slots {
		s.close()
	}
	return nil
}

// AfterEdit adds the errors that a call has brought to the files that it changed. Only a
// server that the settings name, or that the agent has used, is asked.
func (p *Pool) AfterEdit(ctx context.Context, call tool.Call, r *tool.Result) {
	edits := map[*slot][]tool.Call{}
	for _, part := range call.Each() {
		if r.IsError || part.Action.Kind != rules.Edit || part.Action.Widen {
			continue
		}
		if s := p.slotFor(part.Action.Path); s != nil && len(edits[s]) < maxOpen/2 {
			edits[s] = append(edits[s], part)
		}
	}
	for s, parts := range edits {
		if s.silences == maxSilences || !s.admitted && (!s.Chosen || !p.Allows(ctx, p.startOf(s))) {
			continue
		}
		var lines []string
		err := p.use(ctx, s, checkTime, func(ctx context.Context, c *client) (err error) {
			lines, err = p.newErrors(ctx, c, parts)
			return err
		})
		if s.silences++; err != nil {
			r.Text += fmt.Sprintf("\n[This change was not checked for errors. %s]", text.Shorten(p.Tools.Mask(err.Error()), 400))
		} else if s.silences = 0; len(lines) > 0 {
			r.Text += fmt.Sprintf("\n[%s finds %s]\n%s", s.Name, text.Count(len(lines), "new error"), listed(lines, maxErrors))
		}
	}
}

// newErrors has the server check the files as they were, and then as they are. Errors are
// told apart by their words, since an edit moves them.
func (p *Pool) newErrors(ctx context.Context, c *client, parts []tool.Call) (lines []string, err error) {
	var paths []string
	was, now := map[string]string{}, map[string]string{}
	for _, part := range parts {
		path := part.Action.Path
		if content, err := p.Tools.Text(path); err == nil && len(content) <= maxText {
			paths, was[path], now[path] = append(paths, path), part.Original, content
		}
	}
	c.catchUp(ctx, paths...)
	before, err := c.check(ctx, slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return was[path] == "" }), was)
	if err != nil {
		return nil, err
	}
	after, err := c.check(ctx, paths, now)
	for _, path := range paths {
		c.notify("textDocument/didSave", object{"textDocument": object{"uri": uriOf(path)}})
		for _, d := range after[path] {
			if i := slices.IndexFunc(before[path], func(old diagnostic) bool { return old.Message == d.Message }); i >= 0 {
				before[path] = slices.Delete(slices.Clone(before[path]), i, i+1)
			} else {
				lines = append(lines, p.line(path, d.Range.Start, d.Message))
			}
		}
	}
	return lines, err
}

// check returns the errors that files have with the given texts.
func (c *client) check(ctx context.Context, paths []string, texts map[string]string) (found map[string][]diagnostic, err error) {
	// Opened anew, a file is reported on even if its errors are as before. A closing frees room too.
	for _, path := range paths {
		if _, open := c.texts[path]; open {
			c.forget(path)
		}
	}
	for path := range c.texts {
		if len(c.texts)+len(paths) > maxOpen {
			c.forget(path)
		}
	}
	for _, path := range paths {
		err = errors.Join(err, c.show(path, texts[path]))
	}
	found = map[string][]diagnostic{}
	for i := 0; i < len(paths) && err == nil; i++ {
		found[paths[i]], err = c.errorsIn(ctx, paths[i])
	}
	return found, err
}

func (p *Pool) line(path string, at position, words string) string {
	return fmt.Sprintf("%s:%d: %s", p.Tools.Show(path), at.Line+1, text.Shorten(text.Line(p.Tools.Mask(words)), 300))
}

func listed(lines []string, limit int) string {
	if len(lines) > limit {
		lines = append(lines[:limit:limit], fmt.Sprintf("[and %d more]", len(lines)-limit))
	}
	return strings.Join(lines, "\n")
}
