# Objects with a generated name and with a given one, since they are marked in different ways.
resources:
  net:
    type: OS::Neutron::Net
    properties: {tags: {if: [second, [b], [a]]}}
  named_net:
    type: OS::Neutron::Net
    properties: {name: {if: [second, renamed, named]}}
  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: net}
      cidr: 10.81.0.0/24
      dns_nameservers: {if: [second, [10.81.0.53], []]}
  moving_subnet:
    type: OS::Neutron::Subnet
    properties:
      name: moving
      network: {get_resource: named_net}
      cidr: {if: [second, 10.83.0.0/24, 10.82.0.0/24]}
  pool:
    type: OS::Neutron::SubnetPool
    properties: {prefixes: [10.90.0.0/16], default_prefixlen: {if: [second, 26, 24]}}
  router:
    type: OS::Neutron::Router
    properties: {external_gateway_info: {network: public}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  inner_router:
    type: OS::Neutron::Router
    properties: {name: inner}
  gateway:
    type: OS::Neutron::RouterGateway
    properties: {router_id: {get_resource: inner_router}, network: public}
  moving_interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: inner_router}, subnet: {get_resource: moving_subnet}}
  route:
    type: OS::Neutron::ExtraRoute
    depends_on: interface
    properties:
      router_id: {get_resource: router}
      destination: {if: [second, 10.202.0.0/24, 10.201.0.0/24]}
      nexthop: 10.81.0.9
  routes:
    type: OS::Neutron::ExtraRouteSet
    depends_on: [interface, route]
    properties:
      router: {get_resource: router}
      routes: [{destination: {if: [second, 10.204.0.0/24, 10.203.0.0/24]}, nexthop: 10.81.0.9}]
  group:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 22, port_range_max: {if: [second, 23, 22]}}
        - {protocol: icmp, remote_mode: remote_group_id}
  named_group:
    type: OS::Neutron::SecurityGroup
    properties: {name: named, description: has a description}
  rule:
    type: OS::Neutron::SecurityGroupRule
    properties:
      security_group: {get_resource: named_group}
      protocol: tcp
      port_range_min: 80
      port_range_max: {if: [second, 81, 80]}
  described_rule:
    type: OS::Neutron::SecurityGroupRule
    properties: {security_group: {get_resource: named_group}, protocol: udp, description: {if: [second, b, a]}}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: net}
      fixed_ips: [{subnet: {get_resource: subnet}, ip_address: 10.81.0.20}]
      security_groups: [{get_resource: group}]
      value_specs: {description: {if: [second, b, a]}}
  named_port:
    type: OS::Neutron::Port
    properties: {name: named, network: {get_resource: net}, fixed_ips: [{subnet: {get_resource: subnet}}]}
  address:
    type: OS::Neutron::FloatingIP
    depends_on: interface
    properties: {floating_network: public, port_id: {get_resource: port}}
  spare_address:
    type: OS::Neutron::FloatingIP
    properties: {floating_network: public}
  association:
    type: OS::Neutron::FloatingIPAssociation
    depends_on: interface
    properties: {floatingip_id: {get_resource: spare_address}, port_id: {get_resource: named_port}}
  newcomer:
    type: OS::Neutron::Net
    condition: second
