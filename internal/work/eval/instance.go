package eval

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The limits of a file of instances, and of a task.
const (
	MaxFile      = 256 << 20 // bytes
	MaxInstances = 20_000
	maxInstance  = 32 << 20 // bytes
	maxPatch     = 8 << 20  // bytes
	maxStatement = 512 << 10
	// maxCommand stays under what Linux takes as one argument.
	maxCommand = 120 << 10
)

// An Instance is a task with its answer, in SWE-bench's fields.
type Instance struct {
	ID         string `json:"instance_id"`
	Repo       string `json:"repo"`
	Base       string `json:"base_commit"`
	Statement  string `json:"problem_statement"`
	Patch      string `json:"patch"`
	TestPatch  string `json:"test_patch"`
	FailToPass Names  `json:"FAIL_TO_PASS"`
	PassToPass Names  `json:"PASS_TO_PASS"`
}

// Names are those of tests.
type Names []string

// UnmarshalJSON reads a list, or a string that holds one, as SWE-bench's own dumps have it.
func (n *Names) UnmarshalJSON(data []byte) error {
	var inner string
	if json.Unmarshal(data, &inner) == nil {
		if data = []byte(inner); strings.TrimSpace(inner) == "" {
			return nil
		}
	}
	if err := text.CheckValues(data); err != nil {
		return fmt.Errorf("a list of tests %w", err)
	}
	if json.Unmarshal(data, (*[]string)(n)) != nil {
		return errors.New("FAIL_TO_PASS and PASS_TO_PASS must be lists of names, or strings that hold such a list as JSON")
	}
	return nil
}

// MarshalJSON writes no list as an empty one.
func (n Names) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, n...)) }

// A Prediction is an agent's answer, as SWE-bench's harness reads it.
type Prediction struct {
	ID    string `json:"instance_id"`
	Model string `json:"model_name_or_path"`
	Patch string `json:"model_patch"`
}

// ReadInstances reads JSON Lines, or one JSON list, and holds only the instance that it passes to take.
// Its own errors begin with the file's name and line.
func ReadInstances(file string, from io.Reader, take func(Instance) error) error {
	if f, ok := from.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > MaxFile {
			return hint.With(hint.TooLarge.Refusef("%s is larger than the limit of %d MiB", file, MaxFile>>20), "Split it by lines.")
		}
	}
	source := bufio.NewReader(text.Decoding(text.LimitSize(from, "the file", MaxFile)))
	if magic, _ := source.Peek(4); string(magic) == "PAR1" {
		return hint.With(hint.Invalidf("%s is a Parquet file", file), "Save it as JSON Lines first, such as with the to_json of Python's datasets.")
	}
	list, seen := newListing(source), map[string]bool{}
	for list.More() {
		in, line, err := list.next()
		if err == nil {
			err = in.check(seen)
		}
		if err != nil {
			return hint.With(hint.Invalidf("%s:%d: %s", file, line, explain(err)),
				"Each line is an object with instance_id, repo, base_commit, problem_statement, patch and test_patch.")
		}
		seen[in.ID] = true
		if err := take(in); err != nil {
			return err
		}
	}
	if ends, err := list.ends(); err != nil {
		return hint.Invalidf("%s can't be read: %w", file, err)
	} else if !ends {
		return hint.Invalidf("%s: its JSON does not end where its last instance does", file)
	}
	if len(seen) == 0 {
		return hint.Invalidf("%s holds no instance", file)
	}
	return nil
}

// A listing is the JSON of a file of instances.
type listing struct {
	*json.Decoder
	room *text.SizeLimit
	// lineEnds are those that the decoder has read, ahead of its place too.
	lineEnds    lineCount
	isBracketed bool
}

type lineCount int

