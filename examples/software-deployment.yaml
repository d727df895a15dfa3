heat_template_version: wallaby

description: >
  A script that a server applies at create, and again whenever its input
  changes, without a rebuild. The image needs os-collect-config and
  heat-config's script hook. docs/software.md walks through it.

parameters:
  image: {type: string, default: fedora}
  flavor: {type: string, default: m1.small}
  message: {type: string, default: Welcome}

resources:
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      user_data_format: SOFTWARE_CONFIG

  motd:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs:
        - name: message
      outputs:
        - name: host
      config: |
        #!/bin/sh -e
        echo "$message" >/etc/motd
        hostname >"$heat_outputs_path.host"

  rollout:
    type: OS::Heat::SoftwareDeployment
    properties:
      server: {get_resource: server}
      config: {get_resource: motd}
      input_values:
        message: {get_param: message}

outputs:
  host:
    description: The name that the server reported.
    value: {get_attr: [rollout, host]}
