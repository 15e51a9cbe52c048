package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/model/wire"
)

// A maker's conventions are those of its own SDK. They hold only for the
// provider that has the maker's name.
type maker struct {
	url string
	// The first of these variables that is set wins.
	urlVars, keyVars []string
}

func makerOf(name string) maker {
	switch name {
	case "anthropic":
		return maker{"https://api.anthropic.com", []string{"ANTHROPIC_BASE_URL"}, []string{"ANTHROPIC_API_KEY"}}
	case "openai":
		return maker{"https://api.openai.com/v1", []string{"OPENAI_BASE_URL"}, []string{"OPENAI_API_KEY"}}
	case "google":
		return maker{
			"https://generativelanguage.googleapis.com",
			[]string{"GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"}, []string{"GOOGLE_API_KEY", "GEMINI_API_KEY"},
		}
	case "ollama":
		return maker{url: "http://127.0.0.1:11434", urlVars: []string{"OLLAMA_HOST"}}
	default:
		return maker{}
	}
}

// A place is a provider's server, with what may be sent to it.
type place struct {
	provider, api string
	server        *wire.Server
	secrets       []string
	keyAdvice     string
}

func (o opener) apiOf(provider string) string {
	if slices.Contains(config.APIs(), provider) {
		return cmp.Or(o.providers[provider].API, provider)
	}
	return cmp.Or(o.providers[provider].API, "compat")
}

// lent returns the opener that knows a provider's key and address.
func (o opener) lent(provider string) opener {
	if lender := o.providers[provider].Lender; lender != nil {
		o.getenv = lender
	}
	return o
}

// locate finds the provider's server. moved is its --base-url, if it has one.
func (o opener) locate(provider, moved string, headers map[string]string) (place, error) {
	p := place{provider: provider, api: o.apiOf(provider)}
	if !slices.Contains(config.APIs(), p.api) {
		return p, fmt.Errorf("providers.%s.api is %q, and must be one of %s", provider, p.api, strings.Join(config.APIs(), ", "))
	}
	if o = o.lent(provider); o.providers[provider].Lender != nil && moved != "" {
		return p, hint.With(fmt.Errorf("%s is lent by the server, so its base URL is fixed", provider), "Leave out --base-url.")
	}
	urls, err := o.urls(provider, moved)
	if err != nil {
		return p, err
	}
	header, err := o.credentials(&p, urls, headers)
	p.server = wire.NewServer(urls.target(), header)
	return p, err
}

// baseURLs holds a provider's base URL from each source. Nil is unset.
type baseURLs struct {
	standard, configured, exported, flagged *url.URL
}

func (u baseURLs) target() *url.URL { return cmp.Or(u.flagged, u.exported, u.configured, u.standard) }

func (o opener) urls(provider, moved string) (baseURLs, error) {
	maker := makerOf(provider)
	variable, exported := o.firstSet(maker.urlVars)
	if variable == "OLLAMA_HOST" {
		exported = ollamaURL(exported)
	}
	var u baseURLs
	var errs [4]error
	u.standard, errs[0] = parseURL(provider, maker.url)
	u.configured, errs[1] = parseURL("providers."+provider+".base_url", o.providers[provider].BaseURL)
	u.exported, errs[2] = parseURL(variable, exported)
	u.flagged, errs[3] = parseURL("--base-url", moved)
	if err := cmp.Or(errs[:]...); err != nil {
		return u, err
	}
	if u.target() == nil {
		return u, hint.With(fmt.Errorf("the provider %s has no base URL", provider),
			"Pass --base-url http://127.0.0.1:8080/v1, or set providers.%s.base_url in config.yaml.", provider)
	}
	return u, nil
}

// BaseURL returns where a provider is served, by the settings, its maker's variable or its default.
func BaseURL(provider string, providers map[string]config.Provider, getenv func(string) string) (*url.URL, error) {
	urls, err := opener{providers: providers, getenv: getenv}.urls(provider, "")
	return urls.target(), err
}

func (o opener) firstSet(variables []string) (name, value string) {
	for _, name := range variables {
		if value := strings.TrimSpace(o.getenv(name)); value != "" {
			return name, value
		}
	}
	return "", ""
}

// parseURL never quotes raw, which may hold a password.
func parseURL(source, raw string) (*url.URL, error) {
	if raw == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, hint.With(errors.New(source+" is not an http or https URL"), "For example: http://127.0.0.1:8080/v1.")
	}
	if u.User != nil {
		return nil, hint.With(errors.New(source+" holds a user name or password"),
			"Name the key's variable in api_key_env, or send it in headers, in config.yaml.")
	}
	return u, nil
}

// ollamaURL reads OLLAMA_HOST as Ollama does: scheme and port are optional.
func ollamaURL(host string) string {
	host = strings.Trim(host, `"'`)
	if strings.Contains(host, "://") || strings.Contains(host, "@") {
		return host
	}
	host, path, _ := strings.Cut(host, "/")
	name, port, err := net.SplitHostPort(host)
	if err != nil {
		name, port = strings.Trim(host, "[]"), "11434"
	}
	if ip, err := netip.ParseAddr(name); name == "" || err == nil && ip.IsUnspecified() {
		name = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(name, port) + "/" + path
}

func sameURL(a, b *url.URL) bool {
	spell := func(u *url.URL) string {
		port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
		return fmt.Sprint(u.Scheme, "://", strings.ToLower(u.Hostname()), ":", port, strings.TrimRight(u.Path, "/"), "?", u.RawQuery)
	}
	return a != nil && b != nil && spell(a) == spell(b)
}

func isLoopback(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return err == nil && ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}
