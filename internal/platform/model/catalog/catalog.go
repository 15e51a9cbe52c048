// Package catalog knows the windows, limits and prices of hosted models. A
// model is known by its exact id, with or without a date: one that only
// resembles another never takes that one's price.
package catalog

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/model"
)

// Only the row that is asked for is parsed.
//
//go:embed models.txt
var table string

// An Entry holds the facts about one model.
type Entry struct {
	Window    int
	MaxOutput int
	Images    bool
	// Sampling is set if the model takes a temperature, top_p and top_k.
	Sampling bool
	Thinking model.ThinkingStyle
	// Efforts lists those that the model takes, in rising order. Empty is all.
	Efforts []model.Effort
	Price   model.Price
}

// Default returns the model to use at api when none is named.
func Default(api string) string {
	return map[string]string{
		"anthropic": "claude-sonnet-5-5",
		"openai":    "gpt-6.2-sol",
		"google":    "gemini-3.8-flash",
	}[api]
}

// Lookup finds the model id of the API anthropic, openai or google.
func Lookup(api, id string) (Entry, bool) {
	name := api + "/" + undated(strings.TrimPrefix(id, "models/"))
	for row := range strings.Lines(table) {
		if first, rest, _ := strings.Cut(row, " "); first == name {
			entry, err := parse(strings.Fields(rest))
			return entry, err == nil
		}
	}
	return Entry{}, false
}

// IDs lists the models of an API.
func IDs(api string) (ids []string) {
	for row := range strings.Lines(table) {
		name, _, _ := strings.Cut(row, " ")
		if id, ok := strings.CutPrefix(name, api+"/"); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

func undated(id string) string {
	for _, layout := range []string{"-20060102", "-2006-01-02"} {
		if at := len(id) - len(layout); at > 0 {
			if _, err := time.Parse(layout, id[at:]); err == nil {
				return id[:at]
			}
		}
	}
	return id
}

func parse(fields []string) (Entry, error) {
	var e Entry
	var takes, thinks, efforts string
	p := &e.Price
	columns := []any{
		&e.Window, &e.MaxOutput, &takes, &thinks, &efforts,
		&p.Input, &p.Output, &p.CacheRead, &p.CacheWrite,
		&p.LongAbove, &p.Long.Input, &p.Long.Output, &p.Long.CacheRead, &p.Long.CacheWrite,
	}
	if len(fields) == 6 { // one price for any length
		columns = columns[:9]
	}
	if _, err := fmt.Sscan(strings.ReplaceAll(strings.Join(fields, " "), "/", " "), columns...); err != nil {
		return Entry{}, err
	}
	e.Images = slices.Contains(strings.Split(takes, ","), "images")
	e.Sampling = slices.Contains(strings.Split(takes, ","), "sampling")
	switch thinks {
	case "budget":
		e.Thinking = model.ByBudget
	case "none":
		e.Thinking = model.NoThinking
	}
	for effort := range strings.SplitSeq(efforts, ",") {
		if effort != "-" {
			e.Efforts = append(e.Efforts, model.Effort(effort))
		}
	}
	return e, nil
}
