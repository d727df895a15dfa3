package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/kiln-project/kiln/internal/sandbox"
)

func TestFaultsOverARealConnection(t *testing.T) {
	for fault, want := range map[string]struct{ before, after int }{
		`"status": 503`:                     {0, 0},
		`"outage": true`:                    {0, 0},
		`"lose_reply": true`:                {1, 1},
		`"lose_reply": true, "status": 504`: {1, 1},
		`"late": true, "delay": "1h"`:       {0, 1},
	} {
		t.Run(fault, func(t *testing.T) {
			sb := open(t, sandbox.Options{})
			server := httptest.NewServer(sb)
			defer server.Close()
			client := must(openstack.AuthenticatedClient(t.Context(), sandbox.AuthOptions(server.URL, "demo")))
			demo := user{TB: t, network: must(openstack.NewNetworkV2(client, inRegion))}

			equal(t, "inject", send(sb, "", http.MethodPost, sandbox.URL+"/sandbox/faults", `{"method": "POST", "path": "/networks$", "count": 1, `+fault+`}`), 200)
			if demo.createNetwork("net") == nil {
				t.Fatal("the call succeeded")
			}
			equal(t, "networks at once", len(demo.networks("net")), want.before)
			sb.Land()
			equal(t, "networks in the end", len(demo.networks("net")), want.after)
			check(t, demo.createNetwork("net"))
			equal(t, "calls", sb.Calls()["neutron"]["POST /v2.0/networks"], 2)
		})
	}
}

func TestBadFaultsAreRefused(t *testing.T) {
	sb := open(t, sandbox.Options{})
	for _, body := range []string{`{}`, `{"path": "(", "status": 500}`, `{"status": 200}`, `{"delay": "soon"}`, `{"statuss": 500}`} {
		equal(t, body, send(sb, "", http.MethodPost, sandbox.URL+"/sandbox/faults", body), 400)
	}
}

func TestSlowCallLandsAfterItsClientGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sb := open(t, sandbox.Options{})
		demo := login(t, sb, "demo")
		check(t, sb.Inject(sandbox.Fault{Method: http.MethodPost, Delay: time.Minute}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := networks.Create(ctx, demo.network, networks.CreateOpts{Name: "slow"}).Err; !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want a timeout", err)
		}
		equal(t, "early", len(demo.networks("slow")), 0)
		<-time.After(time.Minute)
		equal(t, "late", len(demo.networks("slow")), 1)
	})
}

func TestSeedFixesWhichCallsFail(t *testing.T) {
	pattern := func(seed uint64) (failed string) {
		sb := open(t, sandbox.Options{})
		demo := login(t, sb, "demo")
		check(t, sb.Inject(sandbox.Fault{Probability: 0.5, Seed: seed, Status: 500}))
		for i := range 30 {
			if demo.createNetwork("net") != nil {
				failed += fmt.Sprint(" ", i)
			}
		}
		return failed
	}
	equal(t, "same seed", pattern(1), pattern(1))
	equal(t, "other seed", pattern(1) == pattern(2), false)
}

func TestDoomedServer(t *testing.T) {
	sb := open(t, sandbox.Options{})
	demo := login(t, sb, "demo")
	check(t, sb.Inject(sandbox.Fault{Path: "/servers$", Body: "unlucky", Fail: true}))
	check(t, sb.Inject(sandbox.Fault{Method: http.MethodDelete, Count: 1, Fail: true}))
	id := demo.boot(demo.serverOpts("unlucky"))
	equal(t, "build", demo.server(id).Status+" "+demo.server(id).Status, "BUILD ERROR")
	equal(t, "fault", demo.server(id).Fault.Code, 500)
	check(t, servers.Delete(t.Context(), demo.compute, id).Err)
	equal(t, "after a failed delete", len(sb.Inventory()), 1)
	check(t, servers.Delete(t.Context(), demo.compute, id).Err)
	nothingLeft(t, sb)
}
