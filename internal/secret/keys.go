package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

const (
	// MinKeyLength is in characters. A key is not stretched, so it has to be random.
	MinKeyLength = 32
	// NoKey stands first in a list of keys that open what is sealed, and seal nothing.
	NoKey = "none"

	saltBytes = 24
)

// ErrKey marks the refusals that another key would mend.
var ErrKey = errors.New("wrong or missing key")

// A Key seals with AES-256-GCM. The zero value is NoKey.
type Key struct {
	id   string
	root []byte
}

// Keys are a node's keys. The first seals, and all open. An empty list seals nothing.
type Keys []Key

// Fields splits a list of keys or tokens at white space and commas.
func Fields(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// ParseKeys reads a list of one or more keys.
func ParseKeys(list string) (keys Keys, _ error) {
	for i, text := range Fields(list) {
		if text == NoKey && i == 0 {
			keys = append(keys, Key{})
			continue
		} else if len(text) < MinKeyLength {
			return nil, fmt.Errorf("key %d has fewer than %d characters; make one with 'openssl rand -base64 32'", i+1, MinKeyLength)
		}
		root, err := hkdf.Extract(sha256.New, []byte(text), []byte("dorisync store key"))
		if err != nil {
			return nil, err
		}
		id, err := hkdf.Expand(sha256.New, root, "id", 4)
		if err != nil {
			return nil, err
		}
		keys = append(keys, Key{hex.EncodeToString(id), root})
	}
	if keys == nil {
		return nil, errors.New("it holds no key; make one with 'openssl rand -base64 32'")
	}
	return keys, nil
}

// cipher has a key of its own for each salt. A busy job seals a ledger entry for each commit,
// which within a year would be more messages than GCM allows under one key.
func (k Key) cipher(salt []byte) (cipher.AEAD, error) {
	derived, err := hkdf.Expand(sha256.New, k.root, "seal "+string(salt), 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// IDs name the keys without giving them away. That of NoKey is empty.
func (k Keys) IDs() (ids []string) {
	for _, key := range k {
		ids = append(ids, key.id)
	}
	return ids
}

// Sealer returns the id of the key that seals, which is empty if none does.
func (k Keys) Sealer() string {
	if len(k) == 0 {
		return ""
	}
	return k[0].id
}

// Sealed is a key's id, a colon, and salt, nonce and ciphertext in base64.
type Sealed string

// KeyID returns the id of the key that has sealed s. It is empty if s is.
func (s Sealed) KeyID() string {
	id, _, _ := strings.Cut(string(s), ":")
	return id
}

// Seal encrypts plain, which then opens only for the same owner. There has to be a Sealer.
func (k Keys) Seal(plain []byte, owner string) (Sealed, error) {
	if k.Sealer() == "" {
		return "", ErrKey
	}
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // never fails
	aead, err := k[0].cipher(salt)
	if err != nil {
		return "", err
	}
	return Sealed(k[0].id + ":" + base64.StdEncoding.EncodeToString(aead.Seal(salt, nil, plain, []byte(owner)))), nil
}

// Open undoes Seal. The owner is also what its errors speak of.
func (k Keys) Open(sealed Sealed, owner string) ([]byte, error) {
	id, encoded, _ := strings.Cut(string(sealed), ":")
	at := slices.IndexFunc(k, func(key Key) bool { return key.id == id && id != "" })
	if len(k) == 0 {
		return nil, fmt.Errorf("%w: %s is sealed with the key %s, and no key is given; give it with --store-key-file", ErrKey, owner, id)
	} else if at < 0 {
		return nil, fmt.Errorf("%w: %s is sealed with the key %s, and the keys given are %q; add that one to them", ErrKey, owner, id, k.IDs())
	}
	damaged := fmt.Errorf("the sealed part of %s is damaged", owner)
	message, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(message) < saltBytes {
		return nil, damaged
	}
	aead, err := k[at].cipher(message[:saltBytes])
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, message[saltBytes:], []byte(owner))
	if err != nil {
		return nil, damaged
	}
	return plain, nil
}
