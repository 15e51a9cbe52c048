package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// Kept is how many of a task's ended commands are kept, with their output.
const Kept = 50

// A State says how a command stands.
type State string

// The states.
const (
	Running State = "running"
	Passed  State = "passed"
	Failed  State = "failed"
	// Stopped is by a person, by a time limit, or because Reeve or the checkout went away.
	Stopped State = "stopped"
)

// A Command is one that a person has run in a task's checkout.
type Command struct {
	// Task is the one that owns the checkout.
	Task     string `json:"task"`
	Number   int64  `json:"number"`
	Script   string `json:"command"`
	By       string `json:"by"`
	State    State  `json:"state" doc:"running, passed, failed or stopped"`
	ExitCode *int   `json:"exit_code,omitempty" doc:"set if it ended by itself"`
	Reason   string `json:"reason,omitempty" doc:"why it was stopped or could not run; while it runs, why it is about to be stopped"`
	Server   bool   `json:"server,omitempty" doc:"it is a dev server"`
	Ready    bool   `json:"ready,omitempty" doc:"the dev server has begun to take connections"`
	ReadOnly bool   `json:"read_only,omitempty" doc:"the checkout was in other hands, so it could only read that"`
	Changed  bool   `json:"changed,omitempty" doc:"it left the task's files changed"`
	// Size counts the bytes of its output, of which the last are kept.
	Size    int64     `json:"size"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`

	holder string
}

// Status says in a few words how the command stands.
func (c Command) Status() string {
	switch {
	case c.State == Running && c.Reason != "":
		return "stopping"
	case c.State == Running && c.Server:
		return map[bool]string{true: "serving", false: "starting"}[c.Ready]
	case c.State == Failed && c.ExitCode != nil:
		return fmt.Sprintf("failed (exit %d)", *c.ExitCode)
	}
	return cmp.Or(c.Reason, string(c.State))
}

// The events of a command, on its task's stream.
type (
	// Started is recorded before anything runs.
	Started Command
	// Serving says that a dev server takes connections.
	Serving Command
	// Ended is recorded once all its processes are gone.
	Ended Command
)

// Printed is a passing signal that a command has more output.
type Printed struct {
	Number int64 `json:"number"`
	Size   int64 `json:"size"`
}

func (Started) EventType() string { return "task.command_started" }
func (Serving) EventType() string { return "task.command_serving" }
func (Ended) EventType() string   { return "task.command_ended" }
func (Printed) EventType() string { return "task.command_printed" }

const selectCommands = `SELECT holder, body FROM commands WHERE tenant = $1 `

func scanCommand(row store.Row) (c Command, err error) {
	var body string
	if err = row.Scan(&c.holder, &body); err == nil {
		err = json.Unmarshal([]byte(body), &c)
	}
	return c, err
}

func find(r store.Reader, task string, number int64) (Command, error) {
	c, err := store.One(r, scanCommand, selectCommands+`AND task = $2 AND number = $3`, task, number)
	if errors.Is(err, store.ErrNotFound) {
		err = hint.With(hint.NotFound.Refusef("%s has no command %d", task, number), "The last %d are kept. List them with: reeve task commands %s", Kept, task)
	}
	return c, err
}

// Find returns one of a task's commands.
func Find(ctx context.Context, s *store.Store, task string, number int64) (Command, error) {
	c, err := find(s.Read(ctx), task, number)
	if err != nil || c.State != Running {
		return c, err
	}
	if held, err := s.Held(ctx, c.holder); held || err != nil {
		return c, err
	}
	// It may have ended since it was read.
	if c, err = find(s.Read(ctx), task, number); c.State == Running {
		c.State, c.Reason = Stopped, orphaned
	}
	return c, err
}

// List returns a task's commands, the latest first.
func List(ctx context.Context, s *store.Store, task string) ([]Command, error) {
	all, err := store.All(s.Read(ctx), scanCommand, selectCommands+`AND task = $2 ORDER BY number DESC`, task)
	for i := 0; i < len(all) && err == nil; i++ {
		if all[i].State == Running {
			all[i], err = Find(ctx, s, task, all[i].Number)
		}
	}
	return all, err
}

// LastServer returns the script of the latest dev server that served in a workspace, or "".
func LastServer(r store.Reader, workspace string) (string, error) {
	latest, err := store.All(r, scanCommand, selectCommands+`AND server AND task IN (SELECT id FROM tasks WHERE tenant = $1 AND workspace = $2)
		ORDER BY started DESC LIMIT 20`, workspace)
	for _, c := range latest {
		if c.Ready {
			return c.Script, err
		}
	}
	return "", err
}

// add numbers a new command, and forgets the oldest.
func add(tx *store.Tx, c Command) (_ Command, err error) {
	if c.Number, err = store.One(tx.Reader, store.Column[int64], `SELECT coalesce(max(number), 0) + 1 FROM commands WHERE tenant = $1 AND task = $2`, c.Task); err != nil {
		return c, err
	}
	c.Script, c.State, c.Started = tx.Mask(c.Script), Running, tx.Now
	const old = `FROM commands WHERE tenant = $1 AND task = $2 AND number <= $3 AND holder = ''`
	return c, errors.Join(
		tx.Exec(`DELETE FROM command_output WHERE tenant = $1 AND task = $2 AND number IN (SELECT number `+old+`)`, c.Task, c.Number-Kept),
		tx.Exec(`DELETE `+old, c.Task, c.Number-Kept), c.save(tx), tx.Append(c.Task, Started(c)))
}

func (c Command) save(tx *store.Tx) error {
	body, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO commands (tenant, task, number, holder, server, started, body) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (tenant, task, number) DO UPDATE SET holder = $4, body = $7`, c.Task, c.Number, c.holder, c.Server, c.Started.UnixMicro(), string(body))
}

// update changes a command that is still running, as it is stored: another process may ask it to stop.
func update(tx *store.Tx, task string, number int64, change func(*Command) error) error {
	c, err := find(tx.Reader, task, number)
	if err != nil || c.State != Running {
		return err
	}
	if err := change(&c); err != nil {
		return err
	}
	return c.save(tx)
}

// AskToStop has whichever process runs a command end it.
func AskToStop(tx *store.Tx, task string, number int64, by string) error {
	return update(tx, task, number, func(c *Command) error {
		c.Reason = cmp.Or(c.Reason, "stopped by "+by)
		return nil
	})
}

// Await returns a command once it has ended or is as wanted, or after patience.
func Await(ctx context.Context, s *store.Store, task string, number int64, wanted func(Command) bool) (Command, error) {
	const patience, lookEvery = 15 * time.Second, 50 * time.Millisecond
	for until := time.Now().Add(patience); ; {
		c, err := Find(ctx, s, task, number)
		if err != nil || c.State != Running || wanted != nil && wanted(c) || time.Now().After(until) {
			return c, err
		}
		select {
		case <-ctx.Done():
			return c, ctx.Err()
		case <-time.After(lookEvery):
		}
	}
}

// StopAll ends all that runs in a task's checkout, and waits for that.
func StopAll(ctx context.Context, s *store.Store, task, by string) error {
	all, err := List(ctx, s, task)
	for _, c := range all {
		if c.State != Running || err != nil {
			continue
		}
		if err = s.Write(ctx, func(tx *store.Tx) error { return AskToStop(tx, task, c.Number, by) }); err == nil {
			if c, err = Await(ctx, s, task, c.Number, nil); c.State == Running {
				err = cmp.Or(err, fmt.Errorf("command %d of %s does not stop", c.Number, task))
			}
		}
	}
	return err
}
