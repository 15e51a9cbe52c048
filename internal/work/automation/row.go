package automation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/work/attention"
)

const (
	// Stream names the stream of all automations' events.
	Stream = "automations"
	// maxAutomations bounds those of a home, and maxDue those that are offered at one look.
	maxAutomations, maxDue = 500, 32
	// Saved is the source of one that no file defines.
	Saved config.Scope = "saved"
)

// An Automation is a definition, and how it stands. Its JSON is a stored format.
type Automation struct {
	ID string `json:"id"`
	Definition
	// Text is the definition as it was written.
	Text   string       `json:"yaml"`
	Source config.Scope `json:"source" doc:"pack, user, repository or saved"`
	File   string       `json:"file,omitempty"`
	// Root is set for a repository's own, and Dir is the folder that it works in.
	Root string `json:"root,omitempty"`
	Dir  string `json:"dir,omitempty"`
	By   string `json:"by,omitempty"`
	// Maker is set if an agent wrote it.
	Maker    *Maker    `json:"maker,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	Revision int64     `json:"revision"`

	// Problem says why its file can't be used, and Paused why else it stands still.
	Problem string `json:"problem,omitempty"`
	Paused  string `json:"paused,omitempty"`
	// Ask is open while it is a draft.
	Ask     string `json:"ask,omitempty"`
	Removed bool   `json:"removed,omitempty"`
	// Next is its next time, or that of the next look for occasions.
	Next time.Time `json:"next,omitzero"`
	Mark Mark      `json:"mark,omitzero"`
	// Failures counts the latest firings that failed, and Troubles the latest looks.
	Failures int    `json:"failures,omitempty"`
	Troubles int    `json:"troubles,omitempty"`
	Trouble  string `json:"trouble,omitempty"`
	// Spent is the last day whose money a firing ran out of. That happens short of the cap, at a call that it can't pay for.
	Spent string `json:"spent,omitempty"`
}

// A Mark is how far a trigger has read. What came before Began sets nothing off.
type Mark struct {
	Began    time.Time `json:"began,omitzero"`
	Looked   time.Time `json:"looked,omitzero"`
	Position int64     `json:"position,omitempty"`
	Inode    uint64    `json:"inode,omitempty"`
	Offset   int64     `json:"offset,omitempty"`
}

// Active reports whether its trigger counts.
func (a Automation) Active() bool { return a.Problem == "" && a.Paused == "" && !a.Removed }

// State says in a word how it stands.
func (a Automation) State() string {
	switch {
	case a.Removed:
		return "removed"
	case a.Problem != "":
		return "broken"
	case a.Ask != "":
		return "draft"
	case a.Paused != "":
		return "paused"
	case a.On.At != "" && a.Next.IsZero():
		return "done"
	}
	return "on"
}

// Changed announces how an automation stands.
type Changed struct {
	Automation string `json:"automation"`
	Name       string `json:"name"`
	State      string `json:"state"`
	Reason     string `json:"reason,omitempty"`
	Revision   int64  `json:"revision"`
}

func (Changed) EventType() string { return "automation.changed" }

func (a Automation) standing() Changed {
	return Changed{a.ID, a.Name, a.State(), cmp.Or(a.Problem, a.Paused, a.Trouble), a.Revision}
}

const selectAutomations = `SELECT data FROM automations WHERE tenant = $1 `

// Get returns the automation with an id.
func Get(r store.Reader, id string) (Automation, error) {
	return store.One(r, store.JSON[Automation], selectAutomations+`AND id = $2`, id)
}

func named(r store.Reader, root, name string) (Automation, error) {
	return store.Optional(store.One(r, store.JSON[Automation], selectAutomations+`AND root = $2 AND name = $3`, root, name))
}

// List returns all that have not been removed, by name.
func List(r store.Reader) ([]Automation, error) {
	all, err := store.All(r, store.JSON[Automation], selectAutomations+`ORDER BY name, root LIMIT 100000`)
	return slices.DeleteFunc(all, func(a Automation) bool { return a.Removed }), err
}

// Find returns the one that a person means by a name or an id, where root is the repository that they are in.
func Find(r store.Reader, typed, root string) (Automation, error) {
	all, err := store.All(r, store.JSON[Automation], selectAutomations+`AND $2 IN (id, name) ORDER BY root DESC LIMIT 1000`, strings.ToLower(strings.TrimSpace(typed)))
	all = slices.DeleteFunc(all, func(a Automation) bool { return a.Removed })
	near := slices.IndexFunc(all, func(a Automation) bool { return a.Root == root || a.Root == "" })
	switch {
	case err != nil:
		return Automation{}, err
	case len(all) == 0:
		return Automation{}, hint.With(hint.NotFound.Refusef("there is no automation %.70q", typed), "List them with: reeve automation list")
	case near < 0 && len(all) > 1:
		return Automation{}, hint.With(hint.Invalidf("several repositories have an automation %s", all[0].Name), "Give its id, from: reeve automation list")
	}
	return all[max(near, 0)], nil
}

// Due returns the ids of those that have something to do.
func Due(r store.Reader, now time.Time) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT id FROM automations WHERE tenant = $1
		AND (due > 0 AND due <= $2 OR followed >= 0 AND followed < (SELECT position FROM feeds WHERE tenant = $1)) ORDER BY due LIMIT $3 + 0`, now.UnixMicro(), maxDue)
}

