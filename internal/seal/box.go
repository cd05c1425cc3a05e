package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"
)

// Box encrypts with AES-GCM under a key derived for one owner, such as a run.
type Box struct{ aead cipher.AEAD }

// NewSalt returns the salt for a new Box. Erasing it makes the box's contents unreadable.
func NewSalt() []byte { return random(16) }

// Box derives the owner's box.
func (k *Key) Box(owner string, salt []byte) *Box {
	block, err := aes.NewCipher(derive(k.content, salt, owner))
	if err != nil {
		panic(err) // the key's length is fixed
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err) // the cipher is AES
	}
	return &Box{aead}
}

// Seal encrypts plain, bound to its place.
func (b *Box) Seal(place string, plain []byte) []byte {
	return b.aead.Seal(nil, nil, plain, []byte(place))
}

// Open decrypts what Seal made for the same place.
func (b *Box) Open(place string, sealed []byte) ([]byte, error) {
	plain, err := b.aead.Open(nil, nil, sealed, []byte(place))
	if err != nil {
		return nil, fmt.Errorf("sealed content at %s was altered or moved: %w", place, err)
	}
	return plain, nil
}
