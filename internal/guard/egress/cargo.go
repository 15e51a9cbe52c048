package egress

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/fspath"
)

// cargoURLs returns the indexes in cargo's settings, and the default one unless
// that is replaced, each with the place that its crates come from.
func (t toolbox) cargoURLs(ctx context.Context) (urls []string) {
	cargo := t.find("cargo")
	if cargo == "" {
		return nil
	}
	home := cmp.Or(t.getenv("CARGO_HOME"), filepath.Join(t.getenv("HOME"), ".cargo"))
	config, err := os.ReadFile(filepath.Join(home, "config"))
	if err != nil {
		config, _ = os.ReadFile(filepath.Join(home, "config.toml")) // Most people have neither.
	}
	settings := tomlStrings(string(config))
	for _, variable := range t.environ {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			settings["registries."+name+".index"] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if strings.HasPrefix(key, "registries.") && strings.HasSuffix(key, ".index") || strings.HasPrefix(key, "source.") && strings.HasSuffix(key, ".registry") {
			urls = append(urls, strings.TrimPrefix(settings[key], "sparse+"))
		}
	}
	if settings["source.crates-io.replace-with"] == "" {
		urls = append(urls, t.defaultIndex(ctx, cargo))
	}
	return append(urls, downloadURLs(home, urls)...)
}

// defaultIndex learns what cargo has no command to print. Offline, and in an
// empty home, it logs the folder in which it finds no copy of the index.
func (t toolbox) defaultIndex(ctx context.Context, cargo string) string {
	home, err := fspath.NewScratch("")
	if err != nil {
		return ""
	}
	defer home.Discard()
	env := []string{"CARGO_HOME=" + home.Dir, "CARGO_LOG=cargo::sources::registry=debug", "RUSTUP_AUTO_INSTALL=0"}
	log, _ := t.command(ctx, cargo, env, "install", "--offline", "anything").CombinedOutput() // It always fails.
	_, path, _ := strings.Cut(string(log), "/registry/index/")
	folder, _, _ := strings.Cut(path, "/")
	return "https://" + indexHost(folder)
}

// downloadURLs reads where the indexes keep their crates, in cargo's copy of
// each one's own settings. There is none until cargo has used the index.
func downloadURLs(home string, indexes []string) (urls []string) {
	parent := filepath.Join(home, "registry", "index")
	folders, _ := os.ReadDir(parent) // Without it there are no copies.
	for _, folder := range folders {
		inUse := slices.ContainsFunc(indexes, func(index string) bool {
			at, ok := webTarget(index)
			return ok && at.host == indexHost(folder.Name())
		})
		var settings struct{ DL string }
		data, err := os.ReadFile(filepath.Join(parent, folder.Name(), "config.json"))
		if inUse && err == nil && json.Unmarshal(data, &settings) == nil {
			urls = append(urls, settings.DL)
		}
	}
	return urls
}

// indexHost reads the name of an index's folder, which is HOST-HASH.
func indexHost(folder string) string { return folder[:max(strings.LastIndexByte(folder, '-'), 0)] }

// tomlStrings returns, by dotted key, the one-line strings of a TOML file, also
// those in an inline table. What it misses is only one more host to ask about.
func tomlStrings(file string) map[string]string {
	values, table := map[string]string{}, ""
	bare := strings.NewReplacer(" ", "", "\t", "", `"`, "", "'", "")
	for line := range strings.Lines(file) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			header, _, _ = strings.Cut(header, "]")
			table = header + "."
			continue
		}
		prefix := table
		for {
			key, rest, _ := strings.Cut(line, "=")
			if rest = strings.TrimSpace(rest); rest == "" || strings.Contains(key, "#") {
				break
			}
			if rest[0] == '{' {
				prefix, line = prefix+key+".", rest[1:]
				continue
			}
			if rest[0] != '"' && rest[0] != '\'' {
				break
			}
			values[bare.Replace(prefix+key)], line, _ = strings.Cut(rest[1:], rest[:1])
			line = strings.TrimLeft(line, ", ")
		}
	}
	return values
}
