package tool

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"reeve/internal/platform/text"
)

// The most that one patch may hold.
const maxPatchBytes, maxPatchFiles, maxPatchHunks = 4 << 20, 100, 1000

type patchVerb string

const (
	addFile    patchVerb = "*** Add File:"
	deleteFile patchVerb = "*** Delete File:"
	updateFile patchVerb = "*** Update File:"
)

// A filePatch is what a patch does to one file. An added file's text is one hunk.
type filePatch struct {
	verb         patchVerb
	name, moveTo string
	hunks        []hunk
}

// A hunk is one run of lines, each of which begins with a space, + or -.
type hunk struct {
	// anchors are lines that come before it in the file, in order.
	anchors []string
	lines   []string
	atEnd   bool
}

// side returns the lines that the file has before the hunk ('-') or after it ('+').
func (h hunk) side(sign byte) (lines []string) {
	for _, line := range h.lines {
		if line[0] == ' ' || line[0] == sign {
			lines = append(lines, line[1:])
		}
	}
	return lines
}

// parsePatch reads the format of OpenAI's apply_patch.
func parsePatch(patch string) (files []filePatch, err error) {
	if len(patch) > maxPatchBytes {
		return nil, fmt.Errorf("the patch is over %d MiB; split it", maxPatchBytes>>20)
	}
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(patch, string(byteOrderMark)), "\r\n", "\n")), "\n")
	// Models may wrap it in a here-document or a code fence.
	if len(lines) > 3 && (strings.Contains(lines[0], "<<") || strings.HasPrefix(lines[0], "```")) {
		lines = lines[1 : len(lines)-1]
	}
	if len(lines) < 3 || strings.TrimSpace(lines[0]) != "*** Begin Patch" || strings.TrimSpace(lines[len(lines)-1]) != "*** End Patch" {
		return nil, errors.New("a patch has the line *** Begin Patch, then one or more files, then the line *** End Patch")
	}
	hunks := 0
	for i, line := range lines[1 : len(lines)-1] {
		if strings.HasPrefix(line, "@@") {
			hunks++
		}
		if files, err = withPatchLine(files, line); err != nil {
			return nil, fmt.Errorf("line %d of the patch, %q: %w", i+2, text.Shorten(line, 80), err)
		}
		if len(files) > maxPatchFiles || hunks > maxPatchHunks {
			return nil, fmt.Errorf("a patch may have %d files and %d hunks; split it", maxPatchFiles, maxPatchHunks)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("the patch names no file")
	}
	for i := range files {
		f := &files[i]
		if f.hunks = slices.DeleteFunc(f.hunks, func(h hunk) bool { return len(h.lines) == 0 }); f.verb == updateFile && f.moveTo == "" && len(f.hunks) == 0 {
			return nil, fmt.Errorf("the patch has no change for %q", text.Shorten(f.name, 80))
		}
	}
	return files, nil
}

func withPatchLine(files []filePatch, line string) ([]filePatch, error) {
	for _, verb := range []patchVerb{addFile, deleteFile, updateFile} {
		name, ok := strings.CutPrefix(line, string(verb))
		if !ok {
			continue
		}
		if name = strings.TrimSpace(name); name == "" {
			return nil, errors.New("a path is missing")
		}
		// That is how these models replace a whole file.
		if last := len(files) - 1; last >= 0 && verb == addFile && files[last].verb == deleteFile && files[last].name == name {
			files = files[:last]
		}
		return append(files, filePatch{verb: verb, name: name, hunks: []hunk{{}}}), nil
	}
	switch last := len(files) - 1; {
	case last >= 0 && files[last].verb == updateFile:
		return files, files[last].update(line)
	case strings.TrimSpace(line) == "" && (last < 0 || files[last].verb == deleteFile):
		return files, nil
	case last < 0 || files[last].verb == deleteFile:
		return nil, fmt.Errorf("expected %s, %s or %s and a path", addFile, updateFile, deleteFile)
	case line != "" && line[0] != '+':
		return nil, errors.New("each line of a new file begins with +")
	default:
		files[last].hunks[0].add(line)
		return files, nil
	}
}

// add takes a line with no sign for an empty one that stays.
func (h *hunk) add(line string) {
	if line == "" {
		line = " "
	}
	h.lines = append(h.lines, line)
}

func (f *filePatch) update(line string) error {
	h := &f.hunks[len(f.hunks)-1]
	to, moves := strings.CutPrefix(line, "*** Move to:")
	switch {
	case moves && f.moveTo == "" && strings.TrimSpace(to) != "":
		f.moveTo = strings.TrimSpace(to)
	case strings.TrimRight(line, " \t") == "*** End of File":
		h.atEnd = true
	case strings.HasPrefix(line, "@@"):
		if len(h.lines) > 0 {
			f.hunks = append(f.hunks, hunk{})
			h = &f.hunks[len(f.hunks)-1]
		}
		// The line numbers of a unified diff are no anchor.
		if anchor := strings.TrimSpace(line[2:]); anchor != "" && !strings.HasPrefix(line, "@@ -") {
			h.anchors = append(h.anchors, anchor)
		}
	case line == "" && (h.atEnd || len(h.lines) == 0):
	case line == "" || strings.ContainsAny(line[:1], " +-"):
		h.add(line)
	default:
		return errors.New("each line of a change begins with a space, + or -, or is @@")
	}
	return nil
}
