heat_template_version: wallaby

description: A private network, a bastion with a public address, and a group of web servers.

parameters:
  servers:
    type: number
    label: Web servers
    description: Change this later, and the plan shows what is added or removed.
    default: 3
    constraints:
      - range: {min: 1, max: 20}
  image: {type: string, label: Image, default: cirros}
  flavor: {type: string, label: Flavor, default: m1.tiny}
  public_network: {type: string, label: External network, default: public}
  boot_time: {type: number, label: Seconds to wait for booting, default: 3}

resources:
  network:
    type: OS::Neutron::Net

  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: network}
      cidr: 10.20.0.0/24

  router:
    type: OS::Neutron::Router
    properties:
      external_gateway_info: {network: {get_param: public_network}}

  uplink:
    type: OS::Neutron::RouterInterface
    properties:
      router: {get_resource: router}
      subnet: {get_resource: subnet}

  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 22, port_range_max: 22}
        - {protocol: tcp, port_range_min: 80, port_range_max: 80}

  bastion_port:
    type: OS::Neutron::Port
    properties:
      network: {get_resource: network}
      fixed_ips: [{subnet: {get_resource: subnet}}]
      security_groups: [{get_resource: firewall}]

  bastion:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{port: {get_resource: bastion_port}}]

  address:
    type: OS::Neutron::FloatingIP
    depends_on: uplink
    properties:
      floating_network: {get_param: public_network}
      port_id: {get_resource: bastion_port}

  web:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: servers}
      resource_def:
        type: OS::Nova::Server
        properties:
          image: {get_param: image}
          flavor: {get_param: flavor}
          networks: [{subnet: {get_resource: subnet}}]
          security_groups: [{get_resource: firewall}]

  booted:
    type: OS::Heat::Delay
    depends_on: web
    properties:
      min_wait: {get_param: boot_time}

outputs:
  bastion:
    description: The bastion's public address.
    value: {get_attr: [address, floating_ip_address]}
  web:
    description: The web servers' private addresses.
    value: {get_attr: [web, first_address]}
