package store_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/pgtest"
	"github.com/kiln-project/kiln/store"
)

// gated is a stack that builds a network once the hook on its gate is cleared.
const gated = `
	resources:
	  gate: {type: OS::Heat::None}
	  net: {type: OS::Neutron::Net, depends_on: gate}
	`

const gateHook = kilntest.Env(`resource_registry: {resources: {gate: {hooks: pre-create}}}`)

var openGate = map[string]string{"unset_hook": "pre-create"}

// eventually is for what no event tells of, since the database that holds the events is away.
func eventually(t *testing.T, done func() bool) {
	t.Helper()
	pace, limit := time.NewTicker(20*time.Millisecond), time.Now().Add(time.Minute)
	defer pace.Stop()
	for !done() {
		if (<-pace.C).After(limit) {
			t.Fatal("it did not happen")
		}
	}
}

// opened repeats the signal that opens the gate, as a client would, while the answer is 503.
func opened(t *testing.T, s *kilntest.Stack) {
	t.Helper()
	eventually(t, func() bool { return s.TrySignal("gate", openGate).Status != http.StatusServiceUnavailable })
}

func TestFullDiskPausesWork(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	if strings.Contains(k.DB, "://") {
		t.Skip("needs SQLite")
	}
	s := k.BeginCreate(`
		resources:
		  gate: {type: OS::Heat::None}
		  big: {type: OS::Heat::Value, depends_on: gate, properties: {value: `+strings.Repeat("x", 200_000)+`}}
		  net: {type: OS::Neutron::Net, depends_on: big}
		`, gateHook)
	s.Await("gate", "INIT_COMPLETE", "paused")

	// SQLite now fails as it does on a full disk, whenever the file has to grow.
	k.Store.Exec(t, `PRAGMA max_page_count = 1`)
	s.TrySignal("gate", openGate) // whose commit may or may not hold the big row
	eventually(t, func() bool { return strings.Contains(k.Log(), "database or disk is full") })
	k.TryCreate("description: "+strings.Repeat("y", 200_000), kilntest.Name("refused")).Want(http.StatusServiceUnavailable)
	k.Get("/stacks/refused").Want(http.StatusNotFound)
	kilntest.Equal(t, s.Show().StackStatus, "CREATE_IN_PROGRESS")
	kilntest.Equal(t, len(k.Sandbox().Inventory()), 0)

	k.Store.Exec(t, `PRAGMA max_page_count = 1000000`)
	opened(t, s)
	s.Want("CREATE_COMPLETE")
	kilntest.Equal(t, len(k.Sandbox().Inventory()), 1)
	same(t, k.Store.Count(t, `SELECT count(*) FROM pragma_integrity_check WHERE integrity_check <> 'ok'`), 0)
}

func TestLostDatabasePausesWork(t *testing.T) {
	t.Parallel()
	var link *pgtest.Link
	k := kilntest.Start(t, kilntest.WithPostgres(), kilntest.WithLease(shortLease), kilntest.WithStore(func(o *store.Options) {
		link = pgtest.NewLink(t, o.DB)
		o.DB = link.URL
	}))
	healthy := func() *kilntest.Reply { return k.Get(k.URL + "/healthcheck") }
	for _, outlastsLease := range []bool{false, true} {
		s := k.BeginCreate(gated, gateHook)
		s.Await("gate", "INIT_COMPLETE", "paused")
		link.Cut()
		healthy().Want(http.StatusServiceUnavailable)
		s.Get("").Want(http.StatusServiceUnavailable)
		s.TrySignal("gate", openGate).Want(http.StatusServiceUnavailable)
		k.TryCreate(gated, kilntest.Name("refused")).Want(http.StatusServiceUnavailable)
		if outlastsLease {
			eventually(t, func() bool { return k.Engine.ActiveStacks() == 0 })
		}

		link.Mend()
		eventually(t, func() bool { return healthy().Status == http.StatusOK })
		opened(t, s)
		s.Want("CREATE_COMPLETE")
		k.Get("/stacks/refused").Want(http.StatusNotFound)
	}
	kilntest.Equal(t, len(k.Sandbox().Inventory()), 2)
}

func TestSilentDatabaseDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	options, link := linked(t, emptyPostgres(t))
	p := startWith(t, options, shortLease, store.Duties{})
	link.Freeze()
	is(t, errorOf(p.Members(t.Context())), store.ErrUnavailable)
	committed := make(chan error, 1)
	go func() { committed <- p.Commit(t.Context(), p.batch("a")) }()
	p.Abandon()
	is(t, receive(t, committed), store.ErrUnavailable)
	p.stop()
}
