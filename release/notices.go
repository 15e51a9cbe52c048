package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const noticesFile = "NOTICES.txt"

// notices has the licences of Go, and of each module that one of the binaries is made from. A
// module with none stops the release.
func notices(ctx context.Context, platforms []string) ([]byte, error) {
	modules, err := modulesOf(ctx, platforms)
	if err != nil {
		return nil, err
	}
	isNotice := regexp.MustCompile(`(?i)^(?:[\w-]*licen[cs]e|copying|notice|patents)[\w-]*(?:\.(?:md|txt|rst|mit|apache|bsd))?$`)
	all := []byte("Reeve's binaries hold the following software, under these terms.\n")
	for _, module := range slices.Sorted(maps.Keys(modules)) {
		before := len(all)
		for _, dir := range slices.Sorted(maps.Keys(modules[module])) {
			entries, err := os.ReadDir(dir)
			for i := 0; i < len(entries) && err == nil; i++ {
				if name := entries[i].Name(); !entries[i].IsDir() && isNotice.MatchString(name) {
					var terms []byte
					terms, err = os.ReadFile(filepath.Join(dir, name))
					all = fmt.Appendf(all, "\n%s\n%s: %s\n\n%s\n", strings.Repeat("=", 80), module, name, strings.TrimSpace(string(terms)))
				}
			}
			if err != nil {
				return nil, err
			}
		}
		if len(all) == before {
			return nil, fmt.Errorf("%s has no licence file", module)
		}
	}
	return all, nil
}

// modulesOf gives the folders in which each module may state terms: those of its packages that are used, and all above them.
func modulesOf(ctx context.Context, platforms []string) (map[string]map[string]bool, error) {
	const format = `{{if .Standard}}Go|{{.Root}}|{{.Root}}{{else}}{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}{{end}}`
	modules := map[string]map[string]bool{}
	for _, platform := range platforms {
		listed, err := goFor(ctx, platform, "list", "-deps", "-f", format, ".")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(listed)) {
			if parts := strings.Split(strings.TrimSpace(line), "|"); len(parts) == 3 {
				if modules[parts[0]] == nil {
					modules[parts[0]] = map[string]bool{}
				}
				for dir := parts[2]; strings.HasPrefix(dir, parts[1]); dir = filepath.Dir(dir) {
					modules[parts[0]][dir] = true
				}
			}
		}
	}
	return modules, nil
}
