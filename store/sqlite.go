package store

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"runtime"
	"syscall"

	"github.com/jmoiron/sqlx"
	"github.com/mattn/go-sqlite3"
	"github.com/pressly/goose/v3"
)

func openSQLite(path string) (database, error) {
	lock, err := lockFile(path)
	if err != nil {
		return database{}, err
	}
	dsn := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_busy_timeout=10000&_stmt_cache_size=64&_mutex=no"
	// Opening cannot fail: connections are made on first use.
	writer := sqlx.MustOpen("sqlite3", dsn+"&_journal_mode=WAL&_synchronous=FULL&_txlock=immediate&_cache_size=-8000")
	writer.SetMaxOpenConns(1)
	reader := sqlx.MustOpen("sqlite3", dsn+"&_query_only=true")
	readers := min(2*runtime.GOMAXPROCS(0), 16)
	reader.SetMaxOpenConns(readers)
	reader.SetMaxIdleConns(readers)
	return database{
		reader: reader, writer: writer, dialect: goose.DialectSQLite3, migrations: "migrations/sqlite",
		isDuplicate: func(err error) bool {
			failure, ok := errors.AsType[sqlite3.Error](err)
			return ok && failure.ExtendedCode == sqlite3.ErrConstraintUnique
		},
		close: func() error { return errors.Join(reader.Close(), writer.Close(), lock.Close()) },
	}, nil
}

// lockFile keeps a second Kiln off the database. The kernel lets go of the
// lock when the process ends, however it ends.
func lockFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, fmt.Errorf("another Kiln is using %s; several nodes need PostgreSQL: %w", path, err)
	}
	return file, nil
}
