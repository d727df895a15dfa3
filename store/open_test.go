package store_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/pgtest"
	"github.com/kiln-project/kiln/store"
)

func TestNewerDatabaseIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, options store.Options) {
		p := start(t, options)
		p.Exec(t, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
		p.stop()
		kilntest.Mentions(t, refusal(t, options), "format 999", "run a newer Kiln")
	})
}

func TestSecondProcessOnOneFileIsRefused(t *testing.T) {
	t.Parallel()
	options := emptySQLite(t)
	start(t, options)
	kilntest.Mentions(t, refusal(t, options), "another Kiln is using")
	alias := filepath.Join(t.TempDir(), "alias.db")
	check(t, os.Symlink(options.DB, alias))
	kilntest.Mentions(t, refusal(t, store.Options{DB: alias, KeyFile: options.KeyFile}), "another Kiln is using")
}

func TestFirstStartsAtOnceAgree(t *testing.T) {
	t.Parallel()
	options := emptyPostgres(t)
	hashes := make([]string, 4)
	var all sync.WaitGroup
	for i := range hashes {
		all.Go(func() {
			s, err := store.Open(t.Context(), options)
			if is(t, err, nil); err == nil {
				hashes[i] = s.Hash(nil)
				is(t, s.Close(), nil)
			}
		})
	}
	all.Wait()
	same(t, hashes[1:], hashes[:3])
}

func TestErrorsHideThePassword(t *testing.T) {
	t.Parallel()
	options := emptyPostgres(t)
	server := must(url.Parse(options.DB)).Host
	closed := pgtest.NewLink(t, options.DB)
	closed.Cut()
	for db, want := range map[string]string{
		"postgres://nobody:hunter2@" + server + "/x":                        "failed to connect",
		"postgres://" + server + "/x?user=nobody&password=hunter2":          "failed to connect",
		"postgres://kiln:hunter2@" + must(url.Parse(closed.URL)).Host + "/": "failed to connect",
		"postgres://kiln:hunter2@" + server + "/x?sslmode=odd":              "cannot be read",
		"postgres://kiln:a@hunter2@" + server + "/x":                        "%40",
		"postgres://kiln:1/hunter2@" + server + "/x":                        "%2F",
		"postgres://kiln:%hunter2@" + server + "/x":                         "%25",
		"mysql://kiln:hunter2@" + server + "/x":                             "postgres://",
		"user=kiln password=hunter2":                                        "postgres://",
	} {
		message := refusal(t, store.Options{DB: db, KeyFile: options.KeyFile})
		kilntest.Mentions(t, message, want)
		kilntest.Hides(t, message, "hunter2")
	}
}

func TestBackupOfALiveDatabaseIsWhole(t *testing.T) {
	t.Parallel()
	options := emptySQLite(t)
	p, ctx := start(t, options), t.Context()
	before := p.commit(p.batch("before"))
	copied := store.Options{DB: filepath.Join(t.TempDir(), "a copy?.db"), KeyFile: options.KeyFile}
	done := make(chan error, 1)
	go func() { done <- store.Backup(ctx, options.DB, copied.DB) }()
	for i := 0; len(done) == 0; i++ {
		p.commit(p.batch(fmt.Sprint("during", i)))
	}
	check(t, <-done)

	restored := start(t, copied)
	restored.holds(before)
	same(t, restored.Count(t, `SELECT count(*) FROM records`), restored.Count(t, `SELECT count(*) FROM roots`))

	fresh := filepath.Join(t.TempDir(), "fresh.db")
	kilntest.Mentions(t, fmt.Sprint(store.Backup(ctx, options.DB, copied.DB)), "exists already")
	kilntest.Mentions(t, fmt.Sprint(store.Backup(ctx, options.DB+"x", fresh)), "no database")
	kilntest.Mentions(t, fmt.Sprint(store.Backup(ctx, options.KeyFile, fresh)), "not a database of Kiln's")
	kilntest.Mentions(t, fmt.Sprint(store.Backup(ctx, "postgres://host/kiln", fresh)), "pg_dump")
}
