package sandbox_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/kiln-project/kiln/internal/sandbox"
)

// A kill leaves the file as it is at that moment, at worst in mid-line.
func TestStateSurvivesAKill(t *testing.T) {
	var clock clock
	opts := sandbox.Options{StatePath: filepath.Join(t.TempDir(), "state"), BuildTime: time.Minute, Now: clock.now}
	sb := open(t, opts)
	demo := login(t, sb, "demo")
	id := demo.boot(demo.serverOpts("web"))
	acknowledged := fmt.Sprint(sb.Inventory())
	check(t, demo.createNetwork("torn"))
	data := must(os.ReadFile(opts.StatePath))

	opts.StatePath += ".killed"
	check(t, os.WriteFile(opts.StatePath, data[:len(data)-20], 0o600))
	sb = open(t, opts)
	equal(t, "objects", fmt.Sprint(sb.Inventory()), acknowledged)
	demo.provider.HTTPClient.Transport = sb.Transport() // its token is still good
	clock.advance(time.Minute)
	equal(t, "the build went on", demo.server(id).Status, "ACTIVE")

	check(t, demo.createNetwork("after"))
	acknowledged = fmt.Sprint(sb.Inventory())
	check(t, sb.Close())
	equal(t, "objects after another restart", fmt.Sprint(open(t, opts).Inventory()), acknowledged)
}

func TestJournalIsCompacted(t *testing.T) {
	opts := sandbox.Options{StatePath: filepath.Join(t.TempDir(), "state")}
	sb := open(t, opts)
	for limit := range 6000 {
		check(t, sb.SetQuota("networks", limit))
	}
	check(t, login(t, sb, "demo").createNetwork("kept"))
	check(t, sb.Close())
	if lines := bytes.Count(must(os.ReadFile(opts.StatePath)), []byte("\n")); lines > 2000 {
		t.Errorf("the file has %d lines", lines)
	}
	demo := login(t, open(t, opts), "demo")
	equal(t, "networks", len(demo.networks("kept"))+len(demo.networks("private")), 2)
}

func TestStateFileIsGuarded(t *testing.T) {
	busy, foreign := filepath.Join(t.TempDir(), "state"), filepath.Join(t.TempDir(), "notes")
	open(t, sandbox.Options{StatePath: busy})
	check(t, os.WriteFile(foreign, []byte("my notes"), 0o600))
	for path, want := range map[string]string{busy: "in use by another sandbox", foreign: "not a sandbox state file"} {
		if _, err := sandbox.New(sandbox.Options{StatePath: path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	equal(t, "the foreign file", string(must(os.ReadFile(foreign))), "my notes")
}

// BenchmarkServer makes, reads and deletes one server among others that are building.
func BenchmarkServer(b *testing.B) {
	for _, building := range []int{20, 2000} {
		b.Run(fmt.Sprint(building, " building"), func(b *testing.B) {
			sb := open(b, sandbox.Options{StatePath: filepath.Join(b.TempDir(), "state"), BuildTime: time.Hour})
			demo := login(b, sb, "demo")
			opts := demo.serverOpts("web")
			for range building {
				demo.boot(opts)
			}
			for b.Loop() {
				id := demo.boot(opts)
				check(b, servers.Delete(b.Context(), demo.compute, id).Err)
				demo.server(id)
			}
		})
	}
}
