package pack

import (
	"cmp"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"reeve/internal/platform/config"
	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// A Key is a public one that the person trusts to sign packs.
type Key struct {
	Key  string `json:"key"`
	Name string `json:"name"`
	// Own is set for the one that they sign with.
	Own bool `json:"own,omitempty"`
}

// OwnKeyFile holds the person's private key.
func (s Shelf) OwnKeyFile() string { return filepath.Join(s.Home.Data, "pack-key.pem") }

func (s Shelf) keyFile(name string) string {
	return filepath.Join(s.Home.Config, "pack-keys", name+".pub")
}

// NewKey makes the person's key, and never replaces one.
func (s Shelf) NewKey() (Key, error) {
	if fspath.Exists(s.OwnKeyFile()) {
		return Key{}, hint.With(hint.Conflict.Refusef("you have a key already, in %s", s.OwnKeyFile()), "See its public half with: reeve pack key list")
	}
	_, key, errKey := ed25519.GenerateKey(nil)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err = errors.Join(errKey, err); err != nil {
		return Key{}, err
	}
	return Key{Spell(key), "you", true}, config.WriteFile(s.OwnKeyFile(), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// ReadKey reads a private key in PEM.
func ReadKey(path string) (ed25519.PrivateKey, error) {
	data, err := config.ReadFile(path)
	if err != nil {
		return nil, hint.With(hint.Invalidf("the signing key %s %w", path, err), "Make one with: reeve pack key new")
	}
	if block, _ := pem.Decode([]byte(text.Decode(data))); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // Any failure has one remedy.
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, hint.With(hint.Invalidf("%s is not an Ed25519 key in PEM", path), "Make one with `reeve pack key new`, or `openssl genpkey -algorithm ed25519`.")
}

// Keys lists those that the person trusts. A file that holds none trusts none.
func (s Shelf) Keys() (keys []Key) {
	if own, err := ReadKey(s.OwnKeyFile()); err == nil {
		keys = append(keys, Key{Spell(own), "you", true})
	}
	files, _ := os.ReadDir(filepath.Dir(s.keyFile("")))
	for _, f := range files {
		name := strings.TrimSuffix(f.Name(), ".pub")
		data, _ := config.ReadFile(s.keyFile(name))
		if key, err := parseKey(text.Decode(data)); err == nil {
			keys = append(keys, Key{Key: spell(key), Name: name})
		}
	}
	return keys
}

// owner names who a key is trusted as, or is "".
func (s Shelf) owner(key string) string {
	keys := s.Keys()
	if i := slices.IndexFunc(keys, func(k Key) bool { return k.Key == key }); i >= 0 {
		return keys[i].Name
	}
	return ""
}

// Trust keeps a key under a name.
func (s Shelf) Trust(name, given string) (Key, error) {
	name, errName := ParseName(name)
	key, err := parseKey(given)
	if err = cmp.Or(errName, err); err != nil {
		return Key{}, err
	}
	if name == "you" || slices.ContainsFunc(s.Keys(), func(k Key) bool { return k.Name == name && k.Key != spell(key) }) {
		return Key{}, hint.With(hint.Conflict.Refusef("the name %s is another key's", name), "Choose another, or first run: reeve pack key forget %s", name)
	}
	return Key{Key: spell(key), Name: name}, config.WriteFile(s.keyFile(name), []byte(spell(key)+"\n"))
}

// Forget takes the trust in a key back.
func (s Shelf) Forget(name string) (Key, error) {
	name, err := ParseName(name)
	if err != nil {
		return Key{}, err
	}
	data, _ := config.ReadFile(s.keyFile(name))
	if err = os.Remove(s.keyFile(name)); errors.Is(err, fs.ErrNotExist) {
		err = hint.With(hint.NotFound.Refusef("you trust no key as %s", name), "List them with: reeve pack key list")
	}
	return Key{Key: text.Line(string(data)), Name: name}, err
}

// HoldsOwnKey reports a copy of the person's private key.
func (s Shelf) HoldsOwnKey(content string) bool {
	own, err := config.ReadFile(s.OwnKeyFile())
	lines := strings.Split(string(own), "\n")
	return err == nil && len(lines) > 2 && strings.Contains(content, lines[1])
}
