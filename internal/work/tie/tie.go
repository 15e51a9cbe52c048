// Package tie keeps a task in step with its issue and its pull request. It reconciles:
// whatever has happened on either side, a look at both says which letters are missing
// from the outbox and what the agent has yet to hear. A webhook only brings the look sooner.
package tie

import (
	"cmp"
	"encoding/json"
	"time"

	"reeve/internal/platform/store"
	"reeve/internal/work/board"
	"reeve/internal/work/outbox"
	"reeve/internal/work/service"
)

// MaxRounds is how often a pull request sends its task back to work before a person must say so.
const MaxRounds = 10

// maxDue bounds the ties that are offered at one look.
const maxDue = 8

// A Tie is all that a task has to do with other services. Its JSON is a stored format.
type Tie struct {
	Task string `json:"task"`
	// Source is the issue or pull request that it came from, which is told how it goes.
	Source *service.Link `json:"source,omitempty"`
	// Upstream is set if it starts from a forge's branch.
	Upstream *Upstream `json:"upstream,omitempty"`
	Pull     *Pull     `json:"pull_request,omitempty"`
	// Trouble says why the last look failed, and Troubles how many have in a row.
	Trouble  string `json:"trouble,omitempty"`
	Troubles int    `json:"troubles,omitempty"`
}

// An Upstream is a forge's branch.
type Upstream struct {
	service.Home
	Base string `json:"base"`
}

// Tracking names the branch of the person's repository that follows it.
func (u Upstream) Tracking() string { return u.Remote + "/" + u.Base }

// TrackingPull is Tracking for the branch of a pull request.
func (u Upstream) TrackingPull(key string) string { return u.Remote + "/reeve-pull/" + key }

// A State says how a pull request stands.
type State string

// The states.
const (
	Planned State = "planned"
	Open    State = "open"
	Merged  State = "merged"
	Closed  State = "closed"
)

// A Pull is the pull request that a task's work goes to.
type Pull struct {
	State State  `json:"state"`
	Key   string `json:"key,omitempty"`
	URL   string `json:"url,omitempty"`
	// Note says what it waits for.
	Note string `json:"note,omitempty"`
	Head string `json:"head,omitempty"`
	// Adopted is set if it is someone else's, and Shared once they have pushed to it. Its branch then only ever moves forward.
	Adopted bool `json:"adopted,omitempty"`
	Shared  bool `json:"shared,omitempty"`
	Merge   bool `json:"merge,omitempty"`
	// Merging is the purpose of the letter that is to merge it.
	Merging string `json:"merging,omitempty"`
	// HasCI is set once a check has been seen on it.
	HasCI bool `json:"has_ci,omitempty"`
	// Unchecked is a tree that a person has said to offer although no check proves it.
	Unchecked string `json:"unchecked,omitempty"`
	// Commit is the last that was pushed, or that an adopted one was at.
	Commit string    `json:"commit,omitempty"`
	Pushed time.Time `json:"pushed,omitzero"`
	Pushes int       `json:"pushes,omitempty"`
	// Pushing is the commit of a push that has yet to be seen through.
	Pushing string `json:"pushing,omitempty"`
	// Rounds counts those of feedback, Joins those that only merged commits in, and Granted all before a person last allowed more.
	Rounds  int `json:"rounds"`
	Joins   int `json:"joins,omitempty"`
	Granted int `json:"granted,omitempty"`
	// Heard has the ids of the comments and failures that the agent has been given.
	Heard []string `json:"heard,omitempty"`
}

// Of returns a task's tie, or the zero Tie.
func Of(r store.Reader, task string) (Tie, error) {
	return store.Optional(store.One(r, store.JSON[Tie], `SELECT data FROM ties WHERE tenant = $1 AND task = $2`, task))
}

// Save stores a tie, and makes it due.
func (t Tie) Save(tx *store.Tx) error {
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO ties (tenant, task, service, due, stirs, data) VALUES ($1, $2, $3, $4, 0, $5)
		ON CONFLICT (tenant, task) DO UPDATE SET service = $3, due = $4, stirs = ties.stirs + 1, data = $5`, t.Task, t.watches(), tx.Now.UnixMicro(), data)
}

// watches names the service that has its pull request, if any.
func (t Tie) watches() string {
	if t.Pull == nil {
		return ""
	}
	return t.Upstream.Service
}

// Due returns the tasks in a scope whose ties are to be looked at.
func Due(r store.Reader, s board.Scope, now time.Time) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT task FROM ties WHERE tenant = $1 AND due > 0 AND due <= $4 AND `+board.InScope("ties.task")+` ORDER BY due LIMIT $5 + 0`,
		s.Workspace, s.Task, now.UnixMicro(), maxDue)
}

// Hasten makes the ties due that watch a service, or with none named any. A look that is under way still counts.
func Hasten(tx *store.Tx, name string) error {
	return tx.Exec(`UPDATE ties SET due = $3 WHERE tenant = $1 AND due > 0 AND $2 IN ('', service)`, name, tx.Now.UnixMicro())
}

// Watcher returns the task that has a pull request in its care, or "".
func Watcher(r store.Reader, pull service.Link) (string, error) {
	all, err := store.All(r, store.JSON[Tie], `SELECT data FROM ties WHERE tenant = $1 AND due > 0 AND service = $2 LIMIT 10000`, pull.Service)
	for _, t := range all {
		if t.Upstream.Place == pull.Place && t.Pull.Key == pull.Key && t.Pull.State == Open && t.Pull.Note != overtaken {
			return t.Task, nil
		}
	}
	return "", err
}

// Fold is the store.Fold that makes a tie due when its task has changed, or a letter of that has.
func Fold(tx *store.Tx, e store.Event) error {
	stir := func(task string) error {
		return tx.Exec(`UPDATE ties SET due = $3, stirs = stirs + 1 WHERE tenant = $1 AND task = $2`, task, tx.Now.UnixMicro())
	}
	if e.Type == (board.Changed{}).EventType() {
		return stir(e.Stream)
	}
	return store.Try(func(_ store.Event, c outbox.Changed) error {
		if c.State == outbox.Pending || c.Task == "" {
			return nil
		}
		return stir(c.Task)
	})(e)
}

// Changed announces how a task's pull request stands, in the task's stream.
type Changed struct {
	State  State  `json:"state"`
	URL    string `json:"url,omitempty"`
	Note   string `json:"note,omitempty"`
	Rounds int    `json:"rounds"`
}

func (Changed) EventType() string { return "task.pull_request" }

func (t Tie) standing() Changed {
	p := cmp.Or(t.Pull, &Pull{})
	return Changed{p.State, p.URL, p.Note, p.Rounds}
}
