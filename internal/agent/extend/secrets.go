package extend

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// minWithheld is the length under which a value, such as 1 or true, turns up
// everywhere by chance.
const minWithheld = 6

// Secrets lists the servers' values that look like keys, to be masked wherever
// else they turn up.
func Secrets(servers ...Server) (values []string) {
	for _, s := range servers {
		values = append(values, s.Secrets()...)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// WithSecret returns the server with one more of its values marked as a secret.
func (s Server) WithSecret(value string) Server {
	s.secrets = append(slices.Clip(s.secrets), value)
	return s
}

// Secrets lists those of one server.
func (s Server) Secrets() []string {
	var entries []string
	for name, value := range s.Env {
		entries = append(entries, name+"="+value)
	}
	for _, value := range s.Headers {
		entries = append(entries, "TOKEN="+credential(value))
	}
	for _, value := range s.secrets {
		entries = append(entries, "TOKEN="+value)
	}
	if len(entries) == 0 {
		return nil
	}
	_, values := secret.Environment(entries, nil, nil)
	return values
}

// HasSecrets reports whether the server is given anything that may be one.
func (s Server) HasSecrets() bool { return len(s.withheld()) > 0 }

// secretsOf finds the values that a definition itself marks as secret, by their names or places.
func secretsOf(d config.MCPServer, getenv func(string) string) (values []string) {
	taken := config.MCPServer{Env: map[string]string{}}
	for _, name := range d.Takes {
		taken.Env[name] = getenv(name)
	}
	for _, s := range []config.MCPServer{d, taken} {
		for name, shown := range s.Shown().Env {
			if shown != s.Env[name] {
				values = append(values, s.Env[name])
			}
		}
	}
	for i, shown := range d.Shown().Args {
		if option, value, _ := strings.Cut(d.Args[i], "="); shown != d.Args[i] && strings.HasPrefix(option, "-") {
			values = append(values, value)
		} else if shown != d.Args[i] {
			values = append(values, d.Args[i])
		}
	}
	for _, value := range d.Headers {
		if credential(value) != value {
			values = append(values, credential(value))
		}
	}
	return append(values, d.OAuth.Secrets()...)
}

// withheld lists what is hidden in all that a server says. Any value of an editor's server
// may be a secret. One that names a file is left, since answers about files are of no use
// without it.
func (s Server) withheld() []string {
	values := slices.Concat(s.secrets, s.Secrets())
	if s.FromEditor() {
		for _, value := range s.Env {
			values = append(values, value)
		}
		for _, value := range s.Headers {
			values = append(values, credential(value))
		}
	}
	if u, err := url.Parse(s.URL); err == nil {
		password, _ := u.User.Password()
		values = append(values, u.RawQuery, password)
	}
	return slices.DeleteFunc(values, func(value string) bool {
		return len(value) < minWithheld || filepath.IsAbs(value) && fspath.Exists(value)
	})
}

// A withholder hides values, the longest first.
type withholder struct {
	guard  sync.Mutex
	values []string
}

func (w *withholder) learn(values ...string) {
	w.guard.Lock()
	defer w.guard.Unlock()
	w.values = slices.DeleteFunc(append(w.values, values...), func(value string) bool { return len(value) < minWithheld })
	slices.SortFunc(w.values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	w.values = slices.Compact(w.values)
}

func (w *withholder) withhold(s string) string {
	w.guard.Lock()
	defer w.guard.Unlock()
	for _, value := range w.values {
		s = strings.ReplaceAll(s, value, "[withheld]")
	}
	return s
}

// safe returns an error like err that shows nothing withheld.
func (w *withholder) safe(err error) error {
	if err == nil {
		return nil
	}
	// The layers that it has come through say nothing that helps.
	if refusal, ok := errors.AsType[signInError](err); ok {
		err = refusal.error
	}
	if w.withhold(err.Error()) == err.Error() {
		return err
	}
	return hint.With(errors.New(w.withhold(err.Error())), "%s", hint.Of(err))
}

// explain words an error with its advice.
func (w *withholder) explain(err error) string {
	if err = w.safe(err); hint.Of(err) != "" {
		return err.Error() + ". " + hint.Of(err)
	}
	return err.Error()
}
