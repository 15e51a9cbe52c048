package lsp

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"reeve/internal/agent/companion"
	"reeve/internal/agent/tool"
)

const (
	// maxOpen is how many files a server holds open, maxText the bytes of each, and maxWatched how many are watched.
	maxOpen, maxText, maxWatched = 32, 2 << 20, 50_000
	// quietTime is how long a server must say no more of a file, as some report in stages.
	quietTime = 250 * time.Millisecond
)

type object = companion.Object

// A client is one running server, and what it has been told. It takes one call at a time.
type client struct {
	*companion.Program
	tools *tool.Set
	// texts are those of the open files, and stamps say how all files were when last looked at.
	texts   map[string]string
	stamps  map[string]stamp
	version int

	mu      sync.Mutex
	reports map[string]*report // by open file
	news    chan struct{}
}

type stamp struct{ size, modified int64 }

// A report is the latest errors in one version of a file, once it has come.
type report struct {
	version int
	come    bool
	errors  []diagnostic
}

type diagnostic struct {
	Range    span
	Severity int
	Message  string
}

// A position counts from 0, and its Character in UTF-16 units.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type span struct{ Start position }

func uriOf(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// pathOf returns "" for what is no file.
func pathOf(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
		return filepath.Clean(u.Path)
	}
	return ""
}

func start(ctx context.Context, tools *tool.Set, s Server) (c *client, err error) {
	c = &client{tools: tools, texts: map[string]string{}, reports: map[string]*report{}, news: make(chan struct{}, 1)}
	c.stamps = c.look(ctx)
	if c.Program, err = companion.Start(ctx, tools.Box(), s.Command, tools.Dir(), companion.Headers, c.hear); err != nil {
		return nil, err
	}
	root := uriOf(tools.Dir())
	err = c.Call(ctx, "", "initialize", object{
		"processId": nil, "rootUri": root, "clientInfo": object{"name": "reeve"},
		"workspaceFolders": []object{{"uri": root, "name": filepath.Base(tools.Dir())}},
		"capabilities": object{
			"workspace": object{"workspaceFolders": true, "didChangeWatchedFiles": object{"dynamicRegistration": true}},
			"textDocument": object{
				"synchronization": object{"didSave": true}, "publishDiagnostics": object{"versionSupport": true},
				"documentSymbol": object{"hierarchicalDocumentSymbolSupport": true},
			},
		},
	}, nil)
	if err != nil {
		c.Close()
		return nil, err
	}
	c.notify("initialized", object{})
	return c, nil
}

// notify leaves a failure to the next call, since that ends the server.
func (c *client) notify(method string, params object) {
	_ = c.Send(companion.Message{Method: method}, params)
}

// hear grants a server nothing that it asks for, an edit least of all.
func (c *client) hear(p *companion.Program, m companion.Message) {
	var said struct {
		URI         string
		Version     *int
		Diagnostics []diagnostic
		Items       []json.RawMessage
	}
	_ = json.Unmarshal(m.Params, &said) // What does not fit is left out.
	if m.ID != nil {
		answer := json.RawMessage("null")
		switch m.Method {
		case "workspace/configuration":
			answer, _ = json.Marshal(make([]any, len(said.Items))) // These are nulls.
		case "workspace/applyEdit":
			answer = json.RawMessage(`{"applied":false}`)
		}
		_ = p.Send(companion.Message{ID: m.ID, Result: answer}, nil)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.reports[pathOf(said.URI)]
	if m.Method != "textDocument/publishDiagnostics" || r == nil || said.Version != nil && *said.Version != r.version {
		return
	}
	r.come, r.errors = true, slices.DeleteFunc(said.Diagnostics, func(d diagnostic) bool { return d.Severity > 1 })
	select {
	case c.news <- struct{}{}:
	default:
	}
}

// show gives the server a file's text, as a new version.
func (c *client) show(path, content string) error {
	if len(content) > maxText {
		return errors.New("the file is over 2 MiB")
	}
	_, open := c.texts[path]
	if !open && len(c.texts) == maxOpen {
		c.forget(slices.Min(slices.Collect(maps.Keys(c.texts))))
	}
	c.version++
	c.mu.Lock()
	c.texts[path], c.reports[path] = content, &report{version: c.version}
	c.mu.Unlock()
	document := object{"uri": uriOf(path), "version": c.version}
	if open {
		c.notify("textDocument/didChange", object{"textDocument": document, "contentChanges": []object{{"text": content}}})
	} else {
		document["languageId"], document["text"] = language(path), content
		c.notify("textDocument/didOpen", object{"textDocument": document})
	}
	return nil
}

func (c *client) forget(path string) {
	c.mu.Lock()
	delete(c.reports, path)
	c.mu.Unlock()
	delete(c.texts, path)
	c.notify("textDocument/didClose", object{"textDocument": object{"uri": uriOf(path)}})
}

// errorsIn waits for the report on the version of a file that was last shown.
func (c *client) errorsIn(ctx context.Context, path string) ([]diagnostic, error) {
	for {
		c.mu.Lock()
		r := *c.reports[path]
		c.mu.Unlock()
		var quiet <-chan time.Time
		if r.come {
			quiet = time.After(quietTime)
		}
		select {
		case <-c.news:
		case <-quiet:
			return r.errors, nil
		case <-c.Gone():
			return nil, errors.New("it has ended")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *client) look(ctx context.Context) map[string]stamp {
	stamps := map[string]stamp{}
	// A walk that is cut short only tells the server less.
	_ = tool.EachFile(ctx, c.tools.Dir(), func(rel string) bool {
		path := filepath.Join(c.tools.Dir(), rel)
		if info, err := os.Lstat(path); err == nil {
			stamps[path] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
		return len(stamps) < maxWatched
	})
	return stamps
}

// catchUp tells the server what commands and people have done to the files, but for the text of some.
func (c *client) catchUp(ctx context.Context, but ...string) {
	const created, changed, deleted = 1, 2, 3
	var changes []object
	tell := func(path string, kind int) {
		if !c.tools.Hides(path) {
			changes = append(changes, object{"uri": uriOf(path), "type": kind})
		}
	}
	now := c.look(ctx)
	for path, s := range now {
		if was, ok := c.stamps[path]; !ok {
			tell(path, created)
		} else if was != s {
			tell(path, changed)
		}
	}
	for path := range c.stamps {
		if _, ok := now[path]; !ok {
			tell(path, deleted)
		}
	}
	for path, shown := range c.texts {
		if slices.Contains(but, path) {
			continue
		}
		if content, err := c.tools.Text(path); err != nil || content != shown && c.show(path, content) != nil {
			c.forget(path)
		}
	}
	if c.stamps = now; len(changes) > 0 {
		c.notify("workspace/didChangeWatchedFiles", object{"changes": changes})
	}
}
