package executor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/replica"
)

// within returns the real path of something in the workspace that commands may read.
func (x *Executor) within(name string) (string, error) {
	root := fspath.Real(x.Workspace)
	path := fspath.Real(filepath.Join(root, name))
	if x.Workspace == "" || !fspath.Within(path, root) || path != root && x.Hides(path) {
		return "", fmt.Errorf("%.100q is not among the repository's files that commands may read", name)
	}
	return path, nil
}

// build returns the image of a devcontainer's Dockerfile. It is named for all that goes into it, and so is built once.
func (x *Executor) build(ctx context.Context, b build) (image string, err error) {
	if x.Build == "" {
		return "", hint.With(errors.New("it has a Dockerfile, which the engine would build outside Reeve's rules"),
			"If you trust it, set executors.%s.build to online, or to offline for no network in its RUN steps.", x.Title)
	}
	dockerfile, errFile := x.readOwn(filepath.Join(filepath.Dir(x.Devcontainer), b.Dockerfile))
	from, errContext := x.within(filepath.Join(filepath.Dir(x.Devcontainer), b.Context))
	if err := cmp.Or(errFile, errContext); err != nil {
		return "", err
	}
	var args []string
	if x.Build == "offline" {
		args = append(args, "--network=none")
	}
	if b.Target != "" {
		args = append(args, "--target="+b.Target)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Args)) {
		args = append(args, "--build-arg="+strings.ReplaceAll(name, "=", "")+"="+fill(b.Args[name]))
	}
	shows := func(path string) bool { return filepath.Base(path) != ".git" && !x.Hides(path) }
	image = "localhost/reeve-devcontainer:" + digest(dockerfile, args, from, listing(from, shows))
	if _, err := x.output(ctx, "image", "inspect", "--format", "{{.Id}}", image); err == nil {
		return image, nil
	}
	// The engine gets a copy, so that COPY can't reach what the rules hide.
	scratch, err := fspath.NewScratch("")
	if err != nil {
		return "", err
	}
	defer scratch.Discard()
	dir := scratch.Dir
	file, files := filepath.Join(dir, "Dockerfile"), filepath.Join(dir, "context")
	if err := cmp.Or(os.WriteFile(file, dockerfile, 0o600), os.Mkdir(files, 0o755), copyTree(&replica.Tree{Dir: from, Shows: shows}, files)); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 4*arrivalTime)
	defer cancel()
	_, err = x.output(ctx, slices.Concat([]string{"build", "--quiet", "--file", file, "--tag", image}, args, []string{files})...)
	return image, err
}

// listing changes whenever a file in dir does.
func listing(dir string, shows func(string) bool) []byte {
	hash := sha256.New()
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != dir && !shows(path) {
			return fs.SkipDir
		} else if err != nil || entry.IsDir() {
			return nil // What can't be read is not copied either.
		}
		if info, err := entry.Info(); err == nil && shows(path) {
			_, _ = fmt.Fprintln(hash, path, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return hash.Sum(nil)
}

func copyTree(from *replica.Tree, to string) error {
	r, w := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := from.Send(w)
		w.CloseWithError(err)
		sent <- err
	}()
	_, err := (&replica.Tree{Dir: to, Copy: true}).Take(r)
	r.CloseWithError(err)
	return cmp.Or(err, <-sent)
}
