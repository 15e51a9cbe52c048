package op

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"reeve/internal/agent/gate"
	"reeve/internal/guard/access"
	"reeve/internal/guard/executor"
	"reeve/internal/guard/sandbox"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/checkout"
	"reeve/internal/work/workspace"
)

// This file has what a tenant is kept from. It holds for the tenant's node and not for a caller, so
// it binds automations, agents and repositories' settings as it does people. An input is refused
// at once, by confine. What is only found out later meets mayWorkIn, by which every folder's
// settings are read, or seal, by which every sandbox is made.

// isOperators reports an operation that is about the whole server.
func isOperators(name string) bool {
	noun, _, _ := strings.Cut(name, " ")
	return slices.Contains([]string{"tenant", "user", "node", "migrate", "backup", "restore", "doctor", "bundle"}, noun) ||
		name == "executor test" || name == "session lend" || name == "agent login"
}

// The ends of the errors of an operation that has no folder to work in.
var (
	errNoWorkspace = errors.New("no workspace is named")
	errRelative    = errors.New("is not an absolute path")
)

func errNotOwn() error {
	return hint.With(hint.Forbidden.Refusef("a tenant can't name a path on the server, but for its own repositories"),
		"Name a workspace, or a repository by its URL. The operator can give one with: reeve tenant edit NAME --repository PATH")
}

// confine checks a tenant's input, to which it is given a pointer. A command always says which
// folder its person is in, so one that is not the tenant's is left out, and that is reported.
func (n *Node) confine(s Spec, in any) (leftOut bool, err error) {
	if isOperators(s.Name) {
		return false, hint.With(hint.Forbidden.Refusef("reeve %s is for the server's operator", s.Name), "Use the server's own token or its command line, with no tenant named.")
	}
	input := reflect.ValueOf(in).Elem()
	var dir string
	for _, f := range Fields(input.Type()) {
		if value := input.FieldByIndex(f.Index); f.Name == "dir" && value.String() != "" {
			if dir = value.String(); n.mayWorkIn(dir) != nil {
				value.SetString("")
				dir, leftOut = "", true
			}
		}
	}
	for _, f := range Fields(input.Type()) {
		value := input.FieldByIndex(f.Index)
		given, _ := value.Interface().([]string)
		if value.Kind() == reflect.String && value.String() != "" {
			given = []string{value.String()}
		}
		for _, one := range given {
			if err := n.confineField(s.Name, f.Name, strings.TrimSpace(one), dir); err != nil {
				return leftOut, err
			}
		}
	}
	if leftOut && s.Name == "trust" {
		return leftOut, errNotOwn()
	}
	return leftOut, nil
}

func (n *Node) confineField(operation, field, value, dir string) error {
	path := value
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	switch {
	case field == "mode" && strings.EqualFold(value, "full"):
		return hint.With(hint.Forbidden.Refusef("a tenant can't have full mode, which has no sandbox"), "Choose another mode.")
	case strings.Contains(field, "model") && provider(value) == "scripted":
		return hint.With(hint.Forbidden.Refusef("a tenant can't have a scripted model, which is a file on the server"), "Choose another model.")
	case field == "repo", field == "source", field == "path" && operation == "workspace add":
		// A URL is judged as it is fetched, and a pack may be named by its index.
		named := git.IsURL(value) || field == "source" && !filepath.IsAbs(value)
		if named && (dir == "" || !fspath.Exists(path)) {
			return nil
		} else if i := strings.LastIndexByte(path, '#'); i >= 0 && field == "repo" && n.mayWorkIn(path) != nil {
			path = path[:i]
		}
		return n.mayWorkIn(path)
	case field == "folder", operation == "eval start" && (field == "tasks" || field == "hide"):
		return n.mayWorkIn(path)
	case field == "repos":
		return errNotOwn()
	}
	return nil
}

// explainLeftOut gives the true cause of an operation's having no folder.
func explainLeftOut(err error) error {
	if errors.Is(err, errNoWorkspace) || errors.Is(err, errRelative) {
		return errNotOwn()
	}
	return err
}

