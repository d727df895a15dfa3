package bench_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"golang.org/x/sync/errgroup"

	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/kilntest"
)

const (
	nodes = 10
	cidr  = "192.0.2.0/24"
	// barePoll is how often the bare program asks about each server.
	barePoll = 500 * time.Millisecond
)

// BenchmarkServers makes and deletes a network with ten ports and servers, through
// Kiln and with bare gophercloud. It means something only with KILN_TEST_CLOUD set.
func BenchmarkServers(b *testing.B) {
	b.Run("kiln", func(b *testing.B) {
		var template strings.Builder
		fmt.Fprintf(&template, "resources:\n  net: {type: OS::Neutron::Net}\n"+
			"  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: %s}}\n", cidr)
		for i := range nodes {
			fmt.Fprintf(&template, "  port%d: {type: OS::Neutron::Port, properties: {network: {get_resource: net}}}\n"+
				"  server%[1]d: {type: OS::Nova::Server, properties: {image: cirros, flavor: m1.tiny, networks: [port: {get_resource: port%[1]d}]}}\n", i)
		}
		k := kilntest.Start(b)
		var s *kilntest.Stack
		measure(b, func() { s = k.Create(template.String()) }, func() { s.Delete() })
	})
	b.Run("bare", func(b *testing.B) {
		p := newBareProgram(b, kilntest.Start(b).Session())
		measure(b, func() { must(b, p.create(b.Context())) }, func() { must(b, p.remove(b.Context())) })
	})
}

func measure(b *testing.B, create, remove func()) {
	var creating time.Duration
	for b.Loop() {
		began := time.Now()
		create()
		creating += time.Since(began)
		remove()
	}
	b.ReportMetric(creating.Seconds()/float64(b.N), "create-s")
	b.ReportMetric((b.Elapsed()-creating).Seconds()/float64(b.N), "delete-s")
}

// bareProgram makes each call as soon as it can be made, and saves nothing.
type bareProgram struct {
	nova, neutron                  *gophercloud.ServiceClient
	image, flavor, network, subnet string
	ports, servers                 [nodes]string
}

func newBareProgram(b *testing.B, session *cloud.Session) *bareProgram {
	p := &bareProgram{}
	var err error
	p.nova, err = session.Client(b.Context(), cloud.Compute)
	must(b, err)
	p.neutron, err = session.Client(b.Context(), cloud.Network)
	must(b, err)
	p.image, err = session.Find(b.Context(), cloud.KindImage, "cirros")
	must(b, err)
	p.flavor, err = session.Find(b.Context(), cloud.KindFlavor, "m1.tiny")
	must(b, err)
	return p
}

func (p *bareProgram) create(ctx context.Context) error {
	network, err := networks.Create(ctx, p.neutron, networks.CreateOpts{Name: "bare"}).Extract()
	if err != nil {
		return err
	}
	subnet, err := subnets.Create(ctx, p.neutron, subnets.CreateOpts{NetworkID: network.ID, CIDR: cidr, IPVersion: 4}).Extract()
	if err != nil {
		return err
	}
	p.network, p.subnet = network.ID, subnet.ID
	return eachNode(func(i int) error {
		port, err := ports.Create(ctx, p.neutron, ports.CreateOpts{NetworkID: network.ID}).Extract()
		if err != nil {
			return err
		}
		wanted := servers.CreateOpts{Name: "bare", ImageRef: p.image, FlavorRef: p.flavor, Networks: []servers.Network{{Port: port.ID}}}
		server, err := servers.Create(ctx, p.nova, wanted, nil).Extract()
		for p.ports[i] = port.ID; err == nil && server.Status != "ACTIVE"; {
			if p.servers[i] = server.ID; server.Status == "ERROR" {
				return fmt.Errorf("server %s: %s", server.ID, server.Fault.Message)
			}
			time.Sleep(barePoll)
			server, err = servers.Get(ctx, p.nova, server.ID).Extract()
		}
		return err
	})
}

func (p *bareProgram) remove(ctx context.Context) error {
	err := eachNode(func(i int) error {
		err := servers.Delete(ctx, p.nova, p.servers[i]).Err
		for err == nil {
			time.Sleep(barePoll)
			err = servers.Get(ctx, p.nova, p.servers[i]).Err
		}
		if !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
			return err
		}
		return ports.Delete(ctx, p.neutron, p.ports[i]).Err
	})
	if err == nil {
		err = subnets.Delete(ctx, p.neutron, p.subnet).Err
	}
	if err == nil {
		err = networks.Delete(ctx, p.neutron, p.network).Err
	}
	return err
}

func eachNode(f func(i int) error) error {
	var group errgroup.Group
	for i := range nodes {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}
