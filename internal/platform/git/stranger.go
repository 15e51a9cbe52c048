package git

import (
	"context"
	"os"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
)

// A Stranger has none of this machine's logins. It refuses a URL that they may not
// reach, and returns their own login for one that they may, if they have any.
type Stranger func(ctx context.Context, url string) (Server, error)

type strangerKey struct{}

// For returns a context in which remotes are reached as a stranger, and only over HTTP.
func For(ctx context.Context, s Stranger) context.Context {
	return context.WithValue(ctx, strangerKey{}, s)
}

// own makes this the login of the stranger of ctx, if there is one.
func (at Server) own(ctx context.Context) context.Context {
	admit, ok := ctx.Value(strangerKey{}).(Stranger)
	if !ok {
		return ctx
	}
	return For(ctx, func(ctx context.Context, url string) (Server, error) {
		_, err := admit(ctx, url)
		return at, err
	})
}

// estranged returns the runner by which the stranger of ctx, if any, does a fetch, a clone or a push.
func (r runner) estranged(ctx context.Context, args []string) (runner, error) {
	admit, ok := ctx.Value(strangerKey{}).(Stranger)
	if !ok {
		return r, nil
	}
	url := "origin"
	if i := slices.Index(args, "--"); i >= 0 {
		url = args[i+1]
	}
	if !IsURL(url) {
		url, _ = r.output(ctx, "config", "--get", "remote."+url+".url") // With none, it is refused next.
	}
	if !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://") {
		return r, hint.With(hint.Forbidden.Refusef("a tenant reaches repositories only over HTTP"), "Give an https:// URL, and store a token for its forge.")
	}
	own, err := admit(ctx, url)
	if err != nil {
		return r, err
	}
	settings := []string{"http.followRedirects=false", "credential.helper=", "core.hooksPath=" + os.DevNull}
	if own.Password != "" {
		settings = append(settings, own.header())
	}
	r.env = slices.DeleteFunc(slices.Clone(r.env), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return !slices.Contains(strings.Fields(`PATH LC_ALL GIT_DIR GIT_EXEC_PATH GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT
			GIT_SSL_CAINFO GIT_SSL_CAPATH SSL_CERT_FILE SSL_CERT_DIR HTTP_PROXY HTTPS_PROXY NO_PROXY`), name)
	})
	return r.with("HOME="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=https:http", "GIT_ASKPASS=true", parameters("", settings...)), nil
}
