package record

import (
	"cmp"

	"reeve/internal/platform/store"
)

// maxRecords bounds the pairs of agent and model in one report.
const maxRecords = 1000

// A Record is how one agent has done with one model. A figure that can't be known is nil.
type Record struct {
	Agent string `json:"agent"`
	Model string `json:"model" doc:"empty if the agent chose its own"`

	Tasks     int `json:"tasks" doc:"those that it took a turn on"`
	Ended     int `json:"ended" doc:"those of them that have ended, or that it handed to another agent"`
	Unchecked int `json:"unchecked" doc:"those that succeeded with no check of its work"`
	Verified  int `json:"verified" doc:"those whose checks it passed, and that are verified or landed"`
	Landed    int `json:"landed"`

	VerifiedShare *float64 `json:"verified_share" doc:"verified over ended, leaving out the unchecked; from 0 to 1"`
	Attempts      *float64 `json:"attempts" doc:"times that its work was checked until it first passed; the mean over the verified"`

	CostUSD          *float64 `json:"cost_usd" doc:"all that it spent on these tasks; null if any of that is unknown"`
	KnownCostUSD     float64  `json:"known_cost_usd"`
	UnpricedCalls    int      `json:"unpriced_calls"`
	Estimated        bool     `json:"estimated" doc:"whether some of the cost is from token counts that the provider did not report"`
	CostPerLandedUSD *float64 `json:"cost_per_landed_usd" doc:"cost_usd over landed"`
}

// A Filter picks tasks: by workspace, and by the day of the agent's last turn on each.
// What is empty picks all, and both days are included.
type Filter struct {
	Since, Until, Workspace string
}

const report = `
WITH worked AS (
	SELECT agent, model, task, SUM(attempts) AS attempts, SUM(receipts) AS receipts, SUM(unpriced) AS unpriced, SUM(cost) AS cost,
		COUNT(*) FILTER (WHERE estimated) AS estimated, COUNT(*) FILTER (WHERE proved) > 0 AS proved,
		COUNT(*) FILTER (WHERE NOT gave_up) > 0 AS stayed
	FROM efforts WHERE tenant = $1 GROUP BY task, agent, model HAVING MAX(day) BETWEEN $2 AND $3
)
SELECT w.agent, w.model, COUNT(*),
	COUNT(*) FILTER (WHERE NOT stayed OR state IN ('verified', 'done', 'landed', 'unverified', 'failed', 'cancelled')),
	COUNT(*) FILTER (WHERE stayed AND NOT proved AND attempts = 0 AND state IN ('verified', 'done', 'landed')),
	COUNT(*) FILTER (WHERE proved AND state IN ('verified', 'landed')),
	COUNT(*) FILTER (WHERE stayed AND state = 'landed'),
	AVG(attempts) FILTER (WHERE proved AND attempts > 0 AND state IN ('verified', 'landed')),
	SUM(receipts), SUM(unpriced), SUM(estimated) > 0, SUM(cost)
FROM worked w JOIN tasks t ON t.tenant = $1 AND t.id = w.task
WHERE $4 IN ('', t.workspace) AND t.study = '' GROUP BY w.agent, w.model ORDER BY w.agent, w.model LIMIT $5`

// Report returns the record of each agent and model, by name.
func Report(r store.Reader, f Filter) ([]Record, error) {
	return store.All(r, scan, report, f.Since, cmp.Or(f.Until, "9999-12-31"), f.Workspace, maxRecords)
}

func scan(row store.Row) (r Record, err error) {
	var receipts int
	err = row.Scan(&r.Agent, &r.Model, &r.Tasks, &r.Ended, &r.Unchecked, &r.Verified, &r.Landed, &r.Attempts,
		&receipts, &r.UnpricedCalls, &r.Estimated, &r.KnownCostUSD)
	r.VerifiedShare = ratio(float64(r.Verified), r.Ended-r.Unchecked)
	// An agent that gives no receipts, as a script does, may cost money all the same.
	if receipts > 0 && r.UnpricedCalls == 0 {
		r.CostUSD, r.CostPerLandedUSD = new(r.KnownCostUSD), ratio(r.KnownCostUSD, r.Landed)
	}
	return r, err
}

func ratio(part float64, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	return new(part / float64(whole))
}
