package roster

import (
	"encoding/json"
	"errors"
	"fmt"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
)

const (
	selectAgents = `SELECT revision, saved, archived, definition FROM agents a WHERE tenant = $1`
	isLatest     = `revision = (SELECT max(revision) FROM agents WHERE tenant = $1 AND name = a.name)`
)

func scan(row store.Row) (Agent, error) {
	var revision, saved int64
	var archived bool
	var data []byte
	var d config.Definition
	if err := row.Scan(&revision, &saved, &archived, &data); err != nil {
		return Agent{}, err
	}
	if err := json.Unmarshal(data, &d.Agent); err != nil {
		return Agent{}, fmt.Errorf("read a saved agent: %w", err)
	}
	a := defined(d, Saved)
	a.Revision, a.Saved, a.Archived = revision, store.Time(saved), archived
	return a, nil
}

func latest(r store.Reader, name string) (Agent, error) {
	return store.One(r, scan, selectAgents+` AND name = $2 ORDER BY revision DESC LIMIT 1`, name)
}

// Latest returns a saved agent as it stands, archived or not.
func Latest(r store.Reader, typed string) (Agent, error) {
	name, err := config.ParseAgentName(typed)
	if err != nil {
		return Agent{}, err
	}
	a, err := latest(r, name)
	if errors.Is(err, store.ErrNotFound) {
		return a, hint.With(hint.NotFound.Refusef("no saved agent is named %q", name),
			"See them with: reeve agent list. One that a file defines is changed in that file.")
	}
	return a, err
}

// Versions returns up to limit revisions of a saved agent, the newest first,
// from the one before a revision: 0 for the latest.
func Versions(r store.Reader, name string, before int64, limit int) ([]Agent, error) {
	a, err := Latest(r, name)
	if err != nil {
		return nil, err
	}
	if before == 0 {
		before = a.Revision + 1
	}
	return store.All(r, scan, selectAgents+` AND name = $2 AND revision < $3 ORDER BY revision DESC LIMIT $4`, a.Name, before, limit)
}

// Create saves a new agent, if it keeps within the restrictions.
func Create(tx *store.Tx, given config.Agent, within config.Restrictions) (Agent, error) {
	checked, err := check(tx, given, within)
	if err != nil {
		return Agent{}, err
	}
	if taken, err := store.Optional(latest(tx.Reader, checked.Name)); err != nil {
		return Agent{}, err
	} else if taken.Revision > 0 {
		return Agent{}, hint.With(hint.Conflict.Refusef("an agent named %s is already saved", taken.Name),
			"Edit that one, unarchive it if it is archived, or choose another name.")
	}
	return add(tx, checked, 1, false)
}

// Edit saves what change makes of an agent, which keeps its name. A revision
// other than 0 must be the latest.
func Edit(tx *store.Tx, name string, revision int64, within config.Restrictions, change func(*config.Agent)) (Agent, error) {
	a, err := current(tx, name, revision)
	if err != nil {
		return Agent{}, err
	}
	before, edited := a.Digest(), a.Agent
	change(&edited)
	edited.Name = a.Name
	if edited, err = check(tx, edited, within); err != nil || edited.Digest() == before {
		return a, err
	}
	return add(tx, edited, a.Revision+1, a.Archived)
}

// Archive keeps an agent from new sessions, or lets it start them again.
func Archive(tx *store.Tx, name string, revision int64, archived bool) (Agent, error) {
	a, err := current(tx, name, revision)
	if err != nil || a.Archived == archived {
		return a, err
	}
	return add(tx, a.Agent, a.Revision+1, archived)
}

func current(tx *store.Tx, name string, revision int64) (Agent, error) {
	a, err := Latest(tx.Reader, name)
	if err != nil {
		return a, err
	}
	return a, store.CheckRevision("the agent "+a.Name, revision, a.Revision)
}

// check returns the agent as it is to be saved, or why it could not run.
func check(tx *store.Tx, given config.Agent, within config.Restrictions) (config.Agent, error) {
	given.Description, given.Instructions = tx.Mask(given.Description), tx.Mask(given.Instructions)
	a, err := config.CheckAgent(given)
	if err != nil {
		return a, err
	}
	for _, command := range append([]string{a.Command}, a.FallbackAgents...) {
		if tx.Mask(command) != command {
			return a, hint.With(hint.Invalidf("the command holds a secret"), "Put it in a variable, and name that under env.")
		}
	}
	written := config.Definition{Agent: a}.Rules()
	for _, r := range written {
		// Masked, it would be another rule.
		if tx.Mask(r.Text) != r.Text {
			return a, hint.With(hint.Invalidf("permissions.%s holds a secret", r.Decision), "Put * in its place.")
		}
	}
	if err := CheckRules(written, within); err != nil {
		return a, err
	}
	return a, within.CheckMode(a.Permissions.Mode)
}

// CheckRules is ParseRules for the rules of an agent or of the settings, where only the error matters.
func CheckRules(written []config.Rule, within config.Restrictions) error {
	_, err := ParseRules(written, within, "permissions.")
	return err
}

// ParseRules returns an error for the first rule that can't be read, or that the
// restrictions forbid. One from no file is named by its decision, after prefix.
func ParseRules(written []config.Rule, within config.Restrictions, prefix string) (parsed []rules.Rule, err error) {
	for _, r := range written {
		rule, err := rules.Parse(r.Text, rules.Decision(r.Decision), rules.Source{Layer: string(r.Scope), File: r.File, Line: r.Line})
		// Claude Code saves whole scripts as rules. Without one, Reeve only asks more.
		if err != nil && r.Imported && r.Decision == string(rules.Allow) {
			continue
		}
		if by := within.CatchAllFile; err == nil && by != "" && rule.Decision == rules.Allow && rule.IsCatchAll() {
			err = hint.With(fmt.Errorf("%s allows everything, which %s forbids", text.Shorten(text.Line(r.Text), 80), by), "Name the commands, paths or hosts.")
		}
		if err != nil && r.File == "" {
			return nil, hint.Invalidf("%s%s: %w", prefix, r.Decision, err)
		} else if err != nil {
			return nil, hint.Invalidf("%s:%d: %w", r.File, r.Line, err)
		}
		parsed = append(parsed, rule)
	}
	return parsed, nil
}

func add(tx *store.Tx, a config.Agent, revision int64, archived bool) (Agent, error) {
	data, err := json.Marshal(a)
	if err != nil {
		return Agent{}, err
	}
	err = tx.Exec(`INSERT INTO agents (tenant, name, revision, saved, archived, definition) VALUES ($1, $2, $3, $4, $5, $6)`,
		a.Name, revision, tx.Now.UnixMicro(), archived, tx.MaskJSON(data))
	if err != nil {
		return Agent{}, err
	}
	return latest(tx.Reader, a.Name)
}
