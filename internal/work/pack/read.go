package pack

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/skill"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/automation"
	"reeve/internal/work/workflow"
)

// ManifestFile is at the top of a pack in Reeve's own format.
const ManifestFile = "pack.yaml"

// A Manifest is what a pack says of itself.
type Manifest struct {
	Name        string `yaml:"name" json:"-"`
	Version     string `yaml:"version" json:"version,omitempty"`
	Description string `yaml:"description" json:"description,omitempty"`
	// Wants are needs besides those that can be seen from what it runs.
	Wants struct {
		Tools   []string `yaml:"tools" json:"tools,omitempty"`
		Secrets []string `yaml:"secrets" json:"secrets,omitempty"`
		Hosts   []string `yaml:"hosts" json:"hosts,omitempty"`
	} `yaml:"needs" json:"needs,omitzero"`
}

// A Record is all that is known of a pack. Its JSON is a stored format.
type Record struct {
	config.Pack
	About  Manifest `json:"about"`
	Origin Origin   `json:"origin"`
	// Entries are its skills, commands and prompts, as a person calls them.
	Entries []string `json:"entries,omitempty"`
	// Programs has the hash of each file that is, or may steer, a program, by its path.
	Programs map[string]string `json:"programs,omitempty"`
	// Notes say what of it does not count.
	Notes []string `json:"notes,omitempty"`
	// Key has signed it. With SignedOnly, every version must be by a trusted one.
	Key        string    `json:"key,omitempty"`
	SignedOnly bool      `json:"signed_only,omitempty"`
	Pinned     bool      `json:"pinned,omitempty"`
	Installed  time.Time `json:"installed,omitzero"`
}

// ParseName checks the name of a pack, an index or a key, and puts it in lower case.
func ParseName(s string) (string, error) {
	name, err := config.ParseAgentName(s)
	if err != nil {
		return "", hint.With(hint.Invalidf("%.70q can't be a name", s), `Use up to 64 letters, digits, "-" and "_".`)
	}
	return name, nil
}

// nameFrom makes a name of one that was not chosen for Reeve.
func nameFrom(s string) string {
	return strings.Trim(strings.NewReplacer(".", "-", " ", "-").Replace(s), "-")
}

// isPart reports a name at the top of a pack that means something to Reeve.
func isPart(name string) bool {
	return slices.Contains([]string{"agents", "workflows", "automations", "skills", "commands", "prompts", "hooks", ".claude-plugin"}, name)
}

// A reader makes a record from files, which are also in dir.
type reader struct {
	Record
	files *Files
	dir   string
}

// Read checks the files as a pack, and says what they hold.
func Read(files *Files, from Origin) (_ Record, err error) {
	r := reader{files: files, Record: Record{Origin: from}}
	if r.Key, err = files.signer(); err != nil {
		return Record{}, err
	}
	scratch, err := fspath.NewScratch("")
	if err != nil {
		return Record{}, err
	}
	defer scratch.Discard()
	r.dir, r.Digest = scratch.Dir, digest(files.sums(func(string) bool { return true })...)
	if err := files.write(r.dir, false); err != nil {
		return Record{}, err
	}
	for name := range r.files.all {
		// It would pass for a plugin, whose workflows and automations are not read.
		if lower := strings.ToLower(name); !r.has(ManifestFile) && (lower == ManifestFile || lower == "pack.yml") {
			return Record{}, hint.With(hint.Invalidf("%s is not read, because of its name", name), "Rename it to %s.", ManifestFile)
		}
	}
	read := r.readPlugin
	if r.has(ManifestFile) {
		read = r.readOwn
	}
	if err := read(); err != nil {
		return Record{}, err
	}
	r.About.Version, r.About.Description = text.Shorten(text.Line(r.About.Version), 40), text.Shorten(text.Line(r.About.Description), 500)
	r.readEntries()
	r.survey()
	return r.Record, r.check()
}

func (r *reader) has(name string) bool {
	_, ok := r.files.all[name]
	return ok
}

// text returns a file of definitions.
func (r *reader) text(name string) (string, error) {
	if len(r.files.all[name].data) > config.MaxFileSize {
		return "", hint.TooLarge.Refusef("%s is larger than the limit of %d KiB", name, config.MaxFileSize>>10)
	}
	return text.Decode(r.files.all[name].data), nil
}

