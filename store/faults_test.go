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

// answered repeats a request, as a client would, while the answer is 503.
func answered(request func() *kilntest.Reply) *kilntest.Reply {
	pace, limit := time.NewTicker(50*time.Millisecond), time.Now().Add(time.Minute)
	defer pace.Stop()
	for {
		if reply := request(); reply.Status != http.StatusServiceUnavailable || (<-pace.C).After(limit) {
			return reply
		}
	}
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
	k.TryCreate("description: "+strings.Repeat("y", 200_000), kilntest.Name("refused")).Want(http.StatusServiceUnavailable)
	s.TrySignal("gate", openGate) // whose commit may or may not hold the big row
	k.Get("/stacks/refused").Want(http.StatusNotFound)
	kilntest.Equal(t, s.Show().StackStatus, "CREATE_IN_PROGRESS")
	kilntest.Equal(t, len(k.Sandbox().Inventory()), 0)

	k.Store.Exec(t, `PRAGMA max_page_count = 1000000`)
	answered(func() *kilntest.Reply { return s.TrySignal("gate", openGate) })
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
		for outlastsLease && k.Engine.ActiveStacks() > 0 {
			<-time.After(50 * time.Millisecond)
		}

		link.Mend()
		answered(healthy).Want(http.StatusOK)
		answered(func() *kilntest.Reply { return s.TrySignal("gate", openGate) }).Want(http.StatusOK)
		s.Want("CREATE_COMPLETE")
		k.Get("/stacks/refused").Want(http.StatusNotFound)
	}
	kilntest.Equal(t, len(k.Sandbox().Inventory()), 2)
}
