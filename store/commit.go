package store

import (
	"context"
	"slices"

	"github.com/jmoiron/sqlx"
)

// Batch is a set of changes under one root stack that commit together.
type Batch struct {
	// Root is the root's row after the change. Its epoch must be the stored one.
	// Version 1 creates it, and a nil Body leaves the stored body alone.
	Root      Root
	Stacks    []Stack
	Resources []Resource
	Removed   []ResourceKey
	Events    []Event
	Blobs     map[string][]byte
	// KeepBlobs, unless nil, lists the only blobs that are still wanted.
	KeepBlobs      []string
	Records        []Record
	RemovedRecords []RecordKey
}

var (
	putStacks = insertInto("stacks", stackColumns,
		replacing("id", "description, tags, action, status, reason, updated_at, deleted_at, body")+" WHERE stacks.root_id = excluded.root_id")
	putResources = insertInto("resources", resourceColumns,
		replacing("stack_id, name, token", "is_current, type, physical_id, child_id, action, status, reason, created_at, updated_at, body"))
	putEvents  = insertInto("events", eventColumns, "")
	putBlobs   = insertInto("blobs", "root_id, hash, body", " ON CONFLICT DO NOTHING")
	putRecords = insertInto("records", recordColumns, replacing("project, kind, id", "group_key, updated_at, body"))
)

// Commit writes a batch whole or not at all, and returns when it is on disk.
func (s *Store) Commit(ctx context.Context, b *Batch) error {
	// Encrypting here keeps that work off the one goroutine that writes.
	stacks := arguments(b.Stacks, s.stackArguments)
	resources := arguments(b.Resources, s.resourceArguments)
	events := arguments(b.Events, s.eventArguments)
	records := arguments(b.Records, s.recordArguments)
	var blobs []any
	for hash, body := range b.Blobs {
		blobs = append(blobs, b.Root.ID, hash, s.keys.seal(body))
	}
	return s.write(ctx, func(tx *sqlx.Tx) error {
		if err := s.putRoot(tx, b.Root); err != nil {
			return err
		}
		if err := putStacks.run(tx, stacks); s.isDuplicate(err) {
			return ErrNameTaken
		} else if err != nil {
			return err
		}
		if err := removeAll(tx, b); err != nil {
			return err
		}
		for _, part := range []struct {
			bulk
			args []any
		}{{putResources, resources}, {putEvents, events}, {putBlobs, blobs}, {putRecords, records}} {
			if err := part.run(tx, part.args); err != nil {
				return err
			}
		}
		return dropBlobs(tx, b.Root.ID, b.KeepBlobs)
	})
}

func arguments[Row any](rows []Row, add func(args []any, row *Row) []any) []any {
	var args []any
	for i := range rows {
		if args = add(args, &rows[i]); i == 0 {
			args = slices.Grow(args, len(args)*(len(rows)-1))
		}
	}
	return args
}

func removeAll(tx *sqlx.Tx, b *Batch) error {
	for _, key := range b.Removed {
		err := execute(tx, `DELETE FROM resources WHERE stack_id = ? AND name = ? AND token = ?`, key.StackID, key.Name, key.Token)
		if err != nil {
			return err
		}
	}
	return removeRecords(tx, b.RemovedRecords)
}

func dropBlobs(tx *sqlx.Tx, rootID string, keep []string) error {
	if keep == nil {
		return nil
	}
	var hashes []string
	if err := tx.Select(&hashes, tx.Rebind(`SELECT hash FROM blobs WHERE root_id = ?`), rootID); err != nil {
		return err
	}
	keep = slices.Sorted(slices.Values(keep))
	for _, hash := range hashes {
		if _, wanted := slices.BinarySearch(keep, hash); wanted {
			continue
		}
		if err := execute(tx, `DELETE FROM blobs WHERE root_id = ? AND hash = ?`, rootID, hash); err != nil {
			return err
		}
	}
	return nil
}

// Blob returns content that a batch stored under a root.
func (s *Store) Blob(ctx context.Context, rootID, hash string) ([]byte, error) {
	var sealed []byte
	if err := s.get(ctx, &sealed, `SELECT body FROM blobs WHERE root_id = ? AND hash = ?`, rootID, hash); err != nil {
		return nil, err
	}
	return s.keys.open(sealed)
}
