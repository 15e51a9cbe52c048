package skill

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/model"
	"reeve/internal/platform/text"
)

const (
	// ToolName is that of the built-in agent's tool for skills.
	ToolName = "skill"
	// maxListed is how many bytes of each request the list takes, and maxFound how many
	// skills one search gives.
	maxListed, maxFound = 360, 12
)

// Tool returns the tool by which the agent finds and loads skills, if there are any for it.
func (l Library) Tool(s Setting) (_ tool.Extra, ok bool) {
	skills := l.Only(Entry.IsForAgent)
	prepare := func(raw json.RawMessage) (tool.Call, error) {
		var in struct{ Name, Skill, Query, Args string }
		if json.Unmarshal(raw, &in) != nil {
			return tool.Call{}, errors.New("skill takes {name}")
		}
		wanted := text.Head(strings.TrimPrefix(strings.TrimSpace(cmp.Or(in.Name, in.Skill, in.Query)), "/"), maxDescription)
		run := func(context.Context) tool.Result {
			if e, ok := l.Find("/" + wanted); ok && e.IsForAgent() {
				x := expansion{Setting: s, room: MaxAdded}
				return tool.Result{Text: x.render(e, in.Args), Brief: "loaded"}
			}
			return search(skills, wanted)
		}
		return tool.Call{Action: rules.Action{Kind: rules.Internal}, Summary: wanted, Run: run}, nil
	}
	return tool.Extra{Prepare: prepare, ReadOnly: true, Tool: model.Tool{
		Name:        ToolName,
		Description: "Load a skill's instructions before work that it fits. Other words search all skills. " + listing(skills),
		Schema:      json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`),
	}}, len(skills) > 0
}

// listing shares its room among the skills: their names first, and then what each is for.
func listing(skills []Entry) string {
	room := maxListed
	var listed []string
	for _, e := range skills {
		if room -= len(e.Name) + len(": ; "); room < 0 {
			return fmt.Sprintf("%s; and %d more", strings.Join(listed, "; "), len(skills)-len(listed))
		}
		listed = append(listed, e.Name)
	}
	const leastUseful = 16
	for i, e := range skills {
		// These would grow as JSON escapes them.
		about := strings.NewReplacer(`"`, "'", `\`, "/", "<", "", ">", "", "&", "and").Replace(e.Description)
		if share := room / (len(skills) - i); share >= leastUseful {
			about = text.Head(about, share)
			listed[i], room = e.Name+": "+about, room-len(about)
		}
	}
	return strings.Join(listed, "; ")
}

func search(skills []Entry, query string) tool.Result {
	all := make([]tool.Extra, len(skills))
	for i, e := range skills {
		all[i].Name, all[i].Description = e.Name, e.Description
	}
	found, heading := tool.Rank(all, query), "Load one of these by its name:"
	if len(found) == 0 {
		found, heading = all, "No skill matches. These are some that there are:"
	}
	r := tool.Result{Text: heading, Brief: text.Count(len(found), "skill")}
	for _, e := range found[:min(len(found), maxFound)] {
		r.Text += fmt.Sprintf("\n- %s: %s", e.Name, e.Description)
	}
	if len(found) > maxFound {
		r.Text += fmt.Sprintf("\n[%d more. Search in other words for those]", len(found)-maxFound)
	}
	return r
}
