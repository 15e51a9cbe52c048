package config

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Service is a forge or a tracker. No repository can set one.
type Service struct {
	// Kind defaults to the service's name.
	Kind    string `yaml:"kind"`
	BaseURL string `yaml:"base_url"`
	// TokenEnv and SecretEnv name variables, or stored secrets: the token, and what signs its webhooks.
	TokenEnv  string `yaml:"token_env"`
	SecretEnv string `yaml:"secret_env"`
	// User is the email that a token of Jira Cloud belongs to.
	User string `yaml:"user"`
	// Allow names who may start and steer work. With none, at a forge that is all who may push.
	Allow []string `yaml:"allow"`
	// Merge has globs of the repositories whose pull requests are merged once green and approved.
	Merge    []string      `yaml:"merge"`
	Strategy string        `yaml:"strategy"`
	Poll     time.Duration `yaml:"poll"`
}

// Services returns the forges and the trackers by name, with their defaults. The public
// GitHub and GitLab are there unless their names are taken.
func (s Settings) Services() map[string]Service {
	all := map[string]Service{"github": {}, "gitlab": {}}
	maps.Copy(all, s.Trackers)
	maps.Copy(all, s.Forges)
	for name, service := range all {
		if service.Kind = cmp.Or(service.Kind, name); service.Kind == "forgejo" {
			service.Kind = "gitea"
		}
		service.Poll, service.Strategy = max(cmp.Or(service.Poll, time.Minute), time.Second), cmp.Or(service.Strategy, "merge")
		all[name] = service
	}
	return all
}

// TokenVariables names where its token is looked for, in order.
func (s Service) TokenVariables() []string {
	switch {
	case s.TokenEnv != "":
		return []string{s.TokenEnv}
	// A token for the public service must not go to another host.
	case s.BaseURL != "" && (s.Kind == "github" || s.Kind == "gitlab"):
		return nil
	}
	return map[string][]string{
		"github": {"GH_TOKEN", "GITHUB_TOKEN"}, "gitlab": {"GITLAB_TOKEN"}, "gitea": {"GITEA_TOKEN"},
		"jira": {"JIRA_API_TOKEN"}, "linear": {"LINEAR_API_KEY"}, "sentry": {"SENTRY_AUTH_TOKEN"},
	}[s.Kind]
}

// Credentials names the variables that are for Reeve's own dealings with other services,
// and so for no command.
func (s Settings) Credentials() (names []string) {
	for _, service := range s.Services() {
		names = append(append(names, service.TokenVariables()...), service.SecretEnv)
	}
	for name := range s.Channels {
		c, _ := s.Channel(name)
		names = append(names, c.TokenEnv, c.AppTokenEnv, c.SecretEnv)
	}
	return slices.DeleteFunc(append(names, s.Server.OIDC.ClientSecretEnv), func(name string) bool { return name == "" })
}

func serviceKinds() []string {
	return []string{"github", "gitlab", "gitea", "forgejo", "jira", "linear", "sentry"}
}
