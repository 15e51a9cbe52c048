package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
)

// Seal encrypts data that must be kept whole, though it looks like a secret. Only
// a Masker of the same folder can read it. The result is hex, which no shape of a
// secret matches.
func (m *Masker) Seal(data []byte) (string, error) {
	aead, err := m.sealer()
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(aead.Seal(nil, nil, data, nil)), nil
}

// Unseal returns what was sealed.
func (m *Masker) Unseal(sealed string) ([]byte, error) {
	aead, err := m.sealer()
	if err != nil {
		return nil, err
	}
	data, err := hex.DecodeString(sealed)
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, data, nil)
}

func (m *Masker) sealer() (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, m.current.Load().key, nil, "seal", keySize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
