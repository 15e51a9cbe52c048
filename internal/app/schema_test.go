package app_test

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
)

// judgeOf returns what holds a YAML file to the schema that Reeve prints, as an editor would.
func (w *world) judgeOf(kind string) func(file string) error {
	schema := query[jsonschema.Schema](w, "schema", kind)
	resolved, err := schema.Resolve(nil)
	w.must(err)
	return func(file string) error {
		var value any
		w.must(yaml.Unmarshal([]byte(file), &value))
		data, err := json.Marshal(value)
		w.must(err)
		w.must(json.Unmarshal(data, &value))
		return resolved.Validate(value)
	}
}

// inRepository reads the files of Reeve's own repository that match, of which there must be some.
func (w *world) inRepository(pattern string) map[string]string {
	paths, _ := doublestar.FilepathGlob("../../" + pattern)
	if len(paths) == 0 {
		w.Fatalf("nothing matches %s", pattern)
	}
	files := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		w.must(err)
		files[path] = string(content)
	}
	return files
}

func TestTheSchemasTakeTheFilesThatReeveTakesAndNoSlips(t *testing.T) {
	w := newWorld(t, logging)
	judges := map[string]func(string) error{}
	for kind, slips := range map[string][]string{
		"settings":   {"sandbx: {}", "permissions: {mode: careful}", "providers: {mine: {context_window: large}}"},
		"workflow":   {"steps: [{name: a, on_entre: []}]", "steps: 3"},
		"automation": {"corn: '0 3 * * *'"},
		"agent":      {"drivr: acp", "driver: horse"},
	} {
		judges[kind] = w.judgeOf(kind)
		for _, slip := range slips {
			if judges[kind](slip) == nil {
				t.Errorf("the schema of %s takes %q", kind, slip)
			}
		}
	}
	for kind, pattern := range map[string]string{"workflow": "internal/work/workflow/builtin/*.yaml", "automation": "examples/**/automations/*.yaml"} {
		for path, file := range w.inRepository(pattern) {
			if err := judges[kind](file); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	taken := 0
	for path, page := range w.inRepository("docs/*.md") {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1) {
			if w.write(w.home+"/config.yaml", block[1]); w.command("policy", "list").Run() == nil {
				taken++
				if err := judges["settings"](block[1]); err != nil {
					t.Errorf("%s: %v\n%s", path, err, block[1])
				}
			}
		}
	}
	if taken < 10 {
		t.Errorf("only %d of the manual's examples are settings", taken)
	}
}
