package aws

import (
	"slices"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/types/rest"
)

// This file holds the order that templates leave unstated. A subnet moves to
// its route table, and that gets its gateway, before anything boots or takes a
// floating address there: Neutron cannot move a subnet from under one.

const (
	subnetType      = "AWS::EC2::Subnet"
	routeTableType  = "AWS::EC2::RouteTable"
	associationType = "AWS::EC2::SubnetRouteTableAssociation"
	attachmentType  = "AWS::EC2::VPCGatewayAttachment"
)

type drafts = []*resource.Draft

func ofTypes(all *resource.Drafts, names ...string) (found drafts) {
	for _, name := range names {
		found = append(found, all.OfType(name)...)
	}
	return found
}

func neutronAddresses(all *resource.Drafts) drafts {
	return ofTypes(all, "OS::Neutron::FloatingIP", "OS::Neutron::FloatingIPAssociation")
}

// beforeVPCUsers puts a subnet ahead of the ports and servers that name only its VPC.
func beforeVPCUsers(self *resource.Draft, all *resource.Drafts) drafts {
	return slices.DeleteFunc(slices.Clone(all.Mentioning(self.Props().String("VpcId"))), func(d *resource.Draft) bool {
		return d.Type != "OS::Neutron::Port" && d.Type != "OS::Nova::Server"
	})
}

func subnetUsers(all *resource.Drafts, subnet string) drafts {
	return slices.DeleteFunc(slices.Clone(all.Mentioning(subnet)), func(d *resource.Draft) bool { return d.Type == associationType })
}

func beforeSubnetUsers(self *resource.Draft, all *resource.Drafts) drafts {
	return append(subnetUsers(all, self.Props().String("SubnetId")), neutronAddresses(all)...)
}

func afterRouteTables(self *resource.Draft, all *resource.Drafts) drafts {
	if !self.Props().Known("VpcId") {
		return all.OfType(routeTableType)
	}
	return all.Having(routeTableType, "VpcId", self.Props().String("VpcId"))
}

func beforeGatewayUsers(self *resource.Draft, all *resource.Drafts) drafts {
	users := neutronAddresses(all)
	for _, subnet := range all.Having(subnetType, "VpcId", self.Props().String("VpcId")) {
		users = append(users, subnetUsers(all, subnet.Ref())...)
	}
	return users
}

// afterRouting makes an address that leads somewhere wait for all that may be on its path.
func afterRouting(self *resource.Draft, all *resource.Drafts) drafts {
	if !rest.Filled(self.Props(), "InstanceId") && !rest.Filled(self.Props(), "NetworkInterfaceId") {
		return nil
	}
	return ofTypes(all, subnetType, associationType, attachmentType, "OS::Neutron::RouterInterface", "OS::Neutron::RouterGateway")
}
