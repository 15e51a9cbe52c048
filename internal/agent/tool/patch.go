package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/text"
)

const patchSchema = `{"type": "object", "required": ["input"], "properties": {"input": {"type": "string"}}}`

// PatchTool returns apply_patch, which changes several files or none.
func (s *Set) PatchTool() Extra {
	description, _ := descriptions.ReadFile("descriptions/apply_patch.md") // It is embedded.
	return Define("apply_patch", strings.TrimSpace(string(description)), patchSchema, s.preparePatch)
}

// A step is one change to the disk, and the way back from it.
type step struct {
	// stage does all that takes time or may well fail, and changes no file. do is given its draft.
	stage func() (*draft, error)
	do    func(*draft) error
	undo  func() error
}

// A patchPlan is a patch whose hunks have all found their places.
type patchPlan struct {
	*Set
	// paths are those looked at so far, and parts what the gate is to judge.
	paths []string
	parts []Call
	// removals come after the other steps, as they are the hardest to take back.
	steps, removals []step
	report          []string
	state           State
}

func (s *Set) preparePatch(args Arguments) (Call, error) {
	files, err := parsePatch(args.Required("input", "patch", "patch_text", "diff"))
	if err != nil {
		return Call{}, err
	}
	p := &patchPlan{Set: s, state: State{Seen: map[string]string{}, Synced: map[string]string{}}}
	for _, f := range files {
		path, err := p.claim(f.name, f.verb == deleteFile || f.moveTo != "")
		var to string
		if err == nil && f.moveTo != "" {
			to, err = p.claim(f.moveTo, true)
		}
		if err != nil {
			return Call{}, err
		}
		if err := p.plan(f, path, to); err != nil {
			return p.refused(path, err), nil
		}
	}
	call := s.joined(p.parts)
	call.Run = p.run
	return call, nil
}

// claim resolves a name. One that is to come or go itself must not stand for another file.
func (p *patchPlan) claim(name string, itself bool) (string, error) {
	path, err := p.resolve(name)
	if err != nil {
		return "", err
	}
	// A name that no file has resolves only its folders.
	const unused = ".reeve-unused"
	if beside, _ := p.resolve(name + unused); itself && beside != path+unused {
		return "", fmt.Errorf("%s is a symbolic link; use bash to move or delete it", name)
	}
	if slices.Contains(p.paths, path) {
		return "", fmt.Errorf("the patch names %s twice; put all its hunks under one heading", name)
	}
	p.paths = append(p.paths, path)
	return path, nil
}

// refused is judged as a read of every file so far, since it tells that their hunks fit.
func (p *patchPlan) refused(path string, err error) Call {
	var reads []Call
	for _, path := range p.paths {
		reads = append(reads, p.refusal(path, nil))
	}
	call := p.joined(reads)
	call.Run = func(context.Context) Result {
		r := p.fileFailure(path, err)
		r.Text += "\nNo file was changed."
		return r
	}
	return call
}

// joined is the call that is made of parts, and shows the diffs of all.
func (s *Set) joined(parts []Call) Call {
	var diff strings.Builder
	names := make([]string, len(parts))
	for i, part := range parts {
		if s.isScratch(part.Action.Path) {
			parts[i].Action.Kind = rules.Internal
		}
		diff.WriteString(part.Action.Diff)
		names[i] = part.Summary
	}
	call := parts[0]
	if len(parts) > 1 {
		call = Call{Action: call.Action, Summary: strings.Join(names, ", "), Parts: parts}
		call.Action.Diff = text.Ends(diff.String(), maxDiff)
		for _, part := range parts {
			call.Writes = append(call.Writes, part.Writes...)
		}
	}
	return call
}

func (p *patchPlan) plan(f filePatch, path, to string) error {
	t, err := p.load(path)
	switch {
	case err != nil:
		return err
	case f.verb == addFile:
		return p.planAdding(t, f.hunks)
	case !t.exists:
		return fs.ErrNotExist
	case t.buffer.unsaved() && (to != "" || f.verb == deleteFile):
		return errors.New("the person has unsaved changes to it in their editor")
	case f.verb == deleteFile:
		p.planRemoval(t)
		return nil
	}
	content, err := p.patched(t, f.hunks)
	if err != nil {
		return err
	}
	if to != "" {
		return p.planMove(t, content, to)
	}
	p.planSaving(t, content, "Edited")
	return nil
}

func (p *patchPlan) planAdding(t target, hunks []hunk) error {
	var b strings.Builder
	for _, h := range hunks {
		for len(h.lines) > 0 && h.lines[len(h.lines)-1] == " " {
			h.lines = h.lines[:len(h.lines)-1]
		}
		for _, line := range h.side('+') {
			b.WriteString(line + "\n")
		}
	}
	content, err := p.masker.Restore(b.String(), t.text)
	switch {
	case err != nil:
	case t.exists:
		p.planSaving(t, t.rewritten(content), "Replaced")
		p.parts[len(p.parts)-1].Replaces = t.buffer.saved
	default:
		p.planSaving(t, []byte(content), "Created")
	}
	return err
}

