package engine

import (
	"context"
	"errors"
	"time"

	"github.com/kiln-project/kiln/store"
)

const (
	cacheLife  = 30 * time.Second
	purgeEvery = 10 * time.Minute
)

func (e *Engine) keepHouse() {
	aging, purging := time.NewTicker(cacheLife), time.NewTicker(purgeEvery)
	defer aging.Stop()
	defer purging.Stop()
	for {
		select {
		case <-aging.C:
			e.age()
		case <-purging.C:
			if err := e.Purge(e.background); err != nil && e.background.Err() == nil {
				e.log.Warn("could not purge old events and deleted stacks", "error", err)
			}
		case <-e.background.Done():
			return
		}
	}
}

// Purge removes the deleted stacks, the planned stacks and the events that are past their limits.
// The engine calls it by itself every few minutes.
func (e *Engine) Purge(ctx context.Context) error {
	before := store.TimeOf(time.Now().Add(-e.config.KeepDeleted))
	planned, err := e.store.ListStacks(ctx, store.StackQuery{Planned: true, Actions: []store.Action{store.Review}})
	for _, st := range planned {
		if st.CreatedAt < before {
			err = errors.Join(err, e.discardPlanned(ctx, &st))
		}
	}
	err = errors.Join(err, e.chaseLooseTrusts(ctx, time.Now().Add(-trustGrace)))
	return errors.Join(err, e.store.PurgeStacks(ctx, before), e.store.PurgeEvents(ctx, e.config.MaxEvents))
}
