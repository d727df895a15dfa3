heat_template_version: wallaby
description: A group of identical servers.

parameters:
  Size:
    type: number
    default: 3
    description: How many servers to run.
    constraints: [range: {min: 0, max: 100}]
  Image:
    type: string
    default: cirros
    constraints: [custom_constraint: glance.image]
  Flavor:
    type: string
    default: m1.tiny
    constraints: [custom_constraint: nova.flavor]

resources:
  config:
    type: AWS::AutoScaling::LaunchConfiguration
    properties:
      ImageId: {get_param: Image}
      InstanceType: {get_param: Flavor}
  servers:
    type: OS::Heat::InstanceGroup
    properties:
      AvailabilityZones: [nova]
      LaunchConfigurationName: {get_resource: config}
      Size: {get_param: Size}

outputs:
  addresses:
    description: The servers' addresses, joined by commas.
    value: {get_attr: [servers, InstanceList]}
