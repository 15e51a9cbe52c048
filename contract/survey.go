package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A surface is all of Reeve that a program can be written against.
type surface struct {
	commands []command
	api      document
	// files has the schema of each kind of file that people write.
	files map[string]*schema
	// tools has the schema of each MCP tool's arguments.
	tools   map[string]*schema
	exits   map[string]int
	outputs outputs
}

type command struct {
	Name, Usage, Summary string
	Aliases              []string
	Flags                []struct{ Name, Short, Takes, Type, Summary string }
}

// A document is what matters here of OpenAPI.
type document struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*schema }
}

type operation struct {
	OperationID, Summary string
	Security             []map[string][]string
	Parameters           []struct {
		Name, In string
		Required bool
		Schema   *schema
	}
	RequestBody body
	Responses   map[string]body
}

type body struct {
	Content map[string]struct{ Schema *schema }
}

type schema struct {
	Ref         string `json:"$ref"`
	Description string
	// Type is a word, or a list of them.
	Type       any
	Enum       []any
	AnyOf      []*schema
	Items      *schema
	Properties map[string]*schema
	Required   []string
	Others     json.RawMessage `json:"additionalProperties"`
}

// A program is a build of Reeve, with an empty home.
type program struct{ binary, home string }

const token = "a-token-for-a-server-on-an-empty-home"

func (p program) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.binary, args...)
	cmd.Stderr = os.Stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.home, "REEVE_HOME=" + p.home, "REEVE_TOKEN=" + token, "REEVE_KEYCHAIN=off", "REEVE_LOCAL_SERVERS=none"}
	return cmd
}

func survey(ctx context.Context, binary string) (s surface, err error) {
	scratch, err := os.MkdirTemp("", "reeve-contract-")
	if err != nil {
		return s, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	p := program{cmp.Or(binary, filepath.Join(scratch, "reeve")), filepath.Join(scratch, "home")}
	if binary == "" {
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", p.binary, ".").CombinedOutput(); err != nil {
			return s, fmt.Errorf("go build: %w\n%s", err, out)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	var manual struct {
		Commands []command
		Exits    map[string]int `json:"exit_codes"`
	}
	err = p.print(ctx, &manual, "man", "--json")
	s.commands, s.exits, s.files, s.tools = manual.Commands, manual.Exits, map[string]*schema{}, map[string]*schema{}
	for _, kind := range []string{"settings", "agent", "workflow", "automation"} {
		s.files[kind] = new(schema)
		err = errors.Join(err, p.print(ctx, s.files[kind], "schema", kind))
	}
	if err = errors.Join(err, p.describe(ctx, &s.api), p.listTools(ctx, s.tools)); err == nil {
		s.outputs, err = readOutputs(ctx, ".", "./internal/...")
	}
	return s, err
}

func (p program) print(ctx context.Context, into any, args ...string) error {
	out, err := p.command(ctx, args...).Output()
	if err != nil {
		return fmt.Errorf("reeve %s: %w", strings.Join(args, " "), err)
	}
	return json.Unmarshal(out, into)
}

// talk runs a command for as long as use does.
func (p program) talk(ctx context.Context, use func(io.Writer, *bufio.Reader) error, args ...string) error {
	cmd := p.command(ctx, args...)
	stdin, errIn := cmd.StdinPipe()
	stdout, errOut := cmd.StdoutPipe()
	if err := cmp.Or(errIn, errOut, cmd.Start()); err != nil {
		return err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	if err := use(stdin, bufio.NewReader(stdout)); err != nil {
		return fmt.Errorf("reeve %s: %w", args[0], err)
	}
	return nil
}

func (p program) describe(ctx context.Context, into *document) error {
	return p.talk(ctx, func(_ io.Writer, stdout *bufio.Reader) error {
		url, err := stdout.ReadString('\n')
		r, errRequest := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSpace(url)+"/v1/openapi.json", nil)
		if err = cmp.Or(err, errRequest); err != nil {
			return err
		}
		r.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			return err
		}
		return errors.Join(json.NewDecoder(response.Body).Decode(into), response.Body.Close())
	}, "serve", "--listen", "127.0.0.1:0", "--log-level", "error")
}

func (p program) listTools(ctx context.Context, into map[string]*schema) error {
	return p.talk(ctx, func(stdin io.Writer, stdout *bufio.Reader) error {
		_, err := io.WriteString(stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"contract","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/list"}
`)
		for answers := json.NewDecoder(stdout); err == nil && len(into) == 0; {
			var answer struct {
				Result struct {
					Tools []struct {
						Name        string
						InputSchema *schema
					}
				}
			}
			err = answers.Decode(&answer)
			for _, tool := range answer.Result.Tools {
				into[tool.Name] = tool.InputSchema
			}
		}
		return err
	}, "mcp", "--scope", "admin")
}
