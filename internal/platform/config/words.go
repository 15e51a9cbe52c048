package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// A parser checks a string, and returns it in its usual spelling. One for a
// value that may hold a secret never repeats it in an error.
type parser func(string) (string, error)

func setString(dst reflect.Value, s string, parse parser) error {
	s, err := parse(s)
	dst.SetString(s)
	return err
}

// parserOf returns the parser for a key's value, or for each of its items.
func (d *decoder) parserOf(key string) parser {
	switch {
	case d.verbatim:
		return func(s string) (string, error) { return s, nil }
	case d.inChannel:
		return d.channelParser(key)
	case d.inExecutor:
		return executorParser(key)
	case d.inServer:
		return mcpParser(key)
	case d.whole == reflect.TypeFor[Profile]():
		return profileParser(key)
	case d.whole == reflect.TypeFor[Agent]():
		return d.agentParser(key)
	default:
		return d.parser(key)
	}
}

// parser is parserOf for the settings.
func (l Layer) parser(key string) parser {
	switch key {
	case "model", "fallback_models", "judge_model", "judge_models", "strategist_model", "summary_model", "vision_model", "embedding_model":
		if l.Scope == Repository {
			return parseRepositoryModel
		}
		return ParseModel
	case "mode", "forbid_modes":
		return ParseMode
	case "executor":
		return ParseExecutorName
	case "level":
		return parseLevel
	case "api":
		return oneOf("api", APIs()...)
	case "thinking":
		return oneOf("thinking level", Efforts()...)
	case "base_url":
		return parseBaseURL
	case "issuer":
		return parseIssuer
	case "kind":
		return oneOf("kind", serviceKinds()...)
	case "api_key_env", "token_env", "secret_env", "client_secret_env", "env":
		return parseVariable
	case "name":
		return ParseAgentName
	case "driver":
		return oneOf("driver", BuiltinAgent, ACPDriver, ScriptDriver)
	case "tools":
		return oneOf("tool", Tools()...)
	case "timeout":
		return parseTimeout
	case "headers":
		return parseHeaderValue
	case "hosts", "preview_domain":
		return parseHost
	case "copy":
		return parseCopied
	case "merge":
		return parseGlob
	case "engine":
		return oneOf("search engine", "searxng", "brave", "provider")
	case "strategy":
		return oneOf("strategy", "merge", "squash", "rebase")
	case "on_restart":
		return oneOf("choice", "resume", "pause")
	case "agent", Planner, Worker, Reviewer, Tester:
		// A command as the agent would run unseen by trust.
		if l.Scope == Repository {
			return ParseAgentName
		}
		return func(s string) (string, error) { return s, nil }
	case "protect":
		return ParseProtect
	case "verify":
		return parseCheck
	default:
		return func(s string) (string, error) { return s, nil }
	}
}

// naming returns how the names in a section are spelled, and how they are
// folded to find duplicates.
func naming(section string) (spell parser, fold func(string) string) {
	switch section {
	case "providers":
		return parseProvider, strings.ToLower
	case "forges", "trackers", "channels":
		return parseServiceName, strings.ToLower
	case "executors":
		return ParseExecutorName, strings.ToLower
	case "headers":
		return parseHeaderName, strings.ToLower
	case mcpKey:
		return ParseMCPName, strings.ToLower
	case "env", "set", "set_with_key", "state", "key_needs":
		return parseVariable, strings.TrimSpace
	case "files", "signs":
		return parseOwnPath, strings.TrimSpace
	default:
		return parseModelID, strings.TrimSpace
	}
}

// Modes returns the permission modes, from the strictest to the loosest.
func Modes() []string { return []string{"plan", "ask", "edits", "sandboxed", "auto", "full"} }

// Efforts returns how hard a model can be told to think, from the least to the most.
func Efforts() []string { return []string{"off", "minimal", "low", "medium", "high", "max"} }

// ParseMode returns the mode that s names, in any letter case.
func ParseMode(s string) (string, error) { return oneOf("mode", Modes()...)(s) }

func parseLevel(s string) (string, error) {
	return oneOf("sandbox level", "bubblewrap", "landlock", "seatbelt", "none")(s)
}

// ParseModel checks a PROVIDER/MODEL name, and puts the provider in lower case.
func ParseModel(s string) (string, error) {
	provider, id, _ := strings.Cut(s, "/")
	provider, providerErr := parseProvider(provider)
	id, idErr := parseModelID(id)
	if providerErr != nil || idErr != nil {
		return "", hint.With(hint.Invalidf("%s is not PROVIDER/MODEL", quote(s)),
			"Put the provider first, as in compat/qwen3-coder: anthropic, openai, google, ollama, compat or one of your own.")
	}
	return provider + "/" + id, nil
}

