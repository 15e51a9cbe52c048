package op

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"reeve/internal/guard/access"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/work/pack"
)

// A MadePack is a pack of the person's own, and the file or folder that was written for it.
type MadePack struct {
	PackView
	Written string `json:"written"`
}

// NewPackInput names a pack to begin.
type NewPackInput struct {
	PackName
	Dir string `json:"dir" cli:"dir"`
}

// NewPack makes a folder with a manifest and one command.
func NewPack() Op[NewPackInput, MadePack] {
	return define((*Node).newPack, Spec{Name: "pack new", Summary: "Begin a pack, in a new folder", Scope: access.Run})
}

func (n *Node) newPack(_ context.Context, in NewPackInput) (out MadePack, err error) {
	if out.Name, err = pack.ParseName(in.Name); err != nil {
		return out, err
	}
	if out.Written = filepath.Join(in.Dir, out.Name); fspath.Exists(out.Written) {
		return out, hint.With(hint.Conflict.Refusef("%s is there already", out.Written), "Choose another name.")
	}
	manifest := fmt.Sprintf("name: %q\nversion: 0.1.0\ndescription: What this pack is for\nneeds: {tools: [], secrets: [], hosts: []}\n", out.Name)
	const command = "---\ndescription: Explain a part of the code\nargument-hint: PATH\n---\nExplain $ARGUMENTS to someone who is new here.\n"
	return out, cmp.Or(os.MkdirAll(filepath.Join(out.Written, "commands"), 0o777),
		os.WriteFile(filepath.Join(out.Written, pack.ManifestFile), []byte(manifest), 0o666),
		os.WriteFile(filepath.Join(out.Written, "commands", "explain.md"), []byte(command), 0o666))
}

// A PackFolder is where a pack is being written.
type PackFolder struct {
	Folder string `json:"folder" arg:"[FOLDER]" doc:"the pack's folder, if not this one"`
	Dir    string `json:"dir" cli:"dir"`
}

func (f PackFolder) read() (string, *pack.Files, error) {
	dir, err := folder(f.Dir, f.Folder)
	if err != nil {
		return "", nil, err
	}
	files, err := pack.ReadFolder(dir)
	return dir, files, err
}

func (f PackFolder) at(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.Dir, path)
}

// vet checks a person's own pack, which must hold none of their secrets.
func (n *Node) vet(ctx context.Context, dir string, files *pack.Files) (PackView, error) {
	r, err := pack.Read(files, pack.Origin{Source: dir})
	keys, errKeys := n.secrets(ctx, n.usableSettings())
	if err = cmp.Or(err, errKeys); err != nil {
		return PackView{}, err
	}
	if name := files.Find(func(content string) bool {
		return keys.masker.MaskKnown(content) != content || n.packs().HoldsOwnKey(content)
	}); name != "" {
		return PackView{}, hint.With(hint.Invalidf("%s holds a secret of yours", name), "Take it out, and name its variable under needs.secrets.")
	}
	return n.view(ctx, r)
}

// MakePackInput says where the archive goes.
type MakePackInput struct {
	PackFolder
	Out string `json:"out,omitempty" value:"FILE" doc:"the zip file to write, if not NAME-VERSION.zip here"`
}

// MakePack checks a folder as a pack, and writes it as a zip file.
func MakePack() Op[MakePackInput, MadePack] {
	return define((*Node).makePack, Spec{Name: "pack make", Summary: "Check a folder as a pack, and write it as a zip file", Scope: access.Run})
}

func (n *Node) makePack(ctx context.Context, in MakePackInput) (out MadePack, err error) {
	dir, files, err := in.read()
	if err != nil {
		return out, err
	}
	if out.PackView, err = n.vet(ctx, dir, files); err != nil {
		return out, err
	}
	out.Written = in.at(cmp.Or(in.Out, strings.TrimSuffix(out.Name+"-"+strings.ReplaceAll(out.Version, "/", "-"), "-")+".zip"))
	if filepath.Ext(out.Written) != ".zip" {
		return out, hint.Invalidf("the name of the file must end in .zip")
	}
	archive, err := files.Zip()
	if err != nil {
		return out, err
	}
	return out, os.WriteFile(out.Written, archive, 0o666)
}

// SignPackInput says which key signs.
type SignPackInput struct {
	PackFolder
	Key string `json:"key,omitempty" value:"FILE" doc:"an Ed25519 key in PEM, if not your own"`
}

// SignPack writes the signature of a folder's files into it.
func SignPack() Op[SignPackInput, MadePack] {
	return define((*Node).signPack, Spec{Name: "pack sign", Summary: "Sign a pack's folder as it is now", Scope: access.Admin})
}

func (n *Node) signPack(ctx context.Context, in SignPackInput) (out MadePack, err error) {
	key, errKey := pack.ReadKey(cmp.Or(in.at(in.Key), n.packs().OwnKeyFile()))
	dir, files, err := in.read()
	if err = cmp.Or(errKey, err); err != nil {
		return out, err
	}
	if in.Key != "" && fspath.Within(fspath.Real(in.at(in.Key)), dir) {
		return out, hint.With(hint.Invalidf("the private key is inside the pack"), "Move it out.")
	}
	signature, errSign := files.Sign(key)
	if out.PackView, err = n.vet(ctx, dir, files); cmp.Or(errSign, err) != nil {
		return out, cmp.Or(errSign, err)
	}
	out.Written = filepath.Join(dir, pack.SignatureFile)
	// One that is a link is replaced, and not written through.
	_ = os.Remove(out.Written)
	return out, os.WriteFile(out.Written, signature, 0o666)
}

// NewPackKey makes the key that the person signs with.
func NewPackKey() Op[struct{}, pack.Key] {
	return define(shelving(func(n *Node, _ context.Context, _ struct{}) (pack.Key, error) { return n.packs().NewKey() }),
		Spec{Name: "pack key new", Summary: "Make your key for signing packs", Scope: access.Admin})
}

// ListPackKeys lists the public keys that the person trusts.
func ListPackKeys() Op[Paging, Page[pack.Key]] {
	list := func(n *Node, _ context.Context, in Paging) (Page[pack.Key], error) {
		return pageOf(in, n.packs().Keys(), func(k pack.Key) string { return k.Name })
	}
	return define(list, Spec{Name: "pack key list", Summary: "List the keys that you trust to sign packs", Route: "GET /v1/pack-keys", Scope: access.Read})
}

// PackKeyName names a trusted key.
type PackKeyName struct {
	Name string `json:"name" arg:"NAME" doc:"whose key it is"`
}

// PackKeyInput is a key to trust.
type PackKeyInput struct {
	PackKeyName
	Key string `json:"key" arg:"KEY" doc:"the public key, which begins with ed25519:"`
}

// TrustPackKey has the packs that a key signs shown as its owner's.
func TrustPackKey() Op[PackKeyInput, pack.Key] {
	trust := func(n *Node, _ context.Context, in PackKeyInput) (pack.Key, error) {
		return n.packs().Trust(in.Name, in.Key)
	}
	return define(trust, Spec{Name: "pack key trust", Summary: "Trust a maker's public key", Route: "POST /v1/pack-keys", Scope: access.Admin})
}

// ForgetPackKey takes that back.
func ForgetPackKey() Op[PackKeyName, pack.Key] {
	forget := func(n *Node, _ context.Context, in PackKeyName) (pack.Key, error) { return n.packs().Forget(in.Name) }
	return define(forget, Spec{Name: "pack key forget", Summary: "Stop trusting a key", Route: "DELETE /v1/pack-keys/{name}", Scope: access.Admin})
}
