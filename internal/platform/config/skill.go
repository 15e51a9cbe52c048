package config

import (
	"path/filepath"
	"slices"
)

// skillsSource notes which folders of skills, commands and saved prompts a repository has, but for the person's own.
// Trust is for the folders: a reworded skill must not turn a guarding hook off.
func skillsSource(root string, own ...string) source {
	var folders, paths []string
	for _, dir := range []string{".reeve", ".agents", ".claude"} {
		if slices.ContainsFunc(own, func(theirs string) bool { return sameFolder(filepath.Join(root, dir), theirs) }) {
			continue
		}
		for _, kind := range []string{"skills", "commands", "prompts"} {
			folders, paths = append(folders, dir+"/"+kind), append(paths, filepath.Join(root, dir, kind))
		}
	}
	return source{
		name: root + " skills", root: root,
		files: func() []string { return paths },
		read: func() (Layer, error) {
			absent := func(folder string) bool { return !exists(filepath.Join(root, folder)) }
			return Layer{Scope: Repository, skills: slices.DeleteFunc(slices.Clone(folders), absent)}, nil
		},
	}
}
