package egress

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxPipSource is how much is read of the file in which pip names its default index.
const maxPipSource = 64 << 10

func (t toolbox) pipURLs(ctx context.Context) []string {
	settings := map[string]string{}
	for line := range strings.Lines(t.pip(ctx, "config", "list")) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[key] = strings.ReplaceAll(strings.Trim(value, `'"`), `\n`, " ")
	}
	setting := func(name string) string {
		return cmp.Or(settings[":env:."+name], settings["install."+name], settings["global."+name])
	}
	index := setting("index-url")
	if index == "" {
		_, help, _ := strings.Cut(t.pip(ctx, "install", "--help"), "--index-url <url>")
		_, help, _ = strings.Cut(help, "(default")
		index, _, _ = strings.Cut(help, ")")
	}
	indexes := strings.Fields(index + " " + setting("extra-index-url"))
	return slices.Concat(indexes, t.pipFileURLs(ctx, indexes), strings.Fields(setting("find-links")))
}

func (t toolbox) pip(ctx context.Context, args ...string) string {
	return t.output(ctx, t.find("pip3", "pip"), []string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "COLUMNS=1000"}, args...)
}

// pipFileURLs returns where pip's default index keeps its files, if that index
// is among those in use. No command of pip's prints it, but its source has it.
func (t toolbox) pipFileURLs(ctx context.Context, indexes []string) []string {
	found := regexp.MustCompile(`(?m)^PyPI = PackageIndex\(\s*["'](.+?)["'],\s*file_storage_domain=["'](.+?)["']`).
		FindStringSubmatch(t.pipSource(ctx, "_internal/models/index.py"))
	if found == nil {
		return nil
	}
	usual, _ := webTarget(found[1])
	if !slices.ContainsFunc(indexes, func(index string) bool { at, ok := webTarget(index); return ok && at == usual }) {
		return nil
	}
	return []string{"https://" + found[2]}
}

// pipSource returns the start of one of pip's own files, or "".
func (t toolbox) pipSource(ctx context.Context, name string) string {
	// It says: pip VERSION from FOLDER (python VERSION)
	_, dir, _ := strings.Cut(t.pip(ctx, "--version"), " from ")
	if dir, _, _ = strings.Cut(dir, " (python "); !filepath.IsAbs(dir) {
		return ""
	}
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return ""
	}
	defer f.Close() //nolint:errcheck // It was only read.

	source, _ := io.ReadAll(io.LimitReader(f, maxPipSource)) // What could be read is all there is to go by.
	return string(source)
}
