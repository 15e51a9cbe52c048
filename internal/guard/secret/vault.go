package secret

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"reeve/internal/platform/fspath"
	"reeve/internal/platform/hint"
)

// MaxValue is the size of the largest secret, in bytes.
const MaxValue = 64 << 10

const (
	maxSecrets = 1000
	maxName    = 128

	inKeychain = "keychain"
	inFile     = "file"
	inVariable = "environment"

	// KeyVariable may give the key, so that many machines can open one vault.
	KeyVariable = "REEVE_VAULT_KEY"
	minGivenKey = 32
)

// A Vault stores secrets by name, encrypted, in one file. Their key is in KeyVariable,
// or else in the OS keychain, or else in a second file. Many processes may use it at once.
type Vault struct {
	dir      string
	keychain keychain

	// opened is what the file held when it was last read whole. It spares a server
	// a visit to the keychain for each request.
	mu     sync.Mutex
	opened contents
	values map[string]string
}

// An Entry describes a stored secret.
type Entry struct {
	Name string `json:"name"`
	// Backend is where its key is: "environment", "keychain" or "file".
	Backend string    `json:"backend"`
	Updated time.Time `json:"updated"`
}

// contents is the vault's file.
type contents struct {
	// Item names the key in the keychain. It is random, so that no key there is
	// ever overwritten.
	Item    string            `json:"keychain_item,omitempty"`
	Secrets map[string]record `json:"secrets"`
}

type record struct {
	Backend string    `json:"backend"`
	Updated time.Time `json:"updated"`
	Sealed  []byte    `json:"sealed"`
}

// OpenVault returns the vault in dir, without touching it yet.
func OpenVault(dir string, getenv func(string) string) *Vault {
	return &Vault{dir: dir, keychain: keychain{apple: runtime.GOOS == "darwin", getenv: getenv}}
}

// Set stores a value, less the white space around it.
func (v *Vault) Set(ctx context.Context, name, value string) error {
	value = strings.TrimSpace(value)
	if err := check(name, value); err != nil {
		return err
	}
	return v.update(ctx, func(c *contents) error {
		if _, exists := c.Secrets[name]; !exists && len(c.Secrets) >= maxSecrets {
			return hint.With(fmt.Errorf("%d secrets are stored, which is the limit", maxSecrets), "Remove one with `reeve secret rm`.")
		}
		backend, key, err := v.sealingKey(ctx, c)
		if err != nil {
			return err
		}
		box, err := newBox(key)
		if err != nil {
			return err
		}
		c.Secrets[name] = record{backend, time.Now().UTC().Truncate(time.Second), box.Seal(nil, nil, []byte(value), []byte(name))}
		return nil
	})
}

// check never repeats the name, which may be a value given in the wrong place.
func check(name, value string) error {
	isOther := func(r rune) bool { return r > 'z' || !isWord(byte(r)) }
	switch {
	case name == "" || len(name) > maxName || isDigit(name[0]) || strings.ContainsFunc(name, isOther):
		return hint.With(hint.Invalidf("a secret's name must be that of an environment variable"), "Use letters, digits and _, as in DEPLOY_TOKEN.")
	case value == "":
		return hint.Invalidf("the value is empty")
	case len(value) > MaxValue:
		return hint.Invalidf("the value is larger than %d KiB", MaxValue>>10)
	case strings.ContainsRune(value, 0):
		return hint.With(hint.Invalidf("the value holds a NUL, which no environment variable can"), "Store it as base64.")
	}
	return nil
}

// Remove deletes a secret. It is an error if there is none of that name.
func (v *Vault) Remove(ctx context.Context, name string) error {
	return v.update(ctx, func(c *contents) error {
		if _, exists := c.Secrets[name]; !exists {
			return hint.With(hint.Invalidf("no secret is named %q", name), "`reeve secret list` shows the names.")
		}
		delete(c.Secrets, name)
		return nil
	})
}

// List describes the secrets in order of name, without asking the keychain.
func (v *Vault) List() ([]Entry, error) {
	c, err := v.load()
	entries := make([]Entry, 0, len(c.Secrets))
	for _, name := range slices.Sorted(maps.Keys(c.Secrets)) {
		entries = append(entries, Entry{name, c.Secrets[name].Backend, c.Secrets[name].Updated})
	}
	return entries, err
}

