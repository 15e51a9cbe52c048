package config

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// The kinds of executor. LocalExecutor names this machine, and needs no definition.
const (
	Docker        = "docker"
	Podman        = "podman"
	SSH           = "ssh"
	LocalExecutor = "local"
)

const (
	maxExecutorName = 40
	usualCPUs       = 2
	usualMemoryMB   = 4096
	usualProcesses  = 4096
)

// An Executor is a container or a host that runs commands. No repository can define one.
type Executor struct {
	// Kind defaults to the executor's name.
	Kind string `yaml:"kind"`
	// Program is a build of Reeve that runs there, if this one can't.
	Program string `yaml:"program"`
	// Env names variables of Reeve's own that commands get, and Set gives more.
	Env  []string          `yaml:"env"`
	Set  map[string]string `yaml:"set"`
	User string            `yaml:"user"`

	Image string `yaml:"image"`
	// Devcontainer is a path from the repository's root. Build lets its Dockerfile be built: offline or online.
	Devcontainer string  `yaml:"devcontainer"`
	Build        string  `yaml:"build"`
	CPUs         float64 `yaml:"cpus"`
	MaxMemoryMB  int     `yaml:"max_memory_mb"`
	MaxProcesses int     `yaml:"max_processes"`

	Host         string `yaml:"host"`
	Port         int    `yaml:"port"`
	IdentityFile string `yaml:"identity_file"`
	// HostKey or KnownHosts stands in for the user's known_hosts.
	HostKey    string `yaml:"host_key"`
	KnownHosts string `yaml:"known_hosts"`
	// Dir is Reeve's folder there, and Level its sandbox.
	Dir   string `yaml:"dir"`
	Level string `yaml:"level"`
}

// AsContainer returns it with a container's usual limits in place of those that are unset.
func (x Executor) AsContainer() Executor {
	x.CPUs = cmp.Or(x.CPUs, float64(min(usualCPUs, runtime.NumCPU())))
	x.MaxMemoryMB, x.MaxProcesses = cmp.Or(x.MaxMemoryMB, usualMemoryMB), cmp.Or(x.MaxProcesses, usualProcesses)
	return x
}

// ExecutorNamed returns one with its kind, or says which there are.
func (s Settings) ExecutorNamed(name string) (Executor, error) {
	x, ok := s.Executors[name]
	if x.Kind = cmp.Or(x.Kind, name); ok {
		return x, nil
	}
	names, err := []string{LocalExecutor}, hint.Invalidf("there is no executor %s", quote(name))
	for other := range s.Executors {
		names = append(names, other)
	}
	if near := text.Nearest(name, names); near != "" {
		return x, hint.With(err, "Did you mean %q?", near)
	}
	return x, hint.With(err, "Define it under executors: in your own settings, or in a tenant ask the operator to lend it. `reeve executor list` shows those that there are.")
}

// ParseExecutorName checks an executor's name, and puts it in lower case.
func ParseExecutorName(s string) (string, error) {
	if s = strings.TrimSpace(s); !madeOf(s, letters+digits+"-_") || s[0] == '-' || len(s) > maxExecutorName {
		return "", hint.With(hint.Invalidf("%s can't be an executor's name", quote(s)), `Use up to %d letters, digits, "-" and "_".`, maxExecutorName)
	}
	return strings.ToLower(s), nil
}

// ParseImage checks a reference to an image in a registry, or in the engine's store.
func ParseImage(s string) (string, error) {
	// Podman takes these for ways to read files.
	transport, _, _ := strings.Cut(s, ":")
	if slices.Contains(strings.Fields("dir oci oci-archive docker-archive docker-daemon containers-storage tarball sif ostree"), transport) {
		return "", fmt.Errorf("%s names a file, and not an image", quote(s))
	}
	return word("an image", "._-/:@")(s)
}

// word returns a parser for what goes on another program's command line, where it must not pass for an option.
func word(what, symbols string) parser {
	return func(s string) (string, error) {
		if !madeOf(s, letters+digits+symbols) || s[0] == '-' || len(s) > 512 {
			return "", hint.With(fmt.Errorf("%s is not %s", quote(s), what), "Use letters, digits and %s", strings.Join(strings.Split(symbols, ""), " "))
		}
		return s, nil
	}
}

