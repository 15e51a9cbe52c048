package secret

import (
	"net/url"
	"slices"
	"strings"
)

// Environment returns what commands get of environ, and the values to mask.
// keyNames, Reeve's own secrets and a collector's headers are always withheld. So is a variable that looks
// secret by name or value, or leads to a host's socket, unless pass names it.
func Environment(environ, keyNames, pass []string) (env, values []string) {
	env = make([]string, 0, len(environ)) // To exec, nil would mean all of them.
	byShape := newMasker(nil, nil)
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if name == "REEVE_TOKEN" || name == "REEVE_DATABASE_URL" || name == KeyVariable || slices.Contains(keyNames, name) {
			if value != "" {
				values = append(values, value)
			}
			continue
		}
		if strings.HasPrefix(name, "OTEL_EXPORTER_OTLP_") && strings.HasSuffix(name, "_HEADERS") {
			values = append(values, tokensInHeaders(value)...)
			continue
		}
		named, password := isSecretName(name), passwordIn(name, value)
		withheld := named || password != "" || leadsToHost(name)
		for span := range byShape.Find(value) {
			withheld = true
			if found := value[span.Start:span.End]; LooksLikeToken(found) {
				values = append(values, found)
			}
		}
		if named && LooksLikeToken(value) {
			values = append(values, value)
		}
		if LooksLikeToken(password) {
			values = append(values, password)
		}
		if !withheld || slices.Contains(pass, name) {
			env = append(env, variable)
		}
	}
	slices.Sort(values)
	return env, slices.Compact(values)
}

// tokensInHeaders finds the keys in a collector's list of name=value pairs.
func tokensInHeaders(list string) (tokens []string) {
	for pair := range strings.SplitSeq(list, ",") {
		_, value, _ := strings.Cut(strings.ReplaceAll(pair, "%20", " "), "=")
		tokens = append(tokens, slices.DeleteFunc(strings.Fields(value), func(word string) bool { return !LooksLikeToken(word) })...)
	}
	return tokens
}

func isSecretName(name string) bool {
	// These name a setting. Git fails if one of the numbered ones is missing.
	if name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	for word := range strings.FieldsFuncSeq(strings.ToUpper(name), func(r rune) bool { return r < 'A' || r > 'Z' }) {
		switch word {
		case "KEY", "KEYS", "APIKEY", "TOKEN", "AUTHTOKEN", "SECRET", "SECRETS", "PASSWORD", "PGPASSWORD", "PASSWD", "PASS", "SSHPASS",
			"PASSPHRASE", "PWD", "CREDENTIAL", "CREDENTIALS", "CREDS", "AUTH", "AUTHORIZATION", "PAT", "COOKIE", "DSN":
			return true
		}
	}
	return false
}

func leadsToHost(name string) bool {
	switch name {
	case "SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_ASKPASS", "GIT_ASKPASS", "SUDO_ASKPASS", "GPG_AGENT_INFO", "GNOME_KEYRING_CONTROL",
		"DOCKER_HOST", "CONTAINER_HOST", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "SESSION_MANAGER", "TMUX", "STY", "NVIM",
		"KITTY_LISTEN_ON", "WEZTERM_UNIX_SOCKET", "SWAYSOCK", "I3SOCK", "VSCODE_IPC_HOOK", "VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE":
		return true
	}
	return strings.HasPrefix(name, "DBUS_")
}

// passwordIn returns the password of a value that is a URL.
func passwordIn(name, value string) string {
	if strings.HasSuffix(strings.ToUpper(name), "_PROXY") && !strings.Contains(value, "://") {
		value = "http://" + value
	}
	u, err := url.Parse(value)
	if err != nil {
		return ""
	}
	password, _ := u.User.Password()
	return password
}

// LooksLikeToken reports a value that is unlikely to occur with another
// meaning, as a word, a number or a path would.
func LooksLikeToken(value string) bool {
	isPath := strings.HasPrefix(value, "/") && (len(value) < 32 || strings.ContainsAny(value, "._-")) ||
		strings.HasPrefix(value, "~/") || strings.HasPrefix(value, "./")
	if len(value) < minKnown || isPath || strings.Contains(value, "://") {
		return false
	}
	lower, upper := value != strings.ToUpper(value), value != strings.ToLower(value)
	return (lower || upper) && strings.ContainsAny(value, "0123456789") || lower && upper && len(value) >= 16 || len(value) >= 32
}
