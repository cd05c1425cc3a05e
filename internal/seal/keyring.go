// Package seal holds the deployment keys, and encrypts and digests with them.
package seal

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

const minKeyLength = 32

// Keyring holds the deployment keys. The first seals what is new; the others only open.
type Keyring struct{ keys []*Key }

// Key is one deployment key.
type Key struct {
	// ID names the key without revealing it.
	ID           string
	content, mac []byte
}

// GenerateKey returns a new secret for NewKeyring.
func GenerateKey() string { return hex.EncodeToString(random(32)) }

// NewKeyring derives keys from secrets, newest first.
func NewKeyring(secrets ...string) (*Keyring, error) {
	if len(secrets) == 0 {
		return nil, errors.New("no deployment key")
	}
	ring := &Keyring{}
	for i, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) < minKeyLength {
			return nil, fmt.Errorf("deployment key %d is shorter than %d characters", i+1, minKeyLength)
		}
		ring.keys = append(ring.keys, &Key{
			ID:      hex.EncodeToString(derive([]byte(secret), nil, "id")[:8]),
			content: derive([]byte(secret), nil, "content"),
			mac:     derive([]byte(secret), nil, "mac"),
		})
	}
	return ring, nil
}

// Current is the key for new data.
func (r *Keyring) Current() *Key { return r.keys[0] }

// All lists the keys, newest first.
func (r *Keyring) All() []*Key { return r.keys }

// Find returns the key with this id.
func (r *Keyring) Find(id string) (*Key, error) {
	for _, key := range r.keys {
		if key.ID == id {
			return key, nil
		}
	}
	return nil, fmt.Errorf("deployment key %s is not among the configured keys", id)
}

func derive(secret, salt []byte, purpose string) []byte {
	key, err := hkdf.Key(sha256.New, secret, salt, "tidemark/"+purpose, sha256.Size)
	if err != nil {
		panic(err) // only a length beyond 255 hashes fails
	}
	return key
}

func random(n int) []byte {
	bits := make([]byte, n)
	_, _ = rand.Read(bits) // crypto/rand.Read never fails
	return bits
}
