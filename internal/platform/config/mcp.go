package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"reeve/internal/platform/hint"
)

const (
	// MaxMCPServers is how many servers one file may define.
	MaxMCPServers = 32
	maxServerName = 40
	mcpKey        = "mcp_servers"
)

// An MCPServer is reached by its Command, on stdio, or at its URL. Its texts may hold
// ${NAME} and ${NAME:-default}.
type MCPServer struct {
	Command string            `yaml:"command" json:"command,omitempty"`
	Args    []string          `yaml:"args" json:"args,omitempty"`
	Env     map[string]string `yaml:"env" json:"env,omitempty"`
	URL     string            `yaml:"url" json:"url,omitempty"`
	Headers map[string]string `yaml:"headers" json:"headers,omitempty"`
	OAuth   MCPOAuth          `yaml:"oauth" json:"oauth,omitzero"`
	// Timeout bounds one call.
	Timeout time.Duration `yaml:"timeout" json:"-"`
	// Unconfined runs the command outside the sandbox.
	Unconfined bool `yaml:"unconfined" json:"unconfined,omitempty"`
	// ShareSecrets lets other makers' agents have the server although it is given secrets.
	ShareSecrets bool `yaml:"share_secrets" json:"share_secrets,omitempty"`
	Disabled     bool `yaml:"disabled" json:"disabled,omitempty"`

	Name  string `yaml:"-" json:"name,omitempty"`
	Scope Scope  `yaml:"-" json:"scope,omitempty"`
	File  string `yaml:"-" json:"file,omitempty"`
	// Takes names the variables in its texts.
	Takes []string `yaml:"-" json:"takes,omitempty"`
	// Problem says why it can't be used.
	Problem string `yaml:"-" json:"problem,omitempty"`
	// Digest changes whenever the definition does.
	Digest string `yaml:"-" json:"digest,omitempty"`
}

// MCPOAuth is for a server at which Reeve can't register by itself.
type MCPOAuth struct {
	// ClientID may be the HTTPS address of a client metadata document.
	ClientID     string `yaml:"client_id" json:"client_id,omitempty"`
	ClientSecret string `yaml:"client_secret" json:"client_secret,omitempty"`
	CallbackPort int    `yaml:"callback_port" json:"callback_port,omitempty"`
	// Scopes are asked for in place of those that the server names.
	Scopes []string `yaml:"scopes" json:"scopes,omitempty"`

	// Grant, if set, is how Reeve gets tokens with no person, from Issuer and nowhere else.
	Grant  string `yaml:"grant" json:"grant,omitempty"`
	Issuer string `yaml:"issuer" json:"issuer,omitempty"`
	// PrivateKey is PEM, and takes the place of ClientSecret.
	PrivateKey string `yaml:"private_key" json:"private_key,omitempty"`
	// IDToken is exchanged at the identity provider that has issued it.
	IDToken         string `yaml:"id_token" json:"id_token,omitempty"`
	IDPTokenURL     string `yaml:"idp_token_url" json:"idp_token_url,omitempty"`
	IDPClientID     string `yaml:"idp_client_id" json:"idp_client_id,omitempty"`
	IDPClientSecret string `yaml:"idp_client_secret" json:"idp_client_secret,omitempty"`
}

// The grants that need no person.
const (
	ClientCredentials = "client_credentials"
	TokenExchange     = "token_exchange"
)

// Secrets returns those of its values that are.
func (o MCPOAuth) Secrets() []string {
	return []string{o.ClientSecret, o.PrivateKey, o.IDToken, o.IDPClientSecret}
}

