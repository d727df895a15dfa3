package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kiln-project/kiln/engine"
	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
)

func withLimits(limits engine.Limits) kilntest.Option {
	return kilntest.WithEngine(func(c *engine.Config) { c.Limits = limits })
}

// groups nests one ResourceGroup in another for each count.
func groups(counts ...any) string {
	definition := "{type: OS::Heat::None}"
	for i := len(counts) - 1; i >= 0; i-- {
		definition = fmt.Sprintf("{type: OS::Heat::ResourceGroup, properties: {count: %v, resource_def: %s}}", counts[i], definition)
	}
	return "resources:\n  group: " + definition + "\n"
}

// Were any of these expanded, the test would run out of memory or time.
var oversized = map[string]string{
	"a billion":        groups(1_000_000_000),
	"past any integer": groups("1e30"),
	"groups of groups": groups(1000, 1000, 1000, 1000),
	"wide groups":      groups(90_000, 90_000),
	"autoscaling": `resources: {group: {type: OS::Heat::AutoScalingGroup,
  properties: {min_size: 1000000000, max_size: 1000000000, resource: {type: OS::Heat::None}}}}`,
}

func TestOversizedStacksAreRefused(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t, withLimits(engine.Limits{MaxResources: 2000}))
	s := k.Create(groups(1))
	for name, template := range oversized {
		t.Run(name, func(t *testing.T) {
			request := kilntest.Request(template)
			for _, reply := range []*kilntest.Reply{
				k.For(t).Do(http.MethodPost, "/stacks", request),
				k.For(t).Do(http.MethodPost, "/stacks/preview", request),
				k.For(t).Do(http.MethodPut, s.Path, request),
			} {
				if reply.Status/100 != 4 || !strings.Contains(reply.String(), "2000") && !strings.Contains(reply.String(), "count") {
					t.Errorf("got %d %s", reply.Status, reply)
				}
			}
		})
	}
	kilntest.Equal(t, k.Get("/stacks").Pick("stacks", "stack_status"), []string{"CREATE_COMPLETE"})
}

func BenchmarkRefusingOversizedStacks(b *testing.B) {
	for name, template := range oversized {
		b.Run(name, func(b *testing.B) {
			k := kilntest.Start(b)
			for b.Loop() {
				if reply := k.TryCreate(template); reply.Status/100 != 4 {
					b.Fatalf("got %d %s", reply.Status, reply)
				}
			}
		})
	}
}

func TestResourceLimitIsExactAndHoldsForSizesKnownLate(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t, withLimits(engine.Limits{MaxResources: 13}))
	k.Create(groups(3, 3))
	k.TryCreate(groups(3, 3)+"  extra: {type: OS::Heat::None}").Refused(400, "RequestLimitExceeded", "13")
	const size = "{get_attr: [size, output]}"
	for _, template := range []string{groups(size), groups(2, size)} {
		k.BeginCreate(template+`  size: {type: OS::Heat::TestResource, properties: {value: "12"}}`).Want("CREATE_FAILED", "13")
	}
}

func TestNestingIsLimited(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t, withLimits(engine.Limits{MaxDepth: 2}))
	k.Create(groups(1, 1))
	kilntest.Mentions(t, k.TryCreate(groups(1, 1, 1)).Want(400).String(), "2 levels")

	const endless = "resources: {a: {type: self.yaml}, b: {type: self.yaml}, c: {type: self.yaml}, d: {type: self.yaml}}"
	kilntest.Mentions(t, kilntest.Start(t).TryCreate(endless, kilntest.Files{"self.yaml": endless}).Want(400).String(), "10 levels")
}

func TestStacksAreLimitedInEachProject(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t, withLimits(engine.Limits{MaxStacks: 1}))
	first := k.Create(groups(1, 1)) // nested stacks do not count
	k.TryCreate(groups(1)).Refused(400, "RequestLimitExceeded", "at most 1")
	k.As("other").Create(groups(1))
	first.Delete()
	k.Create(groups(1))
}

func TestBigStackDoesNotHoldUpAnotherProject(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t, withLimits(engine.Limits{Workers: 2}))
	k.SkipCleanUp()
	// Served in order of arrival, each of the small stack's steps would wait for some 500 calls.
	k.Inject(sandbox.Fault{Method: http.MethodPost, Path: "/networks$", Delay: 50 * time.Millisecond})
	var big []*kilntest.Stack
	for range 8 {
		s := k.BeginCreate(strings.Replace(groups(200), "OS::Heat::None", "OS::Neutron::Net", 1))
		big = append(big, s)
	}
	big[0].Await("0", "CREATE_COMPLETE")
	made := func() int { return k.Sandbox().Calls()["neutron"]["POST /v2.0/networks"] }
	before := made()
	k.As("other").Create("resources: {a: {type: OS::Heat::None}, b: {type: OS::Heat::None, depends_on: a}}")
	if meanwhile := made() - before; before == 0 || meanwhile > 100 {
		t.Errorf("of the other project's 1,600 networks, %d were made before the small stack and %d while it waited", before, meanwhile)
	}
}
