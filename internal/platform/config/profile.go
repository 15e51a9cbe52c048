package config

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// A Profile says how to run one maker's ACP agent. Its paths are from the person's home.
type Profile struct {
	Name        string `yaml:"-"`
	Description string `yaml:"description"`
	// Package is npm's, and Node the oldest major version of Node.js that runs it.
	Package        string `yaml:"package"`
	Version        string `yaml:"version"`
	Node           int    `yaml:"node"`
	InstallScripts bool   `yaml:"install_scripts"`
	Command        string `yaml:"command"`

	// Reports are the names that the agent gives itself, in the versions from Since
	// and short of Before.
	Reports []string     `yaml:"reports"`
	Since   string       `yaml:"since"`
	Before  string       `yaml:"before"`
	Modes   ProfileModes `yaml:"modes"`
	// Always is set if the agent asks because of how it is started.
	Always bool `yaml:"always_asks"`

	Reach `yaml:",inline"`
	// Keys name the variables that make it bill by use.
	Keys []string `yaml:"keys"`
	// KeyNeeds maps a key of another maker's to the variable that must say where it goes.
	KeyNeeds map[string]string `yaml:"key_needs"`
	// ReportsCost is set if the agent says what it spends, in US dollars.
	ReportsCost bool `yaml:"reports_cost"`
	// MCPOverHTTP is set if it starts no MCP server on stdio that ACP names.
	MCPOverHTTP bool `yaml:"mcp_over_http"`
	// Set are variables to give it, and SetWithKey more for when it has a key.
	Set        map[string]string `yaml:"set"`
	SetWithKey map[string]string `yaml:"set_with_key"`

	// State maps each variable that moves a folder of its own to where that usually is.
	State map[string]string `yaml:"state"`
	// Settings are copied into its private home, and Files are written over those.
	Settings []string          `yaml:"settings"`
	Files    map[string]string `yaml:"files"`
	Login    ProfileLogin      `yaml:"login"`
	// RepositorySettings are the paths in a checkout that can stop it from asking.
	RepositorySettings []string `yaml:"repository_settings"`

	// File is where the user wrote it.
	File  string          `yaml:"-"`
	lines map[address]int `yaml:"-"`
}

// ProfileModes say when an agent asks before it acts.
type ProfileModes struct {
	// Asks are the modes in which it asks, the best first. In Alone it decides itself.
	Asks  []string `yaml:"asks"`
	Alone []string `yaml:"alone"`
	// Option is a config option, and Value the value of it that makes the agent ask.
	Option string `yaml:"option"`
	Value  string `yaml:"value"`
}

// ProfileLogin says how a person signs in to an agent, and how to tell that they have.
type ProfileLogin struct {
	Command string `yaml:"command"`
	// Optional is set if it has models that need no login.
	Optional bool `yaml:"optional"`
	// Paths are the files that hold the login. Renewed tokens are carried back to them.
	Paths []string `yaml:"paths"`
	// Env names the variables that hold a login rather than a key.
	Env []string `yaml:"env"`
	// Signs maps a file to text in it that shows a login which is kept elsewhere.
	Signs map[string]string `yaml:"signs"`
}

// Reach is what an agent's own process gets besides its checkout.
type Reach struct {
	Env   []string `yaml:"env" json:"env,omitempty" value:"NAME" doc:"variables that its process is passed, keys too"`
	Hosts []string `yaml:"hosts" json:"hosts,omitempty" value:"HOST" doc:"hosts that its process may reach unasked"`
	Ports []int    `yaml:"ports" json:"ports,omitempty" value:"PORT" doc:"ports on this machine's loopback that its process may reach"`
}

// Over returns base with the keys that the profile's file sets.
func (p Profile) Over(base Profile) Profile {
	if p.lines == nil {
		return p
	}
	Layer{lines: p.lines}.overlay(reflect.ValueOf(&base).Elem(), reflect.ValueOf(p), "")
	base.Name, base.File = p.Name, p.File
	return base
}

// ParseProfile reads a profile that is built into the program.
func ParseProfile(name string, data []byte) (p Profile, err error) {
	_, err = Layer{Scope: User, File: name + ".yaml"}.parseInto(string(data), &p)
	p.Name = name
	return p, err
}

// profilesSource is the user's profiles. A repository has none, as a profile can
// hand out any login.
func profilesSource(home string) source {
	dir := filepath.Join(home, "profiles")
	return source{
		name: dir,
		files: func() []string {
			paths, _ := definitionFiles(dir) // Reading reports it.
			return append(paths, dir)
		},
		read: func() (Layer, error) { return readProfiles(dir) },
	}
}

