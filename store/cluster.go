package store

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
)

// clusterNode is one of the equal nodes on a PostgreSQL database.
type clusterNode struct {
	store  *Store
	db     *postgres
	duties Duties
	host   string
	log    *slog.Logger
	jobs   *river.Client[pgx.Tx]

	// term is the length of a lease. The node renews its own, and looks for others that have ended, once a beat.
	term, beat time.Duration
	lease      atomic.Pointer[Lease]

	news  news
	inbox inbox

	// working ends when the node drains, and present when it leaves.
	working, present context.Context
	drain, leave     context.CancelFunc
	goroutines       sync.WaitGroup
}

func newClusterNode(s *Store, db *postgres, duties Duties, host string, term time.Duration, log *slog.Logger) (*clusterNode, error) {
	n := &clusterNode{
		store: s, db: db, duties: duties, host: host, log: log, term: term, beat: min(term/8, time.Second),
		news:  news{waiting: make(chan struct{}, 1), items: map[string]struct{}{}},
		inbox: inbox{arrived: make(chan struct{}, 1), senders: map[string]chan struct{}{}},
	}
	n.present, n.leave = context.WithCancel(context.Background())
	n.working, n.drain = context.WithCancel(n.present)
	var err error
	n.jobs, err = n.newJobClient()
	return n, err
}

func (n *clusterNode) Start(ctx context.Context) error {
	if err := n.join(ctx); err != nil {
		return err
	}
	n.goroutines.Go(n.keepLease)
	n.goroutines.Go(n.watchOthers)
	n.goroutines.Go(n.reviewClaims)
	n.goroutines.Go(n.listen)
	n.goroutines.Go(n.publish)
	n.inbox.answering.Go(func() { repeat(n.working, n.beat, n.inbox.arrived, n.takeRequests) })
	return n.jobs.Start(n.working)
}

func (n *clusterNode) Lease() *Lease { return n.lease.Load() }

// join takes a new lease. As a write, it checks that the node has the active key.
func (n *clusterNode) join(ctx context.Context) error {
	lease, asked := newLease(), time.Now()
	err := n.store.write(ctx, func(w *write) {
		if old := n.Lease(); old != nil {
			w.add(`UPDATE nodes SET expires_at = now() WHERE id = ?`, old.ID)
		}
		w.add(`INSERT INTO nodes (id, host, first_key, expires_at) VALUES (?, ?, ?, now() + ?)`,
			lease.ID, n.host, n.store.keys.all[0].id.String(), n.term)
	})
	if err == nil {
		lease.extend(asked.Add(n.term))
		n.lease.Store(lease)
	}
	return err
}

func (n *clusterNode) keepLease() {
	var failure string
	repeat(n.present, n.beat, nil, func() {
		var err error
		if lease := n.Lease(); lease.Held() {
			err = n.renew(lease)
		} else if err = n.join(n.present); err == nil {
			n.log.Warn("this node was out of touch with the database for too long, and has joined anew", "node", n.Lease().ID)
			n.duties.Missed()
		}
		if err == nil {
			failure = ""
		} else if n.present.Err() == nil && err.Error() != failure {
			failure = err.Error()
			n.log.Warn("could not renew this node's lease", "error", err)
		}
	})
}

func (n *clusterNode) renew(lease *Lease) error {
	ctx, cancel := context.WithTimeout(n.present, n.term/2)
	defer cancel()
	asked := time.Now()
	result, err := n.db.pool.Exec(ctx,
		`UPDATE nodes SET renewed_at = now(), expires_at = now() + $2 WHERE id = $1 AND expires_at > now()`, lease.ID, n.term)
	switch {
	case err != nil:
	case result.RowsAffected() == 0:
		lease.lose()
	default:
		lease.extend(asked.Add(n.term))
	}
	return err
}

func (n *clusterNode) Claim(ctx context.Context, lease *Lease, rootID string) (Root, error) {
	for lease.Held() {
		// A claim need not wait for the disk: whatever rests on it commits later, and takes it along.
		var root Root
		err := n.store.get(ctx, &root, `WITH hurried AS (SELECT set_config('synchronous_commit', 'off', true)) `+claimRoot+
			` FROM hurried WHERE id = ? AND (owner IS NULL OR owner = ?) RETURNING `+rootColumns, lease.ID, lease.ID, rootID, lease.ID)
		if err == nil {
			root.Body, err = n.store.keys.open(root.Body)
		}
		if !errors.Is(err, ErrNotFound) {
			return root, err
		}
		var owner string
		if err := n.store.get(ctx, &owner, `SELECT coalesce(owner, '') FROM roots WHERE id = ?`, rootID); err != nil {
			return Root{}, err
		} else if owner != "" {
			return Root{}, &OwnedError{owner}
		}
	}
	return Root{}, ErrLeaseLost
}

func (n *clusterNode) Release(ctx context.Context, root Root) error {
	return n.store.exec(ctx, `UPDATE roots SET owner = NULL WHERE id = ? AND owner = ? AND epoch = ?`, root.ID, root.Owner, root.Epoch)
}

func (n *clusterNode) Timers(ctx context.Context, limit int) ([]Timer, error) {
	var timers []Timer
	err := n.store.list(ctx, &timers,
		`SELECT id, wake_at FROM roots WHERE wake_at <> 0 AND coalesce(owner = ?, true) ORDER BY wake_at LIMIT ?`, n.Lease().ID, limit)
	return timers, err
}

func (n *clusterNode) Members(ctx context.Context) ([]Member, error) {
	if !n.Lease().Held() {
		return nil, ErrLeaseLost
	}
	// A health check should not take long to find a server that is silent.
	ctx, cancel := context.WithTimeout(ctx, n.term/2)
	defer cancel()
	var members []Member
	err := n.db.reader.SelectContext(ctx, &members, `SELECT id, host, started_at, renewed_at FROM nodes WHERE expires_at > now() ORDER BY started_at`)
	return members, readError(err)
}

func (n *clusterNode) Drain()   { n.drain() }
func (n *clusterNode) Abandon() { n.db.abandon() }

func (n *clusterNode) Leave() {
	n.drain()
	n.inbox.answering.Wait()
	n.leave()
	n.goroutines.Wait()
	if err := n.resign(); err != nil {
		n.log.Warn("could not hand this node's work over; the others take it when its lease ends", "error", err)
	}
	stopping, cancel := context.WithTimeout(n.db.queries, farewell)
	defer cancel()
	_ = n.jobs.Stop(stopping) // a job that it has not finished is offered again
}

// resign ends the node's lease early.
func (n *clusterNode) resign() error {
	lease := n.Lease()
	if lease == nil {
		return nil
	}
	lease.lose()
	ctx, cancel := context.WithTimeout(n.db.queries, patience)
	defer cancel()
	if _, err := n.db.pool.Exec(ctx, `UPDATE nodes SET expires_at = now() WHERE id = $1`, lease.ID); err != nil {
		return err
	}
	return n.handOver(ctx)
}
