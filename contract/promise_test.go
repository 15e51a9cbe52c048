package main

import (
	"encoding/json"
	"strings"
	"testing"
)

const sample = `{
"commands": [{"name": "reeve add", "usage": "reeve add TITLE [MORE]", "flags": [{"name": "after", "takes": "ID", "type": "stringArray"}]}],
"exits": {"unverified": 3},
"tools": {"task_add": {"properties": {"words": {"type": "string"}}, "required": []}},
"settings": {"properties": {"ports": {"anyOf": [{"type": "array", "items": {"type": "number"}}]}, "caps": {"type": ["object"], "properties": {"mode": {"enum": ["plan", "full"]}}}}},
"api": {
	"paths": {"/v1/tasks": {"post": {"operationId": "add", "security": [{"token": ["run"]}],
		"requestBody": {"content": {"application/json": {"schema": {"properties": {"title": {"type": "string"}, "agent": {"type": "string"}}, "required": ["title"]}}}},
		"responses": {"201": {"content": {"application/json": {"schema": {"$ref": "#/Task"}}}}}}}},
	"components": {"schemas": {"Task": {"properties": {"id": {"type": "integer"}, "parts": {"items": {"$ref": "#/Task"}}}, "required": ["id"]}}}}}`

func promisesOf(t *testing.T, source string) []string {
	var s struct {
		Commands []command
		Settings *schema
		API      document
		Exits    map[string]int
		Tools    map[string]*schema
	}
	if err := json.Unmarshal([]byte(source), &s); err != nil {
		t.Fatal(err)
	}
	return surface{commands: s.Commands, api: s.API, exits: s.Exits, tools: s.Tools, files: map[string]*schema{"settings": s.Settings}}.promises()
}

func TestOnlyWhatTripsAnOldProgramIsABreak(t *testing.T) {
	for _, c := range []struct {
		from, to string
		breaks   bool
	}{
		{`"name": "reeve add"`, `"name": "reeve new"`, true},
		{`"after"`, `"follows"`, true},
		{`, "takes": "ID"`, ``, true},
		{`stringArray`, `int`, true},
		{`[MORE]`, `MORE`, true},
		{` [MORE]`, ``, true},
		{`"unverified": 3`, `"unverified": 6`, true},
		{`"task_add"`, `"task_new"`, true},
		{`"words"`, `"text"`, true},
		{`"required": []`, `"required": ["words"]`, true},
		{`"number"`, `"object"`, true},
		{`TITLE [MORE]`, `[TITLE] [MORE]`, false},
		{`"flags": [`, `"flags": [{"name": "land"}, `, false},
		{`"mode"`, `"manner"`, true},
		{`, "full"`, ``, true},
		{`"full"`, `"full", "auto"`, false},
		{`/v1/tasks`, `/v1/jobs`, true},
		{`"run"`, `"admin"`, true},
		{`"201"`, `"200"`, true},
		{`["title"]`, `["title", "agent"]`, true},
		{`["title"]`, `[]`, false},
		{`"agent": {"type": "string"}`, `"model": {"type": "string"}`, true},
		{`"integer"`, `"string"`, true},
		{`["id"]`, `[]`, true},
		{`["id"]`, `["id", "parts"]`, false},
		{`"paths": {`, `"paths": {"/v1/new": {"get": {"security": [{"token": ["read"]}]}}, `, false},
	} {
		if !strings.Contains(sample, c.from) {
			t.Fatalf("the sample has no %s", c.from)
		}
		if broken := breaks(promisesOf(t, sample), promisesOf(t, strings.Replace(sample, c.from, c.to, 1))); len(broken) > 0 != c.breaks {
			t.Errorf("from %s to %s breaks %q", c.from, c.to, broken)
		}
	}
}
