package tool

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
)

const (
	searchName   = "tool_search"
	searchSchema = `{"type": "object", "required": ["query"], "properties": {"query": {"type": "string"}}}`
	// maxFound is how many tools one search loads, and maxLoaded how many stay loaded.
	maxFound, maxLoaded = 5, 20
	// maxTopics is how many bytes the shelves may add to the search tool's description.
	maxTopics = 700
	maxQuery  = 500
)

// A Shelf holds tools that cost a request nothing until a search has loaded them.
type Shelf struct {
	// Topic says in a few words what is on it.
	Topic string
	// Tools lists them as they are now. It is quick, and starts nothing.
	Tools func() []Extra
	// Open, if set, readies the shelf for a search, as a Call's Before does. Its note
	// tells the model what is missing.
	Open func(ctx context.Context, callID, query string) (note string, err error)
}

// Shelve returns a shelf whose tools never change.
func Shelve(topic string, tools ...Extra) Shelf {
	return Shelf{Topic: topic, Tools: func() []Extra { return tools }}
}

func (s *Set) shelved() (all []Extra) {
	for _, shelf := range s.shelves {
		all = append(all, shelf.Tools()...)
	}
	return all
}

// loadedTools returns the shelved tools that requests now offer, oldest first.
func (s *Set) loadedTools() (tools []Extra) {
	s.mu.Lock()
	loaded := slices.Clone(s.loaded)
	s.mu.Unlock()
	if len(loaded) == 0 {
		return nil
	}
	all := s.shelved()
	for _, name := range loaded {
		if e, ok := named(all, name); ok {
			tools = append(tools, e)
		}
	}
	return tools
}

// keepLoaded is called with the lock held.
func (s *Set) keepLoaded(names []string) {
	for _, name := range names {
		if !slices.Contains(s.loaded, name) {
			s.loaded = append(s.loaded, name)
		}
	}
	s.loaded = s.loaded[max(len(s.loaded)-maxLoaded, 0):]
}

func named(tools []Extra, name string) (Extra, bool) {
	if i := slices.IndexFunc(tools, func(e Extra) bool { return e.Name == name }); i >= 0 {
		return tools[i], true
	}
	return Extra{}, false
}

func (s *Set) topics() string {
	topics := make([]string, len(s.shelves))
	for i, shelf := range s.shelves {
		topics[i] = shelf.Topic
	}
	return " " + text.Shorten(strings.Join(topics, "; "), maxTopics)
}

func (s *Set) prepareSearch(args *arguments) (Call, error) {
	query := text.Head(args.required("query", "q", "name", "keywords"), maxQuery)
	var notes []string
	open := func(ctx context.Context, callID string) error {
		for _, shelf := range s.shelves {
			if shelf.Open == nil {
				continue
			}
			note, err := shelf.Open(ctx, callID, query)
			if err != nil {
				return err
			}
			notes = append(notes, note)
		}
		return nil
	}
	search := func(context.Context) Result {
		found := Rank(s.shelved(), query)
		if len(found) == 0 {
			return Result{Text: withNotes("No tool matches. There are tools for:"+s.topics(), notes...), Brief: "none"}
		}
		r := Result{Text: "You can now call:\n", Brief: text.Count(min(len(found), maxFound), "tool")}
		for _, e := range found[:min(len(found), maxFound)] {
			r.Text += fmt.Sprintf("- %s: %s\n", e.Name, text.Shorten(text.Line(e.Description), 100))
			r.State.Loaded = append(r.State.Loaded, e.Name)
		}
		if len(found) > maxFound {
			notes = append(notes, fmt.Sprintf("%d more match less well. Search in other words for those", len(found)-maxFound))
		}
		r.Text = withNotes(r.Text, notes...)
		return r
	}
	return Call{Action: rules.Action{Kind: rules.Internal}, Summary: query, Before: open, Run: search}, nil
}

// Rank returns the tools that a query names, or else those that match it, best first. A
// word counts for more in a name, and for less the more tools have it.
func Rank(tools []Extra, query string) []Extra {
	given := strings.FieldsFunc(query, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	exact := slices.DeleteFunc(slices.Clone(tools), func(e Extra) bool { return !slices.Contains(given, e.Name) })
	if len(exact) == len(given) {
		return exact
	}
	names, descriptions := make([][]string, len(tools)), make([][]string, len(tools))
	for i, e := range tools {
		names[i], descriptions[i] = stems(e.Name), stems(e.Description)
	}
	scores, best := map[string]float64{}, 0.0
	for _, stem := range stems(query) {
		weights := map[string]float64{}
		for i, e := range tools {
			if slices.Contains(names[i], stem) {
				weights[e.Name] = 3
			} else if slices.Contains(descriptions[i], stem) {
				weights[e.Name] = 1
			}
		}
		for name, weight := range weights {
			scores[name] += weight * math.Log1p(float64(len(tools))/float64(len(weights)))
			best = max(best, scores[name])
		}
	}
	found := slices.DeleteFunc(slices.Clone(tools), func(e Extra) bool { return scores[e.Name] <= best/3 })
	slices.SortStableFunc(found, func(a, b Extra) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return found
}

// stems returns the start of each word, which is enough to join "searches" with "searching".
func stems(s string) (stems []string) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if !slices.Contains([]string{"a", "an", "the", "to", "of", "for", "in", "and", "or", "with", "tool"}, word) {
			stems = append(stems, text.Head(strings.TrimSuffix(word, "s"), 6))
		}
	}
	return stems
}
