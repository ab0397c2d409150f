// Package seal encrypts stored credentials with AES-256-GCM under a list of keys.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Keyring seals with its first key and opens with any.
type Keyring struct {
	ids  []string
	keys map[string]cipher.AEAD
}

// Parse reads a comma-separated list of keys, each the base64 of 32 bytes.
func Parse(list string) (*Keyring, error) {
	ring := &Keyring{keys: map[string]cipher.AEAD{}}
	for i, text := range strings.Split(list, ",") {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
		if err != nil || len(key) != 32 {
			return nil, fmt.Errorf("FERRY_SECRET_KEY: key %d is not the base64 of 32 bytes; make one with `openssl rand -base64 32`", i+1)
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		sum := sha256.Sum256(append([]byte("ferry key id:"), key...))
		id := hex.EncodeToString(sum[:6])
		if ring.keys[id], err = cipher.NewGCMWithRandomNonce(block); err != nil {
			return nil, err
		}
		if !slices.Contains(ring.ids, id) {
			ring.ids = append(ring.ids, id)
		}
	}
	return ring, nil
}

// KeyID identifies the key that Seal uses, and tells nothing about it.
func (r *Keyring) KeyID() string { return r.ids[0] }

// OlderKeyIDs identifies the keys that only open.
func (r *Keyring) OlderKeyIDs() []string { return r.ids[1:] }

// Has reports whether the ring holds the key with this id.
func (r *Keyring) Has(keyID string) bool { return r.keys[keyID] != nil }

// Seal encrypts plain for one owner, so it cannot be moved to another's row.
func (r *Keyring) Seal(owner string, plain []byte) []byte {
	return r.keys[r.KeyID()].Seal(nil, nil, plain, []byte(owner))
}

// Open reverses Seal.
func (r *Keyring) Open(keyID, owner string, sealed []byte) ([]byte, error) {
	if !r.Has(keyID) {
		return nil, fmt.Errorf("FERRY_SECRET_KEY lacks key %s", keyID)
	}
	plain, err := r.keys[keyID].Open(nil, nil, sealed, []byte(owner))
	if err != nil {
		return nil, errors.New("the encrypted value is damaged")
	}
	return plain, nil
}