func (o MCPOAuth) check() error {
	exchange := []string{o.IDToken, o.IDPTokenURL, o.IDPClientID}
	switch {
	case o.CallbackPort < 0 || o.CallbackPort > 65535:
		return errors.New("its callback port must be from 1 to 65535")
	case o.Grant != TokenExchange && cmp.Or(exchange...)+o.IDPClientSecret != "":
		return refuse("id_token and the idp keys are for the grant "+TokenExchange, "Set that as oauth.grant, or remove them.")
	case o.Grant == "" && o.Issuer+o.PrivateKey != "":
		return refuse("issuer and private_key are for a grant with no person", "Set oauth.grant, or remove them.")
	case o.Grant == "":
	case o.Grant != ClientCredentials && o.Grant != TokenExchange:
		return refuse("there is no grant "+quote(o.Grant), "Use "+ClientCredentials+" or "+TokenExchange+". To sign in by browser, leave it out.")
	case o.ClientID == "" || (o.ClientSecret == "") == (o.PrivateKey == ""):
		return refuse("a grant needs a client", "Give client_id, and either client_secret or private_key.")
	case o.Grant == TokenExchange && slices.Contains(exchange, ""):
		return refuse(TokenExchange+" needs an identity", "Give id_token, idp_token_url and idp_client_id.")
	}
	return nil
}

var variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`) })

// rewritten returns a copy in which each text has gone through change, with its key.
func (s MCPServer) rewritten(change func(key, text string) string) MCPServer {
	s.Command, s.URL = change("command", s.Command), change("url", s.URL)
	o := &s.OAuth
	for _, plain := range []*string{&o.ClientID, &o.Issuer, &o.IDPTokenURL, &o.IDPClientID} {
		*plain = change("client_id", *plain)
	}
	for _, secret := range []*string{&o.ClientSecret, &o.PrivateKey, &o.IDToken, &o.IDPClientSecret} {
		*secret = change("client_secret", *secret)
	}
	s.Args, s.Env, s.Headers = slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	before := ""
	for i, arg := range s.Args {
		// An option names the value that follows it.
		if s.Args[i], before = change(before, arg), ""; strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			before = arg
		}
	}
	for name, value := range s.Env {
		s.Env[name] = change(name, value)
	}
	for name, value := range s.Headers {
		s.Headers[name] = change("authorization", value)
	}
	return s
}

// Expand fills in the variables. One that is unset and has no default is an error.
func (s MCPServer) Expand(getenv func(string) string) (_ MCPServer, err error) {
	if s.Problem != "" {
		return s, hint.Invalidf("%s", s.Problem)
	}
	expanded := s.rewritten(func(_, text string) string {
		return variable().ReplaceAllStringFunc(text, func(use string) string {
			name, fallback, hasDefault := strings.Cut(use[2:len(use)-1], ":-")
			if value := getenv(name); value != "" {
				return value
			} else if !hasDefault {
				err = hint.With(hint.Invalidf("%s is not set", name), "Export it, or store it with: reeve secret set %s", name)
			}
			return fallback
		})
	})
	if err == nil && s.URL != "" {
		_, err = parseBaseURL(expanded.URL)
	}
	return expanded, err
}

// Shown returns the server without what may be a secret. A variable's name is none.
func (s MCPServer) Shown() MCPServer {
	return s.rewritten(func(key, text string) string {
		option, value, assigns := strings.Cut(text, "=")
		literal := strings.Fields(variable().ReplaceAllString(text, "$2"))
		switch {
		case len(literal) == 0, len(literal) == 1 && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(literal[0])):
			return text
		case namesSecret(key):
			return hidden
		case strings.ContainsAny(text, " \t\n"):
			return text
		case assigns && strings.HasPrefix(option, "-") && namesSecret(option) && !strings.HasPrefix(value, "${"):
			return option + "=" + hidden
		case strings.Contains(text, "://") && strings.ContainsAny(text, "@?") && BareURL(text) != "":
			return BareURL(text)
		}
		return text
	})
}

func namesSecret(name string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' }), func(word string) bool {
		return isSecret(word) || slices.Contains([]string{"authorization", "auth", "pass", "pat", "credentials", "cookie", "dsn"}, word)
	})
}

// check refuses keys that don't go together.
func (s MCPServer) check() error {
	switch {
	case s.Command == "" && s.URL == "" && !s.Disabled:
		return refuse("it has neither a command nor a url", "Give the one by which it is reached.")
	case s.URL != "" && (s.Command != "" || len(s.Args)+len(s.Env) > 0 || s.Unconfined):
		return refuse("a server with a url takes no command, args, env or unconfined", "Remove those, or the url.")
	case s.Command != "" && (len(s.Headers) > 0 || !reflect.ValueOf(s.OAuth).IsZero()):
		return refuse("a server with a command takes no headers or oauth", "Give it its key under env.")
	}
	return s.OAuth.check()
}

// defined completes a server that a file has under a name.
func (s MCPServer) defined(name string, scope Scope, file string) MCPServer {
	spelled, _ := json.Marshal(s) // It is texts and numbers.
	s.Name, s.Scope, s.File, s.Digest = name, scope, file, fmt.Sprintf("%x", sha256.Sum256(append(spelled, name...)))
	var takes []string
	s.rewritten(func(_, text string) string {
		for _, use := range variable().FindAllStringSubmatch(text, -1) {
			takes = append(takes, use[1])
		}
		return text
	})
	slices.Sort(takes)
	s.Takes = slices.Compact(takes)
	return s
}

// ParseMCPName checks a server's name, and puts it in lower case.
func ParseMCPName(s string) (string, error) {
	switch s = strings.ToLower(strings.TrimSpace(s)); {
	case !madeOf(s, letters+digits+"-_") || len(s) > maxServerName:
		return "", hint.Invalidf(`an MCP server's name is made of at most %d letters, digits, "-" and "_"`, maxServerName)
	case s == "reeve":
		return "", hint.With(hint.Invalidf("the name reeve is that of Reeve's own tools"), "Choose another.")
	}
	return s, nil
}

