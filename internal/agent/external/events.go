package external

import (
	"fmt"
	"strings"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/text"
)

// A Stance says whether an agent asks before it acts.
type Stance string

// The stances.
const (
	Asks         Stance = "asks"
	DecidesAlone Stance = "decides_alone"
	Unknown      Stance = "unknown"
)

// An Origin says how the agent came by its own session.
type Origin string

// The origins.
const (
	New     Origin = "new"
	Loaded  Origin = "loaded"
	Resumed Origin = "resumed"
	Kept    Origin = "kept" // by a process that has lived since the last turn
)

// Prompted says how an agent stands as it is given a turn's prompt.
type Prompted struct {
	// Name and Version are as the agent reports them.
	Name    string `json:"name"`
	Version string `json:"version"`
	// AgentSession is the agent's own id for the conversation, and For is Reeve's,
	// which in a fork is another session's.
	AgentSession string   `json:"agent_session"`
	For          string   `json:"for"`
	Origin       Origin   `json:"origin"`
	Mode         string   `json:"mode,omitempty"`
	Stance       Stance   `json:"stance"`
	Model        string   `json:"model,omitempty"`
	Notes        []string `json:"notes,omitempty"`
}

// Metered stands beside each receipt of an agent's.
type Metered struct {
	// TotalUSD is the cost so far of the agent's own session, or 0 if it gave none.
	TotalUSD float64 `json:"total_usd,omitempty"`
	// Used tokens are in its context, which holds Size.
	Used int `json:"used,omitempty"`
	Size int `json:"size,omitempty"`
	// Unpriced says that it finished a prompt and gave no cost for it.
	Unpriced bool `json:"unpriced,omitempty"`
}

// Offered lists the agent's slash commands, whenever they change.
type Offered struct {
	Commands []Command `json:"commands"`
}

// A Command is run by a prompt that starts with a slash and its name.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
}

// Governed says what an agent did in a turn that the gate did not see.
type Governed struct {
	Stance Stance `json:"stance"`
	// Unasked counts the effects that it reported and had no leave for.
	Unasked int `json:"unasked"`
	// Compared is set if the files before and after the turn were compared. Then
	// Unreported counts the changed ones that no call named, and Paths has the first.
	Compared   bool     `json:"compared"`
	Unreported int      `json:"unreported"`
	Paths      []string `json:"paths,omitempty"`
	// Undone lists guarded paths that were written, and that the sandbox put back.
	Undone []string `json:"undone,omitempty"`
}

func (Prompted) EventType() string { return "agent.prompted" }
func (Metered) EventType() string  { return "agent.metered" }
func (Offered) EventType() string  { return "agent.commands" }
func (Governed) EventType() string { return "agent.governed" }

// Summary words the event for a person.
func (p Prompted) Summary() string {
	who := strings.TrimSpace(p.Name + " " + p.Version)
	if who == "" {
		who = "The agent"
	}
	if p.Mode != "" {
		who += ", in its mode " + p.Mode + ","
	}
	switch p.Stance {
	case Asks:
		return who + " asks before it acts."
	case DecidesAlone:
		return who + " decides alone."
	default:
		return who + " may or may not ask before it acts: that is unknown."
	}
}

// Findings words for a person whatever went past the gate.
func (g Governed) Findings() (sentences []string) {
	if g.Unasked > 0 {
		sentences = append(sentences, fmt.Sprintf("The agent reported %s without asking.", text.Count(g.Unasked, "effect")))
	}
	if g.Unreported > 0 {
		named := g.Paths[:min(len(g.Paths), 5)]
		list := strings.Join(named, ", ")
		if more := g.Unreported - len(named); more > 0 {
			list += fmt.Sprintf(" and %d more", more)
		}
		sentences = append(sentences, fmt.Sprintf("The agent never reported its change to %s: %s.", text.Count(g.Unreported, "file"), list))
	}
	if len(g.Undone) > 0 {
		sentences = append(sentences, fmt.Sprintf("The sandbox undid a change to %s, which the agent may not write. What was written is kept as *.refused-*.", strings.Join(g.Undone, ", ")))
	}
	return sentences
}

// Reminder is what the agent's next prompt ends with: "", or that its writes did not last.
func (g Governed) Reminder() string {
	if len(g.Undone) == 0 {
		return ""
	}
	return fmt.Sprintf("\n\nThe sandbox undid the last turn's change to %s, which you may not write. Don't try again: if it is needed, tell the person.", strings.Join(g.Undone, ", "))
}

// maxCommands is how many slash commands are kept.
const maxCommands = 200

func tidyCommands(masker *secret.Masker, offered []Command) []Command {
	commands := []Command{}
	for _, c := range offered[:min(len(offered), maxCommands)] {
		commands = append(commands, Command{brief(masker, c.Name, 100), brief(masker, c.Description, 200)})
	}
	return commands
}
