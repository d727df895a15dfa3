package store

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

var errWrongKey = errors.New("no key in the key file opens this data")

// keyID starts each sealed value, so that old and new keys can serve side by side.
type keyID [4]byte

// keyring seals with the first key of a key file, and opens with any of them.
type keyring struct {
	current keyID
	ciphers map[keyID]cipher.AEAD
}

// loadKeys reads a file of keys, each 64 hexadecimal digits on a line.
func loadKeys(path string, mayCreate bool) (*keyring, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && mayCreate {
		text = []byte(newKey() + "\n")
		err = writeDurably(path, text)
	}
	if err != nil {
		return nil, fmt.Errorf("the database cannot be read without its key file: %w", err)
	}
	ring := &keyring{ciphers: map[keyID]cipher.AEAD{}}
	for i, line := range strings.Fields(string(text)) {
		key, err := hex.DecodeString(line)
		if err != nil || len(key) != 32 {
			return nil, fmt.Errorf("%s: key %d is not 64 hexadecimal digits", path, i+1)
		}
		block, _ := aes.NewCipher(key) // the length is right
		digest := sha256.Sum256(key)
		id := keyID(digest[:])
		if ring.ciphers[id], err = cipher.NewGCMWithRandomNonce(block); err != nil {
			return nil, err
		}
		if i == 0 {
			ring.current = id
		}
	}
	if len(ring.ciphers) == 0 {
		return nil, fmt.Errorf("%s holds no key", path)
	}
	return ring, nil
}

func newKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	return hex.EncodeToString(key)
}

// writeDurably replaces a file whole. A key that a crash could lose would take the database with it.
func writeDurably(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (k *keyring) seal(plain []byte) []byte {
	if len(plain) == 0 {
		return []byte{}
	}
	aead := k.ciphers[k.current]
	out := append(make([]byte, 0, len(k.current)+len(plain)+aead.Overhead()), k.current[:]...)
	return aead.Seal(out, nil, plain, nil)
}

func (k *keyring) open(sealed []byte) ([]byte, error) {
	if len(sealed) == 0 {
		return nil, nil
	}
	if len(sealed) < len(keyID{}) || k.ciphers[keyID(sealed)] == nil {
		return nil, errWrongKey
	}
	return k.ciphers[keyID(sealed)].Open(nil, nil, sealed[len(keyID{}):], nil)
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
