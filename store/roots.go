package store

import (
	"context"

	"github.com/jmoiron/sqlx"
)

// Root is the row of a root stack's operation. Every write under the root
// passes through it, so its row lock orders them.
type Root struct {
	ID string `db:"id"`
	// Epoch grows when the root changes owner, which fences off the earlier one.
	Epoch int64 `db:"epoch"`
	// Version grows with every commit.
	Version int64 `db:"version"`
	// Open says that there is work to resume.
	Open bool `db:"open"`
	// Resumes counts the claims since a step last finished.
	Resumes   int   `db:"resumes"`
	LastEvent int64 `db:"last_event"`
	// WakeAt is the earliest timer of any resource under the root.
	WakeAt Time   `db:"wake_at"`
	Body   []byte `db:"body"`
}

const rootColumns = "id, epoch, version, open, resumes, last_event, wake_at, body"

func (s *Store) putRoot(tx *sqlx.Tx, r Root) error {
	if r.Version == 1 {
		return execute(tx, `INSERT INTO roots (`+rootColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			r.ID, r.Epoch, r.Version, r.Open, r.Resumes, r.LastEvent, int64(r.WakeAt), s.keys.seal(r.Body))
	}
	set, args := "", []any{r.Version, r.Open, r.Resumes, r.LastEvent, int64(r.WakeAt)}
	if r.Body != nil {
		set, args = ", body = ?", append(args, s.keys.seal(r.Body))
	}
	result, err := tx.Exec(tx.Rebind(`UPDATE roots SET version = ?, open = ?, resumes = ?, last_event = ?, wake_at = ?`+set+
		` WHERE id = ? AND epoch = ? AND version = ?`), append(args, r.ID, r.Epoch, r.Version-1)...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n == 1 {
		return err
	}
	return ErrFenced
}

// Root returns a root's row.
func (s *Store) Root(ctx context.Context, id string) (Root, error) {
	var root Root
	err := s.get(ctx, &root, `SELECT `+rootColumns+` FROM roots WHERE id = ?`, id)
	if err == nil {
		root.Body, err = s.keys.open(root.Body)
	}
	return root, err
}

// Version returns a number that changes whenever anything under a root does.
func (s *Store) Version(ctx context.Context, rootID string) (int64, error) {
	var version int64
	err := s.get(ctx, &version, `SELECT version FROM roots WHERE id = ?`, rootID)
	return version, err
}

// Claim fences off a root's earlier owner, and counts a resumption.
func (s *Store) Claim(ctx context.Context, rootID string) error {
	return s.exec(ctx, `UPDATE roots SET epoch = epoch + 1, resumes = resumes + 1 WHERE id = ?`, rootID)
}

// OpenRoots returns the roots that have work to resume.
func (s *Store) OpenRoots(ctx context.Context) ([]string, error) {
	var ids []string
	err := s.list(ctx, &ids, `SELECT id FROM roots WHERE open`)
	return ids, err
}

// Timer is a root's earliest timer.
type Timer struct {
	RootID string `db:"id"`
	At     Time   `db:"wake_at"`
}

// Timers returns the earliest timers, due or not.
func (s *Store) Timers(ctx context.Context, limit int) ([]Timer, error) {
	var timers []Timer
	err := s.list(ctx, &timers, `SELECT id, wake_at FROM roots WHERE wake_at <> 0 ORDER BY wake_at LIMIT ?`, limit)
	return timers, err
}
