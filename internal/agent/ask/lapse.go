package ask

import (
	"cmp"

	"reeve/internal/platform/store"
)

// Lapse withdraws what a session asks about its calls, and parts all earlier answers from
// them. After a rewind, an agent may give one of their ids to a call of quite another kind.
func Lapse(tx *store.Tx, sessionID string) error {
	return cmp.Or(WithdrawAll(tx, sessionID), tx.Exec(`UPDATE asks SET call_id = 'rewound ' || call_id
		WHERE tenant = $1 AND session = $2 AND call_id <> '' AND call_id NOT LIKE 'rewound %'`, sessionID))
}
