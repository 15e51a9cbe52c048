package git

import "context"

// An Unsettled path is a tracked one on which HEAD, the index and the files do not all agree.
type Unsettled struct {
	Path string `json:"path"`
	// Committed is set if HEAD has the path.
	Committed bool `json:"committed"`
}

// UnsettledPaths lists those of the repository at root, if that is one. It writes nothing.
func UnsettledPaths(ctx context.Context, root string) (all []Unsettled, err error) {
	if gitDirOf(root) == "" {
		return nil, nil
	}
	status, err := runner{root, environment(redirects)}.output(ctx, "--no-optional-locks", "-c", "core.fsmonitor=false",
		"status", "--porcelain", "--branch", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all")
	// The branch comes first, so that the first path's status keeps its leading space.
	for i, entry := range records(status) {
		if i > 0 && len(entry) > len("XY ") {
			all = append(all, Unsettled{entry[len("XY "):], entry[0] != 'A' && entry[1] != 'A'})
		}
	}
	return all, err
}
