// Release builds what is published: an archive for each platform, a Debian package for each
// Linux one, the schemas, the licence notices and the checksums. The same commit gives the same bytes.
// It needs only Go and git. The version is the commit's tag, as `go build` stamps it.
package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	platforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64"
	sumsFile  = "SHA256SUMS"
)

func main() {
	out := flag.String("out", "dist", "the folder to make, which must be new or empty")
	only := flag.String("only", platforms, "the platforms")
	flag.Parse()
	if err := run(context.Background(), *out, strings.Split(*only, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// A release is what all its platforms have in common.
type release struct {
	version string
	time    time.Time
	// own has what the program prints of itself, and the licences, by file name.
	own map[string][]byte
}

func run(ctx context.Context, out string, wanted []string) error {
	for _, platform := range wanted {
		if !slices.Contains(strings.Split(platforms, ","), platform) {
			return fmt.Errorf("%q is none of %s", platform, platforms)
		}
	}
	if there, _ := os.ReadDir(out); len(there) > 0 {
		return fmt.Errorf("%s is not empty: delete it, or name another folder with -out", out)
	}
	scratch, err := os.MkdirTemp("", "reeve-release-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	r, err := describe(ctx, scratch, wanted)
	if err != nil {
		return err
	}
	files := map[string][]byte{noticesFile: r.own[noticesFile]}
	for _, kind := range schemaKinds() {
		files[schemaFile(kind)] = r.own[schemaFile(kind)]
	}
	for _, platform := range wanted {
		if err := r.add(ctx, files, scratch, platform); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	return publish(out, files)
}

func output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return out, nil
}

func goFor(ctx context.Context, platform string, args ...string) ([]byte, error) {
	system, arch, _ := strings.Cut(platform, "/")
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
	return output(cmd)
}

// build returns the path of a platform's binary. Go leaves one that is up to date as it is.
func build(ctx context.Context, scratch, platform string) (string, error) {
	path := filepath.Join(scratch, platform, "reeve")
	_, err := goFor(ctx, platform, "build", "-trimpath", "-buildvcs=true", "-ldflags=-s", "-o", path, ".")
	return path, err
}

func schemaKinds() []string         { return []string{"settings", "agent", "workflow", "automation"} }
func schemaFile(kind string) string { return kind + ".schema.json" }

// describe asks this machine's build for what is the same everywhere.
func describe(ctx context.Context, scratch string, wanted []string) (r release, err error) {
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return r, fmt.Errorf("%w\nRun this from the root of the repository", err)
	}
	binary, err := build(ctx, scratch, runtime.GOOS+"/"+runtime.GOARCH)
	if err != nil {
		return r, err
	}
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return r, err
	}
	for _, s := range info.Settings {
		if s.Key == "vcs.time" {
			r.time, err = time.Parse(time.RFC3339, s.Value)
		}
	}
	version, stamped := strings.CutPrefix(info.Main.Version, "v")
	if err != nil || !stamped || r.time.IsZero() {
		return r, errors.New("the build has no version: release from a git clone")
	}
	r.version, r.own = version, map[string][]byte{"LICENSE": licence}
	printed := map[string]string{"reeve.1": "man", "reeve.bash": "completion bash", "reeve.zsh": "completion zsh", "reeve.fish": "completion fish"}
	for _, kind := range schemaKinds() {
		printed[schemaFile(kind)] = "schema " + kind
	}
	for name, args := range printed {
		if r.own[name], err = output(exec.CommandContext(ctx, binary, strings.Fields(args)...)); err != nil {
			return r, err
		}
	}
	r.own[noticesFile], err = notices(ctx, wanted)
	return r, err
}

// add makes one platform's files.
func (r release) add(ctx context.Context, files map[string][]byte, scratch, platform string) error {
	path, err := build(ctx, scratch, platform)
	if err != nil {
		return err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	system, arch, _ := strings.Cut(platform, "/")
	name := fmt.Sprintf("reeve_%s_%s_%s", r.version, system, arch)
	members := []member{{name + "/reeve", 0o755, binary}}
	for own, content := range r.own {
		members = append(members, member{name + "/" + own, 0o644, content})
	}
	if files[name+".tar.gz"], err = r.tarball(members); err == nil && system == "linux" {
		files[fmt.Sprintf("reeve_%s_%s.deb", r.version, arch)], err = r.deb(arch, binary)
	}
	return err
}

// publish writes the checksums last, so a folder that has them is whole.
func publish(out string, files map[string][]byte) error {
	var sums bytes.Buffer
	err := os.MkdirAll(out, fs.ModePerm)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(files[name]), name)
		err = cmp.Or(err, os.WriteFile(filepath.Join(out, name), files[name], 0o644))
	}
	if err == nil {
		fmt.Print(&sums)
		err = os.WriteFile(filepath.Join(out, sumsFile), sums.Bytes(), 0o644)
	}
	return err
}
