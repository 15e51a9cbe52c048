package backlog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/board"
)

// maxPassedOver bounds the unknown fields that are named.
const maxPassedOver = 30

// fold spells a field's name as Reeve does: "Depends On" and dependsOn are depends_on.
func fold(name string) string {
	var b strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.Join(strings.FieldsFunc(b.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}

// fieldOf returns the field that trackers and people mean by a folded name.
func fieldOf(name string) string {
	switch name {
	case "summary", "name", "task", "task_name", "task_title", "subject":
		return "title"
	case "body", "details", "notes", "prompt", "desc", "acceptance_criteria":
		return "description"
	case "key", "issue_key", "identifier", "number", "issue_id", "task_id":
		return "id"
	case "depends_on", "depends", "dependencies", "deps", "blocked_by", "needs", "requires":
		return "after"
	case "parent_id", "parent_key", "parent_task", "parent_issue":
		return "parent"
	case "tags", "tag", "label":
		return "labels"
	case "check", "checks":
		return "verify"
	case "status":
		return "state"
	case "completed", "checked", "closed":
		return "done"
	case "children":
		return "subtasks"
	case "held":
		return "no_start"
	}
	return name
}

func isTaskList(name string) bool { return among(name, "tasks items issues backlog") }

// isRecord reports the fields of an export that tell of a task's past.
func isRecord(name string) bool {
	return among(name, "reason hint step steps branch session sessions asks review by revision created updated usage outcome unpushed commit glance tree "+
		"repositories work_dir port result flags landing reverted dependents due rechecking awaits_signal saved unattended new line")
}

func among(word, words string) bool {
	for w := range strings.FieldsSeq(words) {
		if w == word {
			return true
		}
	}
	return false
}

// root reads a list of tasks, an object that holds one, or one task.
func (r *reader) root(root config.Node) {
	holder := slices.IndexFunc(root.Children, func(n config.Node) bool { return isTaskList(fold(n.Key)) })
	switch {
	case root.Shape == config.List:
		for _, n := range root.Children {
			r.entry(n, nil)
		}
	case holder >= 0:
		for _, n := range root.Children {
			name := fieldOf(fold(n.Key))
			if _, isTerm := r.terms[name]; isTerm || name == "defaults" {
				r.mistakes.At(n.Line, hint.With(fmt.Errorf("%.40q is outside any task", n.Key), "Give it to each task, or to all as a flag of the command."))
			} else if isTaskList(name) {
				r.root(config.Node{Shape: config.List, Children: itemsOf(n)})
			} else {
				r.passOver(n.Key)
			}
		}
	case root.Shape == config.Keys:
		r.entry(root, nil)
	}
}

func itemsOf(n config.Node) []config.Node {
	if n.Shape == config.List || n.Shape == config.Null {
		return n.Children
	}
	return []config.Node{n}
}

// entry adds the task that a node describes, and then its subtasks.
func (r *reader) entry(n config.Node, parent *Entry) {
	if n.Shape == config.Null || r.isFull() {
		return
	}
	e := &Entry{Line: n.Line, Title: strings.TrimSpace(n.Value)}
	if r.Entries = append(r.Entries, e); parent != nil {
		e.Parent = &Link{Entry: parent}
	}
	// A field's own name counts before its synonyms, and a tracker's key before its inner id.
	rank := func(n config.Node) int {
		if name := fold(n.Key); name != "external_id" && name != "title" {
			return 2 + slices.Index([]string{"id", "issue_id"}, name)
		}
		return 0
	}
	fields := slices.Clone(n.Children)
	slices.SortStableFunc(fields, func(a, b config.Node) int { return cmp.Compare(rank(a), rank(b)) })
	var subtasks []config.Node
	for _, f := range fields {
		switch name := fieldOf(fold(f.Key)); name {
		case "subtasks", "tasks":
			// An export lists them by id, and each names its parent.
			subtasks = append(subtasks, slices.DeleteFunc(slices.Clone(itemsOf(f)), func(n config.Node) bool { return board.IsID(n.Value) })...)
		case "options":
			for _, option := range f.Children {
				r.set(e, option)
			}
		default:
			r.set(e, f)
		}
	}
	if e.Title == "" {
		e.Title, e.Description = e.Description, ""
	}
	if e.Title == "" {
		r.mistakes.At(e.Line, hint.With(errors.New("the task has no title"), `Give it one as "title".`))
	}
	for _, subtask := range subtasks {
		r.entry(subtask, e)
	}
}

// set gives an entry one field.
func (r *reader) set(e *Entry, f config.Node) {
	name := fieldOf(fold(f.Key))
	isList, isTerm := r.terms[name]
	switch {
	case f.Shape == config.Null || f.Shape != config.Keys && len(f.Children) == 0 && strings.TrimSpace(f.Value) == "":
		return
	case name == "comments":
		comments := commentsOf(f)
		e.Comments, r.taken = append(e.Comments, comments...), r.taken+len(comments)
		return
	case !isTerm && !among(name, "title description id external_id after parent state done archived shares workspace"):
		r.mistakes.At(f.Line, r.unknown(f.Key))
		return
	}
	values, err := valuesOf(f, name)
	r.taken += len(values)
	if err == nil && len(values) > 1 && !isList && name != "after" && name != "description" {
		err = fmt.Errorf("%s takes a single value", name)
	}
	if err == nil && len(values) > 0 {
		err = e.take(Term{f.Line, name, values}, isList)
	}
	r.mistakes.At(f.Line, err)
}

func (e *Entry) take(t Term, isList bool) error {
	switch first := t.Values[0]; t.Name {
	case "title":
		if e.Title == "" {
			e.Title = first
			return nil
		}
		fallthrough
	case "description":
		if e.paragraphs++; e.paragraphs > maxParagraphs {
			return fmt.Errorf("the task has more than %d descriptions", maxParagraphs)
		}
		e.Description = strings.TrimSpace(e.Description + "\n\n" + strings.Join(t.Values, "\n"))
	case "id", "external_id":
		e.IDs = append(e.IDs, first)
	case "after":
		e.after = Term{cmp.Or(e.after.Line, t.Line), t.Name, append(e.after.Values, t.Values...)}
	case "parent":
		e.parent = t
	case "workspace":
		e.Workspace = first
	case "state", "done", "archived":
		e.Standing = cmp.Or(e.Standing, standingOf(t.Name, first))
	case "shares":
		return e.take(Term{t.Line, "share", []string{"true"}}, false)
	default:
		return e.addTerm(t, isList)
	}
	return nil
}

func (e *Entry) addTerm(t Term, isList bool) error {
	i := slices.IndexFunc(e.Terms, func(had Term) bool { return had.Name == t.Name })
	switch {
	case i < 0:
		e.Terms = append(e.Terms, t)
	case slices.Equal(e.Terms[i].Values, t.Values):
	case isList:
		e.Terms[i].Values = append(e.Terms[i].Values, t.Values...)
	default:
		return hint.With(fmt.Errorf("%s is also given on line %d", t.Name, e.Terms[i].Line), "Keep one of the two.")
	}
	return nil
}

func standingOf(field, value string) Standing {
	word := strings.ReplaceAll(fold(value), "_", "")
	switch no := among(word, "false no n 0 todo open"); {
	case field == "archived" && !no:
		return Dropped
	case field == "done" && !no, among(word, "done verified landed closed resolved complete completed finished fixed merged shipped"):
		return Done
	case among(word, "cancelled canceled failed unverified wontdo wontfix notplanned duplicate rejected dropped"):
		return Dropped
	}
	return Open
}

// valuesOf returns a field's values. Trackers give a label or a link as an object.
func valuesOf(f config.Node, name string) (values []string, err error) {
	for _, item := range itemsOf(f) {
		if item.Shape == config.Keys && among(name, "labels after parent priority state") {
			item = member(item, "key", "number", "name", "id", "title")
		}
		if item.Shape == config.Keys || item.Shape == config.List {
			return nil, hint.With(fmt.Errorf("%s takes text, and no keys or lists within it", name), `Put quotes around a value that holds ": " or starts with a bracket.`)
		}
		if value := strings.TrimSpace(item.Value); value != "" {
			values = append(values, value)
		}
	}
	return values, nil
}

// member returns the first of an object's members that is there, or else the object.
func member(object config.Node, keys ...string) config.Node {
	for _, key := range keys {
		if i := slices.IndexFunc(object.Children, func(n config.Node) bool { return n.Key == key }); i >= 0 {
			return object.Children[i]
		}
	}
	return object
}

func commentsOf(f config.Node) (comments []string) {
	for _, item := range itemsOf(f) {
		// Some trackers give only their count.
		if said := strings.TrimSpace(member(item, "text", "body").Value); strings.Trim(said, "0123456789") != "" {
			comments = append(comments, said)
		}
	}
	return comments
}

// unknown passes over a tracker's own field, but not a slip that would lose a check or a link.
func (r *reader) unknown(key string) error {
	name := fold(key)
	near := text.Nearest(name, strings.Fields("verify description after depends_on parent agent priority labels workflow protect"))
	if near != "" && strings.HasPrefix(name, near[:1]) {
		return fmt.Errorf("unknown field %.40q: did you mean %q?", key, near)
	}
	if !isRecord(name) {
		r.passOver(key)
	}
	return nil
}

func (r *reader) passOver(key string) {
	if key = text.Shorten(text.Line(key), 40); len(r.PassedOver) < maxPassedOver && !slices.Contains(r.PassedOver, key) {
		r.PassedOver = append(r.PassedOver, key)
	}
}
