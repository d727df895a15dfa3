# With Keystone, HEAT_SIGNAL and POLL_SERVER_HEAT make stack users, and their project.
resources:
  net: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.86.0.0/24}
  cloud_config:
    type: OS::Heat::CloudConfig
    properties: {cloud_config: {hostname: {if: [second, b, a]}}}
  parts:
    type: OS::Heat::MultipartMime
    properties: {parts: [{config: {get_resource: cloud_config}}]}
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: m1.nano
      networks: [{subnet: {get_resource: subnet}}]
      user_data_format: SOFTWARE_CONFIG
      user_data: {get_resource: parts}
      software_config_transport: POLL_SERVER_HEAT
  outside:
    type: OS::Heat::DeployedServer
    properties: {software_config_transport: POLL_TEMP_URL}
  script:
    type: OS::Heat::SoftwareConfig
    properties: {group: script, config: {if: [second, b, a]}}
  structured:
    type: OS::Heat::StructuredConfig
    properties: {config: {version: {if: [second, b, a]}}}
  component:
    type: OS::Heat::SoftwareComponent
    properties: {configs: [{actions: [CREATE, DELETE], config: x, tool: script}]}
  by_user:
    type: OS::Heat::SoftwareDeployment
    properties: {config: {get_resource: script}, server: {get_resource: server}, signal_transport: HEAT_SIGNAL}
  by_swift:
    type: OS::Heat::StructuredDeployment
    properties: {config: {get_resource: structured}, server: {get_resource: outside}, signal_transport: TEMP_URL_SIGNAL}
  on_delete:
    type: OS::Heat::SoftwareDeployment
    properties: {config: {get_resource: component}, server: {get_resource: outside}}
  group:
    type: OS::Heat::SoftwareDeploymentGroup
    properties: {config: {get_resource: script}, servers: {a: {get_resource: server}, b: {get_resource: outside}}}
  structured_group:
    type: OS::Heat::StructuredDeploymentGroup
    properties: {config: {get_resource: structured}, servers: {a: {get_resource: outside}}, signal_transport: NO_SIGNAL}
  handle:
    type: OS::Heat::WaitConditionHandle
    properties: {signal_transport: {if: [second, TEMP_URL_SIGNAL, HEAT_SIGNAL]}}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, timeout: 3000}
  aws_handle: {type: AWS::CloudFormation::WaitConditionHandle}
  aws_wait:
    type: AWS::CloudFormation::WaitCondition
    properties: {Handle: {get_resource: aws_handle}, Timeout: 3000}
  swift_handle: {type: OS::Heat::SwiftSignalHandle}
  swift_wait:
    type: OS::Heat::SwiftSignal
    properties: {handle: {get_resource: swift_handle}, timeout: 3000}
