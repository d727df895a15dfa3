package nova_test

import (
	"net/http"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/types/rest/resttest"
	"github.com/kiln-project/kiln/internal/kilntest"
)

func instanceWith(properties string) string {
	return `
	resources:
	  net: {type: OS::Neutron::Net}
	  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.71.0.0/24, enable_dhcp: false}}
	  a: {type: OS::Neutron::Port, properties: {network: {get_resource: net}, fixed_ips: [{ip_address: 10.71.0.10}]}}
	  b: {type: OS::Neutron::Port, properties: {network: {get_resource: net}, fixed_ips: [{ip_address: 10.71.0.11}]}}
	  server:
	    type: AWS::EC2::Instance
	    depends_on: [a, b]
	    properties: {<<: {ImageId: cirros, InstanceType: m1.nano}, ` + properties + `}
	outputs:
	  address: {value: {get_attr: [server, PrivateIp]}}
	  zone: {value: {get_attr: [server, AvailabilityZone]}}
	`
}

func TestInstanceChangesInPlace(t *testing.T) {
	f := start(t)
	s := f.Create(instanceWith("SubnetId: {get_resource: subnet}, KeyName: lab, SecurityGroups: [default], Tags: [{Key: tier, Value: web}]"))
	equal(t, sortedKeys(f.addresses(s)), []any{s.Output("address")})
	equal(t, []any{s.Output("zone"), f.server(s, "key_name"), f.server(s, "metadata")}, []any{"nova", "lab", map[string]string{"tier": "web"}})

	f.nova.Do(http.MethodPut, "servers/"+s.PhysicalID("server")+"/metadata", `{"metadata": {}}`)
	resttest.Repairs(t, s, "server", "")
	equal(t, f.server(s, "metadata"), map[string]string{"tier": "web"})

	changes(t, s, "", "server", instanceWith(`NetworkInterfaces: [
	      {NetworkInterfaceId: {get_resource: a}, DeviceIndex: "1"}, {NetworkInterfaceId: {get_resource: b}, DeviceIndex: 0}]`))
	equal(t, s.Output("address"), "10.71.0.11")

	changes(t, s, "server", "", instanceWith("NetworkInterfaces: [{get_resource: a}], InstanceType: m1.micro"))
	equal(t, []any{s.Output("address"), f.server(s, "flavor", "original_name")}, []string{"10.71.0.10", "m1.micro"})
	resttest.InStep(t, s)

	changes(t, s, "", "server", instanceWith("NetworkInterfaces: [{get_resource: a}], ImageId: fedora"))
	equal(t, f.ports(s, "id"), []string{s.PhysicalID("a")})
}

func TestInstanceVolumes(t *testing.T) {
	f := start(t)
	data := f.volume()
	snapshot := f.inCinder("snapshot", `{"volume_id": %q}`, f.volume())
	s := f.Create(instanceWith("SubnetId: {get_resource: subnet}, Volumes: [{Device: /dev/vdc, VolumeId: " + data + "}], " +
		"BlockDeviceMappings: [{DeviceName: vdb, Ebs: {SnapshotId: " + snapshot + ", VolumeSize: '2'}}]"))
	volumes := f.attachedVolumes(s)
	equal(t, volumes["c"], data)
	equal(t, f.cinder.Get("volumes/"+volumes["b"], "volume", "size"), 2)
	s.Delete()
	f.destroyed(f.cinder, "volumes/"+volumes["b"])
}

func TestAnInstanceHasTheEC2User(t *testing.T) {
	f := startAsAdmin(t)
	s := f.Create(instanceWith("SubnetId: {get_resource: subnet}, UserData: echo hello"))
	files := mimeFiles(t, f.userData(s))
	equal(t, files["cfn-userdata"], "echo hello")
	kilntest.Mentions(t, files["cloud-config"], "ec2-user")
}

func TestBadInstancesAreRefusedByName(t *testing.T) {
	f := start(t)
	for properties, mention := range map[string]string{
		"KernelId: k": "KernelId", "PrivateIpAddress: 10.71.0.9": "PrivateIpAddress", "ImageId: no-image": "no-image",
		"NetworkInterfaces: [{get_resource: a}], SecurityGroups: [default]": "SecurityGroups",
		"NetworkInterfaces: [{DeviceIndex: 0}]":                             "NetworkInterfaceId",
		"BlockDeviceMappings: [{DeviceName: vdb}]":                          "SnapshotId",
	} {
		kilntest.Mentions(t, f.TryCreate(instanceWith(properties)).Want(http.StatusBadRequest).String(), mention)
	}
}