// All returns the values by name. If some can't be opened, it returns the
// others, with an error.
func (v *Vault) All(ctx context.Context) (map[string]string, error) {
	c, err := v.load()
	values := map[string]string{}
	if err != nil {
		return values, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.values != nil && reflect.DeepEqual(c, v.opened) {
		return maps.Clone(v.values), nil
	}
	for _, backend := range []string{inVariable, inKeychain, inFile} {
		if names := c.names(backend); len(names) > 0 {
			err = errors.Join(err, v.open(ctx, c, names, values))
		}
	}
	if err == nil {
		v.opened, v.values = c, maps.Clone(values)
	}
	return values, hint.With(err, "If the keychain is locked, unlock it. Otherwise store them again with `reeve secret set`.")
}

// open adds to values the named secrets, which share a backend.
func (v *Vault) open(ctx context.Context, c contents, names []string, values map[string]string) (err error) {
	var key []byte
	switch c.Secrets[names[0]].Backend {
	case inVariable:
		key, err = v.givenKey()
	case inKeychain:
		key, err = v.keychain.lookup(ctx, c.Item)
	default:
		key, err = os.ReadFile(v.keyPath())
	}
	var box cipher.AEAD
	if err == nil {
		box, err = newBox(key)
	}
	if err != nil {
		return fmt.Errorf("the key to %s can't be had: %w", strings.Join(names, ", "), err)
	}
	for _, name := range names {
		if value, failure := box.Open(nil, nil, c.Secrets[name].Sealed, []byte(name)); failure == nil {
			values[name] = string(value)
		} else {
			err = errors.Join(err, fmt.Errorf("the secret %s is damaged, or its key was replaced", name))
		}
	}
	return err
}

// sealingKey returns the key for a new secret, and makes one if need be.
func (v *Vault) sealingKey(ctx context.Context, c *contents) (backend string, key []byte, err error) {
	if v.keychain.getenv(KeyVariable) != "" {
		key, err = v.givenKey()
		return inVariable, key, err
	} else if c.Item != "" {
		if key, err = v.keychain.lookup(ctx, c.Item); err == nil {
			return inKeychain, key, nil
		}
	} else if item, key := rand.Text(), newKey(); v.keychain.store(ctx, item, key) == nil {
		c.Item = item
		return inKeychain, key, nil
	}
	if err := context.Cause(ctx); err != nil {
		return "", nil, err
	}
	key, err = os.ReadFile(v.keyPath())
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(key) != keySize {
		key = newKey()
		err = fspath.Replace(v.keyPath(), 0o600, bytes.NewReader(key))
	}
	return inFile, key, err
}

func (v *Vault) givenKey() ([]byte, error) {
	given := strings.TrimSpace(v.keychain.getenv(KeyVariable))
	if len(given) < minGivenKey {
		return nil, hint.With(hint.Invalidf("%s is not set to at least %d characters", KeyVariable, minGivenKey),
			"Give every node the same random value, such as that of: openssl rand -hex 32")
	}
	return hkdf.Key(sha256.New, []byte(given), nil, "reeve vault", keySize)
}

// Portable returns an error unless what is stored from now on can be opened on another machine.
func (v *Vault) Portable() error {
	_, err := v.givenKey()
	return err
}

// MakePortable seals every secret anew with the key in KeyVariable.
func (v *Vault) MakePortable(ctx context.Context) error {
	values, err := v.All(ctx)
	if err != nil || len(values) == 0 {
		return err
	} else if err := v.Portable(); err != nil {
		return fmt.Errorf("the stored secrets can't be shared with other nodes: %w", err)
	}
	for name, value := range values {
		if err := v.Set(ctx, name, value); err != nil {
			return err
		}
	}
	return nil
}

func newBox(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (v *Vault) path() string    { return filepath.Join(v.dir, "secrets.json") }
func (v *Vault) keyPath() string { return filepath.Join(v.dir, "secrets.key") }

func (v *Vault) load() (c contents, err error) {
	data, err := os.ReadFile(v.path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return contents{}, fmt.Errorf("reading the stored secrets: %w", err)
	case json.Unmarshal(data, &c) != nil:
		return contents{}, hint.With(fmt.Errorf("%s is damaged", v.path()), "Restore it from a backup, or delete it and store the secrets again.")
	}
	if c.Secrets == nil {
		c.Secrets = map[string]record{}
	}
	return c, nil
}

func (v *Vault) update(ctx context.Context, change func(*contents) error) error {
	unlock, err := lock(ctx, v.dir)
	if err != nil {
		return err
	}
	defer unlock()
	c, err := v.load()
	if err != nil {
		return err
	}
	if err := change(&c); err != nil {
		return err
	}
	var unused string
	if len(c.names(inKeychain)) == 0 {
		unused, c.Item = c.Item, ""
	}
	data, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	if err := fspath.Replace(v.path(), 0o600, bytes.NewReader(data)); err != nil {
		return fmt.Errorf("saving the secrets: %w", err)
	}
	if unused != "" {
		v.keychain.forget(ctx, unused)
	}
	return nil
}

// names returns the sorted names of the secrets whose key is in backend.
func (c contents) names(backend string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Secrets)), func(name string) bool { return c.Secrets[name].Backend != backend })
}
