package store_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kiln-project/kiln/internal/pgtest"
	"github.com/kiln-project/kiln/store"
)

// onBoth runs a test on an empty database of each kind.
func onBoth(t *testing.T, test func(t *testing.T, options store.Options)) {
	t.Parallel()
	for name, empty := range map[string]func(*testing.T) store.Options{"sqlite": emptySQLite, "postgres": emptyPostgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, empty(t))
		})
	}
}

func emptySQLite(t *testing.T) store.Options {
	db := filepath.Join(t.TempDir(), "kiln.db")
	return store.Options{DB: db, KeyFile: db + ".key"}
}

func emptyPostgres(t *testing.T) store.Options {
	options := store.Options{DB: pgtest.URL(t), KeyFile: filepath.Join(t.TempDir(), "key")}
	addKey(t, options.KeyFile)
	return options
}

func addKey(t *testing.T, path string) {
	t.Helper()
	_, _, err := store.NewKey(path)
	check(t, err)
}

// process is an open store with its node.
type process struct {
	*store.Store
	store.Node
	t *testing.T
}

func start(t *testing.T, options store.Options) *process {
	t.Helper()
	return startWith(t, options, time.Minute, store.Duties{})
}

// startWith fills in the duties that are not given.
func startWith(t *testing.T, options store.Options, lease time.Duration, duties store.Duties) *process {
	t.Helper()
	s, err := store.Open(t.Context(), options)
	check(t, err)
	if duties.Resume == nil {
		duties.Resume = func(string) {}
	}
	if duties.Purge == nil {
		duties.Purge = func(context.Context) {}
	}
	duties.Changed, duties.Missed = func(string) {}, func() {}
	node, err := s.NewNode(duties, lease, slog.New(slog.DiscardHandler))
	check(t, err)
	p := &process{s, node, t}
	t.Cleanup(p.stop)
	check(t, node.Start(t.Context()))
	return p
}

func (p *process) stop() {
	p.Leave()
	check(p.t, p.Close())
}

// batch returns the first commit of a root stack, with a row in every table.
func (p *process) batch(id string) *store.Batch {
	state := store.State{Action: store.Create, Status: store.Complete}
	return &store.Batch{
		Root:   store.Root{ID: id, Owner: p.Lease().ID, Version: 1, LastEvent: 1, Body: []byte("root of " + id)},
		Stacks: []store.Stack{{ID: id, RootID: id, Project: "p", Name: id, State: state, CreatedAt: 1, Body: []byte("stack of " + id)}},
		Resources: []store.Resource{{
			ResourceKey: store.ResourceKey{StackID: id, Name: "r", Token: "t"}, Current: true, PhysicalID: "physical-" + id,
			State: state, Body: []byte("resource of " + id),
		}},
		Events:  []store.Event{{RootID: id, Seq: 1, StackID: id, StackName: id, ResourceName: "r", State: state, Body: []byte("event of " + id)}},
		Blobs:   map[string][]byte{"h": []byte("blob of " + id)},
		Records: []store.Record{{RecordKey: store.RecordKey{Project: "p", Kind: "k", ID: id}, Group: id, Body: []byte("record of " + id)}},
	}
}

func (p *process) commit(b *store.Batch) *store.Batch {
	p.t.Helper()
	check(p.t, p.Commit(p.t.Context(), b))
	return b
}

// next returns an empty commit that follows b.
func next(b *store.Batch) *store.Batch {
	root := b.Root
	root.Version, root.Body = root.Version+1, nil
	return &store.Batch{Root: root}
}

// holds checks that everything in a root's first batch reads back.
func (p *process) holds(b *store.Batch) {
	t, ctx, id := p.t, p.t.Context(), b.Root.ID
	t.Helper()
	same(t, must(p.Root(ctx, id)).Body, b.Root.Body)
	same(t, must(p.Tree(ctx, id)), b.Stacks)
	same(t, must(p.TreeResources(ctx, id)), b.Resources)
	same(t, must(p.Events(ctx, &b.Stacks[0], store.EventQuery{Bodies: true})), b.Events)
	same(t, must(p.Blob(ctx, id, "h")), b.Blobs["h"])
	same(t, must(p.Records(ctx, "p", "k", b.Records[0].Group)), b.Records)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	byName := cmpopts.SortSlices(func(a, b store.Resource) int { return cmp.Compare(a.Name, b.Name) })
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty(), byName); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// refusal returns why a database cannot be opened.
func refusal(t *testing.T, options store.Options) string {
	t.Helper()
	s, err := store.Open(t.Context(), options)
	if err == nil {
		s.Close()
		t.Fatal("the database was opened")
	}
	return fmt.Sprint(err)
}

func receive[T any](t *testing.T, channel <-chan T) T {
	t.Helper()
	select {
	case v := <-channel:
		return v
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}
