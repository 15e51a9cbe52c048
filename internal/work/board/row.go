package board

import (
	"encoding/json"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

const selectTasks = `SELECT data FROM tasks WHERE tenant = $1 `

func scan(row store.Row) (Task, error) { return store.JSON[Task](row) }

// Find returns the task whose id a person typed.
func Find(r store.Reader, typed string) (Task, error) {
	t, err := store.Optional(store.One(r, scan, selectTasks+`AND number = $2`, Number(typed)))
	if err == nil && t.ID == "" {
		err = hint.With(hint.Invalidf("task %.40q was %w", typed, store.ErrNotFound), "List them with: reeve task list")
	}
	return t, err
}

// ByExternalID returns a workspace's task with this external id, or the zero Task.
func ByExternalID(r store.Reader, workspace, externalID string) (Task, error) {
	return store.Optional(store.One(r, scan, selectTasks+`AND workspace = $2 AND external_id = $3 AND external_id <> ''`, workspace, externalID))
}

// Subtasks returns a task's own, in order.
func Subtasks(r store.Reader, id string) ([]Task, error) {
	return store.All(r, scan, selectTasks+`AND parent = $2 AND parent <> '' ORDER BY number`, id)
}

// Dependents returns the ids of the tasks that wait on one.
func Dependents(r store.Reader, id string) ([]string, error) {
	return store.All(r, store.Column[string], `SELECT task FROM dependencies WHERE tenant = $1 AND needed = $2`, id)
}

// Dependencies returns the tasks that t waits on.
func (t *Task) Dependencies(r store.Reader) (needed []Task, err error) {
	needed = make([]Task, len(t.After))
	for i := 0; i < len(needed) && err == nil; i++ {
		needed[i], err = Find(r, t.After[i])
	}
	return needed, err
}

// Unmet returns the ids of those of them that have not succeeded.
func (t *Task) Unmet(r store.Reader) ([]string, error) {
	if len(t.After) == 0 {
		return nil, nil
	}
	return store.All(r, store.Column[string], `SELECT t.id FROM dependencies d JOIN tasks t ON t.tenant = $1 AND t.id = d.needed
		WHERE d.tenant = $1 AND d.task = $2 AND t.state NOT IN ($3, $4, $5) ORDER BY t.number`, t.ID, Verified, Done, Landed)
}

func labelled(labels ...string) string {
	return "\n" + strings.ToLower(strings.Join(labels, "\n")) + "\n"
}

// occupies reports whether the task counts against its step's limit. One that gave
// up must not hold the rest up all night.
func (t *Task) occupies() bool {
	return t.Started && !t.Archived && t.Study == "" && !t.State.GaveUp() && t.State != Landed && t.QueuedFor != t.Step
}

func (t *Task) landable() bool {
	return t.State == Verified && t.Wish == nil && t.Shares == "" && t.WayOf == "" && t.Study == "" && !t.Tracks() && !t.Archived && len(t.Agenda) == 0
}

func (t *Task) save(tx *store.Tx) error {
	t.Title, t.Description, t.Reason, t.Hint = tx.Mask(t.Title), tx.Mask(t.Description), tx.Mask(t.Reason), tx.Mask(t.Hint)
	if t.Stop != nil {
		t.Stop.Reason, t.Stop.Hint = t.Reason, t.Hint
	}
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	var archiveAt int64
	offBoard := t.Archived || t.Study != ""
	if t.State.Ended() && !offBoard && len(t.Agenda) == 0 {
		archiveAt = max(t.ArchiveAt.UnixMicro(), 0)
	}
	words := strings.ToLower(strings.Join(append([]string{t.Title, t.Description, t.ExternalID}, t.Labels...), "\n"))
	return tx.Exec(`INSERT INTO tasks (tenant, id, number, workspace, parent, external_id, workflow, step, state, priority, archived, archive_at,
			occupies, queued_for, due, lane, early, landable, labels, words, data, owner, title, place, agent, goal, study)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27)
		ON CONFLICT (tenant, id) DO UPDATE SET step = $8, state = $9, priority = $10, archived = $11, archive_at = $12,
			occupies = $13, queued_for = $14, due = $15, lane = $16, early = $17, landable = $18, labels = $19, words = $20, data = $21,
			title = $23, place = $24, agent = $25`,
		t.ID, Number(t.ID), t.Workspace, t.Parent, t.ExternalID, t.Workflow, strings.ToLower(t.Step), t.State, t.Priority.rank(), offBoard, archiveAt,
		t.occupies(), strings.ToLower(t.QueuedFor), max(t.Due.UnixMicro(), 0), t.Lane, t.Early, t.landable(), labelled(t.Labels...), words, data,
		t.Owner(), t.Title, t.place(), t.NextAgent(), t.Within(), t.Study)
}
