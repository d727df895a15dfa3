package sandbox_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/accounts"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/containers"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/objects"

	"github.com/kiln-project/kiln/internal/sandbox"
)

func TestServerIsReadyOnTheSecondLook(t *testing.T) {
	sb := open(t, sandbox.Options{})
	demo, ctx := login(t, sb, "demo"), t.Context()
	id := demo.boot(keypairs.CreateOptsExt{CreateOptsBuilder: demo.serverOpts("web"), KeyName: "lab"})
	refused(t, "resize while building", servers.Resize(ctx, demo.compute, id, servers.ResizeOpts{FlavorRef: "84"}).Err, 409)
	first := demo.server(id)
	equal(t, "first look", fmt.Sprint(first.Status, " ", first.TaskState, " ", first.Addresses), "BUILD scheduling map[]")
	second := demo.server(id)
	equal(t, "second look", second.Status, "ACTIVE")
	equal(t, "has an address", strings.Contains(fmt.Sprint(second.Addresses["private"]), "addr:10.0.0."), true)

	check(t, servers.Resize(ctx, demo.compute, id, servers.ResizeOpts{FlavorRef: "84"}).Err)
	equal(t, "resizing", demo.server(id).Status, "RESIZE")
	equal(t, "resized", demo.server(id).Flavor["original_name"], "m1.micro")

	other := login(t, sb, "alt_demo")
	refused(t, "another project's server", servers.Delete(ctx, other.compute, id).Err, 404)
	equal(t, "another project's list", len(other.servers(servers.ListOpts{})), 0)
	check(t, servers.Delete(ctx, demo.compute, id).Err)
	nothingLeft(t, sb)
}

func TestChangesSinceShowsWhatWasBuiltOrDeleted(t *testing.T) {
	var clock clock
	sb := open(t, sandbox.Options{BuildTime: 30 * time.Second, Now: clock.now})
	demo := login(t, sb, "demo")
	var ids []string
	for i := range 5 {
		ids = append(ids, demo.boot(demo.serverOpts(fmt.Sprint("web", i))))
	}
	clock.advance(29 * time.Second)
	changed := servers.ListOpts{ChangesSince: clock.now().Format(time.RFC3339), Limit: 2}
	equal(t, "changed while building", len(demo.servers(changed)), 0)

	check(t, servers.Delete(t.Context(), demo.compute, ids[1]).Err)
	equal(t, "task", demo.server(ids[1]).TaskState, "deleting")
	clock.advance(time.Second)
	var seen []string
	for _, server := range demo.servers(changed) {
		seen = append(seen, server.Status)
	}
	equal(t, "newest first", strings.Join(seen, " "), "ACTIVE ACTIVE ACTIVE DELETED ACTIVE")
	equal(t, "by name", len(demo.servers(servers.ListOpts{Name: "^web[0-2]$"})), 2)
}

func TestFloatingIPNeedsARouterAndHoldsIt(t *testing.T) {
	sb := open(t, sandbox.Options{})
	demo, ctx := login(t, sb, "demo"), t.Context()
	neutron, public := demo.network, demo.networkID("public")
	network := must(networks.Create(ctx, neutron, networks.CreateOpts{Name: "net"}).Extract()).ID
	subnet := must(subnets.Create(ctx, neutron, subnets.CreateOpts{NetworkID: network, CIDR: "192.168.1.0/30", IPVersion: 4}).Extract()).ID
	port := must(ports.Create(ctx, neutron, ports.CreateOpts{NetworkID: network}).Extract())
	equal(t, "the only free address", port.FixedIPs[0].IPAddress, "192.168.1.2")
	refused(t, "a full subnet", ports.Create(ctx, neutron, ports.CreateOpts{NetworkID: network}).Err, 409)

	wanted := floatingips.CreateOpts{FloatingNetworkID: public, PortID: port.ID}
	before := len(sb.Inventory())
	refused(t, "no router", floatingips.Create(ctx, neutron, wanted).Err, 404)
	equal(t, "objects after a refusal", len(sb.Inventory()), before)

	router := must(routers.Create(ctx, neutron, routers.CreateOpts{GatewayInfo: &routers.GatewayInfo{NetworkID: public}}).Extract()).ID
	check(t, routers.AddInterface(ctx, neutron, router, routers.AddInterfaceOpts{SubnetID: subnet}).Err)
	floating := must(floatingips.Create(ctx, neutron, wanted).Extract())
	equal(t, "fixed address", floating.FixedIP, "192.168.1.2")

	uplink := routers.RemoveInterfaceOpts{SubnetID: subnet}
	refused(t, "interface in use", routers.RemoveInterface(ctx, neutron, router, uplink).Err, 409)
	refused(t, "router in use", routers.Delete(ctx, neutron, router).Err, 409)
	refused(t, "network in use", networks.Delete(ctx, neutron, network).Err, 409)
	check(t, ports.Delete(ctx, neutron, port.ID).Err)
	check(t, routers.RemoveInterface(ctx, neutron, router, uplink).Err)
	check(t, floatingips.Delete(ctx, neutron, floating.ID).Err)
	check(t, routers.Delete(ctx, neutron, router).Err)
	check(t, networks.Delete(ctx, neutron, network).Err)
	nothingLeft(t, sb)
}