func (c *lineCount) Write(p []byte) (int, error) {
	*c += lineCount(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func newListing(source io.Reader) *listing {
	l := &listing{room: text.LimitSize(source, "the instance", maxInstance)}
	l.Decoder = json.NewDecoder(io.TeeReader(l.room, &l.lineEnds))
	var first [1]byte
	// More skips white space.
	if l.More() {
		_, _ = l.Buffered().Read(first[:])
	}
	if l.isBracketed = first[0] == '['; l.isBracketed {
		_, _ = l.Token()
	}
	return l
}

// next also returns the line that the instance begins on.
func (l *listing) next() (in Instance, line int, err error) {
	var raw json.RawMessage
	var ahead lineCount
	err = l.Decode(&raw)
	if l.room.Renew(); err != nil {
		rest, _ := io.ReadAll(l.Buffered())
		raw = bytes.TrimLeft(rest, ", \t\n")
	} else {
		_, _ = io.Copy(&ahead, l.Buffered())
		err = json.Unmarshal(raw, &in)
	}
	return in, 1 + int(l.lineEnds-ahead) - bytes.Count(raw, []byte("\n")), err
}

// ends reports whether all that is left is the bracket of a list, if it is one.
func (l *listing) ends() (bool, error) {
	rest, err := io.ReadAll(io.MultiReader(l.Buffered(), l.room))
	rest = bytes.TrimSpace(rest)
	return l.isBracketed && string(rest) == "]" || !l.isBracketed && len(rest) == 0, err
}

func explain(err error) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Sprintf("%s must be a string, not a JSON %s", wrong.Field, wrong.Value)
	} else if ok {
		return "this is not an object"
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return "this is not JSON: " + err.Error()
	}
	return err.Error()
}

func (in *Instance) check(seen map[string]bool) error {
	in.ID, in.Repo, in.Base = strings.TrimSpace(in.ID), strings.TrimSpace(in.Repo), strings.ToLower(strings.TrimSpace(in.Base))
	switch {
	case len(seen) == MaxInstances:
		return fmt.Errorf("there are more than %d instances", MaxInstances)
	case in.ID == "":
		return errors.New("instance_id is missing")
	case len(in.ID) > 200 || text.Line(in.ID) != in.ID:
		return errors.New("instance_id must be one plain line of at most 200 bytes")
	case seen[in.ID]:
		return fmt.Errorf("%s is there twice", in.ID)
	case len(in.Base) < 7 || len(in.Base) > 64 || strings.Trim(in.Base, "0123456789abcdef") != "":
		return fmt.Errorf("the base_commit of %s is not the id of a commit", in.ID)
	case strings.TrimSpace(in.Statement) == "":
		return fmt.Errorf("%s has no problem_statement", in.ID)
	}
	return nil
}

// Pick is ReadInstances for those with some ids, or all if there are none.
func Pick(file string, from io.Reader, ids []string, take func(Instance) error) error {
	var known []string
	missing := slices.Clone(ids)
	err := ReadInstances(file, from, func(in Instance) error {
		before := len(missing)
		known, missing = append(known, in.ID), slices.DeleteFunc(missing, func(id string) bool { return strings.EqualFold(in.ID, strings.TrimSpace(id)) })
		if len(ids) > 0 && len(missing) == before {
			return nil
		}
		return take(in)
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	err = hint.Invalidf("there is no instance %.100q", missing[0])
	if near := text.Nearest(missing[0], known); near != "" {
		err = hint.With(err, "Did you mean %q?", near)
	}
	return err
}

// placeholder matches what a check can name of a task.
func placeholder() *regexp.Regexp {
	return regexp.MustCompile(`\$?\{(files|tests|fail_to_pass|pass_to_pass)\}`)
}

// NamesTests reports whether a check needs the lists of tests that only a file of instances has.
func NamesTests(check string) bool {
	return slices.ContainsFunc(placeholder().FindAllString(check, -1), func(found string) bool { return found[0] != '$' && found != "{files}" })
}

// spell fills a check's placeholders with words that a shell takes as they are.
func (in Instance) spell(check string, files []string) (command string, err error) {
	lists := map[string][]string{
		"{files}": files, "{tests}": slices.Concat(in.FailToPass, in.PassToPass), "{fail_to_pass}": in.FailToPass, "{pass_to_pass}": in.PassToPass,
	}
	command = placeholder().ReplaceAllStringFunc(check, func(found string) string {
		if found[0] == '$' {
			return found
		}
		var words []string
		for _, name := range lists[found] {
			word, errQuote := syntax.Quote(name, syntax.LangPOSIX)
			if words = append(words, word); errQuote != nil {
				err = fmt.Errorf("the name %.80q can't be given to a shell", name)
			}
		}
		return strings.Join(words, " ")
	})
	if len(command) > maxCommand {
		err = fmt.Errorf("with its tests' names the check is longer than %d KiB", maxCommand>>10)
	}
	return command, err
}
