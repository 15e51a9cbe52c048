package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"reeve/internal/agent/roster"
	"reeve/internal/guard/access"
	"reeve/internal/guard/rules"
	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/git"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/store"
	"reeve/internal/platform/text"
	"reeve/internal/work/pack"
	"reeve/internal/work/workflow"
)

func packOps() []Operation {
	return []Operation{
		ListPacks(), ShowPack(), InstallPack(), UpdatePack(), PinPack(), UnpinPack(), RemovePack(),
		SearchPacks(), AddIndex(), ListIndexes(), UpdateIndex(), RemoveIndex(),
		NewPack(), MakePack(), SignPack(), NewPackKey(), ListPackKeys(), TrustPackKey(), ForgetPackKey(),
	}
}

func (n *Node) packs() pack.Shelf { return pack.Shelf{Home: n.Home} }

// shelving makes an operation that changes the packs, which one does at a time.
//
//go:noinline
func shelving[In, Out any](do func(*Node, context.Context, In) (Out, error)) func(*Node, context.Context, In) (Out, error) {
	return func(n *Node, ctx context.Context, in In) (out Out, err error) {
		lease, err := n.Store.Acquire(ctx, "packs")
		if _, held := errors.AsType[*store.HeldError](err); held {
			err = hint.With(hint.Conflict.Refusef("the packs are %w", err), "Wait for that to end.")
		}
		if err != nil {
			return out, err
		}
		defer lease.Release(ctx)
		return do(n, ctx, in)
	}
}

// A PackView is all that a person should know of a pack.
type PackView struct {
	Name        string      `json:"name"`
	Version     string      `json:"version,omitempty"`
	Description string      `json:"description,omitempty"`
	Origin      pack.Origin `json:"origin"`
	Pinned      bool        `json:"pinned"`
	Key         string      `json:"key,omitempty" doc:"the public key that has signed it"`
	Signer      string      `json:"signer,omitempty" doc:"the name under which you trust that key"`
	Installed   time.Time   `json:"installed,omitzero"`
	Holds       string      `json:"holds" doc:"what it has, in a few words"`
	Terms       []Term      `json:"terms,omitempty" doc:"all that a person is shown of it, line by line"`
	Needs       []pack.Need `json:"needs,omitempty"`
	Notes       []string    `json:"notes,omitempty"`
}

// Signed words the pack's signature.
func (p PackView) Signed() string {
	switch {
	case p.Key == "":
		return "not signed"
	case p.Signer == "":
		return "signed by a key that you don't know"
	}
	return "signed by " + p.Signer
}

func (n *Node) glimpse(r pack.Record) PackView {
	var holds []string
	for i, count := range []int{len(r.Entries), len(r.Agents), len(r.Workflows), len(r.Automations), len(r.Hooks), len(r.Servers)} {
		if count > 0 {
			holds = append(holds, text.Count(count, []string{"command", "agent", "workflow", "automation", "hook", "MCP server"}[i]))
		}
	}
	return PackView{
		Name: r.Name, Version: r.About.Version, Description: r.About.Description, Origin: r.Origin, Pinned: r.Pinned,
		Key: r.Key, Signer: n.packs().Signer(r), Installed: r.Installed, Holds: strings.Join(holds, ", "),
	}
}

