package engine_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kiln-project/kiln/engine"
	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/identity"
	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
)

// A node that is meant to lose its lease gets a short one, yet not so short that a busy machine takes it.
var shortLease = kilntest.WithLease(3 * time.Second)

// twoNetworks stops between its networks, until the hook on the second is cleared.
const twoNetworks = `
	parameters: {word: {type: string, default: first, hidden: true}}
	resources:
	  early: {type: OS::Neutron::Net}
	  late: {type: OS::Neutron::Net, depends_on: early}
	outputs: {word: {value: {get_param: word}}}
	`

var clearHook = map[string]string{"unset_hook": "pre-create"}

func beginTwoNetworks(node *kilntest.Kiln) *kilntest.Stack {
	s := node.BeginCreate(twoNetworks, kilntest.Env(`resource_registry: {resources: {late: {hooks: pre-create}}}`))
	s.Await("late", "INIT_COMPLETE", "paused")
	return s
}

func TestAnyNodeAnswersForAStackThatAnotherOwns(t *testing.T) {
	t.Parallel()
	owner := kilntest.Start(t, kilntest.WithPostgres())
	other, _ := owner.AddNode()
	direct := beginTwoNetworks(owner)
	s := direct.On(other)
	kilntest.Equal(t, other.Get("/services").Pick("services", "status"), []string{"up", "up"})

	s.TrySignal("absent", nil).Refused(http.StatusNotFound, "ResourceNotFound", "absent")
	s.TrySignal("early", clearHook).Refused(http.StatusBadRequest, "InvalidBreakPointHook")
	s.TryAct("suspend").Refused(http.StatusConflict, "ActionInProgress")
	s.Do(http.MethodPut, "/lock", map[string]string{"reason": "in use"}).Want(http.StatusOK)
	s.Do(http.MethodDelete, "", nil).Refused(http.StatusConflict, "StackLocked", "in use")
	s.Do(http.MethodDelete, "/lock", nil)

	tag := s.Get("").Header.Get("Etag")
	s.Get("", "If-None-Match", tag).Want(http.StatusNotModified)
	s.BeginPatch(kilntest.Params{"word": "s3cret"}, kilntest.Env(`resource_registry: {resources: {early: {hooks: pre-update}}}`))
	s.Get("", "If-None-Match", tag).Want(http.StatusOK)
	kilntest.Equal(t, other.Engine.ActiveStacks(), 0)
	kilntest.Equal(t, strings.Count(other.Log(), "forwarding to the stack's owner"), 7)

	// Only a notification can wake this before the test's patience ends: it is no stream, so it has no heartbeat.
	var cleared sync.Once
	s.Until(func() bool {
		done := s.Show().StackStatus == "UPDATE_COMPLETE"
		cleared.Do(func() {
			direct.Await("early", "CREATE_COMPLETE", "paused")
			direct.Signal("early", kilntest.Body{"unset_hook": "pre-update"})
		})
		return done
	})
	kilntest.Equal(t, s.Output("word"), "s3cret")
	kilntest.Equal(t, s.History(), direct.History())
	kilntest.Hides(t, owner.Log()+other.Log(), "s3cret")
}

func TestCommandsFromAllNodesAtOnceAreEachCarriedOutOnce(t *testing.T) {
	t.Parallel()
	first := kilntest.Start(t, kilntest.WithPostgres())
	second, _ := first.AddNode()
	s := first.Create(`resources: {r: {type: OS::Heat::None}}`)
	var clients sync.WaitGroup
	for _, node := range []*kilntest.Kiln{first, second, first, second} {
		clients.Go(func() {
			for range 10 {
				s.On(node).MarkUnhealthy("r")
			}
		})
	}
	clients.Wait()
	kilntest.Equal(t, strings.Count(strings.Join(s.History(), "\n"), "r CHECK_FAILED"), 40)
}

func TestWorkMovesOnFromANodeThatStopsOrDies(t *testing.T) {
	t.Parallel()
	survivor := kilntest.Start(t, kilntest.WithPostgres())
	stopping, _ := survivor.AddNode(kilntest.WithLease(time.Hour))
	dying, link := survivor.AddNode(shortLease)
	stacks := []*kilntest.Stack{beginTwoNetworks(stopping), beginTwoNetworks(dying)}
	stopping.Engine.Close(t.Context()) // unlike Stop, this has time to hand the work over
	link.Cut()
	for _, s := range stacks {
		s.On(survivor).Signal("late", clearHook).Want("CREATE_COMPLETE")
	}
	kilntest.Equal(t, len(survivor.Sandbox().Inventory()), 4)
}

