package store

import "context"

// Root is the row of a root stack's operation. Every write under the root
// passes through it, so its row lock orders them.
type Root struct {
	ID string `db:"id"`
	// Owner is the id of the lease under which the root is being changed.
	Owner string `db:"owner"`
	// Epoch grows when the root changes owner, which fences off the earlier one.
	Epoch int64 `db:"epoch"`
	// Version grows with every commit.
	Version int64 `db:"version"`
	// Open says that there is work to resume.
	Open bool `db:"open"`
	// Resumes counts the changes of owner since a step last finished.
	Resumes   int   `db:"resumes"`
	LastEvent int64 `db:"last_event"`
	// WakeAt is the earliest timer of any resource under the root.
	WakeAt Time   `db:"wake_at"`
	Body   []byte `db:"body"`
}

const rootColumns = "id, coalesce(owner, '') AS owner, epoch, version, open, resumes, last_event, wake_at, body"

func (w *write) putRoot(r Root) {
	if r.Version == 1 {
		w.add(`INSERT INTO roots (id, owner, epoch, version, open, resumes, last_event, wake_at, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			r.ID, r.Owner, r.Epoch, r.Version, r.Open, r.Resumes, r.LastEvent, int64(r.WakeAt), w.key.seal(r.Body))
		return
	}
	set, args := "", []any{r.Owner, r.Version, r.Open, r.Resumes, r.LastEvent, int64(r.WakeAt)}
	if r.Body != nil {
		set, args = ", body = ?", append(args, w.key.seal(r.Body))
	}
	w.statements = append(w.statements, statement{
		query: `UPDATE roots SET owner = ?, version = ?, open = ?, resumes = ?, last_event = ?, wake_at = ?` + set +
			` WHERE id = ? AND epoch = ? AND version = ?`,
		args: append(args, r.ID, r.Epoch, r.Version-1), fence: true,
	})
}

// claimRoot fences off the earlier owner. A node that takes up its own work again,
// after the database was away, is not counted as a resumption. Its arguments are the lease's id, twice.
const claimRoot = `UPDATE roots SET epoch = epoch + 1, owner = ?,
	resumes = resumes + CASE WHEN open AND owner IS DISTINCT FROM ? THEN 1 ELSE 0 END`

// Root returns a root's row.
func (s *Store) Root(ctx context.Context, id string) (Root, error) {
	var root Root
	err := s.get(ctx, &root, `SELECT `+rootColumns+` FROM roots WHERE id = ?`, id)
	if err == nil {
		root.Body, err = s.keys.open(root.Body)
	}
	return root, err
}

// Version returns a number that changes whenever anything under a root does. It
// starts from the time of creation, so it also grows when an adoption reuses a purged root's id.
func (s *Store) Version(ctx context.Context, rootID string) (int64, error) {
	return s.versions.recall(rootID, func() (version int64, err error) {
		err = s.get(ctx, &version, `SELECT version + created_at FROM roots JOIN stacks USING (id) WHERE id = ?`, rootID)
		return version, err
	})
}

// Timer is a root's earliest timer.
type Timer struct {
	RootID string `db:"id"`
	At     Time   `db:"wake_at"`
}