// An unknownWord is none of its choices, which is also how a Schema learns those.
type unknownWord struct {
	error
	choices []string
}

func oneOf(noun string, choices ...string) parser {
	return func(s string) (string, error) {
		if word := strings.ToLower(s); slices.Contains(choices, word) {
			return word, nil
		}
		err := hint.Invalid(unknownWord{fmt.Errorf("unknown %s %s", noun, quote(s)), choices})
		if near := text.Nearest(s, choices); near != "" {
			return "", hint.With(err, "Did you mean %q?", near)
		}
		return "", hint.With(err, "Use one of %s.", strings.Join(choices, ", "))
	}
}

func parseProvider(s string) (string, error) {
	if !madeOf(s, letters+digits+"-_.") {
		return "", errors.New(`a provider's name is made of letters, digits, "-", "_" and "."`)
	}
	return strings.ToLower(s), nil
}

func parseServiceName(s string) (string, error) {
	if !madeOf(s, letters+digits+"-_.") {
		return "", errors.New(`a name is made of letters, digits, "-", "_" and "."`)
	}
	return strings.ToLower(s), nil
}

func parseModelID(s string) (string, error) {
	if s = strings.TrimSpace(s); s == "" || strings.ContainsFunc(s, unicode.IsControl) {
		return "", fmt.Errorf("%s is not a model's id", quote(s))
	}
	return s, nil
}

func parseHeaderName(s string) (string, error) {
	if !madeOf(s, letters+digits+"!#$%&'*+-.^_`|~") {
		return "", refuse("this is not a header's name", `Write each header as "Name: value".`)
	}
	return s, nil
}

func parseHeaderValue(s string) (string, error) {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return "", errors.New("a header's value must be one line of text")
	}
	return s, nil
}

func parseBaseURL(s string) (string, error) {
	if u, err := url.Parse(s); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", refuse("this is not an HTTP address", "Write it in full, starting with http:// or https://.")
	}
	return s, nil
}

// parseIssuer changes nothing, since a provider's tokens must name it exactly.
func parseIssuer(s string) (string, error) {
	if strings.Contains(s, "/.well-known/") {
		return "", refuse("this is the address of the provider's description", `Give the "issuer" that it names: as a rule, all before /.well-known.`)
	}
	return parseBaseURL(s)
}

// parseTimeout checks a time that is kept as it was written.
func parseTimeout(s string) (string, error) {
	_, err := ParseDuration(s)
	return strings.ToLower(s), err
}

func parseHost(s string) (string, error) {
	if ip, err := netip.ParseAddr(strings.Trim(s, "[]")); err == nil {
		return ip.String(), nil
	}
	if !madeOf(s, letters+digits+"-_.") {
		return "", refuse("this is not a host's name", "Give the name alone, such as reeve.example.com: no scheme, port, path or wildcard.")
	}
	return strings.ToLower(s), nil
}

func parseVariable(s string) (string, error) {
	if !madeOf(s, letters+digits+"_") || madeOf(s[:1], digits) {
		return "", refuse("this is not the name of an environment variable",
			`Give the name alone, such as MY_KEY: no "$", and never the key itself.`)
	}
	return s, nil
}

func parseCopied(s string) (string, error) {
	if !filepath.IsLocal(s) || strings.HasPrefix(s, "~/") {
		return "", hint.With(fmt.Errorf("%s is not inside the repository", quote(s)), "Give a path from the repository's root.")
	}
	return parseGlob(s)
}

func parseGlob(s string) (string, error) {
	if err := fspath.CheckGlob(s); err != nil {
		return "", err
	}
	if !doublestar.ValidatePattern(s) {
		return "", fmt.Errorf("%s is not a valid glob", quote(s))
	}
	return s, nil
}

func parseCheck(s string) (string, error) {
	if s == "" {
		return "", refuse("an empty command would always pass", "Give a command, or remove it.")
	}
	return s, nil
}

func madeOf(s, alphabet string) bool { return s != "" && strings.Trim(s, alphabet) == "" }

// APIs lists the wire formats of models. Each is also a provider's name.
func APIs() []string { return []string{"anthropic", "openai", "google", "ollama", "compat"} }