// view is glimpse with the pack's terms, and its needs as they are met here.
func (n *Node) view(ctx context.Context, r pack.Record) (PackView, error) {
	v, settings := n.glimpse(r), n.usableSettings()
	offer := config.Offer{Agents: r.Agents, Hooks: r.Hooks, Automations: r.AutomationFiles()}
	for _, s := range r.Servers {
		s.Takes = slices.DeleteFunc(slices.Clone(s.Takes), config.IsPackVariable)
		offer.MCP = append(offer.MCP, s.Shown())
	}
	whose := []Term{{Name: "from", Value: r.Origin.String()}, {Name: "maker", Value: text.Dotted(v.Signed(), v.Key)}}
	v.Terms = slices.Concat(whose, Trust{Offer: offer, Flows: r.Flows(), agentsIn: "agents/"}.Terms(), packTerms(r))
	v.Needs, v.Notes = r.Needs(), slices.Concat(r.Notes, n.namesakes(ctx, settings, r))
	keys, errKeys := n.secrets(ctx, settings)
	all, _ := site{settings: settings}.rules(RuleOptions{}) // Any run says what is wrong with them.
	for i, need := range v.Needs {
		host, _ := rules.ParseAction("net", need.Name, "", "")
		decision := rules.Policy{Mode: rules.SandboxedMode, Rules: all}.Decide(host).Decision
		switch _, absent := exec.LookPath(need.Name); {
		case need.Kind == "tool" && absent != nil:
			v.Needs[i].Missing = "it is not on the PATH"
		case need.Kind == "secret" && keys.getenv(need.Name) == "":
			v.Needs[i].Missing = "store it with: reeve secret set " + need.Name
		case need.Kind == "host" && decision == rules.Deny:
			v.Needs[i].Missing = "a rule denies it"
		case need.Kind == "host" && decision == rules.Ask && !need.Direct:
			v.Needs[i].Missing = "no rule allows Net(" + need.Name + ")"
		}
		term := Term{Name: "needs", Value: text.Dotted("the "+need.Kind+" "+need.Name, v.Needs[i].Missing)}
		if v.Needs[i].Missing != "" {
			term.Name = "MISSING"
		}
		v.Terms = append(v.Terms, term)
	}
	for i, term := range v.Terms {
		v.Terms[i].Value = text.Reveal(term.Value)
	}
	return v, errKeys
}

func packTerms(r pack.Record) (terms []Term) {
	if len(r.Entries) > 0 {
		terms = append(terms, Term{Name: "adds", Value: strings.Join(r.Entries, " ")})
	}
	if files := slices.Sorted(maps.Keys(r.Programs)); len(files) > 0 {
		terms = append(terms, Term{Name: "files", Value: fmt.Sprintf("%d besides its texts: %s", len(files), text.Shorten(strings.Join(files, ", "), 300))})
	}
	return terms
}

// namesakes says which of a pack's definitions have the name of another.
func (n *Node) namesakes(ctx context.Context, settings config.Settings, r pack.Record) (notes []string) {
	add := func(what, name, source, file string) {
		switch {
		case strings.HasPrefix(file+"/", "pack "+r.Name+"/"):
		case source == string(roster.Builtin):
			notes = append(notes, fmt.Sprintf("Its %s %s takes the place of Reeve's own.", what, name))
		default:
			notes = append(notes, fmt.Sprintf("There is another %s %s (%s), and only one of them counts.", what, name, cmp.Or(file, source)))
		}
	}
	for _, a := range r.Agents {
		if other, err := roster.Resolve(n.Store.Read(ctx), settings, a.Name); err == nil {
			add("agent", a.Name, string(other.Source), other.File)
		}
	}
	for _, d := range r.Flows() {
		if other, err := workflow.Find(n.Store.Read(ctx), settings, d.Name); err == nil {
			add("workflow", d.Name, string(other.Source), other.File)
		}
	}
	for _, s := range r.Servers {
		if other, ok := settings.MCPServers[s.Name]; ok {
			add("MCP server", s.Name, string(other.Scope), other.File)
		}
	}
	return notes
}

// ListPacks lists those that are installed.
func ListPacks() Op[Paging, Page[PackView]] {
	list := func(n *Node, _ context.Context, in Paging) (Page[PackView], error) {
		records, errList := n.packs().List()
		var all []PackView
		for _, r := range records {
			all = append(all, n.glimpse(r))
		}
		p, err := pageOf(in, all, func(v PackView) string { return v.Name })
		return p, cmp.Or(errList, err)
	}
	return define(list, Spec{Name: "pack list", Summary: "List the installed packs", Route: "GET /v1/packs", Scope: access.Read})
}

