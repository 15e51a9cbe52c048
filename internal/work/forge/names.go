package forge

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const digits = "0123456789"

// madeOf reports whether s has from 1 to most characters, all from a set.
func madeOf(s, set string, most int) bool {
	return s != "" && len(s) <= most && strings.Trim(s, set) == ""
}

func isNumber(key string) bool { return madeOf(key, digits, 18) }

func number(n int64) string { return strconv.FormatInt(n, 10) }

func checkNumber(key string) error {
	if !isNumber(key) {
		return hint.Invalidf("%q is not the number of an issue or a pull request", text.Shorten(key, 80))
	}
	return nil
}

func (a *api) checkKey(key string) error {
	if !a.service.Kind.isKey(key) {
		return hint.Invalidf("%q is not the key of an issue at %s", text.Shorten(key, 80), a.name())
	}
	return nil
}

func checkCommit(commit string) error {
	if !madeOf(commit, digits+"abcdef", 64) || len(commit) < 40 {
		return hint.Invalidf("%q is not a commit's full name", text.Shorten(commit, 80))
	}
	return nil
}

func checkBranch(branch string) error {
	if len(branch) > maxName || hasDots(branch) {
		return hint.Invalidf("%q is not the name of a branch", text.Shorten(branch, 80))
	}
	return nil
}

func checkMethod(method string) error {
	if method != "merge" && method != "squash" && method != "rebase" {
		return hint.With(hint.Invalidf("%q is not a way to merge", text.Shorten(method, 80)), "The ways are merge, squash and rebase.")
	}
	return nil
}

func checkResult(r Result) error {
	if r != Pending && r != Passed && r != Failed {
		return hint.Invalidf("%q is not a check's result", r)
	}
	return nil
}

// isUser reports whether a name is safe as one part of a path.
func isUser(name string) bool {
	return len(name) <= maxName && !hasDots(name) && !strings.Contains(name, "/")
}

// escapeParts escapes what is between the slashes.
func escapeParts(path string) string { return strings.ReplaceAll(url.PathEscape(path), "%2F", "/") }

// matches reports whether an item has the query's label. Some services ignore a label that
// they don't know, and some split one at its commas, so the answer is always sifted.
func (q Query) matches(item Item) bool {
	return q.Label == "" || slices.ContainsFunc(item.Labels, func(l string) bool { return strings.EqualFold(l, q.Label) })
}

// narrow asks the service for the query's label, where it would be read as one.
func (q Query) narrow(query url.Values) url.Values {
	if q.Label != "" && !strings.Contains(q.Label, ",") {
		query.Set("labels", q.Label)
	}
	return query
}

// reached reports whether a time is no earlier than since. Some services keep only whole seconds.
func reached(t, since time.Time) bool { return !t.Before(since.Truncate(time.Second)) }

// stamp words the start of a search by time. It is a second early, since some services
// leave out the very time that they are given, and what they return is sifted by reached.
func stamp(since time.Time) string {
	return time.Unix(max(since.Unix()-1, 1), 0).UTC().Format(time.RFC3339)
}

func oldestFirst(comments []Comment) []Comment {
	slices.SortStableFunc(comments, func(a, b Comment) int { return a.Created.Compare(b.Created) })
	return comments
}

// newestFirst orders numbered items by time, and then by number.
func newestFirst(a, b Item) int {
	return cmp.Or(b.Created.Compare(a.Created), len(b.Key)-len(a.Key), strings.Compare(b.Key, a.Key))
}
