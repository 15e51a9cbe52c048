package spend

import (
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
)

// A Row is the sum of the receipts that are alike in what was grouped by. The
// names that were not are empty.
type Row struct {
	Day       string `json:"day,omitempty"`
	Model     string `json:"model,omitempty"`
	Agent     string `json:"agent,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// WorkspaceName is filled in by whoever knows the workspaces.
	WorkspaceName string `json:"workspace_name,omitempty"`
	Session       string `json:"session,omitempty"`
	// Task is empty for the calls of sessions that have none. TaskTitle is filled in by whoever knows the tasks.
	Task      string `json:"task,omitempty"`
	TaskTitle string `json:"task_title,omitempty"`

	// Calls were answered, and FailedCalls were not. The rest counts both.
	Calls        int `json:"model_calls"`
	FailedCalls  int `json:"failed_calls"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	CachedTokens int `json:"cached_tokens"`
	// CacheHitRate is the share of the input that was read from a cache, from 0 to
	// 1. It is nil if there was no input.
	CacheHitRate *float64 `json:"cache_hit_rate"`
	// CostUSD is nil if there are UnpricedCalls. KnownCostUSD leaves those out.
	CostUSD       *float64 `json:"cost_usd"`
	KnownCostUSD  float64  `json:"known_cost_usd"`
	UnpricedCalls int      `json:"unpriced_calls"`
	// EstimatedCalls had token counts that the provider did not report.
	EstimatedCalls int `json:"estimated_calls"`

	// Place orders the rows of one report.
	Place store.Place `json:"-"`
}

// A Filter picks receipts. What is empty picks all, and both days are included.
type Filter struct {
	Since, Until, Workspace, Session, Task string
}

// where returns the filter as a condition, with its arguments from $2 on. It has
// only the terms that are given, so that each can use its index.
func (f Filter) where() (condition string, args []any) {
	condition = "tenant = $1"
	for _, term := range [...][2]string{{"day >=", f.Since}, {"day <=", f.Until}, {"workspace =", f.Workspace}, {"session =", f.Session}, {"task <> '' AND task =", f.Task}} {
		if term[1] != "" {
			args = append(args, term[1])
			condition += fmt.Sprintf(" AND %s $%d", term[0], len(args)+1)
		}
	}
	return condition, args
}

// name returns the field for a column that can be grouped by, or nil.
func (r *Row) name(column string) *string {
	switch column {
	case "day":
		return &r.Day
	case "model":
		return &r.Model
	case "agent":
		return &r.Agent
	case "workspace":
		return &r.Workspace
	case "session":
		return &r.Session
	case "task":
		return &r.Task
	}
	return nil
}

// Grouping reads lists of what to group by, such as "day,model". None is by day.
func Grouping(lists []string) (by []string, err error) {
	for word := range strings.SplitSeq(strings.ToLower(strings.Join(lists, ",")), ",") {
		switch word = strings.TrimSpace(word); {
		case word == "", slices.Contains(by, word):
		case new(Row).name(word) == nil:
			return nil, hint.With(hint.Invalidf("usage can't be grouped by %.40q", word), "Give day, model, agent, workspace, session or task.")
		default:
			by = append(by, word)
		}
	}
	if len(by) == 0 {
		return []string{"day"}, nil
	}
	return by, nil
}

const sums = `COALESCE(SUM(calls), 0), COALESCE(SUM(failed), 0), COALESCE(SUM(unpriced), 0), COALESCE(SUM(estimated), 0),
	COALESCE(SUM(input_tokens), 0), COALESCE(SUM(output_tokens), 0), COALESCE(SUM(cached_tokens), 0), COALESCE(SUM(cost), 0)`

// Report returns the rows that come after a place, in the order of their names.
// It takes a list for Grouping.
func Report(r store.Reader, f Filter, grouping []string, after store.Place, limit int) ([]Row, error) {
	by, err := Grouping(grouping)
	if err != nil {
		return nil, err
	}
	condition, args := f.where()
	// The key starts with a space, so that an empty name comes after the first place too.
	columns, key := strings.Join(by, ", "), "' ' || "+strings.Join(by, " || ' ' || ")
	query := fmt.Sprintf(`SELECT %s, %s FROM spend WHERE %s AND %s > $%d GROUP BY %[2]s ORDER BY %[4]s LIMIT $%[6]d`,
		sums, columns, condition, key, len(args)+2, len(args)+3)
	return store.All(r, scanRow(by), query, append(args, after.ID, limit)...)
}

// Top returns the rows that are known to have cost most, and among equals those with most tokens.
func Top(r store.Reader, f Filter, grouping []string, limit int) ([]Row, error) {
	by, err := Grouping(grouping)
	if err != nil {
		return nil, err
	}
	condition, args := f.where()
	query := fmt.Sprintf(`SELECT %s, %s FROM spend WHERE %s GROUP BY %[2]s ORDER BY SUM(cost) DESC, SUM(input_tokens + output_tokens) DESC, %[2]s LIMIT $%[4]d`,
		sums, strings.Join(by, ", "), condition, len(args)+2)
	return store.All(r, scanRow(by), query, append(args, limit)...)
}

// Total returns the sum of all that a filter picks.
func Total(r store.Reader, f Filter) (Row, error) {
	condition, args := f.where()
	return store.One(r, scanRow(nil), `SELECT `+sums+` FROM spend WHERE `+condition, args...)
}

func scanRow(by []string) func(store.Row) (Row, error) {
	return func(row store.Row) (r Row, err error) {
		into := []any{&r.Calls, &r.FailedCalls, &r.UnpricedCalls, &r.EstimatedCalls, &r.InputTokens, &r.OutputTokens, &r.CachedTokens, &r.KnownCostUSD}
		for _, column := range by {
			into = append(into, r.name(column))
		}
		err = row.Scan(into...)
		r.Place.ID = " " + strings.Join(r.Names(by), " ")
		if r.UnpricedCalls == 0 {
			r.CostUSD = new(r.KnownCostUSD)
		}
		if r.InputTokens > 0 {
			r.CacheHitRate = new(float64(r.CachedTokens) / float64(r.InputTokens))
		}
		return r, err
	}
}

// Names returns the row's name for each part of a Grouping.
func (r *Row) Names(by []string) (names []string) {
	for _, column := range by {
		names = append(names, *r.name(column))
	}
	return names
}
