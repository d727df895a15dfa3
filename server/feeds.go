package server

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/kiln-project/kiln/engine"
)

// A feed reads a root stack's version after each commit, once for all the streams under that root.
type feed struct {
	latest  atomic.Pointer[edition]
	readers int // guarded by feeds.mu
	stop    func()
}

type edition struct {
	// version is zero where it is not known, and a stream must ask for itself.
	version int64
	// outdated is closed once there is a later edition.
	outdated chan struct{}
}

type feeds struct {
	mu     sync.Mutex
	byRoot map[string]*feed
}

// join returns a feed that misses no commit from now on.
func (fs *feeds) join(e *engine.Engine, rootID string) (f *feed, leave func()) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.byRoot == nil {
		fs.byRoot = map[string]*feed{}
	}
	if f = fs.byRoot[rootID]; f == nil {
		f = startFeed(e, rootID)
		fs.byRoot[rootID] = f
	}
	f.readers++
	return f, func() {
		fs.mu.Lock()
		f.readers--
		last := f.readers == 0
		if last {
			delete(fs.byRoot, rootID)
		}
		fs.mu.Unlock()
		if last {
			f.stop()
		}
	}
}

func startFeed(e *engine.Engine, rootID string) *feed {
	changed, unwatch := e.Watch(rootID)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	f := &feed{stop: func() { cancel(); running.Wait(); unwatch() }}
	f.latest.Store(&edition{outdated: make(chan struct{})})
	running.Go(func() {
		for {
			select {
			case <-changed:
				version, _ := e.Version(ctx, rootID) // each stream then meets the error itself
				close(f.latest.Swap(&edition{version, make(chan struct{})}).outdated)
			case <-ctx.Done():
				return
			}
		}
	})
	return f
}
