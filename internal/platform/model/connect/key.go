package connect

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"reeve/internal/platform/config"
	"reeve/internal/platform/hint"
)

// shortestSecret keeps a placeholder key, such as "x", from being struck out of
// every word of an error.
const shortestSecret = 6

// KeyVariables lists, in order, each environment variable that may hold a key.
func KeyVariables(providers map[string]config.Provider) []string {
	names := []string{"ANTHROPIC_AUTH_TOKEN"}
	for _, api := range config.APIs() {
		names = append(names, makerOf(api).keyVars...)
	}
	note := func(headers map[string]string) {
		for _, value := range headers {
			expand(value, func(name string) string { names = append(names, name); return "" })
		}
	}
	for _, p := range providers {
		names = append(names, p.APIKeyEnv)
		note(p.Headers)
		for _, m := range p.Models {
			note(m.Headers)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// KeyVariable names the variable that a provider's key is usually given in, or
// is "" if the provider takes none.
func KeyVariable(provider string, providers map[string]config.Provider) string {
	if usual := makerOf(provider).keyVars; len(usual) > 0 {
		return cmp.Or(providers[provider].APIKeyEnv, usual[len(usual)-1])
	}
	return providers[provider].APIKeyEnv
}

// allow reports whether what was set for the URL bound may go to the target. If
// it was set for none, it goes to the maker, or to the person's own machine.
func (u baseURLs) allow(bound *url.URL) bool {
	if bound != nil {
		return sameURL(bound, u.target())
	}
	return sameURL(u.standard, u.target()) || u.flagged != nil && isLoopback(u.flagged)
}

// credentials returns the headers that may go to the target, and notes in p
// their secrets and what to do if they are refused.
func (o opener) credentials(p *place, urls baseURLs, configured map[string]string) (http.Header, error) {
	header := http.Header{}
	if p.api == "anthropic" {
		header.Set("Anthropic-Version", "2023-06-01")
	}
	ownURL := cmp.Or(urls.configured, urls.exported)
	if !urls.allow(ownURL) {
		configured = nil
	}
	variables, bound := makerOf(p.provider).keyVars, cmp.Or(urls.exported, urls.configured)
	named := o.providers[p.provider].APIKeyEnv
	if named != "" {
		variables, bound = []string{named}, ownURL
	}
	variable, key := o.firstSet(variables)
	switch {
	case !urls.allow(bound) && (key != "" || len(o.providers[p.provider].Headers) > 0):
		p.keyAdvice = fmt.Sprintf("%s was not sent to %s, since it was set for another URL. "+
			"To pair them, set providers.%s.base_url and api_key_env in config.yaml.",
			cmp.Or(variable, "The configured header"), urls.target().Host, p.provider)
	case strings.ContainsFunc(key, unicode.IsControl):
		return nil, fmt.Errorf("%s holds a line break or another control character", variable)
	case key != "":
		setKey(header, p.api, key)
		p.keep(key)
		p.keyAdvice = fmt.Sprintf("Check the key in %s.", variable)
	case named != "" && urls.allow(bound):
		return nil, hint.With(fmt.Errorf("%s is not set", named), "providers.%s.api_key_env names it as the key. Export it.", p.provider)
	case len(variables) > 0 && len(configured) == 0 && sameURL(urls.standard, urls.target()):
		return nil, hint.With(fmt.Errorf("the provider %s needs a key", p.provider), "Export %s.", variables[len(variables)-1])
	default:
		p.keyAdvice = fmt.Sprintf("No key was sent. Set providers.%s.base_url and api_key_env in config.yaml.", p.provider)
	}
	return header, o.addHeaders(p, header, configured)
}

func setKey(header http.Header, api, key string) {
	switch api {
	case "anthropic":
		header.Set("X-Api-Key", key)
	case "google":
		header.Set("X-Goog-Api-Key", key)
	default:
		header.Set("Authorization", "Bearer "+key)
	}
}

func (o opener) addHeaders(p *place, header http.Header, configured map[string]string) error {
	for name, value := range configured {
		var unset string
		value = expand(value, func(variable string) string {
			_, secret := o.firstSet([]string{variable})
			if secret == "" {
				unset = variable
			}
			p.keep(secret)
			return secret
		})
		if unset != "" {
			return hint.With(fmt.Errorf("%s is not set", unset), "The header %s of providers.%s needs it. Export it.", name, p.provider)
		}
		if name == "" || strings.ContainsAny(name, " :") || strings.ContainsFunc(name+value, unicode.IsControl) {
			return fmt.Errorf("the header %q of providers.%s holds a character that a header can't", name, p.provider)
		}
		header.Set(name, value)
		for _, word := range []string{"auth", "key", "token", "secret", "cookie"} {
			if strings.Contains(strings.ToLower(name), word) {
				p.keep(value[strings.LastIndexByte(value, ' ')+1:])
			}
		}
	}
	return nil
}

func (p *place) keep(secret string) {
	if len(secret) >= shortestSecret {
		p.secrets = append(p.secrets, secret)
	}
}

// expand replaces each ${NAME}. A bare $ stands for itself.
func expand(s string, value func(name string) string) string {
	before, rest, _ := strings.Cut(s, "${")
	name, after, closed := strings.Cut(rest, "}")
	if !closed {
		return s
	}
	return before + value(name) + expand(after, value)
}
