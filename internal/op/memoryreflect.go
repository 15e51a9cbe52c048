package op

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"reeve/internal/agent/memory"
	"reeve/internal/agent/session"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
	"reeve/internal/work/workspace"
)

const (
	// maxReflectionTries is how often a model is asked about a task, if crashes cut its answers short.
	maxReflectionTries = 2
	// maxKnown is how many notes a reflection is shown, so as not to repeat them.
	maxKnown = 10
)

// reflectionFold makes a reflection due in the transaction that first ends its task.
func reflectionFold(tx *store.Tx, e store.Event) error {
	return store.Try(func(_ store.Event, c board.Changed) error {
		if !c.State.Ended() || c.State == board.Cancelled || c.Session == "" || c.Study != "" {
			return nil
		}
		return tx.Exec(`INSERT INTO reflections (tenant, task) VALUES ($1, $2) ON CONFLICT DO NOTHING`, e.Stream)
	})(e)
}

// followReflections does those that are due, beside the work, whose caps they count against if it has any.
func (n *Node) followReflections(ctx context.Context, shared *session.Budget) (stop func()) {
	return n.followTasks(ctx, "reflections could not be made", func(ctx context.Context) error {
		due, err := store.All(n.Store.Read(ctx), store.Column[string], `SELECT task FROM reflections WHERE tenant = $1 AND NOT done LIMIT 200`)
		if err != nil || len(due) == 0 {
			return err
		}
		settings, err := n.userSettings()
		if err == nil && (!settings.Memory.Auto || !memory.Agent.On(settings.Memory)) {
			return n.Store.Write(ctx, func(tx *store.Tx) error {
				return tx.Exec(`UPDATE reflections SET done = TRUE WHERE tenant = $1 AND NOT done`)
			})
		}
		for i := 0; i < len(due) && err == nil; i++ {
			err = cmp.Or(ctx.Err(), n.reflectOnce(ctx, due[i], shared))
		}
		return err
	})
}

// reflectOnce leaves a reflection due only if it was cut short.
func (n *Node) reflectOnce(ctx context.Context, task string, shared *session.Budget) error {
	lease, err := n.Store.Acquire(ctx, "reflection on "+task)
	if _, held := errors.AsType[*store.HeldError](err); held {
		return nil
	} else if err != nil {
		return err
	}
	defer lease.Release(ctx)
	var stored []string
	err = lease.Write(ctx, func(tx *store.Tx) (err error) {
		stored, err = store.All(tx.Reader, store.Column[string], `UPDATE reflections SET tries = tries + 1
			WHERE tenant = $1 AND task = $2 AND NOT done AND (tries < $3 OR lessons <> '') RETURNING lessons`, task, maxReflectionTries)
		return err
	})
	if err != nil {
		return err
	}
	if len(stored) > 0 {
		if err := n.reflectOn(ctx, task, stored[0], shared); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			n.Log.WarnContext(ctx, "the reflection on a task failed", "task", task, "error", err, "hint", hint.Of(err))
		}
	}
	return lease.Write(ctx, func(tx *store.Tx) error {
		return tx.Exec(`UPDATE reflections SET done = TRUE, lessons = '' WHERE tenant = $1 AND task = $2`, task)
	})
}

// reflectOn stores the model's answer before it acts on it, and acting on it again adds nothing.
func (n *Node) reflectOn(ctx context.Context, task, stored string, shared *session.Budget) error {
	t, err := board.Find(n.Store.Read(ctx), task)
	if err != nil {
		return err
	}
	m, err := n.mindAt(ctx, workspaceRoot(t.Dir))
	if err != nil {
		return err
	}
	defer m.close(ctx)
	if m.own, err = session.Find(n.Store.Read(ctx), t.Session); err != nil {
		return err
	}
	var lessons memory.Lessons
	if m.shared = shared; stored != "" {
		err = json.Unmarshal([]byte(stored), &lessons)
	} else {
		lessons, err = m.lessonsOf(ctx, t)
	}
	if err = cmp.Or(err, m.keep(ctx, lessons.Notes, memory.ByReflection)); err != nil || lessons.Skill == nil || fspath.Exists(n.skillFile(lessons.Skill.Name)) {
		return err
	}
	_, err = m.propose(ctx, proposal{Agent: m.own.Agent, Skill: lessons.Skill.Name, Text: lessons.Skill.Source(), Origin: m.origin(memory.ByReflection)})
	return err
}

func (m *mind) lessonsOf(ctx context.Context, t board.Task) (lessons memory.Lessons, err error) {
	view, errView := viewOf(m.Store.Read(ctx), m.own.ID)
	client, err := m.memoryModel(ctx, nil)
	if err = cmp.Or(errView, err); err != nil {
		return lessons, err
	}
	work := memory.Work{Outcome: text.Dotted(string(t.State), t.Reason), SkillWanted: t.State.Succeeded(), Record: view.Transcript(recordFor(client))}
	if lessons, err = m.reflect(ctx, client, work); err != nil {
		return lessons, err
	}
	encoded, err := json.Marshal(lessons)
	return lessons, cmp.Or(err, m.Store.Masking(m.keys.masker).Write(ctx, func(tx *store.Tx) error {
		return tx.Exec(`UPDATE reflections SET lessons = $3 WHERE tenant = $1 AND task = $2`, t.ID, string(tx.MaskJSON(encoded)))
	}))
}

// recordFor is how many bytes of a conversation fill about two fifths of a model's window.
func recordFor(client *model.Client) int {
	return min(cmp.Or(client.Window()*3/2, memory.MaxRecord), memory.MaxRecord)
}

func (m *mind) reflect(ctx context.Context, client *model.Client, work memory.Work) (memory.Lessons, error) {
	known, err := memory.Read(false, m.inUse()...)
	if err != nil {
		return memory.Lessons{}, err
	}
	slices.SortFunc(known, func(a, b memory.Note) int { return b.Created.Compare(a.Created) })
	for _, n := range known[:min(len(known), maxKnown)] {
		work.Known = append(work.Known, text.Shorten(m.shown(n).Text, 200))
	}
	return memory.Reflect(ctx, m.thinker(client), work)
}

func (m *mind) origin(how memory.Way) memory.Origin {
	return memory.Origin{By: m.own.Agent, How: how, Session: m.own.ID, Task: m.own.Task}
}

// keep saves notes as those of the session's agent.
func (m *mind) keep(ctx context.Context, notes []string, how memory.Way) (err error) {
	for i := 0; i < len(notes) && err == nil; i++ {
		_, err = m.saveOwn(ctx, m.own.Agent, memory.Note{Text: m.keys.masker.Mask(notes[i]), Origin: m.origin(how)})
	}
	return err
}

type tidyJob struct{}

func (tidyJob) Kind() string { return "tidy_memory" }

func (n *Node) tidyEverywhere(ctx context.Context) (err error) {
	const mostWorkspaces = 10_000
	if !fspath.Exists(filepath.Join(n.Home.Data, memory.Dir)) {
		return nil
	}
	all, err := workspace.List(n.Store.Read(ctx), false, store.Place{}, mostWorkspaces)
	for _, w := range all {
		m, errMind := n.mindAt(ctx, workspaceRoot(w.Path))
		if errMind != nil || !m.settings.Memory.Enabled || ctx.Err() != nil {
			return errors.Join(err, errMind)
		}
		_, errTidy := m.tidy(ctx, TidyInput{})
		m.close(ctx)
		err = errors.Join(err, errTidy)
	}
	return errors.Join(err, memory.Index{Store: n.Store}.Sweep(ctx))
}
