package cell

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/agent/profile"
	"reeve/internal/guard/secret"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
)

// An environment is variables by name.
type environment map[string]string

func (e environment) list() []string {
	env := make([]string, 0, len(e)) // To a sandbox, nil would mean all of Reeve's.
	for _, name := range slices.Sorted(maps.Keys(e)) {
		env = append(env, name+"="+e[name])
	}
	return env
}

// isBasic reports the variables that any agent gets: those without which its commands
// would find no tools, no certificates or no mirror.
func isBasic(name string) bool {
	const names = ` REEVE_TASK REEVE_PORT REEVE_PORT_COUNT PATH HOME USER LOGNAME SHELL TZ LANG LANGUAGE TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
		SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO
		GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM
		GOROOT GOPATH GOBIN GOCACHE GOMODCACHE GOENV GOFLAGS GOPROXY GOSUMDB GONOSUMDB GONOPROXY GOPRIVATE GOTOOLCHAIN CGO_ENABLED
		CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS JAVA_HOME DOTNET_ROOT ANDROID_HOME GEM_HOME GEM_PATH RBENV_ROOT
		NVM_DIR VOLTA_HOME PNPM_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR NPM_CONFIG_REGISTRY npm_config_registry NPM_CONFIG_CACHE
		npm_config_cache NPM_CONFIG_USERCONFIG VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYTHONPATH PIP_INDEX_URL PIP_CACHE_DIR PIP_CERT
		UV_INDEX_URL UV_DEFAULT_INDEX UV_CACHE_DIR CC CXX CFLAGS CXXFLAGS LDFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH SDKROOT DEVELOPER_DIR`
	return strings.HasPrefix(name, "LC_") || slices.Contains(strings.Fields(names), name)
}

func isProxy(name string) bool {
	return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}, strings.ToUpper(name))
}

// environment returns the agent's variables, given those of commands and its private home.
func (s Spec) environment(ofCommands []string, home string) environment {
	env := environment{}
	// In full mode commands get secrets, and an ACP agent still does not.
	harmless, _ := secret.Environment(ofCommands, nil, nil)
	for _, variable := range ofCommands {
		name, value, _ := strings.Cut(variable, "=")
		if s.Agent.Driver == config.ScriptDriver || slices.Contains(s.Shared, name) || isProxy(name) || isBasic(name) && slices.Contains(harmless, variable) {
			env[name] = value
		}
	}
	given, withheld := s.keys()
	for _, name := range withheld {
		delete(env, name)
	}
	for _, name := range slices.Concat(s.Profile.Env, s.Profile.Login.Env, s.Agent.Env, given) {
		if value := s.Getenv(name); value != "" {
			env[name] = value
		}
	}
	if path := s.Path(); path != "" {
		env["PATH"] = path
	}
	for name, dir := range s.state() {
		env[name] = filepath.Join(home, dir)
	}
	known := maps.Clone(env)
	known["AGENT_HOME"], known["AGENT_COMMAND"] = home, s.Agent.Command
	if env.set(s.Profile.Set, known); len(given) > 0 {
		env.set(s.Profile.SetWithKey, known)
	}
	return env
}

// set leaves out a variable that is made from one with no value.
func (e environment) set(templates map[string]string, known environment) {
	for name, template := range templates {
		if value, whole := known.fill(template); whole {
			e[name] = value
		}
	}
}

// fill replaces each ${NAME}, and reports whether all had values.
func (e environment) fill(template string) (filled string, whole bool) {
	for {
		before, rest, opened := strings.Cut(template, "${")
		name, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return filled + template, true
		}
		if e[name] == "" {
			return "", false
		}
		filled, template = filled+before+e[name], after
	}
}

// keys parts the profile's keys that the person has set. One that would take the place
// of a login is withheld, unless they have asked for that.
func (s Spec) keys() (given, withheld []string) {
	signedIn := s.SignedIn()
	for _, name := range s.Profile.Keys {
		switch {
		case s.Getenv(name) == "":
		case s.Profile.KeyNeeds[name] != "" && s.Getenv(s.Profile.KeyNeeds[name]) == "" && !s.optsIn(name):
		case signedIn && !s.optsIn(name):
			withheld = append(withheld, name)
		default:
			given = append(given, name)
		}
	}
	return given, withheld
}

// Keys names the keys that the agent is given.
func (s Spec) Keys() []string {
	given, _ := s.keys()
	return given
}

func (s Spec) optsIn(key string) bool {
	return slices.Contains(s.Agent.Env, key) || slices.Contains(s.Profile.Env, key)
}

// secrets returns the values to mask: the login, and all that are passed by name but for
// the plain settings of a built-in profile, paths, and addresses with no password.
func (s Spec) secrets() (values []string) {
	builtin, _ := profile.Set{}.Find(s.Profile.Name)
	for _, name := range slices.Concat(s.Profile.Keys, s.Profile.Login.Env, s.Profile.Env, s.Agent.Env) {
		value := s.Getenv(name)
		if u, err := url.Parse(value); err == nil && u.Host != "" && isAddress(name) {
			value, _ = u.User.Password()
		} else if slices.Contains(builtin.Env, name) || filepath.IsAbs(value) && fspath.Exists(value) || strings.HasSuffix(name, "_MODEL") {
			continue
		}
		if value != "" {
			values = append(values, value)
		}
	}
	for _, path := range s.Profile.Login.Paths {
		login, _ := readBounded(os.OpenFile, s.own(path)) // Sharing reports it.
		values = append(values, tokens(object(login))...)
	}
	for _, setting := range s.Profile.Settings {
		from, _, _ := strings.Cut(setting, " -> ")
		data, _ := readBounded(os.OpenFile, s.own(from)) // A folder holds prompts and commands.
		_, keys := secret.Environment(secret.Assignments(data, object(data)), nil, nil)
		values = append(values, keys...)
	}
	return values
}
