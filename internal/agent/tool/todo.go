package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"reeve/internal/guard/rules"
	"reeve/internal/platform/text"
)

const todoSchema = `{"type": "object", "required": ["items"], "properties": {"items": {"type": "array", "items": {
	"type": "object", "required": ["content", "status"], "properties": {"content": {"type": "string"},
	"status": {"type": "string", "enum": ["pending", "in_progress", "completed", "cancelled"]}}}}}}`

const (
	maxTodos      = 100
	maxTodoLength = 500
)

func prepareTodo(args *arguments) (Call, error) {
	todos, err := parseTodos(args.take("items", "todos", "tasks", "plan"))
	if err != nil {
		return Call{}, fmt.Errorf(`%w; send the whole list, as in {"items": [{"content": "Fix the parser", "status": "pending"}]}`, err)
	}
	open, current := 0, ""
	for _, todo := range todos {
		if todo.IsOpen() {
			open++
		}
		if todo.Status == "in_progress" && current == "" {
			current = todo.Content
		}
	}
	brief := fmt.Sprintf("%d of %d done", len(todos)-open, len(todos))
	return Call{
		Action:  rules.Action{Kind: rules.Internal},
		Summary: current,
		Run: func(context.Context) Result {
			return Result{Text: "The list is saved: " + brief + ".", Brief: brief, State: State{Todos: &todos}}
		},
	}, nil
}

// IsOpen reports whether the item is still to be done.
func (t Todo) IsOpen() bool { return t.Status == "pending" || t.Status == "in_progress" }

func parseTodos(list json.RawMessage) ([]Todo, error) {
	var quoted string
	if json.Unmarshal(list, &quoted) == nil {
		list = json.RawMessage(quoted)
	}
	var items []json.RawMessage
	if json.Unmarshal(list, &items) != nil {
		return nil, errors.New(`"items" is missing, or is not a list`)
	}
	if len(items) > maxTodos {
		return nil, fmt.Errorf("the list has over %d items", maxTodos)
	}
	todos := make([]Todo, len(items))
	for i, item := range items {
		var err error
		if todos[i], err = parseTodo(item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return todos, nil
}

func parseTodo(item json.RawMessage) (Todo, error) {
	var content, status string
	if json.Unmarshal(item, &content) != nil {
		fields := parseArguments(item)
		content = fields.required("content", "text", "title", "task", "step", "description")
		if status = fields.optional("status", "state"); fields.flag("done", "completed") {
			status = "completed"
		}
		if fields.err != nil {
			return Todo{}, fields.err
		}
	}
	if strings.TrimSpace(content) == "" {
		return Todo{}, errors.New("it is empty")
	}
	todo := Todo{Content: text.Shorten(text.Line(content), maxTodoLength)}
	switch plainName(status) {
	case "", "pending", "todo", "open", "notstarted":
		todo.Status = "pending"
	case "inprogress", "doing", "active", "started":
		todo.Status = "in_progress"
	case "completed", "complete", "done", "finished":
		todo.Status = "completed"
	case "cancelled", "canceled", "skipped":
		todo.Status = "cancelled"
	default:
		return Todo{}, fmt.Errorf("its status %q is not pending, in_progress, completed or cancelled", text.Shorten(status, 40))
	}
	return todo, nil
}
