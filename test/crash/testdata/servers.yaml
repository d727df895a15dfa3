resources:
  net: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.84.0.0/24}
  port:
    type: OS::Neutron::Port
    properties: {network: {get_resource: net}, fixed_ips: [{subnet: {get_resource: subnet}}]}
  key:
    type: OS::Nova::KeyPair
    properties:
      name: {list_join: ["-", [{get_param: OS::stack_name}, {if: [second, b, a]}]]}
      save_private_key: true
  server_group: # one that the template names can carry no marker
    type: OS::Nova::ServerGroup
    properties: {policies: [{if: [second, soft-affinity, soft-anti-affinity]}]}
  replaced:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.nano
      key_name: {get_resource: key}
      networks: [{port: {get_resource: port}}]
      user_data_format: RAW
      user_data: {if: [second, b, a]}
  with_own_port:
    type: OS::Nova::Server
    properties:
      name: named
      image: cirros
      flavor: m1.nano
      networks: [{subnet: {get_resource: subnet}, fixed_ip: 10.84.0.30}]
      user_data_format: RAW
      user_data: {if: [second, b, a]}
  changed_in_place:
    type: OS::Nova::Server
    depends_on: subnet
    properties:
      image: {if: [second, fedora, cirros]}
      flavor: {if: [second, m1.small, m1.tiny]}
      metadata: {version: {if: [second, b, a]}}
      networks:
        if:
          - second
          - [{network: {get_resource: net}}, {subnet: {get_resource: subnet}}]
          - [{network: {get_resource: net}}]
  from_volume:
    type: OS::Nova::Server
    condition: second
    depends_on: subnet
    properties:
      flavor: m1.nano
      networks: [{network: {get_resource: net}}]
      block_device_mapping_v2: [{image: cirros, volume_size: 1, boot_index: 0, delete_on_termination: true}]
  instance:
    type: AWS::EC2::Instance
    properties:
      ImageId: cirros
      InstanceType: m1.nano
      SubnetId: {get_resource: subnet}
      Tags: [{Key: version, Value: {if: [second, b, a]}}]
