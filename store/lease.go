package store

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
)

// Lease is a node's right to own roots. Once lost it stays lost, and the node takes a new one.
//
// The node counts a lease from before it asked for it, by its own clock, and the
// database from when it granted it. So the node always knows first that it has ended.
type Lease struct {
	ID string

	ctx  context.Context
	lose context.CancelFunc

	mu    sync.Mutex
	until time.Time   // zero if it never ends
	alarm *time.Timer // nil if it never ends
}

func newLease() *Lease {
	l := &Lease{ID: uuid.NewString()}
	l.ctx, l.lose = context.WithCancel(context.Background())
	return l
}

// Held reports whether the lease lasts. It reads the clock, since a process that
// wakes from a freeze can run other code before its timers.
func (l *Lease) Held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.until.IsZero() && time.Until(l.until) <= 0 {
		l.lose()
	}
	return l.ctx.Err() == nil
}

// extend moves the end of a lease that is still held.
func (l *Lease) extend(until time.Time) {
	if !l.Held() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.until = until; l.alarm == nil {
		l.alarm = time.AfterFunc(time.Until(until), l.lose)
	} else {
		l.alarm.Reset(time.Until(until))
	}
}

// Bound returns a context that ends with the lease, and has lost called then, unless it has been cancelled.
func (l *Lease) Bound(parent context.Context, lost func()) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.until.IsZero() && l.ctx.Err() == nil {
		return ctx, cancel
	}
	stop := context.AfterFunc(l.ctx, func() {
		cancel()
		lost()
	})
	return &leasedContext{ctx, cancel, l}, func() {
		stop()
		cancel()
	}
}

// leasedContext asks the lease whenever it is asked itself, as it is at the start of every call to the cloud.
type leasedContext struct {
	context.Context
	cancel context.CancelFunc
	lease  *Lease
}

func (c *leasedContext) check() {
	if !c.lease.Held() {
		c.cancel()
	}
}

func (c *leasedContext) Done() <-chan struct{} {
	c.check()
	return c.Context.Done()
}

func (c *leasedContext) Err() error {
	c.check()
	return c.Context.Err()
}