func TestVolumeInUseOutlivesItsServer(t *testing.T) {
	sb := open(t, sandbox.Options{})
	demo, ctx := login(t, sb, "demo"), t.Context()
	opts := demo.serverOpts("db")
	opts.BlockDevice = []servers.BlockDevice{{
		SourceType: servers.SourceImage, DestinationType: servers.DestinationVolume, UUID: opts.ImageRef, VolumeSize: 1, DeleteOnTermination: true,
	}}
	opts.ImageRef = ""
	server := demo.boot(opts)
	demo.server(server)
	volume := must(volumes.Create(ctx, demo.volume, volumes.CreateOpts{Size: 1}, nil).Extract()).ID
	status := func() string { return must(volumes.Get(ctx, demo.volume, volume).Extract()).Status }
	equal(t, "new", status(), "creating")
	equal(t, "device", must(volumeattach.Create(ctx, demo.compute, server, volumeattach.CreateOpts{VolumeID: volume}).Extract()).Device, "/dev/vdb")
	equal(t, "attached", status()+" "+status(), "attaching in-use")
	refused(t, "delete in use", volumes.Delete(ctx, demo.volume, volume, nil).Err, 400)

	check(t, servers.Delete(ctx, demo.compute, server).Err)
	demo.server(server)
	equal(t, "freed", status(), "available")
	check(t, volumes.Delete(ctx, demo.volume, volume, nil).Err)
	nothingLeft(t, sb)
}

func TestTempURLWritesOneObjectAndKeepsVersions(t *testing.T) {
	sb := open(t, sandbox.Options{})
	demo, ctx := login(t, sb, "demo"), t.Context()
	check(t, accounts.Update(ctx, demo.object, accounts.UpdateOpts{TempURLKey: "key"}).Err)
	check(t, containers.Create(ctx, demo.object, "box", containers.CreateOpts{VersionsLocation: "box"}).Err)
	url := must(objects.CreateTempURL(ctx, demo.object, "box", "signal", objects.CreateTempURLOpts{Method: objects.PUT, TTL: 600}))
	equal(t, "first", send(sb, "", http.MethodPut, url, "one"), 201)
	equal(t, "second", send(sb, "", http.MethodPut, url, "two"), 201)
	equal(t, "other method", send(sb, "", http.MethodGet, url, ""), 401)
	equal(t, "other object", send(sb, "", http.MethodPut, strings.Replace(url, "signal", "other", 1), ""), 401)
	equal(t, "other project", send(sb, login(t, sb, "alt_demo").provider.Token(), http.MethodGet, demo.object.ServiceURL("box"), ""), 403)
	equal(t, "objects", len(must(objects.ExtractNames(must(objects.List(demo.object, "box", nil).AllPages(ctx))))), 2)

	for _, want := range []string{"two", "one"} {
		refused(t, "container in use", containers.Delete(ctx, demo.object, "box").Err, 409)
		download := objects.Download(ctx, demo.object, "box", "signal", nil)
		equal(t, "content", string(must(download.ExtractContent())), want)
		check(t, objects.Delete(ctx, demo.object, "box", "signal", nil).Err)
	}
	check(t, containers.Delete(ctx, demo.object, "box").Err)
	nothingLeft(t, sb)
}

func TestQuotasAndAdminCalls(t *testing.T) {
	sb := open(t, sandbox.Options{})
	demo, ctx := login(t, sb, "demo"), t.Context()
	check(t, sb.SetQuota("servers", 1))
	check(t, sb.SetQuota("networks", 1))
	check(t, sb.SetQuota("volumes", 0))
	demo.boot(demo.serverOpts("first"))
	refused(t, "servers", servers.Create(ctx, demo.compute, demo.serverOpts("second"), nil).Err, 403)
	refused(t, "networks", demo.createNetwork("second"), 409)
	refused(t, "volumes", volumes.Create(ctx, demo.volume, volumes.CreateOpts{Size: 1}, nil).Err, 413)
	check(t, sb.SetQuota("networks", -1))
	check(t, demo.createNetwork("second"))

	flavor := flavors.CreateOpts{Name: "big", RAM: 1, VCPUs: 1, Disk: new(0)}
	refused(t, "a user's flavor", flavors.Create(ctx, demo.compute, flavor).Err, 403)
	check(t, flavors.Create(ctx, login(t, sb, "admin").compute, flavor).Err)
}

