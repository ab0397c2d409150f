package signing

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	secretPrefix     = "whsec_"
	privateKeyPrefix = "whsk_"
	publicKeyPrefix  = "whpk_"

	// Changing this would change the public key of every endpoint.
	seedDerivation = "ferry ed25519 seed v1"
)

var errNoSecret = errors.New("at least one secret is required")

// Secret is a signing secret and the end of its life.
type Secret struct {
	Value string `json:"value"`
	// ExpiresAt is the first instant at which the secret no longer signs. Zero means never.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// GenerateSecret returns "whsec_" and 32 random bytes in base64. Such a secret suits every scheme.
func GenerateSecret() string {
	var random [32]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return secretPrefix + base64.StdEncoding.EncodeToString(random[:])
}

// PublicKey returns the "whpk_" key that verifies a secret's [Ed25519] signatures. A "whsk_" secret is the private
// key itself; any other secret yields one through HKDF-SHA256.
func PublicKey(secret string) (string, error) {
	private, err := privateKey(secret)
	if err != nil {
		return "", err
	}
	return publicKeyPrefix + base64.StdEncoding.EncodeToString(private[ed25519.SeedSize:]), nil
}

func hmacKey(scheme Scheme, secret string) ([]byte, error) {
	if err := checkSecret(secret); err != nil {
		return nil, err
	}
	if scheme != Standard && scheme != Svix {
		return []byte(secret), nil
	}
	key := decodeKey(secretPrefix, secret)
	if len(key) == 0 {
		return nil, fmt.Errorf("the secret does not suit the %s scheme, which needs %s followed by base64", scheme, secretPrefix)
	}
	return key, nil
}

func privateKey(secret string) (ed25519.PrivateKey, error) {
	if err := checkSecret(secret); err != nil {
		return nil, err
	}
	if !strings.HasPrefix(secret, privateKeyPrefix) {
		seed, err := hkdf.Key(sha256.New, []byte(secret), nil, seedDerivation, ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		return ed25519.NewKeyFromSeed(seed), nil
	}
	key := decodeKey(privateKeyPrefix, secret)
	if len(key) != ed25519.SeedSize && len(key) != ed25519.PrivateKeySize {
		return nil, errors.New("the secret does not suit the ed25519 scheme: whsk_ must be followed by 32 or 64 bytes in base64")
	}
	private := ed25519.NewKeyFromSeed(key[:ed25519.SeedSize])
	if !bytes.HasPrefix(private, key) {
		return nil, errors.New("the secret does not suit the ed25519 scheme: its public half does not belong to its seed")
	}
	return private, nil
}

// publicKey takes a "whpk_" key, or the secret behind one.
func publicKey(text string) (ed25519.PublicKey, error) {
	if !strings.HasPrefix(text, publicKeyPrefix) {
		private, err := privateKey(text)
		if err != nil {
			return nil, err
		}
		return private.Public().(ed25519.PublicKey), nil
	}
	key := decodeKey(publicKeyPrefix, text)
	if len(key) != ed25519.PublicKeySize {
		return nil, errors.New("the public key does not suit the ed25519 scheme: whpk_ must be followed by 32 bytes in base64")
	}
	return key, nil
}

// checkSecret refuses what anyone could sign with.
func checkSecret(secret string) error {
	if strings.TrimSpace(secret) == "" {
		return errors.New("the secret is empty")
	}
	if strings.HasPrefix(secret, publicKeyPrefix) {
		return errors.New("a whpk_ key is public, not a secret: it can only verify the ed25519 scheme")
	}
	return nil
}

// decodeKey returns nil unless text is the prefix followed by base64, padded or not.
func decodeKey(prefix, text string) []byte {
	encoded, found := strings.CutPrefix(text, prefix)
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if !found || err != nil {
		return nil
	}
	return key
}
