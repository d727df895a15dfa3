resources:
  net: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.85.0.0/24}
  web:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 4
      resource:
        type: OS::Nova::Server
        properties:
          image: cirros
          flavor: m1.nano
          networks: [{subnet: {get_resource: subnet}}]
          user_data_format: RAW
          user_data: {if: [second, b, a]}
  grow:
    type: OS::Heat::ScalingPolicy
    properties: {auto_scaling_group_id: {get_resource: web}, adjustment_type: exact_capacity, scaling_adjustment: 4}
  shrink:
    type: OS::Heat::ScalingPolicy
    properties: {auto_scaling_group_id: {get_resource: web}, adjustment_type: exact_capacity, scaling_adjustment: 1}
