package aws_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/types/rest/resttest"
	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/kilntest"
)

type params = kilntest.Params

var (
	equal   = kilntest.Equal
	shown   = resttest.Shown
	changes = resttest.Changes
)

func start(t *testing.T, options ...kilntest.Option) (*kilntest.Kiln, resttest.Cloud) {
	t.Helper()
	t.Parallel()
	k := kilntest.Start(t, options...)
	return k, resttest.Cloud{T: t, Kiln: k, Service: cloud.Network}
}

// The template states no order beyond its references.
const vpcTemplate = `
	AWSTemplateFormatVersion: '2010-09-09'
	Parameters:
	  Second: {Type: String, Default: "no"}
	Conditions:
	  IsSecond: {"Fn::Equals": [{Ref: Second}, "yes"]}
	Resources:
	  Address: {Type: "AWS::EC2::EIP", Properties: {Domain: vpc, InstanceId: {Ref: Web}}}
	  Web: {Type: "AWS::EC2::Instance", Properties: {ImageId: cirros, InstanceType: m1.nano, SubnetId: {Ref: Front}}}
	  Cloud: {Type: "AWS::EC2::VPC", Properties: {CidrBlock: 10.71.0.0/16}}
	  Front: {Type: "AWS::EC2::Subnet", Properties: {VpcId: {Ref: Cloud}, CidrBlock: 10.71.1.0/24, AvailabilityZone: nova}}
	  Back: {Type: "AWS::EC2::Subnet", Properties: {VpcId: {Ref: Cloud}, CidrBlock: 10.71.2.0/24}}
	  Gateway: {Type: "AWS::EC2::InternetGateway"}
	  Attachment: {Type: "AWS::EC2::VPCGatewayAttachment", Properties: {VpcId: {Ref: Cloud}, InternetGatewayId: {Ref: Gateway}}}
	  Table: {Type: "AWS::EC2::RouteTable", Properties: {VpcId: {Ref: Cloud}}}
	  FrontRoute: {Type: "AWS::EC2::SubnetRouteTableAssociation", Properties: {SubnetId: {Ref: Front}, RouteTableId: {Ref: Table}}}
	  Later: {Type: "AWS::EC2::RouteTable", Condition: IsSecond, Properties: {VpcId: {Ref: Cloud}}}
	  BackRoute: {Type: "AWS::EC2::SubnetRouteTableAssociation", Condition: IsSecond, Properties: {SubnetId: {Ref: Back}, RouteTableId: {Ref: Later}}}
	Outputs:
	  Zone: {Value: {"Fn::GetAtt": [Front, AvailabilityZone]}}
	  Address: {Value: {Ref: Address}}
	  Allocation: {Value: {"Fn::GetAtt": [Address, AllocationId]}}
	`

// routerOn returns the router that one of the stack's subnets is joined to.
func routerOn(neutron resttest.Cloud, s *kilntest.Stack, subnet string) any {
	neutron.T.Helper()
	return neutron.Get("ports?device_owner=network:router_interface&fixed_ips=subnet_id%3D"+s.PhysicalID(subnet), "ports", "device_id")
}

func TestVPC(t *testing.T) {
	k, neutron := start(t)
	s := k.Create(vpcTemplate)
	home := neutron.Get("routers?name="+shown(s, "Cloud", "name").(string), "routers", "id")
	equal(t, []any{routerOn(neutron, s, "Front"), routerOn(neutron, s, "Back")}, []any{[]string{s.PhysicalID("Table")}, home})
	equal(t, []any{s.Output("Zone"), s.Output("Allocation"), shown(s, "Address", "router_id")}, []string{"nova", s.PhysicalID("Address"), s.PhysicalID("Table")})
	resttest.InStep(t, s)

	s = resttest.Readopt(t, k, s).Act("check")
	equal(t, s.Output("Address"), shown(s, "Address", "floating_ip_address"))

	changes(t, s, "Attachment", "Later BackRoute", "", params{"Second": "yes"})
	later := s.PhysicalID("Later")
	neutron.Do(http.MethodPut, "routers/"+later, `{"router": {"external_gateway_info": {}}}`)
	neutron.Do(http.MethodPut, "routers/"+later+"/remove_router_interface", `{"subnet_id": %q}`, s.PhysicalID("Back"))
	neutron.Do(http.MethodPut, "floatingips/"+s.PhysicalID("Address"), `{"floatingip": {"port_id": null}}`)
	resttest.Repairs(t, s, "Attachment BackRoute Address", "")
	equal(t, []any{routerOn(neutron, s, "Back"), shown(s, "Later", "external_gateway_info", "network_id")}, []any{[]string{later}, shown(s, "Address", "floating_network_id")})

	s.Patch(params{"Second": "no"})
	equal(t, routerOn(neutron, s, "Back"), home)

	stranger := neutron.Make("ports", "port", `{"network_id": %q, "fixed_ips": [{"subnet_id": %q}]}`, s.PhysicalID("Cloud"), s.PhysicalID("Back"))
	s.BeginDelete().Want("DELETE_FAILED", "port "+stranger)
	neutron.Do(http.MethodDelete, "ports/"+stranger, "")
	s.Delete()
	if _, err := neutron.Try(http.MethodGet, "routers/"+home.([]any)[0].(string), ""); !cloud.IsNotFound(err) {
		t.Errorf("the VPC's router is still there: %v", err)
	}
}