// ParseUser checks a user's name or number, with or without a group.
func ParseUser(s string) (string, error) { return word("a user", "._-:")(s) }

func executorParser(key string) parser {
	switch key {
	case "kind":
		return oneOf("kind", Docker, Podman, SSH)
	case "build":
		return oneOf("way to build", "offline", "online")
	case "level":
		return parseLevel
	case "env":
		return parseVariable
	case "image":
		return ParseImage
	case "user":
		return ParseUser
	case "host":
		return parseSSHHost
	case "dir":
		return word("a folder", "._-/~")
	case "host_key":
		return parseHostKey
	case "program", "identity_file", "known_hosts":
		return parseOwnFile
	case "devcontainer":
		return parseCopied
	}
	return func(s string) (string, error) { return s, nil }
}

// parseSSHHost refuses HOST:PORT, which ssh would look up as a name. An IPv6 address has more colons.
func parseSSHHost(s string) (string, error) {
	if strings.Count(s, ":") == 1 {
		return "", refuse(quote(s)+" is not a host", "Give only USER@HOST here, and any port as port: NUMBER.")
	}
	return word("a host", "._-:@")(s)
}

// parseOwnFile never repeats the value, which may be a key that was pasted in place of its file.
func parseOwnFile(s string) (string, error) {
	if !filepath.IsAbs(s) && !strings.HasPrefix(s, "~/") || strings.ContainsAny(s, "\n\"%$,") {
		return "", refuse("this is not the whole path of a file", `Start it with / or ~/, and use none of " % $ ,`)
	}
	return s, nil
}

// parseHostKey takes a line of a .pub file, or of what ssh-keyscan prints.
func parseHostKey(s string) (string, error) {
	words := strings.Fields(s)
	for i := 1; i < min(len(words), 3); i++ {
		key, err := base64.StdEncoding.DecodeString(words[i])
		if err == nil && len(key) > 4 && strings.HasPrefix(string(key[4:]), words[i-1]) {
			return words[i-1] + " " + words[i], nil
		}
	}
	return "", refuse("this is not a public key", "Give the line in the host's /etc/ssh/ssh_host_ed25519_key.pub, and not a fingerprint.")
}

// executor reads one, and refuses a key that its kind would pass over.
func (d *decoder) executor(p pair, dst *Executor, at address) error {
	d.inExecutor = true
	defer func() { d.inExecutor = false }()
	if err := d.value(p.value, reflect.ValueOf(dst).Elem(), at, p.key.Line); err != nil {
		return err
	}
	kind, unused := cmp.Or(dst.Kind, at.key()), "host port identity_file host_key known_hosts dir level"
	var problem error
	switch {
	case at.key() == LocalExecutor:
		problem = refuse("the name local stands for this machine", "Choose another.")
	case kind != Docker && kind != Podman && kind != SSH:
		problem = refuse(at.String()+" needs a kind", "Add kind: docker, podman or ssh.")
	case kind != SSH && (dst.Image == "") == (dst.Devcontainer == ""):
		problem = refuse(at.String()+" needs either an image or a devcontainer", "Give one, as in devcontainer: .devcontainer/devcontainer.json")
	case kind != SSH:
	case dst.Host == "":
		problem = refuse(at.String()+" needs a host", "Add one, as in host: build.example.com")
	case dst.Port > 65535:
		problem = refuse(at.String()+".port is not a port", "Give a number from 1 to 65535.")
	case dst.HostKey != "" && dst.KnownHosts != "":
		problem = refuse(at.String()+" has both host_key and known_hosts", "Keep one of the two.")
	default:
		unused = "image devcontainer build cpus"
	}
	if problem != nil {
		return d.mistake(p.key.Line, problem)
	}
	for key := range strings.FieldsSeq(unused) {
		if line := d.lines[at.child(key)]; line != 0 {
			return d.mistake(line, refuse(fmt.Sprintf("an executor of kind %s takes no %s", kind, key), "Remove it."))
		}
	}
	return nil
}