// callCounter tells of each call that a node makes to the cloud.
type callCounter struct {
	http.RoundTripper
	calls atomic.Int64
	made  chan struct{}
}

func (c *callCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	c.calls.Add(1)
	select {
	case c.made <- struct{}{}:
	default:
	}
	return c.RoundTripper.RoundTrip(r)
}

func countCalls(k *kilntest.Kiln) (*callCounter, kilntest.Option) {
	counter := &callCounter{RoundTripper: k.Sandbox().Transport(), made: make(chan struct{})}
	return counter, kilntest.WithEngine(func(c *engine.Config) {
		c.Identity = identity.NewFixed(identity.FixedConfig{
			ID: "sandbox", Auth: sandbox.AuthOptions(sandbox.URL, "demo"), Cloud: cloud.Options{Transport: counter},
		})
	})
}

func (c *callCounter) await(t *testing.T) {
	t.Helper()
	select {
	case <-c.made:
	case <-time.After(time.Minute):
		t.Fatal("the node does not call the cloud")
	}
}

func TestFrozenNodeLeavesTheCloudToItsSuccessor(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t, kilntest.WithPostgres())
	k.Stop()
	frozenCalls, counted := countCalls(k)
	frozen, link := k.AddNode(counted, shortLease)
	successorCalls, counted := countCalls(k)
	successor, _ := k.AddNode(counted)
	s := frozen.BeginCreate(`
		resources:
		  poller:
		    type: OS::Heat::TestResource
		    properties: {action_wait_secs: {create: -1}, client_name: nova, entity_name: servers}
		`).On(successor)
	frozenCalls.await(t)

	link.Freeze()
	successorCalls.await(t) // with no request to prompt it
	before := frozenCalls.calls.Load()
	link.Mend()
	for range 2 {
		successorCalls.await(t)
	}
	kilntest.Equal(t, frozenCalls.calls.Load(), before)
	kilntest.Equal(t, frozen.Engine.ActiveStacks(), 0)

	// It serves again once it has joined anew. The successor's polls pace the attempts.
	for attempt := 0; s.On(frozen).Do(http.MethodDelete, "", nil).Status != http.StatusNoContent; attempt++ {
		if successorCalls.await(t); attempt == 30 {
			t.Fatal("the node has not joined anew")
		}
	}
	s.Want("DELETE_COMPLETE")
	kilntest.Equal(t, strings.Count(strings.Join(s.History(), "\n"), "poller CREATE_IN_PROGRESS"), 1)
}

func TestHealingOutlivesItsNodeAndRunsOnce(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t, kilntest.WithPostgres())
	k.AddNode()
	founder, _ := k.AddNode()
	s := founder.Create(`
		resources:
		  group:
		    type: OS::Heat::AutoScalingGroup
		    metadata: {kiln.healing: {interval: 1}}
		    properties:
		      min_size: 1
		      max_size: 1
		      resource: {type: OS::Nova::Server, properties: {image: cirros, flavor: m1.tiny, networks: [{allocate_network: none}]}}
		`).On(k)
	founder.Stop()
	servers := func() []sandbox.Object {
		return slices.DeleteFunc(k.Sandbox().Inventory(), func(o sandbox.Object) bool { return o.Kind != "servers" })
	}
	dead := servers()[0]
	if err := k.Sandbox().SetStatus("servers", dead.ID, "ERROR"); err != nil {
		t.Fatal(err)
	}
	s.Until(func() bool {
		now := servers()
		return len(now) == 1 && now[0].ID != dead.ID
	})
	healings := 0
	for _, e := range s.Events() {
		healings += strings.Count(e.ResourceStatusReason, "Healing: replacing")
	}
	kilntest.Equal(t, healings, 1)
	kilntest.Equal(t, k.Sandbox().Calls()["nova"]["POST /v2.1/servers"], 2)
}

func TestNamesThatNoDatabaseCouldKeepAreRefused(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	for _, name := range []string{`"a\0b"`, strings.Repeat("n", 256)} {
		k.TryCreate(`resources: {`+name+`: {type: OS::Heat::None}}`).Refused(http.StatusBadRequest, "StackValidationFailed", "at most 255 characters, without NUL")
	}
	for _, project := range []string{"a%00b", "a%ffb", strings.Repeat("p", 256)} {
		k.Get(k.URL + "/v1/" + project + "/stacks").Want(http.StatusBadRequest)
	}
}
