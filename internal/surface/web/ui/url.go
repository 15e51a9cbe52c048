package ui

import (
	"net/url"
	"strings"
)

// Path joins steps into one of the server's paths. A slash in a step is kept, and all else is escaped.
func Path(steps ...string) string {
	return (&url.URL{Path: "/" + strings.TrimLeft(strings.Join(steps, "/"), "/")}).EscapedPath()
}

// TaskURL is the path of a task's page, or of something under it.
func TaskURL(id string, under ...string) string {
	return Path(append([]string{"tasks", id}, under...)...)
}

// SessionURL is the path of a session's page, or of something under it.
func SessionURL(id string, under ...string) string {
	return Path(append([]string{"sessions", id}, under...)...)
}

// BlobURL is where a blob is served, as a download that no browser runs.
func BlobURL(hash string) string { return Path("v1", "blobs", hash) }

// IsWeb reports whether an address from outside is one that a page may link to.
func IsWeb(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// With returns a URL with names and values, given in pairs, set in its query. An empty value removes its name.
func With(address string, pairs ...string) string {
	path, rest, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(rest) // What can be read is kept.
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// Here is With for the request's own URL.
func (r *Request) Here(pairs ...string) string { return With(r.URL.RequestURI(), pairs...) }
