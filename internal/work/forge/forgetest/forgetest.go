// Package forgetest runs forges and trackers for tests, on loopback: fakes that speak each
// service's API, and a real Gitea. All are steered alike, and each forge has a real git remote.
package forgetest

import (
	"net/http"
	"time"

	"reeve/internal/work/forge"
)

// The users that every service starts with. The Service's token is Bot's.
const (
	Bot    = "reeve-bot"
	Writer = "maya"
	Reader = "sam"
)

// A Pattern is a regular expression over a request's method and path, as in "GET /api/v3/user".
type Pattern string

// These match the same thing at every service.
const (
	Any         Pattern = `.`
	Reads       Pattern = `^GET /(api|rest|graphql)\b`
	Commenting  Pattern = `^POST .*/(comments?|notes)/?$`
	Filing      Pattern = `^POST .*/issues?$`
	OpeningPull Pattern = `^POST .*/(pulls|merge_requests)$`
	Merging     Pattern = `^(POST|PUT) .*/merge$`
	Pushing     Pattern = `^POST .*/git-receive-pack$`
)

// A Wire is what stands between a service and its clients. Steering passes it by.
type Wire interface {
	// Fail answers the next n requests that match with a status, and does not carry them out.
	Fail(n int, p Pattern, status int)
	// Limit is Fail with the service's own answer for a rate limit.
	Limit(n int, p Pattern, wait time.Duration)
	// Lose carries out the next n that match, and closes the connection with no answer.
	Lose(n int, p Pattern)
	// After calls a hook whenever a request that matches has succeeded, before it is answered.
	// A nil hook removes all hooks.
	After(p Pattern, hook func())
	// Requests counts those that have come and match, and Unchanged those answered with 304.
	Requests(p Pattern) int
	Unchanged() int
}

// A Tracker steers a service as its people would. A step that it refuses fails the test.
type Tracker interface {
	Wire
	Service() forge.Service
	Project() string
	AddUser(name string, mayWrite bool)
	// OpenIssue at Sentry reports an error: the title is "Type: value", and the body its line of code.
	OpenIssue(user, title, body string, labels ...string) forge.Item
	Label(user string, on forge.Ref, label string)
	Comment(user string, on forge.Ref, body string)
	Close(user string, on forge.Ref)

	// Issues returns all, open or closed, and Comments all on an item's own thread, the oldest first.
	Issues() []forge.Item
	Comments(on forge.Ref) []forge.Comment
	// Delivery returns a new webhook delivery, signed with a secret.
	Delivery(secret string) (http.Header, []byte)
}

// A Forge is a Tracker with a repository.
type Forge interface {
	Tracker
	// CloneURL has no credentials, and the remote demands some.
	CloneURL() string
	// Git runs git in the forge's own bare repository, to read it, and returns its trimmed output.
	Git(args ...string) string
	// Push commits files to a branch as Writer, and returns the commit. A new one starts from the default branch.
	Push(branch string, files map[string]string) string
	OpenPull(user string, p forge.Proposal) forge.Pull
	// OpenPullFromFork first commits files to the proposal's head in a fork of the user's.
	OpenPullFromFork(user string, p forge.Proposal, files map[string]string) forge.Pull
	// Review submits one of the present head. GitLab has its words as a comment on the thread.
	Review(user, key string, v forge.Verdict, body string)
	CommentOnLine(user, key, path string, line int, body string)
	// Dismiss takes back a user's approvals.
	Dismiss(user, key string)
	// SetCheck records a run of a CI job. The real Gitea has it as a status, with no log.
	SetCheck(commit, name string, r forge.Result, log string)
	Merge(user, key string)

	// Pulls returns all, in any state, the oldest first, and Checks the latest of each name.
	Pulls() []forge.Pull
	Checks(commit string) []forge.Check
}
