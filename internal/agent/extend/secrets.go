package extend

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/fspath"
)

// minWithheld is the length under which a value, such as 1 or true, turns up
// everywhere by chance.
const minWithheld = 6

// Secrets lists the servers' values that look like keys, to be masked wherever
// else they turn up.
func (c *Client) Secrets() []string {
	var entries []string
	for _, s := range c.Servers() {
		for name, value := range s.Env {
			entries = append(entries, name+"="+value)
		}
		for _, value := range s.Headers {
			entries = append(entries, "TOKEN="+credential(value))
		}
	}
	if len(entries) == 0 {
		return nil
	}
	_, values := secret.Environment(entries, nil, nil)
	return values
}

// withholder hides a server's values in what it says. One that names a file is
// left, since answers about files are of no use without it.
func withholder(s Server) *strings.Replacer {
	var values, pairs []string
	for _, value := range s.Env {
		values = append(values, value)
	}
	for _, value := range s.Headers {
		values = append(values, credential(value))
	}
	if u, err := url.Parse(s.URL); err == nil {
		values = append(values, u.RawQuery)
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		if len(value) >= minWithheld && (!filepath.IsAbs(value) || !fspath.Exists(value)) {
			pairs = append(pairs, value, "[withheld]")
		}
	}
	return strings.NewReplacer(pairs...)
}