// Each value of a good request is replaced in turn by values of every type.
func TestBadInputIsNeverAServerError(t *testing.T) {
	sb := open(t, sandbox.Options{})
	admin := login(t, sb, "admin")
	ids := strings.NewReplacer("NET", admin.networkID("private"), "PUBLIC", admin.networkID("public"), "IMAGE", admin.imageID())
	for path, good := range map[string]string{
		"/identity/v3/auth/tokens":  `{"auth":{"identity":{"methods":["password"],"password":{"user":{"name":"demo","domain":{"id":"default"},"password":"kiln-lab"}}},"scope":{"project":{"id":"demo"}}}}`,
		"/identity/v3/users":        `{"user":{"name":"u","domain_id":"heat","password":"p"}}`,
		"/identity/v3/credentials":  `{"credential":{"type":"ec2","blob":"{\"access\":\"a\"}","user_id":"demo","project_id":"demo"}}`,
		"/network/v2.0/networks":    `{"network":{"provider:network_type":"vlan","provider:physical_network":"physnet1","provider:segmentation_id":5}}`,
		"/network/v2.0/subnets":     `{"subnet":{"network_id":"NET","ip_version":6,"cidr":"fd00::/64","gateway_ip":"fd00::1","allocation_pools":[{"start":"fd00::2","end":"fd00::9"}]}}`,
		"/network/v2.0/ports":       `{"port":{"network_id":"NET","fixed_ips":[{"ip_address":"10.0.0.9"}],"allowed_address_pairs":[{"ip_address":"1.2.3.4"}]}}`,
		"/network/v2.0/routers":     `{"router":{"external_gateway_info":{"network_id":"PUBLIC","external_fixed_ips":[{"ip_address":"172.24.0.9"}]}}}`,
		"/network/v2.0/floatingips": `{"floatingip":{"floating_network_id":"PUBLIC","port_id":null,"subnet_id":null,"fixed_ip_address":null}}`,
		"/network/v2.0/subnetpools": `{"subnetpool":{"prefixes":["10.9.0.0/16"],"default_prefixlen":24}}`,
		"/compute/v2.1/os-keypairs": `{"keypair":{"name":"k","public_key":"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5"}}`,
		"/compute/v2.1/servers": `{"server":{"name":"s","flavorRef":"42","imageRef":"IMAGE","networks":[{"uuid":"NET"}],"metadata":{"a":"b"},"tags":["t"],` +
			`"security_groups":[{"name":"default"}],"block_device_mapping_v2":[` +
			`{"source_type":"image","uuid":"IMAGE","destination_type":"local","boot_index":0},{"source_type":"blank","destination_type":"volume","volume_size":1}]}}`,
		"/volume/v3/admin/volumes": `{"volume":{"size":1,"imageRef":"IMAGE","metadata":{"a":"b"}}}`,
	} {
		post := func(body any) int {
			return send(sb, admin.provider.Token(), http.MethodPost, sandbox.URL+path, string(must(json.Marshal(body))))
		}
		var body any
		check(t, json.Unmarshal([]byte(ids.Replace(good)), &body))
		spoil(body, func(v any) { body = v }, func() {
			if status := post(body); status >= 500 {
				t.Errorf("%s %v: status %d", path, body, status)
			}
		})
		if status := post(body); status >= 300 && status != 409 && !strings.HasSuffix(path, "/subnets") {
			t.Errorf("%s: the good request got status %d", path, status)
		}
		equal(t, path+" with broken JSON", send(sb, admin.provider.Token(), http.MethodPost, sandbox.URL+path, "{"), 400)
	}
}

func spoil(v any, set func(any), try func()) {
	for _, junk := range []any{nil, "", "x", -1, 1e30, true, []any{nil}, map[string]any{}} {
		set(junk)
		try()
	}
	set(v)
	switch v := v.(type) {
	case map[string]any:
		for key, item := range v {
			spoil(item, func(junk any) { v[key] = junk }, try)
		}
	case []any:
		spoil(v[0], func(junk any) { v[0] = junk }, try)
	}
}
