// Package forge reads and writes issues and pull requests at GitHub, GitLab and Gitea,
// and issues at Jira, Linear and Sentry, behind one interface. It keeps nothing but
// ETags and never repeats a write: what to do after a failure is its caller's choice.
package forge

import (
	"context"
	"time"
)

// A Tracker holds the issues of one repository or project.
type Tracker interface {
	// Me names the account that the token belongs to.
	Me(ctx context.Context) (string, error)
	// Issues returns the open ones that match, the newest first. Pull requests are not among them.
	Issues(ctx context.Context, q Query) ([]Item, error)
	Issue(ctx context.Context, key string) (Item, error)
	// Filed returns the issues, open or closed, that Me has made since a time. It uses no
	// search index, where the service allows, so one made a moment ago is among them.
	Filed(ctx context.Context, since time.Time) ([]Item, error)
	File(ctx context.Context, title, body string, labels []string) (Item, error)
	// Comments returns all that are on an item's own thread, the oldest first.
	Comments(ctx context.Context, on Ref) ([]Comment, error)
	Comment(ctx context.Context, on Ref, body string) (Comment, error)
}

// A Forge is a Tracker that also has the repository.
type Forge interface {
	Tracker
	Repository(ctx context.Context) (Repository, error)
	// MayWrite reports whether a user may push to the repository.
	MayWrite(ctx context.Context, user string) (bool, error)
	// Labeller names who last gave an item a label, or nobody if that can't be told.
	Labeller(ctx context.Context, on Ref, label string) (string, error)
	// Remarks returns the comments made since a time on the thread of any issue or pull request, the oldest first.
	Remarks(ctx context.Context, since time.Time) ([]Comment, error)

	// Pulls returns the open ones that match, the newest first.
	Pulls(ctx context.Context, q Query) ([]Pull, error)
	Pull(ctx context.Context, key string) (Pull, error)
	// PullFrom returns the latest, in any state, from a branch of the repository itself, or the zero Pull.
	PullFrom(ctx context.Context, branch string) (Pull, error)
	OpenPull(ctx context.Context, p Proposal) (Pull, error)
	// Describe replaces a pull request's body.
	Describe(ctx context.Context, key, body string) error
	// Reviews returns what has been said of a pull request's code, the oldest first: each
	// submitted review with a verdict or words, and each comment on a line. Comments has the rest.
	Reviews(ctx context.Context, key string) ([]Comment, error)
	// Merge merges a pull request if its head is still this commit. The method is merge, squash or rebase.
	// Status 409 means that the head has moved. 405 means that it can't be merged, or not yet.
	Merge(ctx context.Context, key, commit, method string) error

	// Tip returns the commit that a branch is at.
	Tip(ctx context.Context, branch string) (string, error)
	// Checks returns the latest result of each check and status of a commit.
	Checks(ctx context.Context, commit string) ([]Check, error)
	// Log returns at most so many bytes from the end of a check's log, or "" if the forge has none.
	Log(ctx context.Context, c Check, most int) (string, error)
	SetStatus(ctx context.Context, commit string, c Check) error
}

// A Query picks open items. Text is in the service's own search language: JQL at Jira.
type Query struct {
	Label, Text string
}

// A Ref names an issue or a pull request: "12" at a forge, "APP-12" at a tracker.
type Ref struct {
	Key  string `json:"key"`
	Pull bool   `json:"pull,omitempty"`
}

// An Item is an issue, or what a pull request has in common with one. Its words are
// Markdown or plain text, and anyone's.
type Item struct {
	Ref
	URL, Title, Body, Author string
	Labels                   []string
	Closed                   bool
	Created                  time.Time
}

// A Pull is a pull request, or a merge request.
type Pull struct {
	Item
	// Head is its branch, which is at Commit, and Base is what it would be merged into.
	Head, Commit, Base string
	// FetchRef is where the repository itself has that commit, such as refs/pull/12/head.
	FetchRef string
	// Fork is set if its branch is in another repository.
	Fork, Draft bool
	// Conflicts is set only once the forge knows of some. Gitea never tells.
	Conflicts bool
	// Merged implies Closed.
	Merged bool
}

// A Proposal is a pull request to be opened.
type Proposal struct {
	Title, Body, Head, Base string
}

// A Verdict is what a review comes to.
type Verdict string

// The verdicts. A comment has none, and neither has a review that was dismissed.
const (
	Approved         Verdict = "approved"
	ChangesRequested Verdict = "changes_requested"
)

// A Comment is something that was said on an item.
type Comment struct {
	// ID is unique among an item's Comments and Reviews together.
	ID                string
	On                Ref
	URL, Author, Body string
	Created           time.Time
	// Path and Line say which code it is about, if any.
	Path string
	Line int
	// Verdict is that of a review, and Commit the one reviewed, if the forge tells.
	Verdict Verdict
	Commit  string
}

// A Result is how a check stands.
type Result string

// The results. One that was skipped has passed.
const (
	Pending Result = "pending"
	Passed  Result = "passed"
	Failed  Result = "failed"
)

// A Check is a CI job, or a commit status.
type Check struct {
	// ID differs from one run of it to the next.
	ID                     string
	Name, Description, URL string
	Result                 Result
}

// A Repository is where a forge's git server has the code.
type Repository struct {
	// CloneURL is an HTTP one, at which GitUser and the token are a login.
	CloneURL, GitUser string
	DefaultBranch     string
}
