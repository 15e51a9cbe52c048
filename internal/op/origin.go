package op

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/work/board"
	"reeve/internal/work/checkout"
	"reeve/internal/work/workspace"
)

// locate returns the folder that a task's checks run in, and its repositories.
func (d *drafter) locate(ctx context.Context, in TaskTerms, parent board.Task) (dir string, origins []checkout.Origin, err error) {
	switch {
	case in.Workspace != "":
		var w workspace.Workspace
		w, err = workspace.Find(d.Store.Read(ctx), in.Workspace)
		dir = w.Path
	case parent.Title != "" && len(in.Repo) == 0:
		dir, origins = parent.Dir, slices.Clone(parent.Repositories)
		origins[0].From = ""
	case in.Dir != "":
		dir, err = folder("", in.Dir)
	case len(in.Repo) == 0:
		err = hint.With(hint.Invalid(errNoWorkspace), "Add one with POST /v1/workspaces, and give its id as workspace.")
	}
	if err == nil && len(in.Repo) > 0 {
		origins, err = parseRepos(dir, in.Repo)
	} else if origins == nil {
		origins = []checkout.Origin{{Path: workspaceRoot(dir)}}
	}
	if err != nil {
		return "", nil, err
	}
	origins[0].Base, origins[0].From, origins[0].Upstream = cmp.Or(in.Base, origins[0].Base), in.From, cmp.Or(in.upstream, origins[0].Upstream)
	origins[0].Fork = in.fork
	if origins, err = d.locateOnce(ctx, origins); err == nil && (dir == "" || workspaceRoot(dir) != origins[0].Path) {
		dir = origins[0].Path
	}
	return dir, origins, err
}

// locateOnce is locateAll, with one look for all the tasks of a single repository.
func (d *drafter) locateOnce(ctx context.Context, origins []checkout.Origin) ([]checkout.Origin, error) {
	if len(origins) > 1 {
		return d.locateAll(ctx, origins)
	}
	found, err := remembered(&d.located, origins[0], func() (checkout.Origin, error) { return d.locateOrigin(ctx, origins[0]) })
	return []checkout.Origin{found}, err
}

// parseRepos reads PATH or URL, each with #BRANCH or not.
func parseRepos(dir string, given []string) (origins []checkout.Origin, err error) {
	for _, repo := range given {
		var o checkout.Origin
		path, err := folder(dir, repo)
		if i := strings.LastIndexByte(repo, '#'); err != nil && i >= 0 {
			repo, o.Base = repo[:i], repo[i+1:]
			path, err = folder(dir, repo)
		}
		switch {
		case err == nil:
			o.Path = workspaceRoot(path)
		case strings.Contains(repo, ":") && !filepath.IsAbs(repo):
			o.URL = repo
		default:
			return nil, err
		}
		origins = append(origins, o)
	}
	return origins, nil
}

func (n *Node) locateAll(ctx context.Context, origins []checkout.Origin) (_ []checkout.Origin, err error) {
	if len(origins) > MaxRepositories {
		return nil, hint.Invalidf("a task takes at most %d repositories", MaxRepositories)
	}
	for i := range origins {
		if origins[i], err = n.locateOrigin(ctx, origins[i]); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(origins[:i], func(o checkout.Origin) bool { return o.Path == origins[i].Path }) {
			return nil, hint.Invalidf("%s is named twice", cmp.Or(origins[i].URL, origins[i].Path))
		}
	}
	return origins, nil
}
