package executor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const maxDevcontainer = 256 << 10

// A recipe is what a container is made from.
type recipe struct {
	image, user string
	// set are variables, and first the commands that run before any other.
	set   []string
	first []string
	notes []string
}

// A devcontainer is the part of a devcontainer.json that counts. None of it gives a
// container more than its image and the executor's settings do.
type devcontainer struct {
	Image                     string
	Build                     build
	DockerFile, Context       string
	ContainerEnv, RemoteEnv   map[string]*string
	ContainerUser, RemoteUser string

	OnCreateCommand, UpdateContentCommand, PostCreateCommand, PostStartCommand any

	ignored []string
}

type build struct {
	Dockerfile, Context, Target string
	Args                        map[string]string
}

func parseDevcontainer(data []byte) (d devcontainer, err error) {
	source := withoutComments([]byte(text.Decode(data)))
	var keys map[string]any
	if err := cmp.Or(json.Unmarshal(source, &keys), json.Unmarshal(source, &d)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return d, fmt.Errorf("line %d: %w", 1+bytes.Count(source[:min(syntax.Offset, int64(len(source)))], []byte("\n")), err)
		} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return d, fmt.Errorf("%s can't be a JSON %s", cmp.Or(mismatch.Field, "the file"), mismatch.Value)
		}
		return d, err
	}
	const read = ` $schema name image build build.dockerfile build.context build.target build.args dockerfile context containerenv remoteenv
		containeruser remoteuser oncreatecommand updatecontentcommand postcreatecommand poststartcommand`
	if section, ok := keys["build"].(map[string]any); ok {
		for key := range section {
			keys["build."+key] = nil
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !slices.Contains(strings.Fields(read), strings.ToLower(key)) {
			d.ignored = append(d.ignored, text.Shorten(text.Line(key), 40))
		}
	}
	d.Build.Dockerfile, d.Build.Context = cmp.Or(d.Build.Dockerfile, d.DockerFile), cmp.Or(d.Build.Context, d.Context, ".")
	if (d.Image == "") == (d.Build.Dockerfile == "") {
		return d, errors.New("it needs either an image or a build.dockerfile; Compose files are not read")
	}
	return d, nil
}

// withoutComments blanks comments and trailing commas, and keeps every other byte in its place.
func withoutComments(source []byte) []byte {
	out, comma := bytes.Clone(source), -1
	blank := func(from int, until string) int {
		end := len(out)
		if n := bytes.Index(out[from+2:], []byte(until)); n >= 0 {
			end = from + 2 + n + len(until)
		}
		for i := from; i < end; i++ {
			if out[i] != '\n' {
				out[i] = ' '
			}
		}
		return end - 1
	}
	for i := 0; i < len(out); i++ {
		switch b := out[i]; {
		case bytes.HasPrefix(out[i:], []byte("//")):
			i = blank(i, "\n")
		case bytes.HasPrefix(out[i:], []byte("/*")):
			i = blank(i, "*/")
		case b == '"':
			for i, comma = i+1, -1; i < len(out) && out[i] != '"'; i++ {
				if out[i] == '\\' {
					i++
				}
			}
		case b == ',':
			comma = i
		case b > ' ':
			if comma >= 0 && (b == '}' || b == ']') {
				out[comma] = ' '
			}
			comma = -1
		}
	}
	return out
}

// fill replaces the file's variables. One of this machine's gets its default, so no secret is handed on.
func fill(s string) string {
	s = regexp.MustCompile(`\$\{(?:localEnv|env):[^:}]*:?([^}]*)\}`).ReplaceAllString(s, "$1")
	return strings.ReplaceAll(s, "${localWorkspaceFolder}", workspaceVariable)
}

// withFolderName fills in the name of the repository's folder, in all of the file's strings.
func withFolderName(data []byte, name string) []byte {
	quoted, _ := json.Marshal(name) // Any string can be.
	return regexp.MustCompile(`\$\{(local|container)WorkspaceFolderBasename\}`).ReplaceAllLiteral([]byte(text.Decode(data)), quoted[1:len(quoted)-1])
}

// workspaceVariable stands for the checkout.
const workspaceVariable = "${containerWorkspaceFolder}"

// scripts returns a lifecycle command: a script, a list of words, or several of those by name.
func scripts(command any) (all []string) {
	switch c := command.(type) {
	case string:
		all = []string{fill(c)}
	case []any:
		var words []string
		for _, word := range c {
			words = append(words, "'"+strings.ReplaceAll(fill(fmt.Sprint(word)), "'", `'\''`)+"'")
		}
		all = []string{strings.Join(words, " ")}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(c)) {
			all = append(all, scripts(c[name])...)
		}
	}
	return slices.DeleteFunc(all, func(script string) bool { return strings.TrimSpace(script) == "" })
}

// recipe reads the devcontainer.json in the person's own folder, and builds its image if need be.
func (x *Executor) recipe(ctx context.Context) (r recipe, err error) {
	if r.image = x.Image; x.Devcontainer == "" {
		return r, nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", x.Devcontainer, err)
		}
	}()
	data, err := x.readOwn(x.Devcontainer)
	if err != nil {
		return r, err
	}
	d, err := parseDevcontainer(withFolderName(data, filepath.Base(x.Workspace)))
	if err != nil {
		return r, err
	}
	if user := cmp.Or(d.RemoteUser, d.ContainerUser); user != "" {
		if r.user, err = config.ParseUser(fill(user)); err != nil {
			return r, err
		}
	}
	for _, variables := range []map[string]*string{d.ContainerEnv, d.RemoteEnv} {
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			if value := variables[name]; value != nil {
				r.set = append(r.set, name+"="+fill(*value))
			}
		}
	}
	r.first = slices.Concat(scripts(d.OnCreateCommand), scripts(d.UpdateContentCommand), scripts(d.PostCreateCommand), scripts(d.PostStartCommand))
	if len(d.ignored) > 0 {
		r.notes = []string{text.Shorten(fmt.Sprintf("Ignoring in %s: %s.", x.Devcontainer, strings.Join(d.ignored, ", ")), maxSaid)}
	}
	if d.Image != "" {
		r.image, err = config.ParseImage(fill(d.Image))
	} else {
		r.image, err = x.build(ctx, d.Build)
	}
	return r, err
}

// readOwn reads a small file of the workspace's that commands could read too.
func (x *Executor) readOwn(name string) ([]byte, error) {
	path, err := x.within(name)
	if err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, hint.With(err, "The path is from the root of %s.", x.Workspace)
	}
	defer closeAll(f)
	data, err := io.ReadAll(io.LimitReader(f, maxDevcontainer+1))
	if len(data) > maxDevcontainer {
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", filepath.Base(name), maxDevcontainer>>10)
	}
	return data, err
}
