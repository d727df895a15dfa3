package store

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/jmoiron/sqlx"
)

// mostWrites bounds how many callers share one transaction, and so how long the first waits.
const mostWrites = 128

// write is one caller's share of a transaction. apply may run more than once.
type write struct {
	apply func(tx *sqlx.Tx) error
	done  chan error
}

// write runs apply in a transaction, and returns once that is on disk. Callers
// that arrive together share a transaction and its fsync.
func (s *Store) write(ctx context.Context, apply func(tx *sqlx.Tx) error) error {
	w := &write{apply: apply, done: make(chan error, 1)}
	select {
	case s.writes <- w:
		return <-w.done
	case <-ctx.Done():
		return ctx.Err()
	case <-s.closing:
		return fmt.Errorf("%w: it has been closed", ErrUnavailable)
	}
}

func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	return s.write(ctx, func(tx *sqlx.Tx) error { return execute(tx, query, args...) })
}

func (s *Store) writeLoop() {
	defer close(s.closed)
	for {
		select {
		case first := <-s.writes:
			s.commitGroup(s.gather(first))
		case <-s.closing:
			return
		}
	}
}

func (s *Store) gather(first *write) []*write {
	group := []*write{first}
	for len(group) < mostWrites {
		select {
		case w := <-s.writes:
			group = append(group, w)
		default:
			return group
		}
	}
	return group
}

// commitGroup commits the writes together. One that is refused fails alone, and the rest go again.
func (s *Store) commitGroup(group []*write) {
	for len(group) > 0 {
		culprit, err := s.transact(group)
		if culprit < 0 {
			for _, w := range group {
				w.done <- err
			}
			return
		}
		group[culprit].done <- err
		group = append(group[:culprit], group[culprit+1:]...)
	}
}

// transact returns the index of the write that failed, or -1 if the outcome holds for all.
func (s *Store) transact(group []*write) (int, error) {
	tx, err := s.writer.Beginx()
	if err != nil {
		return -1, writeError(err)
	}
	for i, w := range group {
		if err := w.apply(tx); err != nil {
			_ = tx.Rollback() // the first error says more
			return i, writeError(err)
		}
	}
	return -1, writeError(tx.Commit())
}

func writeError(err error) error {
	if err == nil || errors.Is(err, ErrFenced) || errors.Is(err, ErrNameTaken) || errors.Is(err, ErrNotFound) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func execute(tx *sqlx.Tx, query string, args ...any) error {
	_, err := tx.Exec(tx.Rebind(query), args...)
	return err
}

// bulk is a statement that takes many rows at once: head (?, ?), (?, ?) tail.
type bulk struct {
	head, tail string
	width      int
}

// mostRows is the most rows in one statement. Statements take a power of two,
// so that few need preparing.
const mostRows = 32

func insertInto(table, columns, tail string) bulk {
	return bulk{"INSERT INTO " + table + " (" + columns + ") VALUES ", tail, strings.Count(columns, ",") + 1}
}

// replacing returns the tail that makes an insert overwrite columns of the row with the same key.
func replacing(key, columns string) string {
	var sets []string
	for column := range strings.SplitSeq(columns, ", ") {
		sets = append(sets, column+" = excluded."+column)
	}
	return " ON CONFLICT (" + key + ") DO UPDATE SET " + strings.Join(sets, ", ")
}

// run takes the arguments of all rows, one row after the other.
func (b bulk) run(tx *sqlx.Tx, args []any) error {
	row := "(" + placeholders(b.width) + ")"
	for len(args) > 0 {
		rows := min(1<<(bits.Len(uint(len(args)/b.width))-1), mostRows)
		query := b.head + strings.Repeat(row+",", rows-1) + row + b.tail
		if err := execute(tx, query, args[:rows*b.width]...); err != nil {
			return err
		}
		args = args[rows*b.width:]
	}
	return nil
}

func placeholders(n int) string { return strings.Repeat("?,", n-1) + "?" }

// text makes users' text fit a text column: PostgreSQL takes neither NUL nor broken UTF-8.
func text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}