func TestVPCSurvivesLostCalls(t *testing.T) {
	t.Parallel()
	resttest.SurvivesLostCalls(t, vpcTemplate, params{"Second": "yes"})
}

const addressTemplate = `
	parameters:
	  other_address: {type: boolean, default: false}
	  other_port: {type: boolean, default: false}
	  grouped: {type: boolean, default: true}
	resources:
	  vpc: {type: "AWS::EC2::VPC"}
	  subnet: {type: "AWS::EC2::Subnet", properties: {VpcId: {get_resource: vpc}, CidrBlock: 10.72.0.0/24}}
	  group: {type: "AWS::EC2::SecurityGroup", properties: {GroupDescription: Nothing in, VpcId: {get_resource: vpc}}}
	  nic1:
	    type: AWS::EC2::NetworkInterface
	    properties:
	      SubnetId: {get_resource: subnet}
	      PrivateIpAddress: 10.72.0.50
	      Description: The first
	      GroupSet: {if: [{get_param: grouped}, [get_resource: group]]}
	  nic2: {type: "AWS::EC2::NetworkInterface", properties: {SubnetId: {get_resource: subnet}}}
	  ip1: {type: "AWS::EC2::EIP"}
	  ip2: {type: "AWS::EC2::EIP"}
	  link:
	    type: AWS::EC2::EIPAssociation
	    properties:
	      AllocationId: {if: [{get_param: other_address}, {get_attr: [ip2, AllocationId]}, {get_attr: [ip1, AllocationId]}]}
	      NetworkInterfaceId: {if: [{get_param: other_port}, {get_resource: nic2}, {get_resource: nic1}]}
	outputs:
	  private: {value: {get_attr: [nic1, PrivateIpAddress]}}
	`

func TestAddressesAndInterfaces(t *testing.T) {
	k, neutron := start(t)
	s := k.Create(addressTemplate)
	leads := func(first, second any) {
		t.Helper()
		equal(t, []any{shown(s, "ip1", "port_id"), shown(s, "ip2", "port_id")}, []any{first, second})
	}
	nic1, nic2 := s.PhysicalID("nic1"), s.PhysicalID("nic2")
	equal(t, []any{s.Output("private"), shown(s, "nic1", "description"), shown(s, "nic1", "security_groups")}, []any{"10.72.0.50", "The first", []string{s.PhysicalID("group")}})
	leads(nic1, nil)
	resttest.InStep(t, s)

	changes(t, s, "link nic1", "", "", params{"other_port": true, "grouped": false})
	leads(nic2, nil)
	equal(t, shown(s, "nic1", "security_groups"), shown(s, "nic2", "security_groups"))
	changes(t, s, "link", "", "", params{"other_address": true})
	leads(nil, nic2)
	changes(t, s, "", "link", "", params{"other_address": false, "other_port": false})
	leads(nic1, nil)

	neutron.Do(http.MethodPut, "floatingips/"+s.PhysicalID("ip1"), `{"floatingip": {"port_id": %q}}`, nic2)
	resttest.Repairs(t, s, "link", "")
	leads(nic1, nil)

	// A replacement takes over the fixed address.
	s.MarkUnhealthy("nic1").Patch()
	equal(t, s.Output("private"), "10.72.0.50")
	leads(s.PhysicalID("nic1"), nil)
}

func TestAddressesSurviveLostCalls(t *testing.T) {
	t.Parallel()
	resttest.SurvivesLostCalls(t, addressTemplate, params{"other_address": true, "other_port": true})
}

