package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Nodes wake each other with notifications. These go apart from the commits that they tell of, since
// PostgreSQL commits transactions that notify one at a time. Whoever may have missed one looks for itself.

// channel is the SQL for the name of the channel, which Kilns in different schemas do not share.
const channel = `'kiln_' || 'nodes'::regclass::oid`

// A notification holds the sender's id and then items, with spaces between. An item is a mark and an id.
const (
	markCommit  = "c" // under that root
	markRequest = "r" // for that node
	markAnswer  = "a" // to that request
	markAll     = "*"

	newsOfAnything = "- " + markAll
	// itemsAtOnce keeps a notification within PostgreSQL's 8,000 bytes.
	itemsAtOnce = 100
	// newsPause lets the news of a busy node gather.
	newsPause = 2 * time.Millisecond
)

// news holds the items that have yet to be sent.
type news struct {
	waiting chan struct{}
	mu      sync.Mutex
	items   map[string]struct{}
}

func (n *clusterNode) Announce(rootID string) { n.news.add(markCommit + rootID) }

func (n *news) add(item string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.items[item] = struct{}{}
	nudge(n.waiting)
}

func (n *news) take() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer clear(n.items)
	return slices.Collect(maps.Keys(n.items))
}

// nudge sends on a channel of capacity one, unless a nudge is waiting there already.
func nudge(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (n *clusterNode) publish() {
	lost := false
	repeat(n.present, n.beat, n.news.waiting, func() {
		items := n.news.take()
		if lost {
			items = []string{markAll}
		} else if len(items) == 0 {
			return
		}
		var batch pgx.Batch
		for some := range slices.Chunk(items, itemsAtOnce) {
			batch.Queue(`SELECT pg_notify(`+channel+`, $1)`, n.Lease().ID+" "+strings.Join(some, " "))
		}
		ctx, cancel := context.WithTimeout(n.present, n.term)
		defer cancel()
		lost = n.db.pool.SendBatch(ctx, &batch).Close() != nil
		time.Sleep(newsPause)
	})
}

func (n *clusterNode) listen() {
	listen := func() {
		if err := n.receiveNews(n.present); n.present.Err() == nil {
			n.log.Debug("not hearing from the other nodes", "error", err)
		}
	}
	listen()
	repeat(n.present, n.beat, nil, listen)
}

// receiveNews returns when its connection fails.
func (n *clusterNode) receiveNews(ctx context.Context) error {
	conn, err := n.db.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	within := func(f func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, n.term)
		defer cancel()
		return f(ctx)
	}
	err = within(func(ctx context.Context) error {
		_, err := conn.Exec(ctx, `DO $$ BEGIN EXECUTE 'LISTEN ' || `+channel+`; END $$`)
		return err
	})
	if err == nil {
		n.hear(newsOfAnything)
	}
	for err == nil {
		err = within(func(ctx context.Context) error {
			notification, err := conn.WaitForNotification(ctx)
			if err == nil {
				n.hear(notification.Payload)
			}
			return err
		})
		if errors.Is(err, context.DeadlineExceeded) {
			err = within(conn.Ping) // silence can also be a dead connection
		}
	}
	return err
}

func (n *clusterNode) hear(payload string) {
	self := n.Lease().ID
	sender, items, _ := strings.Cut(payload, " ")
	if sender == self {
		return
	}
	for item := range strings.FieldsSeq(items) {
		switch mark, id := item[:1], item[1:]; {
		case mark == markCommit:
			n.duties.Changed(id)
		case mark == markRequest && id == self:
			nudge(n.inbox.arrived)
		case mark == markAnswer:
			n.inbox.wake(id)
		case mark == markAll:
			n.duties.Missed()
			nudge(n.inbox.arrived)
			n.inbox.wakeAll()
		}
	}
}
