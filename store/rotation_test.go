package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/store"
)

func keysOf(options store.Options) []string {
	return strings.Fields(string(must(os.ReadFile(options.KeyFile))))
}

func withKeys(t *testing.T, options store.Options, keys ...string) store.Options {
	options.KeyFile = filepath.Join(t.TempDir(), "key")
	check(t, os.WriteFile(options.KeyFile, []byte(strings.Join(keys, "\n")), 0o600))
	return options
}

func TestKeyFileMistakes(t *testing.T) {
	onBoth(t, func(t *testing.T, options store.Options) {
		start(t, options).stop()
		key := keysOf(options)[0]
		kilntest.Mentions(t, refusal(t, withKeys(t, options, strings.Repeat("ab", 32))), "does not hold the key")
		kilntest.Mentions(t, refusal(t, withKeys(t, options)), "holds no key")
		cut := refusal(t, withKeys(t, options, key[1:]))
		kilntest.Mentions(t, cut, "key 1 is not 64 hexadecimal digits")
		kilntest.Hides(t, cut, key[1:])
		start(t, withKeys(t, options, "\uFEFF"+strings.ToUpper(key)+"\r", "")).stop()

		check(t, os.Remove(options.KeyFile))
		kilntest.Mentions(t, refusal(t, options), "without its key file", options.KeyFile)
	})
}

func TestPostgresMakesNoKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	options := emptyPostgres(t)
	kilntest.Mentions(t, refusal(t, store.Options{DB: options.DB}), "needs --key-file")
	kilntest.Mentions(t, refusal(t, store.Options{DB: options.DB, KeyFile: options.KeyFile + "x"}), "kiln new-key")
}

func TestRotationLetsTheOldKeyGo(t *testing.T) {
	onBoth(t, func(t *testing.T, options store.Options) {
		p := start(t, options)
		var batches []*store.Batch
		for i := range 20 { // more than a bite of blobs and of records
			batches = append(batches, p.commit(p.batch(fmt.Sprint("s", i))))
		}
		hash := p.Hash(nil)
		p.stop()
		addKey(t, options.KeyFile)
		keys := keysOf(options)
		onlyNew, onlyOld := withKeys(t, options, keys[0]), withKeys(t, options, keys[1])

		p = start(t, options)
		interrupted, cancel := context.WithCancel(t.Context())
		cancel()
		is(t, errorOf(p.Rotate(interrupted)), context.Canceled)
		batches = append(batches, p.commit(p.batch("meanwhile")))
		p.stop()
		kilntest.Mentions(t, refusal(t, onlyNew), "a rotation is under way")
		kilntest.Mentions(t, refusal(t, onlyOld), "a rotation is under way")

		p = start(t, options)
		same(t, must(p.Rotate(t.Context())), true)
		p.stop()
		kilntest.Mentions(t, refusal(t, onlyOld), "does not hold the key")
		p = start(t, onlyNew)
		for _, b := range batches {
			p.holds(b)
		}
		same(t, p.Hash(nil), hash)
	})
}

func TestRotationWaitsForEveryNode(t *testing.T) {
	t.Parallel()
	options, ctx := emptyPostgres(t), t.Context()
	old := start(t, options)
	addKey(t, options.KeyFile)
	a := start(t, options)
	same(t, must(a.Rotate(ctx)), false)
	early := a.commit(a.batch("early"))
	old.holds(early)

	old.stop()
	b := start(t, options)
	same(t, must(a.Rotate(ctx)), true)
	late := b.commit(b.batch("late")) // b has yet to hear of the change

	c := start(t, withKeys(t, options, keysOf(options)[0]))
	c.holds(early)
	c.holds(late)
}

func TestRotationKnowsEveryEncryptedTable(t *testing.T) {
	t.Parallel()
	var tables []string
	for _, path := range must(filepath.Glob("migrations/*/*.sql")) {
		pattern := regexp.MustCompile(`(?:CREATE|ALTER) TABLE (\w+) [^;]* (?:BLOB|BYTEA)\b`)
		for _, match := range pattern.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
			tables = append(tables, match[1])
		}
	}
	slices.Sort(tables)
	same(t, slices.Sorted(slices.Values(store.SealedTables())), slices.Compact(tables))
}