func readProfiles(dir string) (Layer, error) {
	paths, err := definitionFiles(dir)
	if err != nil {
		return Layer{}, hint.Invalidf("%s: %w", dir, err)
	}
	layer := Layer{Scope: User}
	for _, path := range paths {
		p, err := Layer{Scope: User, File: filepath.Join(dir, text.Line(filepath.Base(path)))}.readProfile(path)
		if err != nil {
			return Layer{}, err
		}
		if i := slices.IndexFunc(layer.profiles, func(o Profile) bool { return o.Name == p.Name }); i >= 0 {
			return Layer{}, hint.With(hint.Invalidf("%s and %s both define the profile %s", layer.profiles[i].File, p.File, p.Name), "Keep one of the two.")
		}
		layer.profiles = append(layer.profiles, p)
	}
	return layer, nil
}

func (l Layer) readProfile(path string) (p Profile, err error) {
	if p.Name, err = agentNameOf(path); err != nil {
		return p, fmt.Errorf("%s: %w", l.File, err)
	}
	data, err := readFile(path)
	if err != nil {
		return p, hint.Invalidf("%s: %w", l.File, err)
	}
	if l.lines, err = l.parseInto(text.Decode(data), &p); err != nil {
		return p, err
	}
	p.File, p.lines = l.File, l.lines
	switch {
	case p.Name == BuiltinAgent:
		return p, l.mistake(1, refuse("Reeve's own agent has no profile", "Rename the file."))
	case l.lines == nil:
		return p, l.mistake(1, refuse("the file is empty", "Give the profile at least a command, or delete the file."))
	case p.Modes.Option != "" && p.Modes.Value == "":
		return p, l.mistake(l.Line("modes", "option"), refuse("modes.option needs modes.value", "Give the value that makes the agent ask."))
	}
	return p, nil
}

// profileParser returns the parser for a profile's key, or for its items or values.
func profileParser(key string) parser {
	switch key {
	case "env", "keys":
		return parsePassed
	case "hosts":
		return parseReached
	case "package":
		return parsePackage
	case "version", "since", "before":
		return parseVersion
	case "state":
		return parseOwnFolder
	case "paths", "repository_settings":
		return parseOwnPath
	case "settings":
		return func(s string) (string, error) {
			from, to, moved := strings.Cut(s, " -> ")
			from, err := parseOwnPath(from)
			if !moved || err != nil {
				return from, err
			}
			to, err = parseOwnPath(to)
			return from + " -> " + to, err
		}
	default:
		return func(s string) (string, error) {
			if strings.ContainsRune(s, 0) {
				return "", errors.New("it holds a NUL byte")
			}
			return s, nil
		}
	}
}

// parsePassed refuses the variable with which an agent could answer its own asks.
func parsePassed(s string) (string, error) {
	if s == "REEVE_TOKEN" {
		return "", refuse("an agent is never given REEVE_TOKEN", "Remove it.")
	}
	return parseVariable(s)
}

// parseReached checks a host that may start with "*." and end with a port.
func parseReached(s string) (string, error) {
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		host, port = s, "443"
	}
	name, wild := strings.CutPrefix(strings.TrimSuffix(host, "."), "*.")
	n, errPort := strconv.ParseUint(port, 10, 16)
	if name, err = parseHost(name); err != nil || errPort != nil || n == 0 || wild && !strings.Contains(name, ".") {
		return "", refuse("this is not a host", "Write api.example.com, api.example.com:8443 or '*.example.com': no scheme or path.")
	}
	if name == "localhost" || net.ParseIP(name).IsLoopback() {
		return "", refuse("this machine is not reached through the proxy", "Give the port under ports.")
	}
	if wild {
		name = "*." + name
	}
	if n == 443 {
		return name, nil
	}
	return net.JoinHostPort(name, strconv.Itoa(int(n))), nil
}

func parsePackage(s string) (string, error) {
	name, scoped := strings.CutPrefix(s, "@")
	if !madeOf(name, letters+digits+"-_./") || !madeOf(name[:1], letters+digits) || strings.Count(name, "/") > 1 || scoped != strings.Contains(name, "/") {
		return "", refuse("this is not the name of an npm package", "Give the name alone, in quotes, such as '@google/gemini-cli'. Its version has a key of its own.")
	}
	return s, nil
}

func parseVersion(s string) (string, error) {
	if s = strings.TrimLeft(s, "vV"); !madeOf(s, letters+digits+".-+") || !madeOf(s[:1], digits) {
		return "", refuse("this is not a version", "Give one version, such as 1.2.3, and no range.")
	}
	return s, nil
}

// parseOwnFolder is parseOwnPath, but also takes the home itself.
func parseOwnFolder(s string) (string, error) {
	if slices.Contains([]string{"~", "~/", ".", "./"}, s) {
		return ".", nil
	}
	return parseOwnPath(s)
}

// parseOwnPath checks a path that lies inside the folder that it is from.
func parseOwnPath(s string) (string, error) {
	path := filepath.Clean(strings.TrimPrefix(strings.TrimSpace(s), "~/"))
	if !filepath.IsLocal(path) || path == "." || path[0] == '~' || strings.ContainsAny(path, "\x00$*") {
		return "", hint.With(fmt.Errorf("%s is not a path from the top of the folder", quote(s)), "Write it as in .claude/settings.json, with no wildcard.")
	}
	return path, nil
}