// mayWorkIn refuses a tenant any path but those in the repositories that it was given or has
// cloned. One nested in those is refused too: an agent may have written its settings for git.
func (n *Node) mayWorkIn(path string) error {
	if !n.isGuest() {
		return nil
	} else if !filepath.IsAbs(path) {
		return errNotOwn()
	}
	// Another node may have made the clone, and this one not yet.
	if path = fspath.Real(path); checkout.IsClone(n.Home.Data, path) {
		return nil
	}
	for !fspath.IsDir(path) {
		path = filepath.Dir(path)
	}
	if root, ok := git.Root(path); !ok || !slices.Contains(n.terms.Load().Repositories, root) && !checkout.IsClone(n.Home.Data, root) {
		return errNotOwn()
	}
	return nil
}

// locateOrigin is checkout.Locate, for a repository that this node may work in.
func (n *Node) locateOrigin(ctx context.Context, o checkout.Origin) (checkout.Origin, error) {
	if o.URL == "" {
		if err := n.mayWorkIn(o.Path); err != nil {
			return o, err
		}
	}
	return checkout.Locate(ctx, n.Home.Data, o)
}

// mayRunScript reports whether a hook's sandbox may be opened to a file that its command names.
func (n *Node) mayRunScript(path string) bool {
	return !n.isGuest() || fspath.Within(fspath.Real(path), filepath.Join(n.Home.Config, "hooks"))
}

// namesPath reports a secret that a program could take for a place on the server, as
// CLAUDE_CONFIG_DIR is. A key that only begins with a slash does not.
func namesPath(value string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(filepath.Clean(strings.TrimSpace(value)), "/"), "/")
	return strings.HasPrefix(strings.TrimSpace(value), "/") && fspath.Exists("/"+top)
}

// seal makes a tenant's gate one that no rule, grant or answer opens.
func (n *Node) seal(ctx context.Context, g *gate.Gate) error {
	if !n.isGuest() {
		return nil
	} else if !g.Policy.Confined {
		return hint.With(hint.Forbidden.Refusef("a tenant's work needs a sandbox, and this server has none"), "The operator can see why with: reeve doctor")
	}
	others, err := n.othersFolders(ctx)
	for _, dir := range others {
		g.Policy.Private, g.Bounds.Hide = append(g.Policy.Private, dir), append(g.Bounds.Hide, fspath.EscapeGlob(dir))
	}
	g.Policy.Sealed, g.Spec.Sealed = true, true
	return err
}

// maxHidden bounds the workspaces of the operator's that a tenant's sandbox can hide.
const maxHidden = 2000

// othersFolders lists the server's home, its user's, its executors' keys, and where anybody else works.
func (n *Node) othersFolders(ctx context.Context) (dirs []string, err error) {
	tenants, err := access.Tenants(n.tenantDirectory().Read(ctx))
	for _, t := range tenants {
		dirs = append(dirs, t.Repositories...)
	}
	for _, archived := range []bool{false, true} {
		all, errList := workspace.List(n.host.Store.Read(ctx), archived, store.Place{}, maxHidden)
		if err = cmp.Or(err, errList); len(all) == maxHidden {
			err = hint.Unavailable.Refusef("the operator has more workspaces than a sandbox can hide (%d)", maxHidden)
		}
		for _, w := range all {
			dirs = append(dirs, workspaceRoot(w.Path))
		}
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return n.mayWorkIn(dir) == nil })
	for _, dir := range []string{n.host.Home.Config, n.host.Home.Data, n.host.Getenv("HOME")} {
		dirs = append(dirs, fspath.Real(cmp.Or(dir, "/")))
	}
	for _, x := range n.host.usableSettings().Executors {
		if key := executor.Expand(x.IdentityFile, n.host.Getenv("HOME")); filepath.IsAbs(key) {
			dirs = append(dirs, key)
		}
	}
	// With the root hidden, no program could start.
	return slices.DeleteFunc(union(dirs, nil), func(dir string) bool { return dir == "/" }), err
}

// noSandbox stands in where a tenant's program would otherwise run with none, and refuses it.
func noSandbox(spec sandbox.Spec, _ []string) *sandbox.Sandbox {
	spec.Sealed = true
	return sandbox.New(spec)
}
