// Package secret encrypts what Weir must be able to read back: sources' secrets and target headers.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"unicode/utf8"
)

// MinKeyLength is the fewest characters that a key may have.
const MinKeyLength = 32

var (
	// ErrNoKey means that there is no key to encrypt with.
	ErrNoKey = errors.New("WEIR_ENCRYPTION_KEY is not set")
	// ErrWrongKey means that the data is damaged, or was sealed with a key that the ring lacks.
	ErrWrongKey = errors.New("no key in WEIR_ENCRYPTION_KEY decrypts it")
)

// Keyring seals with its first key, and opens with any. The zero value has no keys.
type Keyring struct {
	keys []cipher.AEAD
}

// NewKeyring takes the keys newest first.
func NewKeyring(keys ...string) (Keyring, error) {
	var ring Keyring
	for _, key := range keys {
		if utf8.RuneCountInString(key) < MinKeyLength {
			return Keyring{}, fmt.Errorf("each key must be at least %d characters", MinKeyLength)
		}
		aead, err := newAEAD(key)
		if err != nil {
			return Keyring{}, fmt.Errorf("derive key: %w", err)
		}
		ring.keys = append(ring.keys, aead)
	}
	return ring, nil
}

func newAEAD(key string) (cipher.AEAD, error) {
	derived, err := hkdf.Key(sha256.New, []byte(key), nil, "weir secrets", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal encrypts plain for one owner. Copied to another owner's row, it does not open.
func (r Keyring) Seal(owner string, plain []byte) ([]byte, error) {
	if len(r.keys) == 0 {
		return nil, ErrNoKey
	}
	return r.keys[0].Seal(nil, nil, plain, []byte(owner)), nil
}

// Open decrypts what Seal made, and says whether the newest key did it.
func (r Keyring) Open(owner string, sealed []byte) (plain []byte, newest bool, err error) {
	if len(r.keys) == 0 {
		return nil, false, ErrNoKey
	}
	for i, key := range r.keys {
		if plain, err := key.Open(nil, nil, sealed, []byte(owner)); err == nil {
			return plain, i == 0, nil
		}
	}
	return nil, false, ErrWrongKey
}
