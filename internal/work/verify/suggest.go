package verify

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/platform/text"
)

// maxManifest is the size in bytes of the largest file that Suggest reads.
const maxManifest = 1 << 20

// Suggest returns the command that most likely tests the project in dir, or "".
// It is only ever shown: Reeve runs no check that a person did not name.
func Suggest(dir string) string {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	if hasTestScript(manifest(dir, "package.json")) {
		for _, runner := range [][2]string{{"pnpm-lock.yaml", "pnpm test"}, {"yarn.lock", "yarn test"}, {"bun.lock", "bun run test"}} {
			if has(runner[0]) {
				return runner[1]
			}
		}
		return "npm test"
	}
	for _, project := range [][2]string{
		{"go.mod", "go test ./..."}, {"Cargo.toml", "cargo test"}, {"uv.lock", "uv run pytest"},
		{"pyproject.toml", "pytest"}, {"pytest.ini", "pytest"}, {"setup.py", "pytest"}, {"tox.ini", "tox"},
		{"mvnw", "./mvnw test"}, {"pom.xml", "mvn test"}, {"gradlew", "./gradlew test"},
		{"mix.exs", "mix test"}, {".rspec", "bundle exec rspec"}, {"Package.swift", "swift test"},
	} {
		if has(project[0]) {
			return project[1]
		}
	}
	if strings.Contains("\n"+manifest(dir, "Makefile"), "\ntest:") {
		return "make test"
	}
	return ""
}

func hasTestScript(packageJSON string) bool {
	var p struct{ Scripts struct{ Test string } }
	// `npm init` writes a test script that only fails.
	return json.Unmarshal([]byte(packageJSON), &p) == nil && p.Scripts.Test != "" && !strings.Contains(p.Scripts.Test, "no test specified")
}

func manifest(dir, name string) string {
	path := filepath.Join(dir, name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxManifest {
		return ""
	}
	data, _ := os.ReadFile(path)
	return text.Decode(data)
}
