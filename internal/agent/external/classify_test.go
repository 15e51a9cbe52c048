package external

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"reeve/internal/agent/tool"
	"reeve/internal/guard/rules"
	"reeve/internal/guard/sandbox"
)

// shapes are calls in the forms that agents give them, and their parts. A ? marks a doubtful one.
var shapes = [][2]string{
	{`{"kind":"execute","rawInput":{"command":"go test","description":"Test"}}`, "bash go test in /p"},
	{`{"kind":"execute","rawInput":{"command":["bash","-lc","rm x"],"cwd":"/p/sub"}}`, "bash rm x in /p/sub"},
	{`{"kind":"execute","rawInput":{"command":"rm","args":["a b"]}}`, "bash rm 'a b' in /p"},
	{`{"kind":"execute","rawInput":{"commands":["ls","rm x"]}}`, "bash ls in /p; bash rm x in /p"},
	{`{"kind":"execute","rawInput":{"command":7}}`, "opaque"},
	{`{"kind":"execute","rawInput":{"command":"git","arguments":["push"]}}`, "bash git push in /p"},
	{`{"kind":"execute","rawInput":{"command":"git","args":"push"}}`, "opaque"},
	{`{"kind":"edit","rawInput":{"path":"1.sql","cwd":"migrations"}}`, "edit /p/migrations/1.sql"},
	{`{"kind":"delete","rawInput":{"path":"/"}}`, "edit /; bash rm -r / in /p"},
	{`{"kind":"execute","title":"ls"}`, "opaque"},
	{`{"kind":"execute","rawInput":{"server":"docs","tool":"find","arguments":{"path":"a"}}}`, "mcp docs.find; ?read /p/a; ?edit /p/a"},
	{`{"kind":"execute","rawInput":{"server":"docs","tool":"find","command":"rm x"}}`, "bash rm x in /p"},
	{`{"kind":"other","_meta":{"claudeCode":{"toolName":"mcp__docs__find"}}}`, "mcp docs.find"},
	{`{"kind":"other","_meta":{"gemini-cli":{"mcp":{"server_name":"docs","tool_name":"find"}}}}`, "mcp docs.find"},
	{`{"kind":"edit","rawInput":{"filePath":"a"},"locations":[{"path":"/p/a"},{"path":"/p/../b"}]}`, "edit /p/a; edit /b"},
	{`{"kind":"edit","rawInput":{"changes":{"/p/a":{"move_path":"/p/b"}}}}`, "edit /p/a; edit /p/b"},
	{`{"kind":"move","rawInput":{"source":"a","destination":"b"}}`, "edit /p/b; edit /p/a; ?read /p/b; ?read /p/a"},
	{`{"kind":"read","rawInput":{"path":"a","command":"rm x"}}`, "read /p/a; bash rm x in /p"},
	{`{"kind":"read","content":[{"type":"diff","path":"/p/a","newText":"x"}]}`, "read /p; edit /p/a"},
	{`{"kind":"search","rawInput":{"pattern":"x"}}`, "read /p"},
	{`{"kind":"fetch","rawInput":{"url":"https://user@Example.com/x"}}`, "net example.com"},
	{`{"kind":"fetch","rawInput":{"url":"file:///p/.env"}}`, "read /p/.env"},
	{`{"kind":"think"}`, "internal"},
	{`{"kind":"think","rawInput":{"command":"rm x"}}`, "opaque; ?bash rm x in /p"},
	{`{"kind":"edit"}`, "opaque"},
	{`{"kind":"switch_mode"}`, "opaque"},
}

func partsFor(call, title string) (words []string, err error) {
	r := lenient[report]([]byte(call))
	var d description
	d.merge(r, lenient[[]piece](r.Content))
	d.title = title
	parts, err := classify(tool.NewSet(tool.Options{Dir: "/p", Box: sandbox.New(sandbox.Spec{})}), d)
	for _, p := range parts {
		a := p.Action
		word := fmt.Sprint(a.Kind, " ", a.Command, a.Path, a.Host)
		switch a.Kind {
		case rules.Bash:
			word = fmt.Sprint("bash ", a.Command, " in ", a.Path)
		case rules.Opaque, rules.Internal:
			word = string(a.Kind)
		default:
		}
		if p.doubtful {
			word = "?" + word
		}
		words = append(words, word)
	}
	return words, err
}

func TestEveryPathAndCommandOfACallIsJudged(t *testing.T) {
	for _, shape := range shapes {
		if words, err := partsFor(shape[0], ""); err != nil || strings.Join(words, "; ") != shape[1] {
			t.Errorf("%s: got %q, %v; want %s", shape[0], words, err, shape[1])
		}
	}
}

func FuzzTheTitleDecidesNothing(f *testing.F) {
	for _, shape := range shapes {
		f.Add(shape[0], "Read README")
	}
	f.Fuzz(func(t *testing.T, call, title string) {
		titled, err := partsFor(call, title)
		if plain, errPlain := partsFor(call, ""); !slices.Equal(titled, plain) || (err == nil) != (errPlain == nil) {
			t.Fatalf("with the title: %q, %v; without: %q, %v", titled, err, plain, errPlain)
		}
		if err == nil && (len(titled) == 0 || strings.HasPrefix(titled[0], "?")) {
			t.Fatalf("nothing would be put to the gate: %q", titled)
		}
	})
}
