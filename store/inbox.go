package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
)

// A request's row is waiting, then taken by its recipient, then answered, and
// at last removed by its sender. Only one of taking and withdrawing can succeed.

// longestWait is for an answer from a node that is up, which comes in milliseconds unless it waits for the cloud.
const longestWait = time.Minute

var errUnanswered = fmt.Errorf("%w: the node that owns the stack did not answer, and may or may not have acted", ErrUnavailable)

// inbox is a node's share in the requests that are on their way.
type inbox struct {
	arrived   chan struct{}
	answering sync.WaitGroup

	mu sync.Mutex
	// senders holds, by the request's id, what wakes those who wait for an answer.
	senders map[string]chan struct{}
}

func (i *inbox) await(id string) (woken <-chan struct{}, stop func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.senders[id] = make(chan struct{}, 1)
	return i.senders[id], func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.senders, id)
	}
}

func (i *inbox) wake(id string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	nudge(i.senders[id])
}

func (i *inbox) wakeAll() {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, sender := range i.senders {
		nudge(sender)
	}
}

func (n *clusterNode) Forward(ctx context.Context, recipient string, request []byte) ([]byte, error) {
	id, lease := uuid.NewString(), n.Lease()
	woken, stop := n.inbox.await(id)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, longestWait+n.term)
	defer cancel()
	err := n.store.write(ctx, func(w *write) {
		w.add(`INSERT INTO inbox (id, sender, recipient, body) VALUES (?, ?, ?, ?)`, id, lease.ID, recipient, w.key.seal(request))
	})
	if err != nil {
		return nil, err
	}
	n.news.add(markRequest + recipient)
	ticker := time.NewTicker(n.beat)
	defer ticker.Stop()
	for {
		select {
		case <-woken:
		case <-ticker.C:
		case <-ctx.Done():
		case <-n.working.Done():
		}
		givingUp := ctx.Err() != nil || n.working.Err() != nil || !lease.Held()
		var row struct {
			State string `db:"state"`
			Body  []byte `db:"body"`
		}
		err := n.store.get(ctx, &row, `DELETE FROM inbox WHERE id = ?
			AND (state = 'answered' OR ? OR NOT EXISTS (SELECT FROM nodes WHERE nodes.id = recipient))
			RETURNING state, CASE WHEN state = 'answered' THEN body END AS body`, id, givingUp)
		switch {
		case err != nil && !givingUp: // no answer yet, or the database is away for the moment
		case row.State == "answered":
			return n.store.keys.open(row.Body)
		case row.State == "waiting" && !givingUp:
			return nil, ErrUndelivered
		default:
			return nil, errUnanswered
		}
	}
}

// takeRequests starts answering all that wait for this node.
func (n *clusterNode) takeRequests() {
	lease := n.Lease()
	if !lease.Held() || n.working.Err() != nil {
		return
	}
	var taken []struct {
		ID   string `db:"id"`
		Body []byte `db:"body"`
	}
	err := n.store.list(n.working, &taken, `UPDATE inbox SET state = 'taken' WHERE recipient = ? AND state = 'waiting' RETURNING id, body`, lease.ID)
	if err != nil {
		return // the next beat tries again
	}
	for _, row := range taken {
		n.inbox.answering.Go(func() {
			if err := n.answer(lease, row.ID, row.Body); err != nil {
				n.log.Warn("could not answer another node", "error", err)
			}
		})
	}
}

func (n *clusterNode) answer(lease *Lease, id string, sealed []byte) error {
	request, err := n.store.keys.open(sealed)
	if err != nil {
		return err
	}
	ctx, cancel := lease.Bound(context.Background(), func() {})
	defer cancel()
	answer := n.duties.Answer(ctx, request)
	for ctx.Err() == nil {
		err = n.store.write(ctx, func(w *write) {
			w.add(`UPDATE inbox SET state = 'answered', body = ? WHERE id = ?`, w.key.seal(answer), id)
		})
		if !errors.Is(err, ErrUnavailable) {
			n.news.add(markAnswer + id)
			return err
		}
		select {
		case <-time.After(n.beat):
		case <-n.working.Done():
			return err
		}
	}
	return ErrLeaseLost
}
