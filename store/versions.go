package store

import "sync"

// mostVersions bounds what is remembered on a database that is only read.
const mostVersions = 10_000

// versions remembers the roots' versions from one transaction to the next, so that
// a poll of a stack at rest needs no query. A nil one remembers nothing.
type versions struct {
	mu sync.Mutex
	// byRoot is nil during a transaction, and a new map after each.
	byRoot map[string]int64
}

func (v *versions) suspend() { v.reset(nil) }

func (v *versions) resume() { v.reset(map[string]int64{}) }

func (v *versions) reset(byRoot map[string]int64) {
	if v != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.byRoot = byRoot
	}
}

func (v *versions) recall(rootID string, read func() (int64, error)) (int64, error) {
	if v == nil {
		return read()
	}
	v.mu.Lock()
	byRoot := v.byRoot
	version, known := byRoot[rootID]
	v.mu.Unlock()
	if known {
		return version, nil
	}
	version, err := read()
	v.mu.Lock()
	defer v.mu.Unlock()
	// If a transaction has begun meanwhile, this map is no longer the one in use.
	if err == nil && byRoot != nil && len(byRoot) < mostVersions {
		byRoot[rootID] = version
	}
	return version, err
}
