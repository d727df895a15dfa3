package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"
)

// Node is a process's part in the work on a database. On SQLite it is the only
// one, and owns every root. On PostgreSQL it owns those that it has claimed, while its lease lasts.
type Node interface {
	// Start has the node's duties called from now on.
	Start(ctx context.Context) error
	// Lease returns the latest lease, which may have been lost.
	Lease() *Lease
	// Claim makes a root the lease's, fences off its earlier owner and returns its row.
	// If another node owns it, the error is an *OwnedError.
	Claim(ctx context.Context, lease *Lease, rootID string) (Root, error)
	// Release gives up a claim. If the root is open, some node will resume it.
	Release(ctx context.Context, root Root) error
	// Timers returns the earliest timers, due or not, of the roots that no other node owns.
	Timers(ctx context.Context, limit int) ([]Timer, error)
	// Announce tells the other nodes of a commit under a root.
	Announce(rootID string)
	// Forward has another node's Duties.Answer called, at most once, and returns its answer.
	// After ErrUndelivered the request has not been seen, and never will be.
	Forward(ctx context.Context, recipient string, request []byte) ([]byte, error)
	// Members lists the nodes that are up, oldest first. It fails if this one cannot work.
	Members(ctx context.Context) ([]Member, error)
	// Drain has the node take no more work from the database.
	Drain()
	// Abandon fails the statements that are under way, and later ones, if they depend on a server.
	Abandon()
	// Leave drains, waits for the duties in hand, and gives all that the node still owns to the others.
	Leave()
}

// Duties are what a node is called to do.
type Duties struct {
	// Resume takes up a root's open operation, unless some node has it in hand.
	Resume func(rootID string)
	// Purge is called every few minutes, on one of the nodes.
	Purge func(ctx context.Context)
	// Changed tells of another node's commit under a root. It must not block.
	Changed func(rootID string)
	// Missed says that anything may have changed unannounced. It must not block.
	Missed func()
	// Answer carries out a request that another node has forwarded. Its context ends with the lease.
	Answer func(ctx context.Context, request []byte) []byte
}

// Member describes a node.
type Member struct {
	ID      string    `db:"id"`
	Host    string    `db:"host"`
	Started time.Time `db:"started_at"`
	Seen    time.Time `db:"renewed_at"`
}

// OwnedError says which other node owns a root.
type OwnedError struct{ Owner string }

func (e *OwnedError) Error() string { return "the stack is owned by the node " + e.Owner }

var (
	// ErrUndelivered says that a request's recipient went away without having seen it.
	ErrUndelivered = errors.New("the node has gone")
	// ErrLeaseLost says that the node was out of touch with the database for longer than its lease.
	ErrLeaseLost = fmt.Errorf("%w: this node has lost its lease", ErrUnavailable)
)

const purgeEvery = 10 * time.Minute

// NewNode returns the process's node. On PostgreSQL, its work goes to the others once it has been silent for the length of its lease.
func (s *Store) NewNode(duties Duties, lease time.Duration, log *slog.Logger) (Node, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	if db, shared := s.db.(*postgres); shared {
		return newClusterNode(s, db, duties, text(host), lease, log)
	}
	return newSoleNode(s, duties, host), nil
}
