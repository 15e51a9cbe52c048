package record_test

import (
	"errors"
	"testing"

	"reeve/internal/agent/spend"
	"reeve/internal/platform/store"
	"reeve/internal/work/record"
)

// BenchmarkTenThousandTasks reads what the usage page does, of five agents over 90 days.
// What the figures mean is tested through the program, in internal/app.
func BenchmarkTenThousandTasks(b *testing.B) {
	s, err := store.Open(b.Context(), b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	const each = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000) `
	err = s.Write(b.Context(), func(tx *store.Tx) error {
		return errors.Join(
			tx.Exec(each+`INSERT INTO tasks (tenant, id, number, workspace, parent, owner, external_id, workflow, step, state, priority,
				archived, archive_at, occupies, queued_for, due, lane, early, landable, labels, words, title, data)
				SELECT $1, 't' || i, i, 'w', '', '', '', '', '', 'landed', 0, FALSE, 0, FALSE, '', 0, '', FALSE, FALSE, '', '', '', zeroblob(2000) FROM n`),
			tx.Exec(each+`INSERT INTO efforts SELECT $1, i, i % 5, 'm', 't' || i, date(2460000 + i % 90), TRUE, FALSE, 2, TRUE, FALSE, 9, 0, FALSE, 0.5 FROM n`),
			tx.Exec(each+`INSERT INTO spend SELECT $1, date(2460000 + i % 90), i, 'm', i % 5, 'w', 't' || i, 9, 0, 0, 0, 900, 90, 0, 0.5 FROM n`),
		)
	})
	if err != nil {
		b.Fatal(err)
	}
	r := s.Read(b.Context())
	b.Run("record", func(b *testing.B) {
		for b.Loop() {
			if all, err := record.Report(r, record.Filter{}); err != nil || len(all) != 5 || all[0].Landed != 2000 {
				b.Fatal(all, err)
			}
		}
	})
	b.Run("dearest", func(b *testing.B) {
		for b.Loop() {
			if top, err := spend.Top(r, spend.Filter{}, []string{"task"}, 10); err != nil || len(top) != 10 {
				b.Fatal(top, err)
			}
		}
	})
}
