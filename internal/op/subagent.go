package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/gate"
	"reeve/internal/agent/roster"
	"reeve/internal/agent/session"
	"reeve/internal/agent/subagent"
	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/checkout"
	"reeve/internal/work/verify"
)

const (
	// maxOffered is how many agents the subagent tool describes.
	maxOffered = 30
	// maxSubagentPatch is the size in bytes of the largest patch that a parent is handed.
	maxSubagentPatch = 8 << 20
)

// addSubagents lets the built-in agent start child sessions, unless it is in one.
func (o outfitter) addSubagents(ctx context.Context, k *kit) error {
	if o.client == nil || o.lineage != nil {
		return nil
	}
	team := &subagent.Team{
		Hire: o.hireSubagent, Work: o.runSubagent, Agents: func() string { return o.describeSubagents(ctx) },
		Run: o.run.Run, Resumed: o.run.Run == o.progress.Started.Run, Bell: k.Bell,
	}
	k.Shelves, k.Backgrounds, k.around = append(k.Shelves, team.Shelf()), append(k.Backgrounds, team), append(k.around, team.Around)
	return nil
}

func (o outfitter) describeSubagents(ctx context.Context) string {
	// A roster that can't be read is reported by the call that needs it.
	named, _ := roster.List(o.Store.Read(ctx), o.ws.settings, false, "", maxOffered)
	var lines strings.Builder
	for _, a := range roster.Subagents() {
		if !slices.ContainsFunc(named, func(own roster.Agent) bool { return own.Name == a.Name }) {
			fmt.Fprintf(&lines, "- %s: %s, read-only\n", a.Name, a.Description)
		}
	}
	for _, a := range named {
		if a.Name == config.BuiltinAgent {
			lines.WriteString("- builtin: like you (the default)\n")
		} else if a.Source != roster.Builtin {
			fmt.Fprintf(&lines, "- %s: %s\n", a.Name, text.Shorten(text.Line(a.Description), 200))
		}
	}
	return lines.String()
}

func (o outfitter) hireSubagent(ctx context.Context, r subagent.Request) (s subagent.Started, err error) {
	err = o.Store.Masking(o.keys.masker).Write(ctx, func(tx *store.Tx) error {
		id := r.Session
		if id == "" {
			id = store.NewID()
			if err := o.bearSubagent(tx, id, r); err != nil {
				return err
			}
		}
		child, err := store.Optional(session.Find(tx.Reader, id))
		if err != nil || child.ID != id || child.Parent != o.session.ID {
			return cmp.Or(err, fmt.Errorf("%.40q is not the session of a subagent of yours", id))
		}
		s = subagent.Started{Session: id, Agent: child.Agent, Title: session.Title(tx.Mask(r.Prompt))}
		_, err = session.Post(tx, id, session.UserMessage{
			Source: session.FromAgent, By: agentCaller(o.session).Name,
			Text: "You are a subagent. The agent that you work for reads only your last answer. It asks:\n\n" + r.Prompt,
		})
		return err
	})
	return s, err
}

func (o outfitter) bearSubagent(tx *store.Tx, id string, r subagent.Request) error {
	a, err := roster.ResolveSubagent(tx.Reader, o.ws.settings, r.Agent)
	if err != nil {
		return err
	}
	if limited := o.pin.Tools; len(limited) > 0 {
		a.Tools = slices.DeleteFunc(slices.Clone(orElse(a.Tools, limited)), func(name string) bool { return !slices.Contains(limited, name) })
		if a.Driver != config.BuiltinAgent || len(a.Tools) == 0 {
			return fmt.Errorf("%s has tools that you don't", a.Name)
		}
	}
	options := o.childOptions(a, o.run.Mode, o.run.Model)
	if options.Worktree = r.Worktree; r.Worktree {
		if o.run.Mode == planMode {
			return errors.New("a checkout of its own would leave a branch, and plan mode changes nothing")
		}
		options.Copy, options.Setup, options.Cleanup = o.Copy, o.Setup, o.Cleanup
	}
	return o.bear(tx, id, r.Prompt, a, options)
}

func (o outfitter) runSubagent(ctx context.Context, s subagent.Started) subagent.Report {
	lin := &lineage{parent: o.launch, files: o.files, gate: &gate.Parent{Gate: o.gate, Runner: o.runner, Child: s.String()}, caps: o.run.Caps}
	ended, err := lin.runChild(ctx, s.Session)
	if err != nil {
		ended.Outcome, ended.Reason = session.Ending(ctx, err)
		ended.Hint = hint.Of(err)
	}
	report := subagent.Report{
		Outcome: ended.Outcome, Answer: ended.Answer, Remark: text.Dotted(ended.Reason, ended.Hint),
		Paused: ctx.Err() != nil || ended.Outcome == session.NeedsPerson || ended.Outcome == session.Interrupted,
	}
	if ended.Branch != "" && !report.Paused {
		report.Remark = text.Dotted(report.Remark, o.handPatch(ctx, s.Session, ended))
	}
	return report
}

// handPatch puts what a child has done in its own checkout, since it last reported, where its
// parent can read it, and says so.
func (o outfitter) handPatch(ctx context.Context, child string, ended verify.RunEnded) string {
	path, err := o.savePatch(ctx, child, ended)
	if err != nil {
		return fmt.Sprintf("its work is on the branch %s, and you get no patch, as %v", ended.Branch, err)
	}
	return fmt.Sprintf("its work is on the branch %s, and not in your files; take it with: git apply %s", ended.Branch, path)
}

func (o outfitter) savePatch(ctx context.Context, child string, ended verify.RunEnded) (path string, err error) {
	r := o.Store.Read(ctx)
	run, _, errRun := store.Last[verify.RunStarted](r, child)
	handed, _, err := store.LastThat(r, child, MaxPage, func(e verify.RunEnded) bool { return e.Run < ended.Run && e.Branch != "" && !e.Resumable() })
	if err = cmp.Or(errRun, err); err != nil {
		return "", err
	}
	patch, err := checkout.Open(o.Home.Data, child, run.Checkout).Patch(ctx, cmp.Or(handed.Tree, run.Checkout.Base), ended.Tree, nil, maxSubagentPatch)
	switch {
	case err != nil:
		return "", err
	case patch == "":
		return "", errors.New("nothing in it is new")
	case len(patch) >= maxSubagentPatch-1<<10, strings.Contains(patch, "\nBinary files "):
		return "", errors.New("it is too large, or has a binary file")
	case o.runner.Mask(patch) != patch:
		return "", errors.New("it holds what looks like a secret")
	}
	err = o.Store.Write(ctx, func(tx *store.Tx) error {
		blob, err := tx.PutBlob([]byte(patch))
		if err == nil {
			path, err = tx.SaveBlob(blob, filepath.Join(session.AttachmentsDir(o.session.ID), blob[:8], child+".patch"))
		}
		return err
	})
	return path, err
}
