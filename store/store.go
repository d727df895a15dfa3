// Package store keeps Kiln's state in SQL, and encrypts whatever may be secret.
//
// It is one of the program's own parts, and is not offered for import.
package store

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
)

var (
	// ErrNotFound says that no row matches.
	ErrNotFound = errors.New("not found")
	// ErrNameTaken says that a live stack of the project already has the name.
	ErrNameTaken = errors.New("the stack name is taken")
	// ErrFenced says that the root stack has another owner now.
	ErrFenced = errors.New("the stack has another owner")
	// ErrUnavailable wraps a failure of the database itself, such as a full disk.
	ErrUnavailable = errors.New("the database is unavailable")
)

//go:embed migrations
var migrations embed.FS

// Options says which database to open.
type Options struct {
	// DB is the path of a SQLite file.
	DB string
	// KeyFile holds the encryption keys. For SQLite the default is DB with
	// ".key" added, and a new database makes its own.
	KeyFile string
}

// Store is an open database. It is safe for concurrent use.
type Store struct {
	database
	keys    *keyring
	hashKey []byte

	writes    chan *write
	closing   chan struct{}
	closed    chan struct{}
	closeOnce sync.Once
}

// database is what differs between the kinds of database.
type database struct {
	reader, writer *sqlx.DB
	dialect        goose.Dialect
	migrations     string
	// isDuplicate recognises the breach of a unique index.
	isDuplicate func(error) bool
	close       func() error
}

// Open opens a database, and brings its format up to date.
func Open(ctx context.Context, options Options) (*Store, error) {
	db, err := openSQLite(options.DB)
	if err != nil {
		return nil, err
	}
	s := &Store{database: db, writes: make(chan *write), closing: make(chan struct{}), closed: make(chan struct{})}
	go s.writeLoop()
	if err := s.prepare(ctx, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) prepare(ctx context.Context, options Options) error {
	if err := s.migrate(ctx); err != nil {
		return err
	}
	var settings int
	if err := s.get(ctx, &settings, `SELECT count(*) FROM settings`); err != nil {
		return err
	}
	keyFile := options.KeyFile
	if keyFile == "" {
		keyFile = options.DB + ".key"
	}
	var err error
	if s.keys, err = loadKeys(keyFile, settings == 0); err != nil {
		return err
	}
	if s.hashKey, err = s.Secret(ctx, "hash"); errors.Is(err, errWrongKey) {
		return fmt.Errorf("%s does not hold the key that this database was encrypted with", keyFile)
	}
	return err
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, s.migrations)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(s.dialect, s.writer.DB, files)
	if err != nil {
		return err
	}
	have, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("reading the database's format: %w", err)
	}
	if have > known {
		return fmt.Errorf("the database has format %d, and this Kiln knows only up to %d: run a newer Kiln", have, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("upgrading the database: %w", err)
	}
	return nil
}

// Close waits for the write in hand and closes the database.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		close(s.closing)
		<-s.closed
		err = s.close()
	})
	return err
}

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error {
	var settings int
	return s.get(ctx, &settings, `SELECT count(*) FROM settings`)
}

// Setting returns the value recorded under name, recording initial if there is none.
func (s *Store) Setting(ctx context.Context, name string, initial []byte) ([]byte, error) {
	var sealed []byte
	const query = `SELECT body FROM settings WHERE name = ?`
	err := s.get(ctx, &sealed, query, name)
	if errors.Is(err, ErrNotFound) {
		err = s.exec(ctx, `INSERT INTO settings (name, body) VALUES (?, ?) ON CONFLICT DO NOTHING`, name, s.keys.seal(initial))
		if err == nil {
			err = s.get(ctx, &sealed, query, name)
		}
	}
	if err != nil {
		return nil, err
	}
	return s.keys.open(sealed)
}

// Secret returns 32 random bytes that stay the same for name for the life of the database.
func (s *Store) Secret(ctx context.Context, name string) ([]byte, error) {
	fresh := make([]byte, 32)
	rand.Read(fresh)
	return s.Setting(ctx, "secret:"+name, fresh)
}

// Hash names content. It is keyed, so that it gives away nothing of a secret.
func (s *Store) Hash(content []byte) string {
	mac := hmac.New(sha256.New, s.hashKey)
	mac.Write(content)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// Reads ignore cancellation: they are short, and the drivers pay for a
// cancellable context with a goroutine for each row or a lost connection.

func (s *Store) get(ctx context.Context, dest any, query string, args ...any) error {
	return readError(s.reader.GetContext(context.WithoutCancel(ctx), dest, s.reader.Rebind(query), args...))
}

func (s *Store) list(ctx context.Context, dest any, query string, args ...any) error {
	return readError(s.reader.SelectContext(context.WithoutCancel(ctx), dest, s.reader.Rebind(query), args...))
}

func readError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
