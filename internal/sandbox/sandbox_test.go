package sandbox_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/kiln-project/kiln/internal/sandbox"
)

var inRegion = gophercloud.EndpointOpts{Region: sandbox.Region}

// clock stands still until a test moves it.
type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time {
	return time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC).Add(time.Duration(c.elapsed.Load()))
}
func (c *clock) advance(d time.Duration) { c.elapsed.Add(int64(d)) }

func open(t testing.TB, opts sandbox.Options) *sandbox.Sandbox {
	t.Helper()
	sb, err := sandbox.New(opts)
	check(t, err)
	t.Cleanup(func() { check(t, sb.Close()) })
	return sb
}

// user holds the clients of one user.
type user struct {
	testing.TB
	provider                                          *gophercloud.ProviderClient
	identity, compute, network, volume, image, object *gophercloud.ServiceClient
}

func provider(sb *sandbox.Sandbox) *gophercloud.ProviderClient {
	client := must(openstack.NewClient(sandbox.AuthOptions(sandbox.URL, "").IdentityEndpoint))
	client.HTTPClient.Transport = sb.Transport()
	return client
}

func login(t testing.TB, sb *sandbox.Sandbox, name string) user {
	t.Helper()
	client := provider(sb)
	opts := sandbox.AuthOptions(sandbox.URL, name)
	opts.AllowReauth = false
	check(t, openstack.Authenticate(t.Context(), client, opts))
	u := user{
		t, client, must(openstack.NewIdentityV3(client, inRegion)), must(openstack.NewComputeV2(client, inRegion)),
		must(openstack.NewNetworkV2(client, inRegion)), must(openstack.NewBlockStorageV3(client, inRegion)),
		must(openstack.NewImageV2(client, inRegion)), must(openstack.NewObjectStorageV1(client, inRegion)),
	}
	u.compute.Microversion = "2.91"
	return u
}

func (u user) networkID(name string) string {
	return u.networks(name)[0].ID
}

func (u user) imageID() string {
	return must(images.ExtractImages(must(images.List(u.image, images.ListOpts{Name: "eq:cirros"}).AllPages(u.Context()))))[0].ID
}

func (u user) serverOpts(name string) servers.CreateOpts {
	return servers.CreateOpts{Name: name, FlavorRef: "42", ImageRef: u.imageID(), Networks: []servers.Network{{UUID: u.networkID("private")}}}
}

func (u user) boot(opts servers.CreateOptsBuilder) string {
	return must(servers.Create(u.Context(), u.compute, opts, nil).Extract()).ID
}

func (u user) server(id string) *servers.Server {
	return must(servers.Get(u.Context(), u.compute, id).Extract())
}

func (u user) servers(opts servers.ListOpts) []servers.Server {
	return must(servers.ExtractServers(must(servers.List(u.compute, opts).AllPages(u.Context()))))
}

func (u user) networks(name string) []networks.Network {
	return must(networks.ExtractNetworks(must(networks.List(u.network, networks.ListOpts{Name: name}).AllPages(u.Context()))))
}

func (u user) createNetwork(name string) error {
	return networks.Create(u.Context(), u.network, networks.CreateOpts{Name: name}).Err
}

// send makes a call without a socket, and returns the status.
func send(sb *sandbox.Sandbox, token, method, url, body string) int {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	request.Header.Set("X-Auth-Token", token)
	request.Header.Set("OpenStack-API-Version", "compute 2.91")
	reply, err := sb.Transport().RoundTrip(request)
	if err != nil {
		panic(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func refused(t testing.TB, what string, err error, status int) {
	t.Helper()
	if !gophercloud.ResponseCodeIs(err, status) {
		t.Fatalf("%s: got %v, want status %d", what, err, status)
	}
}

func nothingLeft(t testing.TB, sb *sandbox.Sandbox) {
	t.Helper()
	if left := sb.Inventory(); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
}
