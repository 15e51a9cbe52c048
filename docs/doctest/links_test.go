package doctest_test

import (
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"reeve/docs/doctest"
)

const root = "../.."

func read(t *testing.T) map[string]doctest.Page {
	pages, err := doctest.Read(root)
	if err != nil || len(pages) == 0 {
		t.Fatalf("%d pages: %v", len(pages), err)
	}
	byPath := map[string]doctest.Page{}
	for _, page := range pages {
		byPath[page.Path] = page
	}
	return byPath
}

// target returns the file and anchor of a link, or no file if it leaves the repository.
func target(page doctest.Page, link doctest.Link) (file, anchor string) {
	if to, err := url.Parse(link.To); err == nil && to.IsAbs() {
		return "", ""
	}
	if file, anchor, _ = strings.Cut(link.To, "#"); file == "" {
		return page.Path, anchor
	}
	return path.Join(path.Dir(page.Path), file), anchor
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := read(t)
	for _, page := range pages {
		for _, link := range page.Links {
			file, anchor := target(page, link)
			if _, err := os.Stat(path.Join(root, file)); err != nil {
				t.Errorf("%s:%d: there is no %s", page.Path, link.Line, file)
			} else if anchor != "" && !slices.Contains(pages[file].Anchors, anchor) {
				t.Errorf("%s:%d: %s has no heading for #%s", page.Path, link.Line, file, anchor)
			}
		}
	}
}

func TestEveryPageIsInItsIndex(t *testing.T) {
	pages, listed := read(t), map[string]bool{}
	for _, index := range []string{"docs/README.md", "examples/README.md"} {
		listed[index] = true
		for _, link := range pages[index].Links {
			file, _ := target(pages[index], link)
			listed[file], listed[file+"/README.md"] = true, true
		}
	}
	for name := range pages {
		if folder, _, _ := strings.Cut(name, "/"); (folder == "docs" || folder == "examples") && !listed[name] {
			t.Errorf("%s/README.md does not list %s", folder, name)
		}
	}
}