const groupTemplate = `
	parameters:
	  closed: {type: boolean, default: false}
	resources:
	  peers: {type: "AWS::EC2::SecurityGroup", properties: {GroupDescription: Peers}}
	  group:
	    type: AWS::EC2::SecurityGroup
	    properties:
	      GroupDescription: Web
	      SecurityGroupIngress:
	        - {IpProtocol: tcp, FromPort: 80, ToPort: "80", CidrIp: "2001:db8::/32"}
	        - {IpProtocol: icmp, FromPort: "-1", ToPort: "-1", CidrIp: 10.1.0.0/16}
	        - {IpProtocol: "-1", CidrIp: 10.2.0.0/16}
	        - {IpProtocol: UDP, FromPort: 0, ToPort: 1023, SourceSecurityGroupName: {get_resource: peers}}
	      SecurityGroupEgress: {if: [{get_param: closed}, [{IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: 10.3.0.0/16}]]}
	outputs:
	  rules:
	    value:
	      yaql:
	        expression: $.data.select([$.direction, $.ethertype, $.protocol, $.port_range_min, $.remote_ip_prefix, $.remote_group_id].where($ != null).select(str($)).join(' '))
	        data: {get_attr: [group, show, security_group_rules]}
	`

func TestSecurityGroups(t *testing.T) {
	k, neutron := start(t)
	s := k.Create(groupTemplate)
	has := func(egress ...string) {
		t.Helper()
		rules := s.Output("rules").([]any)
		slices.SortFunc(rules, func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
		equal(t, rules, append(egress,
			"ingress IPv4 10.2.0.0/16", "ingress IPv4 icmp 10.1.0.0/16", "ingress IPv4 udp 1 "+s.PhysicalID("peers"), "ingress IPv6 tcp 80 2001:db8::/32"))
	}
	has("egress IPv4", "egress IPv6")
	resttest.InStep(t, s)

	group := s.PhysicalID("group")
	neutron.Make("security-group-rules", "security_group_rule", `{"security_group_id": %q, "direction": "ingress", "protocol": "tcp", "port_range_min": 23, "port_range_max": 23}`, group)
	for _, query := range []string{"&port_range_min=80", "&direction=egress&ethertype=IPv4"} {
		id := neutron.Get("security-group-rules?security_group_id="+group+query, "security_group_rules", "id").([]any)[0]
		neutron.Do(http.MethodDelete, "security-group-rules/"+id.(string), "")
	}
	resttest.Repairs(t, s, "group", "")
	has("egress IPv4", "egress IPv6")

	changes(t, s, "group", "", "", params{"closed": true})
	has("egress IPv4 tcp 443 10.3.0.0/16")
	resttest.Readopt(t, k, s)
}

func TestMistakesAreNamed(t *testing.T) {
	k, _ := start(t)
	const database = `Engine: MySQL, DBInstanceClass: db.m1.small, MasterUsername: u, MasterUserPassword: p, `
	for _, c := range []struct{ kind, properties, mention string }{
		{"EC2::VPC", `InstanceTenancy: dedicated`, "InstanceTenancy"},
		{"EC2::VPC", `Tags: [{Key: a, Value: b}]`, "Tags"},
		{"EC2::VPCGatewayAttachment", `VpcId: v, VpnGatewayId: g`, "VpnGatewayId"},
		{"EC2::NetworkInterface", `SubnetId: private-subnet, SourceDestCheck: false`, "SourceDestCheck"},
		{"EC2::SecurityGroup", `GroupDescription: d, SecurityGroupIngress: [{FromPort: ssh}]`, "FromPort"},
		{"EC2::SecurityGroup", `GroupDescription: d, SecurityGroupEgress: [{CidrIp: 10.0.0.0/8, SourceSecurityGroupId: g}]`, "not both"},
		{"EC2::EIPAssociation", `EIP: 203.0.113.9, AllocationId: a, NetworkInterfaceId: n`, "either EIP or AllocationId"},
		{"EC2::EIPAssociation", `EIP: 203.0.113.9, NetworkInterfaceId: n`, "InstanceId"},
		{"S3::Bucket", `Tags: [{Key: "a b", Value: c}]`, "header"},
		{"RDS::DBInstance", database + `AllocatedStorage: lots`, "AllocatedStorage"},
		{"RDS::DBInstance", database + `AllocatedStorage: 1, Port: "1; reboot"`, "Port"},
		{"RDS::DBInstance", database + `AllocatedStorage: 1, MultiAZ: true`, "MultiAZ"},
	} {
		k.TryCreate(`resources: {it: {type: "AWS::`+c.kind+`", properties: {`+c.properties+`}}}`).Refused(400, "StackValidationFailed", c.mention)
	}
}
