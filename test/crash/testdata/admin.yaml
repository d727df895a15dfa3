resources:
  flavor:
    type: OS::Nova::Flavor
    properties:
      ram: {if: [second, 128, 64]}
      vcpus: 1
      extra_specs: {"hw:cpu_policy": shared}
  named_flavor:
    type: OS::Nova::Flavor
    properties:
      name: named
      ram: 64
      vcpus: 1
      is_public: false
      tenants: {if: [second, [alt_demo], [demo]]}
  aggregate:
    type: OS::Nova::HostAggregate
    properties: {name: rack, hosts: [sandbox], metadata: {version: {if: [second, b, a]}}}
  provider:
    type: OS::Neutron::ProviderNet
    properties: {network_type: vlan, physical_network: physnet1, segmentation_id: 81, shared: false}
  sharing:
    type: OS::Neutron::RBACPolicy
    properties:
      action: access_as_shared
      object_type: network
      object_id: {get_resource: provider}
      target_tenant: {if: [second, alt_demo, demo]}
  parent_port:
    type: OS::Neutron::Port
    properties: {network: {get_resource: provider}}
  child_port:
    type: OS::Neutron::Port
    properties: {network: {get_resource: provider}}
  trunk:
    type: OS::Neutron::Trunk
    properties:
      port: {get_resource: parent_port}
      sub_ports: [{port: {get_resource: child_port}, segmentation_type: vlan, segmentation_id: {if: [second, 12, 11]}}]
  volume_type:
    type: OS::Cinder::VolumeType
    properties:
      name: fast
      description: {if: [second, b, a]}
      is_public: false
      projects: {if: [second, [alt_demo], [demo]]}
      metadata: {tier: {if: [second, b, a]}}
  encryption:
    type: OS::Cinder::EncryptedVolumeType
    properties: {volume_type: {get_resource: volume_type}, provider: luks, key_size: {if: [second, 512, 256]}}
