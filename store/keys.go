package store

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
)

var errWrongKey = errors.New("no key in the key file opens this data")

// keyID starts each sealed value, so that old and new keys can serve side by side.
type keyID [4]byte

func (id keyID) String() string { return hex.EncodeToString(id[:]) }

type key struct {
	id     keyID
	cipher cipher.AEAD
}

// keyring holds the keys of a key file, and opens with any of them.
type keyring struct {
	path string
	all  []*key
	// active is the key that the database wants its writes sealed with. A rotation makes that the first.
	active atomic.Pointer[key]
}

// readKeys reads a file of keys, each 64 hexadecimal digits on a line.
func readKeys(path string) (keys []*key, lines []string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	lines = strings.Fields(strings.TrimPrefix(string(text), "\uFEFF"))
	for i, line := range lines {
		raw, err := hex.DecodeString(line)
		if err != nil || len(raw) != 32 {
			return nil, nil, fmt.Errorf("%s: key %d is not 64 hexadecimal digits", path, i+1)
		}
		block, _ := aes.NewCipher(raw) // the length is right
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, nil, err
		}
		digest := sha256.Sum256(raw)
		keys = append(keys, &key{keyID(digest[:]), aead})
	}
	return keys, lines, nil
}

// NewKey puts a fresh key first in a key file, which it makes if there is none.
// It returns the key's id, and how many keys follow it.
func NewKey(path string) (id string, older int, err error) {
	_, lines, err := readKeys(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", 0, err
	}
	raw := make([]byte, 32)
	rand.Read(raw)
	text := strings.Join(slices.Insert(lines, 0, hex.EncodeToString(raw)), "\n") + "\n"
	digest := sha256.Sum256(raw)
	return keyID(digest[:]).String(), len(lines), writeDurably(path, func(file *os.File) error {
		_, err := file.WriteString(text)
		return err
	})
}

func (k *key) seal(plain []byte) []byte {
	if len(plain) == 0 {
		return []byte{}
	}
	out := append(make([]byte, 0, len(k.id)+len(plain)+k.cipher.Overhead()), k.id[:]...)
	return k.cipher.Seal(out, nil, plain, nil)
}

func (r *keyring) open(sealed []byte) ([]byte, error) {
	if len(sealed) == 0 {
		return nil, nil
	}
	for _, k := range r.all {
		if rest, ok := bytes.CutPrefix(sealed, k.id[:]); ok {
			return k.cipher.Open(nil, nil, rest, nil)
		}
	}
	return nil, errWrongKey
}

// openAll decrypts the body of each row in place.
func openAll[Row any](k *keyring, rows []Row, body func(*Row) *[]byte) ([]Row, error) {
	for i := range rows {
		sealed := body(&rows[i])
		plain, err := k.open(*sealed)
		if err != nil {
			return nil, err
		}
		*sealed = plain
	}
	return rows, nil
}
