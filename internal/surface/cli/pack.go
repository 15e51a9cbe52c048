package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"reeve/internal/agent/ask"
	"reeve/internal/op"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
	"reeve/internal/work/pack"
)

func (c *cli) packCommands() []*cobra.Command {
	indexes := listing[pack.Index]{columns: "NAME PACKS FETCHED FROM", empty: "No indexes. Add one with: reeve pack index add URL", cells: func(x pack.Index) []string {
		return []string{x.Name, fmt.Sprint(x.Count), x.Fetched.Local().Format(time.DateOnly), x.Origin.String()}
	}}
	wrote := func(m op.MadePack) {
		c.err.pack(m.PackView)
		c.out.line("Wrote " + text.Line(m.Written))
	}
	return []*cobra.Command{
		list(c, op.ListPacks(), listing[op.PackView]{columns: "NAME VERSION SIGNATURE HOLDS", cells: func(p op.PackView) []string {
			return []string{p.Name, text.Dotted(p.Version, either(p.Pinned, "pinned", "")), p.Signed(), p.Holds}
		}, empty: "No packs. Install one with: reeve pack install FOLDER, ZIP or URL"}),
		view(c, op.ShowPack(), c.out.pack),
		command(c, op.InstallPack(), func(ctx context.Context, n *op.Node, in op.InstallPackInput) error {
			return c.takePack(ctx, &in.Assent, func() (op.PackOffer, error) { return op.InstallPack().Call(ctx, n, in) })
		}),
		c.updateCommand(),
		view(c, op.PinPack(), func(p op.PackView) { c.out.line("Pinned " + titleOf(p)) }),
		view(c, op.UnpinPack(), func(p op.PackView) { c.out.line("Unpinned " + titleOf(p)) }),
		view(c, op.RemovePack(), func(p op.PackView) { c.out.line(text.Dotted("Removed "+titleOf(p), text.Line(p.Origin.String()))) }),
		list(c, op.SearchPacks(), listing[pack.Listing]{columns: "PACK DESCRIPTION", cells: func(l pack.Listing) []string {
			return []string{l.Name + "@" + l.Index, text.Shorten(either(l.Problem == "", l.Description, "can't be installed: "+l.Problem), 100)}
		}, empty: "No pack matches. See where Reeve looks with: reeve pack index list"}),
		view(c, op.AddIndex(), func(x pack.Index) {
			c.out.linef("Added %s, with %s. Look through it with: reeve pack search", x.Name, text.Count(x.Count, "pack"))
		}),
		list(c, op.ListIndexes(), indexes),
		list(c, op.UpdateIndex(), indexes),
		view(c, op.RemoveIndex(), func(x pack.Index) { c.out.line("Removed " + x.Name) }),
		view(c, op.NewPack(), func(m op.MadePack) {
			c.out.linef("Made %s. Try it with: reeve pack install ./%s", text.Line(m.Written), m.Name)
		}),
		view(c, op.MakePack(), wrote),
		view(c, op.SignPack(), wrote),
		view(c, op.NewPackKey(), func(k pack.Key) {
			c.err.line("Made your key. Give this public half to those who install your packs:")
			c.out.line(k.Key)
		}),
		list(c, op.ListPackKeys(), listing[pack.Key]{columns: "NAME KEY", cells: func(k pack.Key) []string { return []string{k.Name, k.Key} },
			empty: "No keys. Make yours with `reeve pack key new`, or trust a maker's with `reeve pack key trust`."}),
		view(c, op.TrustPackKey(), func(k pack.Key) { c.out.linef("Trusted %s as %s", k.Key, k.Name) }),
		view(c, op.ForgetPackKey(), func(k pack.Key) { c.out.linef("Forgot %s, which was %s", k.Name, k.Key) }),
	}
}

// updateCommand updates one pack, or each that is not pinned.
func (c *cli) updateCommand() *cobra.Command {
	var in struct {
		Name string `json:"name" arg:"[NAME]"`
		op.Assent
	}
	return c.commandFor(op.UpdatePack().Spec, &in, func(ctx context.Context, n *op.Node) error {
		update := func(name string) error {
			one := op.UpdatePackInput{PackName: op.PackName{Name: name}, Assent: in.Assent}
			return c.takePack(ctx, &one.Assent, func() (op.PackOffer, error) { return op.UpdatePack().Call(ctx, n, one) })
		}
		if in.Name != "" {
			return update(in.Name)
		}
		all, err := op.ListPacks().Call(ctx, n, op.Paging{})
		for _, p := range all.Items {
			if p.Pinned {
				c.err.line(titleOf(p) + " is pinned")
			} else {
				err = errors.Join(err, update(p.Name))
			}
		}
		return err
	})
}

// takePack shows a pack before it is installed, and gets the person's yes unless they have given it.
func (c *cli) takePack(ctx context.Context, consent *op.Assent, call func() (op.PackOffer, error)) error {
	given := *consent
	*consent = op.Assent{}
	o, err := call()
	if err == nil && o.Status == op.NeedsYes {
		c.err.pack(o.PackView)
		for _, change := range o.Changes {
			c.err.linef("%s Changed since %s: %s", c.err.paint(yellow, "!"), text.Line(o.Replaces), oneLine(change))
		}
		if given == (op.Assent{}) {
			if c.json {
				c.out.json(o)
			}
			err = c.confirmPack(ctx, o)
		}
		if consent.Consent = cmp.Or(given.Consent, o.Consent); err == nil {
			o, err = call()
		}
	}
	if err == nil {
		present(c, o, func(o op.PackOffer) {
			c.out.line(either(o.Status == op.PackUnchanged, titleOf(o.PackView)+" is up to date", "Installed "+titleOf(o.PackView)+": "+o.Holds))
		})
	}
	return err
}

func (c *cli) confirmPack(ctx context.Context, o op.PackOffer) error {
	refused := hint.Untrusted.Refusef("%s was not installed, as that needs your yes", titleOf(o.PackView))
	if !c.hasPerson() || c.json {
		return hint.With(refused, "Run it again with --yes, or with --consent %s for just what is shown here.", o.Consent)
	}
	if err := dropTypedAhead(ctx); err != nil {
		return err
	}
	c.err.write("  Install it? " + c.err.paint(dim, "[y]es or [n]o: "))
	line, err := readLine(ctx)
	if c.err.lineEnded(); err != nil || op.ParseAnswer(strings.TrimSpace(line)).Decision != ask.Allow {
		return refused
	}
	return nil
}

func titleOf(p op.PackView) string { return text.Line(p.Name + " " + p.Version) }

func (s *screen) pack(p op.PackView) {
	s.line(text.Dotted(s.paint(bold, titleOf(p)), either(p.Pinned, "pinned", ""), text.Line(p.Description)))
	s.terms(p.Terms)
	for _, note := range p.Notes {
		s.linef("%s %s", s.paint(yellow, "!"), text.Line(note))
	}
}