func (p *patchPlan) planSaving(t target, content []byte, did string) {
	part := p.change(t, content, "")
	p.parts, p.report = append(p.parts, part), append(p.report, did+" "+part.Summary)
	var after buffer
	p.steps = append(p.steps, step{
		stage: func() (*draft, error) { return stage(t.buffer, content) },
		do: func(ready *draft) (err error) {
			after, err = p.save(t.buffer, content, ready)
			p.state.take(after.state())
			return err
		},
		undo: func() error {
			if !t.exists {
				return removeHolding(t.path, content)
			}
			after.shared = t.buffer.shared
			_, err := p.save(after, t.raw, nil)
			return err
		},
	})
}

// removal is the part by which a file goes. What it held is saved first.
func (p *patchPlan) removal(t target) Call {
	part := p.change(t, nil, "")
	part.Replaces, part.Writes = t.raw, []Writing{{Path: t.path, Gone: true}}
	return part
}

func (p *patchPlan) planRemoval(t target) {
	p.parts, p.report = append(p.parts, p.removal(t)), append(p.report, "Deleted "+p.show(t.path))
	var info fs.FileInfo
	p.removals = append(p.removals, step{
		stage: func() (*draft, error) { return nil, holds(t.path, t.raw) },
		do: func(*draft) (err error) {
			if info, err = os.Lstat(t.path); err != nil {
				return err
			}
			return removeHolding(t.path, t.raw)
		},
		undo: func() error { return recreate(t.path, t.raw, info.Mode()) },
	})
}

func (p *patchPlan) planMove(t target, content []byte, to string) error {
	if p.hidden(t.path) {
		return errors.New("the rules keep it from being read, so it can't be given another name")
	} else if fspath.Exists(to) {
		return fmt.Errorf("it can't be moved to %s, which exists", p.show(to))
	}
	arrival := p.change(target{document: newDocument(nil), path: to}, content, "")
	p.parts, p.report = append(p.parts, p.removal(t), arrival), append(p.report, "Moved "+p.show(t.path)+" to "+p.show(to))
	p.state.take(sawContent(to, content))
	p.steps = append(p.steps, step{
		stage: func() (*draft, error) { return stage(t.buffer, content) },
		do:    func(ready *draft) error { return replace(t.path, t.raw, content, ready) },
		undo:  func() error { return replace(t.path, content, t.raw, nil) },
	}, step{
		stage: func() (*draft, error) { return nil, nil },
		do:    func(*draft) error { return move(t.path, to) },
		undo:  func() error { return move(to, t.path) },
	})
	return nil
}

// run writes and syncs all new content before any file gets it, so that only renames are left for a crash to part.
func (p *patchPlan) run(context.Context) Result {
	const unchanged = "No file was changed, as one of them could not be: %v."
	steps := slices.Concat(p.steps, p.removals)
	drafts := make([]*draft, len(steps))
	defer func() {
		for _, d := range drafts {
			d.discard()
		}
	}()
	for i, s := range steps {
		var err error
		if drafts[i], err = s.stage(); err != nil {
			return failure("failed", unchanged, err)
		}
	}
	for i, s := range steps {
		err := s.do(drafts[i])
		if err == nil {
			continue
		}
		var undoErr error
		for _, done := range slices.Backward(steps[:i]) {
			undoErr = errors.Join(undoErr, done.undo())
		}
		if undoErr != nil {
			return failure("half done", "The patch failed (%v), and so did taking it back (%v). Read each of its files before going on.", err, undoErr)
		}
		return failure("failed", unchanged, err)
	}
	return Result{Text: strings.Join(p.report, ".\n") + ".", Brief: text.Count(len(p.report), "file"), State: p.state}
}

func holds(path string, content []byte) error {
	now, err := readSaved(path)
	if err == nil && !bytes.Equal(now.saved, content) {
		return errChanged
	}
	return err
}

// removeHolding deletes a file, unless it has come to hold something else.
func removeHolding(path string, content []byte) error {
	if err := holds(path, content); err != nil {
		return err
	}
	return inFolder(path, false, func(dir folder, name string) error { return unix.Unlinkat(int(dir), name, 0) })
}

func recreate(path string, content []byte, mode fs.FileMode) error {
	if err := create(path, content, nil); err != nil {
		return err
	}
	f, err := openFile(path)
	if err != nil {
		return err
	}
	defer f.close()
	return f.Chmod(mode)
}

// move renames a file to where there is none.
func move(from, to string) error {
	return inFolder(from, false, func(oldDir folder, oldName string) error {
		return inFolder(to, true, func(dir folder, name string) error {
			if dir.kind(name) != 0 {
				return errChanged
			}
			return unix.Renameat(int(oldDir), oldName, int(dir), name)
		})
	})
}

func inFolder(path string, create bool, do func(dir folder, name string) error) error {
	dir, err := openFolder(filepath.Dir(path), create)
	if err != nil {
		return err
	}
	defer dir.close()
	return do(dir, filepath.Base(path))
}