// PackName names an installed pack.
type PackName struct {
	Name string `json:"name" arg:"NAME" doc:"the pack's name"`
}

// ShowPack says what an installed pack runs and needs.
func ShowPack() Op[PackName, PackView] {
	show := func(n *Node, ctx context.Context, in PackName) (PackView, error) {
		r, err := n.packs().Find(in.Name)
		if err != nil {
			return PackView{}, err
		}
		return n.view(ctx, r)
	}
	return define(show, Spec{Name: "pack show", Summary: "Show what a pack runs, what it needs, and what is missing", Route: "GET /v1/packs/{name}", Scope: access.Read})
}

// Assent is a person's yes to a pack. With neither field, it is only shown.
type Assent struct {
	Yes     bool   `json:"yes,omitempty" doc:"go ahead without being asked"`
	Consent string `json:"consent,omitempty" value:"DIGEST" doc:"go ahead only if the pack is still the one that was shown with this"`
}

// A PackSource is a place to fetch from.
type PackSource struct {
	Source string `json:"source" arg:"SOURCE" audit:"-" doc:"a folder, a zip file or a git URL; for a pack, also NAME or NAME@INDEX"`
	Ref    string `json:"ref,omitempty" value:"REF" doc:"the branch, tag or whole commit id"`
	Path   string `json:"path,omitempty" value:"DIR" doc:"its folder inside the source"`
	Dir    string `json:"dir,omitempty" cli:"dir" doc:"the folder that a relative source is in"`
}

// origin reports false for a source that is neither a URL nor on the disk.
func (s PackSource) origin() (o pack.Origin, ok bool) {
	o = pack.Origin{Source: strings.TrimSpace(s.Source), Ref: s.Ref, Path: s.Path}
	if git.IsURL(o.Source) {
		return o, true
	}
	if !filepath.IsAbs(o.Source) && o.Source != "" {
		o.Source = filepath.Join(s.Dir, o.Source)
	}
	return o, filepath.IsAbs(o.Source) && fspath.Exists(o.Source)
}

// InstallPackInput says which pack to install.
type InstallPackInput struct {
	PackSource
	Pin    bool `json:"pin,omitempty" doc:"keep it at this version"`
	Signed bool `json:"signed,omitempty" doc:"refuse it, and each update, unless a key that you trust has signed it"`
	Assent
}

// A PackOffer is a pack that was fetched, and what became of it.
type PackOffer struct {
	PackView
	Status string `json:"status" doc:"needs_yes, installed or unchanged"`
	// Replaces is the version that is or was installed, if any, and Changes why an update asks again.
	Replaces string   `json:"replaces,omitempty"`
	Changes  []string `json:"changes,omitempty"`
	Consent  string   `json:"consent" doc:"give this back to say yes to just this pack"`
}

// The statuses of an offer.
const (
	NeedsYes      = "needs_yes"
	PackInstalled = "installed"
	PackUnchanged = "unchanged"
)

// InstallPack fetches a pack, and installs it for every workspace if it has a yes.
func InstallPack() Op[InstallPackInput, PackOffer] {
	return define(shelving((*Node).installPack), Spec{
		Name: "pack install", Summary: "Show what a pack or Claude Code plugin will run, and install it", Route: "POST /v1/packs", Scope: access.Admin,
	})
}

func (n *Node) installPack(ctx context.Context, in InstallPackInput) (_ PackOffer, err error) {
	from, ok := in.origin()
	if !ok {
		if from, err = n.packs().Resolve(ctx, strings.TrimSpace(in.Source)); err != nil {
			return PackOffer{}, err
		}
		from.Ref, from.Path = cmp.Or(in.Ref, from.Ref), cmp.Or(in.Path, from.Path)
	}
	c, err := n.packs().Fetch(ctx, from, in.Signed)
	if err = cmp.Or(err, unpinned(c.Had)); err != nil {
		return PackOffer{}, err
	}
	c.Pinned = in.Pin
	return n.offer(ctx, c, in.Assent)
}

