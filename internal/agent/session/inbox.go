package session

import "reeve/internal/platform/store"

// Source says who input is from.
type Source string

// The sources of input.
const (
	FromPerson Source = "person"
	// FromCriteria states what the work will be judged by.
	FromCriteria Source = "criteria"
	// FromVerifier reports on an attempt.
	FromVerifier Source = "verifier"
)

// Post puts a message in a session's inbox, for its next turn.
func Post(tx *store.Tx, id string, m UserMessage) error {
	err := tx.Exec(`INSERT INTO inbox (tenant, session, position, source, message, id, delivery, created)
		SELECT $1, $2, coalesce(max(position), 0) + 1, $3, $4, $5, 'follow_up', $6 FROM inbox WHERE tenant = $1 AND session = $2`,
		id, m.Source, []byte(tx.Mask(m.Text)), store.NewID(), tx.Now.UnixMicro())
	if err != nil {
		return err
	}
	return tx.Append(id, MessageQueued{m.Source})
}

// Queued counts the messages in a session's inbox.
func Queued(r store.Reader, id string) (int, error) {
	return store.One(r, store.Column[int], `SELECT count(*) FROM inbox WHERE tenant = $1 AND session = $2`, id)
}

// takeInbox empties the inbox. The caller appends the messages in the same
// transaction, so each is always in exactly one of the two places.
func takeInbox(tx *store.Tx, id string) ([]UserMessage, error) {
	scan := func(row store.Row) (m UserMessage, err error) {
		err = row.Scan(&m.Source, &m.Text)
		return m, err
	}
	messages, err := store.All(tx.Reader, scan, `SELECT source, message FROM inbox WHERE tenant = $1 AND session = $2 ORDER BY position`, id)
	if err != nil {
		return nil, err
	}
	return messages, tx.Exec(`DELETE FROM inbox WHERE tenant = $1 AND session = $2`, id)
}