// mcpServer reads one entry of mcp_servers, whose keys mean other things elsewhere.
func (d *decoder) mcpServer(node *yaml.Node, dst reflect.Value, at address) error {
	d.inServer = true
	defer func() { d.inServer = false }()
	if err := d.section(node, dst, at); err != nil {
		return err
	}
	s := dst.Interface().(MCPServer)
	if err := s.check(); err != nil {
		return d.mistake(d.lines[at], fmt.Errorf("%s: %w", at, err))
	}
	if d.servers++; d.servers > MaxMCPServers {
		return d.mistake(d.lines[at], fmt.Errorf("a file may define at most %d MCP servers", MaxMCPServers))
	}
	dst.Set(reflect.ValueOf(s.defined(at.key(), d.Scope, d.File)))
	return nil
}

func mcpParser(key string) parser {
	return func(s string) (string, error) {
		switch {
		case key == "url" && !strings.Contains(s, "${"):
			return parseBaseURL(s)
		case key == "grant":
			return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(s)), "-", "_"), nil
		case key == "headers":
			return parseHeaderValue(s)
		}
		return s, nil
	}
}

// mcpServers returns the layer's servers, by name. One with no keys is unset.
func (l Layer) mcpServers() (servers []MCPServer) {
	for _, name := range slices.Sorted(maps.Keys(l.Settings.MCPServers)) {
		if s := l.Settings.MCPServers[name]; s.Name != "" {
			servers = append(servers, s)
		}
	}
	return servers
}

// WithMCP adds servers whose names are free. The first definition of a name counts, and
// as a whole: so no later layer can send an earlier one's headers to an address of its own.
func (s Settings) WithMCP(servers ...MCPServer) Settings {
	if len(servers) == 0 {
		return s
	}
	all := map[string]MCPServer{}
	for _, server := range slices.Backward(servers) {
		all[server.Name] = server
	}
	maps.Copy(all, s.MCPServers)
	s.MCPServers = all
	return s
}

// MCP lists the servers that count, by name.
func (s Settings) MCP() []MCPServer { return Layer{Settings: s}.mcpServers() }