func unpinned(r pack.Record) error {
	if !r.Pinned {
		return nil
	}
	return hint.With(hint.Conflict.Refusef("the pack %s is pinned", r.Name), "First: reeve pack unpin %s", r.Name)
}

func (n *Node) offer(ctx context.Context, c pack.Candidate, given Assent) (o PackOffer, err error) {
	o = PackOffer{Status: NeedsYes, Changes: c.Changes(), Consent: c.Consent()}
	o.Replaces = cmp.Or(c.Had.About.Version, text.Head(cmp.Or(c.Had.Origin.Commit, c.Had.Digest), 12))
	switch o.PackView, err = n.view(ctx, c.Record); {
	case err != nil:
		return o, err
	case given.Consent != "" && given.Consent != o.Consent:
		return o, hint.With(hint.Conflict.Refusef("the pack has changed since it was shown"), "Look at it again.")
	case given == Assent{}:
		unaudited(ctx)
		return o, nil
	}
	made(ctx, text.Dotted(c.Name, c.Digest, c.Origin.String()))
	installed, err := n.packs().Install(c)
	if o.Status, o.Installed = PackInstalled, installed.Installed; c.Digest == c.Had.Digest && len(o.Changes) == 0 {
		o.Status = PackUnchanged
	}
	return o, err
}

// UpdatePackInput names a pack to fetch again.
type UpdatePackInput struct {
	PackName
	Assent
}

// UpdatePack installs what a pack's origin now has. If that changes what runs, or whose it is, it needs a yes.
func UpdatePack() Op[UpdatePackInput, PackOffer] {
	return define(shelving((*Node).updatePack), Spec{
		Name: "pack update", Summary: "Update a pack; a change to what it runs, or to its key, asks again", Route: "POST /v1/packs/{name}/update", Scope: access.Admin,
	})
}

func (n *Node) updatePack(ctx context.Context, in UpdatePackInput) (PackOffer, error) {
	had, err := n.packs().Find(in.Name)
	from := had.Origin
	if err = cmp.Or(err, unpinned(had)); err == nil && from.Index != "" {
		from, err = n.packs().Resolve(ctx, from.Entry+"@"+from.Index)
	}
	if err != nil {
		return PackOffer{}, err
	}
	c, err := n.packs().Fetch(ctx, from, had.SignedOnly)
	if err == nil && c.Name != had.Name {
		err = hint.With(hint.Conflict.Refusef("the source of %s now holds the pack %s", had.Name, c.Name), "If you want that, install it.")
	}
	if err != nil {
		return PackOffer{}, err
	}
	in.Yes = in.Yes || len(c.Changes()) == 0
	return n.offer(ctx, c, in.Assent)
}

// PinPack keeps a pack at the version that is installed.
func PinPack() Op[PackName, PackView] {
	return define(pinning(true), Spec{Name: "pack pin", Summary: "Keep a pack at its version", Route: "POST /v1/packs/{name}/pin", Scope: access.Admin})
}

// UnpinPack lets it be updated again.
func UnpinPack() Op[PackName, PackView] {
	return define(pinning(false), Spec{Name: "pack unpin", Summary: "Let a pack be updated again", Route: "POST /v1/packs/{name}/unpin", Scope: access.Admin})
}

func pinning(pinned bool) func(*Node, context.Context, PackName) (PackView, error) {
	return shelving(func(n *Node, _ context.Context, in PackName) (PackView, error) {
		r, err := n.packs().Find(in.Name)
		if r.Pinned = pinned; err == nil {
			err = n.packs().Save(r)
		}
		return n.glimpse(r), err
	})
}

// RemovePack uninstalls a pack, and returns it as it was.
func RemovePack() Op[PackName, PackView] {
	return define(shelving(func(n *Node, _ context.Context, in PackName) (PackView, error) {
		r, err := n.packs().Remove(in.Name)
		return n.glimpse(r), err
	}), Spec{Name: "pack remove", Summary: "Uninstall a pack", Route: "DELETE /v1/packs/{name}", Scope: access.Admin})
}
