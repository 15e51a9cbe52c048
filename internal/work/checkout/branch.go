package checkout

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"reeve/internal/platform/text"
)

const (
	branchPrefix = "reeve/"
	landedName   = "landed" // the folder of branches that landings are parked on
	maxSlug      = 48       // bytes
)

// slug turns a title's first line into lower-case words and hyphens. Letters of
// any script stay, since git takes them all.
func slug(title string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text.Clean(text.Head(title, 1<<10))), "\n")
	line = strings.NewReplacer("'", "", "’", "").Replace(strings.ToLower(line))
	words := strings.FieldsFunc(line, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mc, unicode.Mn) })
	var s string
	for _, word := range words {
		if !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsMark(r) }) {
			continue // what is left of an emoji
		}
		if s != "" && len(s)+len(word) > maxSlug {
			break
		}
		s += word + "-"
	}
	return cmp.Or(text.Head(strings.TrimSuffix(s, "-"), maxSlug), "task")
}

// freeName returns name, or the first of name-2, name-3… that git could create
// beside the taken ones. Branches are files, so one can't share its name with a
// folder of others, and on some systems letter case makes no difference.
func freeName(name string, taken []string) string {
	used := map[string]bool{branchPrefix + landedName: true}
	for _, branch := range taken {
		branch = strings.ToLower(branch)
		if branch+"/" == branchPrefix {
			name = strings.Replace(name, "/", "-", 1)
		}
		for i, r := range branch + "/" {
			if r == '/' {
				used[branch[:i]] = true
			}
		}
	}
	free := name
	for n := 2; used[free]; n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}
