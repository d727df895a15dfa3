package nova_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
)

// BenchmarkWaitingForServers reports what it costs Nova that Kiln waits for many
// servers, and how long after a server was ready its event reached a client.
func BenchmarkWaitingForServers(b *testing.B) {
	for _, c := range []struct {
		count int
		build time.Duration
	}{{100, 5 * time.Second}, {2000, 30 * time.Second}} {
		b.Run(fmt.Sprintf("%d_for_%v", c.count, c.build), func(b *testing.B) {
			var calls int
			var waited, worst time.Duration
			for b.Loop() {
				run := waitForServers(b, c.count, c.build)
				calls, waited, worst = calls+run.statusCalls, waited+run.length, max(worst, run.worstDelay)
			}
			b.ReportMetric(float64(calls)/waited.Seconds(), "status-calls/s")
			b.ReportMetric(worst.Seconds(), "worst-delay-s")
		})
	}
}

type waiting struct {
	statusCalls        int
	length, worstDelay time.Duration
}

func waitForServers(b *testing.B, count int, build time.Duration) waiting {
	k := kilntest.Start(b, kilntest.WithSandbox(sandbox.Options{BuildTime: build}))
	k.SkipCleanUp()
	began, seen := time.Now(), make(map[string]time.Time, count)
	s := k.BeginCreate(`
		parameters: {count: {type: number}}
		resources:
		  group:
		    type: OS::Heat::ResourceGroup
		    properties:
		      count: {get_param: count}
		      resource_def: {type: OS::Nova::Server, properties: {image: cirros, flavor: m1.nano, networks: [{allocate_network: none}]}}
		`, params{"count": count})
	for m := range s.Follow(0) {
		if m.ResourceStatus == "CREATE_COMPLETE" {
			seen[m.PhysicalResourceID] = time.Now()
		}
		if m.PhysicalResourceID == s.ID && m.ResourceStatus != "CREATE_IN_PROGRESS" {
			break
		}
	}
	calls := k.Sandbox().Calls()["nova"]
	run := waiting{statusCalls: calls["GET /v2.1/servers/{id}"] + calls["GET /v2.1/servers/detail"], length: time.Since(began)}

	s.Want("CREATE_COMPLETE")
	built, err := cloud.List[servers.Server](b.Context(), k.Session(), cloud.Compute, "servers/detail", "servers")
	if err != nil || len(built) != count {
		b.Fatalf("got %d servers: %v", len(built), err)
	}
	for _, server := range built {
		run.worstDelay = max(run.worstDelay, seen[server.ID].Sub(server.LaunchedAt))
	}
	return run
}