// Change is the only way to alter an automation. It applies change, which may be nil, and
// works out when there is next something to do.
func Change(tx *store.Tx, id string, change func(*Automation) error) (Automation, error) {
	a, err := Get(tx.Reader, id)
	if err != nil {
		return a, err
	}
	before := a
	if change != nil {
		if err := change(&a); err != nil {
			return a, err
		}
	}
	err = a.commit(tx, before)
	return a, err
}

func (a *Automation) commit(tx *store.Tx, before Automation) error {
	if !a.Expires.IsZero() && !a.Expires.After(tx.Now) && a.Active() {
		a.Paused = "it has expired"
	}
	// A file that was broken for a while has missed its times, and one that was paused has not.
	if a.Active() && (a.On != before.On || a.Dir != before.Dir || before.Paused != "" || before.Removed || a.Mark.Began.IsZero()) {
		if err := a.begin(tx); err != nil {
			return err
		}
	}
	_, due, err := a.ready(tx.Reader, tx.Now)
	if err := cmp.Or(err, a.save(tx, due)); err != nil || a.standing() == before.standing() {
		return err
	}
	if a.Removed {
		err = a.notice("firing", "", "").Post(tx, Stream)
	}
	return cmp.Or(err, tx.Append(Stream, a.standing()), a.alarm(before).Post(tx, Stream))
}

// begin has the trigger count from now.
func (a *Automation) begin(tx *store.Tx) (err error) {
	a.Mark, a.Next, a.Trouble, a.Troubles = Mark{Began: tx.Now}, time.Time{}, "", 0
	switch {
	case a.On.HasTimes():
		schedule, err := a.On.Schedule()
		if err != nil {
			return err
		}
		a.Next = schedule(tx.Now.Truncate(time.Second))
	case a.On.IsPolled():
		if a.Next = tx.Now; a.On.Log != "" {
			a.Mark.Inode, a.Mark.Offset = endOf(a.logPath())
		}
	case a.On.Event != "":
		a.Mark.Position, err = tx.Head(store.AllStreams)
	}
	return err
}

// alarm is what a person must know of a change that they have not made.
func (a Automation) alarm(before Automation) attention.Notice {
	n := a.notice("state", attention.Failure, "")
	switch {
	case a.Problem != "" && before.Mark.Began.IsZero():
		n.Text, n.Quiet = "It can't be used: "+a.Problem, true
	case a.Problem != "":
		n.Text = "It has stopped: " + a.Problem
	case before.Active() && a.Paused != "" && !strings.HasPrefix(a.Paused, byPerson):
		n.Text = fmt.Sprintf("It has paused itself, as %s\nGo on with: reeve automation resume %s", a.Paused, a.Name)
	case a.Troubles >= maxTroubles:
		n.Text = "Its trigger can't be read: " + a.Trouble
	default:
		n.Kind = ""
	}
	return n
}

// notice words one. That of a removed automation, which has no page, only takes the last one back.
func (a Automation) notice(about string, kind attention.Kind, words string) attention.Notice {
	if a.Removed {
		kind = ""
	}
	return attention.Notice{About: "automation " + a.ID + " " + about, Kind: kind, Title: a.Name, Text: words, Page: "/automations/" + a.ID, Channels: a.Notify}
}

func (a Automation) save(tx *store.Tx, start time.Time) error {
	times, followed := []time.Time{start}, int64(-1)
	if a.Active() {
		if times = append(times, a.Next, a.Expires); a.On.Event != "" {
			followed = a.Mark.Position
		}
	}
	var due int64
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) > 0 {
		due = slices.MinFunc(times, time.Time.Compare).UnixMicro()
	}
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO automations (tenant, id, root, name, due, followed, data) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (tenant, id) DO UPDATE SET due = $5, followed = $6, data = $7`, a.ID, a.Root, a.Name, due, followed, data)
}

const byPerson = "by "

// Pause keeps the trigger from counting, and what is queued from starting.
func (a *Automation) Pause(by string) { a.Paused = cmp.Or(a.Paused, byPerson+by) }

// Resume has it go on from now. One that an agent made gets its time anew.
func (a *Automation) Resume(now time.Time) error {
	switch {
	case a.Problem != "":
		return hint.With(hint.Conflict.Refusef("%s can't be used: %s", a.Name, a.Problem), "It goes on by itself once that is mended.")
	case a.Dir == "":
		return hint.With(hint.Invalidf("%s has no workspace", a.Name), "Resume it from the folder that it is to work in.")
	case a.Maker != nil && a.Paused != "":
		a.Expires = now.Add(AgentsLife)
	}
	a.Paused, a.Ask, a.Failures = "", "", 0
	return nil
}

// Hasten has those look at once that poll a service.
func Hasten(tx *store.Tx, name string, isForge bool) error {
	all, err := List(tx.Reader)
	for _, a := range all {
		if err == nil && a.Active() && a.On.Look == "" && (a.On.Tracker == name || isForge && a.On.Forge != "") {
			_, err = Change(tx, a.ID, func(a *Automation) error { a.Next = tx.Now; return nil })
		}
	}
	return err
}
