package review

import (
	"encoding/json"
	"strconv"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

const selectNotes = `SELECT data FROM review_notes WHERE tenant = $1 AND task = $2 AND state <> 'deleted' `

func scan(row store.Row) (n Note, err error) {
	var data []byte
	if err := row.Scan(&data); err != nil {
		return n, err
	}
	return n, json.Unmarshal(data, &n)
}

// Notes returns all of a task's, in order, each where it was made.
func Notes(r store.Reader, task string) ([]Note, error) {
	return store.All(r, scan, selectNotes+`ORDER BY number`, task)
}

// Find returns the note whose number a person typed.
func Find(r store.Reader, task, typed string) (Note, error) {
	number, _ := strconv.Atoi(strings.TrimPrefix(typed, "#")) // No note has the number 0.
	n, err := store.Optional(store.One(r, scan, selectNotes+`AND number = $3`, task, number))
	if err == nil && n.Number == 0 {
		err = hint.With(hint.NotFound.Refusef("%s has no note %.20q", task, typed), "List them with: reeve review list %s --all", task)
	}
	return n, err
}

func nextNumber(r store.Reader, task string) (int, error) {
	return store.One(r, store.Column[int], `SELECT coalesce(max(number), 0) + 1 FROM review_notes WHERE tenant = $1 AND task = $2`, task)
}

func (n *Note) save(tx *store.Tx) error {
	kept := *n
	if n.State == deleted {
		kept = Note{}
	}
	data, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO review_notes (tenant, task, number, state, data) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (tenant, task, number) DO UPDATE SET state = $4, data = $5`, n.Task, n.Number, n.State, data)
}

// A Count is how many of a task's notes are open.
type Count struct {
	// Drafts are comments and Findings are findings that the agent has not been sent.
	Drafts   int `json:"drafts"`
	Findings int `json:"findings"`
	// Sent are those of both kinds that it has, and has not answered.
	Sent int `json:"sent"`
}

// CountOpen counts a task's open notes.
func CountOpen(r store.Reader, task string) (Count, error) {
	scan := func(row store.Row) (c Count, err error) {
		err = row.Scan(&c.Drafts, &c.Findings, &c.Sent)
		return c, err
	}
	return store.One(r, scan, `SELECT count(*) FILTER (WHERE state = $3), count(*) FILTER (WHERE state = $4), count(*) FILTER (WHERE state = $5)
		FROM review_notes WHERE tenant = $1 AND task = $2`, task, Draft, Raised, Sent)
}
