package pack

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"reeve/internal/platform/hint"
	"reeve/internal/platform/text"
)

// SignatureFile is at the top of a signed pack.
const SignatureFile = "pack.sig"

// A signature covers a line for each other file of a pack.
type signature struct {
	Key       string   `json:"key"`
	Signature []byte   `json:"signature"`
	Files     []string `json:"files"`
}

func (s signature) message() []byte {
	return []byte("reeve pack 1\n" + strings.Join(s.Files, "\n") + "\n")
}

func (f *Files) signed() []string {
	return f.sums(func(name string) bool { return name != SignatureFile })
}

// Sign gives the files a signature, and returns the content of its file.
func (f *Files) Sign(key ed25519.PrivateKey) ([]byte, error) {
	s := signature{Key: Spell(key), Files: f.signed()}
	s.Signature = ed25519.Sign(key, s.message())
	data, err := json.MarshalIndent(s, "", "  ")
	f.all[SignatureFile] = file{data: append(data, '\n')}
	return f.all[SignatureFile].data, err
}

// signer returns the key that has signed just these files, or "" if they have no signature.
func (f *Files) signer() (string, error) {
	written, ok := f.all[SignatureFile]
	if !ok {
		return "", nil
	}
	refuse := func(why string) (string, error) {
		return "", hint.With(hint.Untrusted.Refusef("the pack's signature does not hold: %s", why), "Get the pack again from its maker. If that is you, run: reeve pack sign")
	}
	var s signature
	errJSON := json.Unmarshal([]byte(text.Decode(written.data)), &s)
	key, errKey := parseKey(s.Key)
	if errors.Join(errJSON, errKey) != nil || !ed25519.Verify(key, s.message(), s.Signature) {
		return refuse(SignatureFile + " is damaged, or is not its key's")
	}
	have := f.signed()
	for i := range max(len(have), len(s.Files)) {
		if i < min(len(have), len(s.Files)) && have[i] == s.Files[i] {
			continue
		}
		if i < len(have) && !slices.Contains(s.Files, have[i]) {
			return refuse(pathIn(have[i]) + " is not as it was signed")
		}
		return refuse(pathIn(s.Files[min(i, len(s.Files)-1)]) + " is missing")
	}
	return spell(key), nil
}

func pathIn(line string) string {
	parts := strings.SplitN(line, " ", 3)
	return text.Shorten(text.Reveal(parts[len(parts)-1]), MaxPath)
}

const keyPrefix = "ed25519:"

// Spell returns the public half of a key, as people pass it on.
func Spell(key ed25519.PrivateKey) string { return spell(key.Public().(ed25519.PublicKey)) }

func spell(key ed25519.PublicKey) string {
	return keyPrefix + base64.RawURLEncoding.EncodeToString(key)
}

func parseKey(s string) (ed25519.PublicKey, error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(s), keyPrefix)
	key, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || len(key) != ed25519.PublicKeySize {
		return nil, hint.With(hint.Invalidf("that is not a public key"), "One is %s and 43 more characters, as `reeve pack key list` prints it.", keyPrefix)
	}
	return key, nil
}
