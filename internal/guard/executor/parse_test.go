package executor

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"reeve/internal/platform/config"
)

func TestOnlyWholePathsAreTranslated(t *testing.T) {
	g := glossary{}.with("/app", "/far/app").with("/app/lib", "/far/.lib")
	for given, want := range map[string]string{
		"cd /app && ls /app/lib/x":                   "cd /far/app && ls /far/.lib/x",
		`{"text":"see\n/app/a","uri":"file:///app"}`: `{"text":"see\n/far/app/a","uri":"file:///far/app"}`,
		"/apple /x/app https://host/app ./app /":     "/apple /x/app https://host/app ./app /",
	} {
		if got := g.of(given); got != want {
			t.Errorf("%s: got %s", given, got)
		}
	}
}

func FuzzTextIsTranslatedAlikeHoweverItIsCut(f *testing.F) {
	f.Add([]byte("cd /app/lib; /app/libs /app"), uint8(2))
	g := glossary{}.with("/app", "/far/app").with("/app/lib", "/far/.lib")
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		pieces := translator{glossary: g}
		var got []byte
		for piece := range slices.Chunk(text, int(size)+1) {
			got = append(got, pieces.next(piece, false)...)
		}
		if got = append(got, pieces.next(nil, true)...); string(got) != g.of(string(text)) {
			t.Errorf("got %q, and at once %q", got, g.of(string(text)))
		}
	})
}

func FuzzADevcontainerIsJSONWithComments(f *testing.F) {
	f.Add([]byte(`{"image": "a//b\"/*", /* c */ "postCreateCommand": {"x": ["a", 1,],}, // d`))
	f.Add([]byte(`{"build": {"dockerfile": "D", "options": []}, "containerEnv": {"A": null}}`))
	f.Fuzz(func(t *testing.T, source []byte) {
		if plain := withoutComments(source); len(plain) != len(source) || json.Valid(source) && !bytes.Equal(plain, source) {
			t.Errorf("got %q", plain)
		}
		if d, err := parseDevcontainer(source); err == nil {
			scripts(d.PostCreateCommand)
		}
	})
}

func TestADevcontainerThatReachesTooFarIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		`{"image": "--privileged"}`:                            "is not an image",
		`{"image": "oci-archive:etc"}`:                         "names a file",
		`{"image": "a", "remoteUser": "-v /:/host"}`:           "is not a user",
		`{"build": {"dockerfile": "../elsewhere"}}`:            "not among the repository's files",
		`{"build": {"dockerfile": "hidden"}}`:                  "not among the repository's files",
		`{"build": {"dockerfile": "d.json", "context": "up"}}`: "not among the repository's files",
		`{"dockerComposeFile": "compose.yaml"}`:                "Compose files are not read",
		"{\n\"image\" \"a\"}":                                  "d.json: line 2",
		`{"image": 3}`:                                         "can't be a JSON number",
	} {
		x := Executor{Executor: config.Executor{Devcontainer: "d.json", Build: "offline"}, Workspace: t.TempDir()}
		x.Hides = func(path string) bool { return filepath.Base(path) == "hidden" }
		if os.WriteFile(filepath.Join(x.Workspace, "d.json"), []byte(source), 0o600) != nil || os.Symlink("..", filepath.Join(x.Workspace, "up")) != nil {
			t.Fatal("the files can't be written")
		}
		if _, err := x.recipe(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
