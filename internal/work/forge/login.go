package forge

import (
	"cmp"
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
// The program is found on environ's PATH. A login made in a browser expires, so ask again for each use.
func Login(ctx context.Context, kind Kind, host string, environ []string) (token string, err error) {
	name := map[Kind]string{GitHub: "gh", GitLab: "glab"}[kind]
	if name == "" || host == "" {
		return "", nil
	}
	host = strings.ToLower(host)
	c := cli{path: find(name, environ), environ: loginEnviron(environ, host)}
	if c.path == "" {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	if kind == GitHub {
		token = c.ask(ctx, "auth", "token", "--hostname="+host)
	} else {
		token = c.glabToken(ctx, host)
	}
	if ctx.Err() != nil {
		return "", hint.With(fmt.Errorf("%s did not tell its login: %w", name, ctx.Err()), "Unlock the keychain, or give Reeve a token of its own.")
	} else if c.err != nil {
		return "", fmt.Errorf("can't ask %s for its login: %w", name, c.err)
	}
	return token, nil
}

// loginEnviron leaves out the tokens that either program would give for whichever host it is asked about.
func loginEnviron(environ []string, host string) []string {
	environ = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		own := host == "github.com" && (name == "GH_TOKEN" || name == "GITHUB_TOKEN")
		return strings.HasSuffix(name, "TOKEN") && !own
	})
	return append(environ, "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false", "GLAB_CHECK_UPDATE=false", "GLAB_SEND_TELEMETRY=false")
}

// A cli is gh or glab.
type cli struct {
	path    string
	environ []string
	// err is why it could not be run.
	err error
}

// ask returns the one word that it prints, or "".
func (c *cli) ask(ctx context.Context, args ...string) string {
	var out capped
	cmd := exec.CommandContext(ctx, c.path, args...)
	// In a repository, glab would read that repository's settings too.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.WaitDelay = "/", c.environ, &out, time.Second
	err := cmd.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		c.err = err
	}
	if words := strings.Fields(string(out)); err == nil && len(words) == 1 {
		return words[0]
	}
	return ""
}

func (c *cli) glabToken(ctx context.Context, host string) string {
	if c.ask(ctx, "config", "get", "is_oauth2", "--host="+host) == "true" {
		// Such a token lasts two hours, and glab renews it only when it calls the API.
		c.ask(ctx, "auth", "status", "--hostname="+host)
	}
	token := c.ask(ctx, "config", "get", "token", "--host="+host)
	// For a host that it doesn't know, glab gives the token that is set for no host.
	if token != "" && token == c.ask(ctx, "config", "get", "token") && host != cmp.Or(c.ask(ctx, "config", "get", "host"), "gitlab.com") {
		return ""
	}
	return token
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
