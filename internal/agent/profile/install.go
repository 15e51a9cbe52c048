package profile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	installTime = 20 * time.Minute
	npmWords    = 2000
)

// Dir is where a profile's package is installed, in Reeve's data folder.
func Dir(data string, p Profile) string { return filepath.Join(data, "programs", p.Name) }

// Path returns the person's PATH, led by the programs that Reeve has installed for p.
func Path(data string, p Profile, path string) string {
	bin := filepath.Join(Dir(data, p), "node_modules", ".bin")
	if _, err := os.Stat(bin); err != nil || p.Name == "" {
		return path
	}
	return strings.TrimSuffix(bin+":"+path, ":")
}

// Locate returns the file that a shell would run for a word, or "". Folders that
// depend on where the shell is are passed over.
func Locate(word, path, home string) string {
	if rest, ok := strings.CutPrefix(word, "~/"); ok {
		word = filepath.Join(home, rest)
	}
	candidates := []string{word}
	if !strings.Contains(word, "/") {
		for _, dir := range filepath.SplitList(path) {
			candidates = append(candidates, filepath.Join(dir, word))
		}
	}
	for _, file := range candidates {
		if info, err := os.Stat(file); err == nil && filepath.IsAbs(file) && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return file
		}
	}
	return ""
}

// CheckNode returns an error if the Node.js on path is too old for p, or missing.
func CheckNode(ctx context.Context, p Profile, path string, env []string) error {
	if p.Node == 0 {
		return nil
	}
	const fix = "Install Node.js %d or later from https://nodejs.org, and put it first on the PATH."
	node := Locate("node", path, "")
	if node == "" {
		return hint.With(fmt.Errorf("%s needs Node.js, which is not on the PATH", p.Name), fix, p.Node)
	}
	cmd := exec.CommandContext(ctx, node, "--version")
	cmd.Env, cmd.Dir = env, "/"
	version, err := cmd.Output()
	if err != nil {
		return hint.With(fmt.Errorf("%s --version: %w", node, err), fix, p.Node)
	}
	if numbers(string(version))[0] < p.Node {
		return hint.With(fmt.Errorf("%s needs Node.js %d, and %s is %.20s", p.Name, p.Node, node, strings.TrimSpace(string(version))), fix, p.Node)
	}
	return nil
}

// InstallCommand returns the words of the command that installs p's package.
func InstallCommand(data string, p Profile) []string {
	words := []string{"npm", "install", "--prefix", Dir(data, p) + ".new", "--no-audit", "--no-fund", "--global=false"}
	if !p.InstallScripts {
		words = append(words, "--ignore-scripts")
	}
	return append(words, p.Package+"@"+p.Version)
}

// Install installs p's package with the npm on path. What was installed before stays
// until the new one is whole. starting is told of the command first.
func Install(ctx context.Context, data string, p Profile, path string, env []string, starting func(command string)) error {
	if p.Package == "" || p.Version == "" {
		return hint.With(hint.Invalidf("the profile %s names no package and version", p.Name), "Install its program yourself, or add those to the profile.")
	}
	if err := CheckNode(ctx, p, path, env); err != nil {
		return err
	}
	npm, dir, words := Locate("npm", path, ""), Dir(data, p), InstallCommand(data, p)
	if npm == "" {
		return hint.With(errors.New("npm is not on the PATH"), "It comes with Node.js: https://nodejs.org")
	}
	lock, err := lockInstalls(dir)
	if err != nil {
		return err
	}
	defer func() { _, _ = os.RemoveAll(dir+".new"), lock.Close() }()
	if err := errors.Join(os.RemoveAll(dir+".new"), os.Mkdir(dir+".new", 0o700)); err != nil {
		return err
	}
	starting(strings.Join(words, " "))
	ctx, cancel := context.WithTimeout(ctx, installTime)
	defer cancel()
	var said tail
	cmd := exec.CommandContext(ctx, npm, words[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, dir+".new", &said, &said, time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("npm could not install %s@%s (%w):\n%s", p.Package, p.Version, err, strings.TrimSpace(text.Clean(string(said))))
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(dir+".new", dir)
}

func lockInstalls(dir string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(dir+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return nil, errors.Join(hint.Conflict.Refusef("another process is installing %s", filepath.Base(dir)), lock.Close())
	}
	return lock, nil
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-npmWords, 0):]
	return len(p), nil
}