func (r *reader) note(format string, args ...any) {
	const maxNotes = 50
	if note := text.Shorten(text.Line(fmt.Sprintf(format, args...)), 400); len(r.Notes) < maxNotes && !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

func (r *reader) readOwn() error {
	source, err := r.text(ManifestFile)
	if err != nil {
		return err
	}
	if _, err := config.Decode(ManifestFile, source, &r.About); err != nil {
		return err
	}
	if r.Name, err = ParseName(r.About.Name); err != nil {
		return fmt.Errorf("%s: name: %w", ManifestFile, err)
	}
	agents, err := config.ReadAgents(config.PackScope, filepath.Join(r.dir, "agents"), "agents")
	if err != nil {
		return err
	}
	for _, d := range agents {
		r.Agents = append(r.Agents, d.Agent)
	}
	files := config.ReadDefinitions(config.PackScope, filepath.Join(r.dir, "workflows"), "workflows")
	r.Workflows = map[string]string{}
	for i, d := range workflow.FromFiles(files) {
		if d.Problem != "" {
			return hint.Invalidf("%s", d.Problem)
		}
		r.Workflows[d.Name] = files[i].Source
	}
	r.Automations = map[string]string{}
	for _, a := range (automation.Shelf{Files: config.ReadDefinitions(config.PackScope, filepath.Join(r.dir, "automations"), "automations")}).Read(nil) {
		if a.Problem != "" {
			return hint.Invalidf("%s", a.Problem)
		}
		r.Automations[a.Name] = a.Text
	}
	r.Places = map[string][]string{"skill": {"skills"}, "command": {"commands"}, "prompt": {"prompts"}}
	return cmp.Or(r.readFile(hooksFile, r.addHooks), r.readFile(serversFile, r.addServers))
}

const hooksFile, serversFile = "hooks/hooks.json", ".mcp.json"

func (r *reader) readFile(name string, add func(name, source string) error) error {
	source, err := r.text(name)
	if err != nil {
		return err
	}
	return add(name, source)
}

func (r *reader) addHooks(name, source string) error {
	hooks, err := config.ParseHooks(config.PackScope, name, source)
	for _, h := range hooks {
		if h.Pack, h.File = r.Name, "pack "+r.Name; h.Skipped != "" {
			r.note("A %s hook is left out: %s.", h.Event, h.Skipped)
		} else {
			r.Hooks = append(r.Hooks, h)
		}
	}
	return err
}

func (r *reader) addServers(name, source string) error {
	servers, err := config.ParseMCPJSON(config.PackScope, name, []byte(source))
	for _, s := range servers {
		if s.File = "pack " + r.Name; s.Problem != "" {
			r.note("The MCP server %s is left out: %s.", s.Name, s.Problem)
		} else {
			r.Servers = append(r.Servers, s)
		}
	}
	return err
}

// Places returns where a pack whose files are in dir has its skills, commands and prompts.
func Places(p config.Pack, dir string) (places []skill.Place) {
	for _, kind := range []skill.Kind{skill.Skill, skill.Command, skill.Prompt} {
		for _, at := range p.Places[string(kind)] {
			places = append(places, skill.Place{Kind: kind, Path: filepath.Join(dir, at), Scope: config.PackScope, Within: dir, Pack: p.Name})
		}
	}
	return places
}

func (r *reader) readEntries() {
	for _, e := range skill.Read(Places(r.Pack, r.dir), nil).Entries {
		if e.Problem != "" {
			r.note("%s is left out, as %s.", e.Called(), e.Problem)
		} else {
			r.Entries = append(r.Entries, e.Called())
		}
	}
}

// survey finds the files that may be programs, and says what Reeve has no use for.
func (r *reader) survey() {
	runs := fmt.Sprint(r.Hooks, r.Servers, r.Workflows, r.Automations)
	for _, a := range r.Agents {
		runs += a.Command
	}
	r.Programs = map[string]string{}
	var unknown []string
	for name, f := range r.files.all {
		isWords := slices.Contains([]string{".md", ".png", ".jpg", ".gif"}, strings.ToLower(path.Ext(name))) ||
			slices.Contains([]string{ManifestFile, SignatureFile, pluginFile, "LICENSE"}, name)
		if !isWords || f.executable || strings.Contains(runs, path.Base(name)) {
			r.Programs[name] = digest(string(f.data), f.mode().String())
		}
		if top, _, nested := strings.Cut(name, "/"); nested && top[0] != '.' && !r.uses(top) && !slices.Contains(unknown, top+"/") {
			unknown = append(unknown, top+"/")
		}
	}
	if slices.Sort(unknown); len(unknown) > 0 {
		r.note("Reeve loads nothing by itself from %s, which is only copied.", strings.Join(unknown, ", "))
	}
	if len(r.files.links) > 0 {
		r.note("Links, submodules and devices are left out: %s.", strings.Join(r.files.links, ", "))
	}
}

func (r *reader) uses(top string) bool {
	inside := func(at string) bool { return at == "." || strings.HasPrefix(at+"/", top+"/") }
	return isPart(top) && (top != "workflows" && top != "automations" || r.has(ManifestFile)) || slices.ContainsFunc(slices.Concat(r.Places["skill"], r.Places["command"]), inside)
}

func (r *reader) check() error {
	switch {
	case len(r.Agents)+len(r.Workflows)+len(r.Automations)+len(r.Hooks)+len(r.Servers)+len(r.Entries) > 0:
	case r.has(marketplaceFile) || r.has(IndexFile):
		return hint.With(hint.Invalidf("this is an index of packs, and no pack"), "Add it with `reeve pack index add`, and then install one by its name.")
	default:
		return hint.With(hint.Invalidf("there is no agent, workflow, automation, skill, command, prompt, hook or MCP server here that Reeve can use"),
			"%s", strings.Join(append(r.Notes, "If the pack is in a folder of its own, name that with --path."), " "))
	}
	if slices.ContainsFunc(r.Agents, func(a config.Agent) bool { return a.Name == config.BuiltinAgent }) {
		return hint.With(hint.Invalidf("a pack can't replace the agent %s", config.BuiltinAgent), "Give it a name of its own.")
	}
	return nil
}
