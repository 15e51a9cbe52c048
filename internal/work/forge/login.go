package forge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/platform/hint"
)

const (
	loginTime = 15 * time.Second
	maxToken  = 8 << 10
)

// Login returns the token of the person's gh or glab login at a host, or "" if there is none.
// The program is found on environ's PATH.
func Login(ctx context.Context, kind Kind, host string, environ []string) (token string, err error) {
	var args []string
	switch host = strings.ToLower(host); kind {
	case GitHub:
		args = []string{"gh", "auth", "token", "--hostname=" + host}
	case GitLab:
		args = []string{"glab", "config", "get", "token", "--host=" + host}
	default:
		return "", nil
	}
	program := find(args[0], environ)
	if program == "" || host == "" {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	var out capped
	cmd := exec.CommandContext(ctx, program, args[1:]...)
	// Both would give a token in the environment for whichever host they are asked about.
	cmd.Env = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		own := host == "github.com" && (name == "GH_TOKEN" || name == "GITHUB_TOKEN")
		return strings.HasSuffix(name, "TOKEN") && !own
	})
	// In a repository, glab would read that repository's settings too.
	cmd.Dir, cmd.Stdout, cmd.WaitDelay = "/", &out, time.Second
	err = cmd.Run()
	if ctx.Err() != nil {
		return "", hint.With(fmt.Errorf("%s did not tell its login: %w", args[0], ctx.Err()), "Unlock the keychain, or give Reeve a token of its own.")
	}
	if _, none := errors.AsType[*exec.ExitError](err); none {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("can't ask %s for its login: %w", args[0], err)
	}
	if words := strings.Fields(string(out)); len(words) == 1 {
		return words[0], nil
	}
	return "", nil
}

// find looks only in absolute folders, so that no repository can supply the program.
func find(program string, environ []string) string {
	var folders string
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			folders = value
		}
	}
	for _, folder := range filepath.SplitList(folders) {
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil && filepath.IsAbs(folder) {
			return path
		}
	}
	return ""
}

type capped []byte

func (c *capped) Write(p []byte) (int, error) {
	if len(*c)+len(p) > maxToken {
		return 0, io.ErrShortWrite
	}
	*c = append(*c, p...)
	return len(p), nil
}
