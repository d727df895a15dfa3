package store_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/kiln-project/kiln/internal/pgtest"
	"github.com/kiln-project/kiln/store"
)

const (
	longLease = time.Minute
	// shortLease is for a node that is meant to lose it, but not to a busy machine.
	shortLease = 3 * time.Second
)

func linked(t *testing.T, options store.Options) (store.Options, *pgtest.Link) {
	link := pgtest.NewLink(t, options.DB)
	options.DB = link.URL
	return options, link
}

func TestRootHasOneOwnerAtATime(t *testing.T) {
	t.Parallel()
	options, ctx := emptyPostgres(t), t.Context()
	a, b := start(t, options), start(t, options)
	same(t, len(must(a.Members(ctx))), 2)
	batch := a.batch("s")
	batch.Root.WakeAt = 5
	a.commit(batch)
	owned, _ := errors.AsType[*store.OwnedError](errorOf(b.Claim(ctx, b.Lease(), "s")))
	same(t, owned, &store.OwnedError{Owner: a.Lease().ID})
	same(t, must(b.Timers(ctx, 1)), nil)

	check(t, a.Release(ctx, batch.Root))
	same(t, must(b.Timers(ctx, 1)), []store.Timer{{RootID: "s", At: 5}})
	first := must(b.Claim(ctx, b.Lease(), "s"))
	is(t, a.Commit(ctx, next(batch)), store.ErrFenced)

	// A release that comes late leaves a newer claim alone.
	must(b.Claim(ctx, b.Lease(), "s"))
	check(t, b.Release(ctx, first))
	same(t, must(a.Root(ctx, "s")).Owner, b.Lease().ID)
}

func TestFrozenNodeLosesItsRootsAndItsLateWrites(t *testing.T) {
	t.Parallel()
	options, ctx := emptyPostgres(t), t.Context()
	resumed := make(chan string, 100)
	survivor := startWith(t, options, 2*shortLease, store.Duties{Resume: func(id string) { resumed <- id }})
	through, link := linked(t, options)
	frozen := startWith(t, through, shortLease, store.Duties{})
	batch, fresh := frozen.batch("s"), frozen.batch("fresh")
	batch.Root.Open = true
	frozen.commit(batch)
	lost := make(chan struct{})
	calls, cancel := frozen.Lease().Bound(ctx, func() { close(lost) })
	defer cancel()

	// It also holds the root's lock, as if it had stopped half-way through sending a transaction.
	stalled := must(pgx.Connect(ctx, options.DB))
	defer stalled.Close(ctx)
	must(stalled.Exec(ctx, `BEGIN; UPDATE roots SET version = 99`))
	link.Freeze()
	late := make(chan error, 1)
	go func() { late <- frozen.Commit(ctx, next(batch)) }()

	same(t, receive(t, resumed), "s")
	is(t, calls.Err(), context.Canceled)
	receive(t, lost)
	link.Mend()
	is(t, receive(t, late), store.ErrFenced)
	is(t, frozen.Commit(ctx, fresh), store.ErrFenced)
	same(t, must(survivor.Claim(ctx, survivor.Lease(), "s")).Version, 1)
}

func TestForwardIsAnsweredOrSaysWhatItKnows(t *testing.T) {
	t.Parallel()
	options, ctx := emptyPostgres(t), t.Context()
	sender := start(t, options)
	through, link := linked(t, options)
	taken := make(chan struct{})
	recipient := startWith(t, through, shortLease, store.Duties{Answer: func(ctx context.Context, request []byte) []byte {
		if string(request) == "a secret" {
			close(taken)
			<-ctx.Done()
		}
		return append([]byte("re: "), request...)
	}})
	id := recipient.Lease().ID
	same(t, string(must(sender.Forward(ctx, id, []byte("hello")))), "re: hello")

	unanswered := make(chan error, 1)
	go func() { unanswered <- errorOf(sender.Forward(ctx, id, []byte("a secret"))) }()
	receive(t, taken)
	same(t, sender.Count(t, `SELECT count(*) FROM inbox WHERE position('secret' IN body) = 0`), 1)
	link.Cut()
	is(t, errorOf(sender.Forward(ctx, id, []byte("unseen"))), store.ErrUndelivered)
	is(t, receive(t, unanswered), store.ErrUnavailable)
	same(t, sender.Count(t, `SELECT count(*) FROM inbox`), 0)
}

func TestOneNodePurges(t *testing.T) {
	t.Parallel()
	options := emptyPostgres(t)
	purged := make(chan struct{}, 10)
	duties := store.Duties{Purge: func(context.Context) { purged <- struct{}{} }}
	a, b := startWith(t, options, longLease, duties), startWith(t, options, longLease, duties)
	receive(t, purged)
	a.stop()
	b.stop()
	same(t, len(purged), 0)
}
