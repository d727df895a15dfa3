heat_template_version: wallaby

description: >
  A server that reports when its first boot is done. The stack is complete only
  then. docs/software.md walks through it.

parameters:
  image: {type: string, default: fedora}
  flavor: {type: string, default: m1.small}

resources:
  handle:
    type: OS::Heat::WaitConditionHandle

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      user_data_format: RAW
      user_data:
        str_replace:
          params:
            NOTIFY: {get_attr: [handle, curl_cli]}
          template: |
            #!/bin/sh
            if dnf install -y nginx && systemctl enable --now nginx; then
              NOTIFY --data-binary '{"id": "web", "data": "serving"}'
            else
              NOTIFY --data-binary '{"status": "FAILURE", "reason": "nginx did not start"}'
            fi

  booted:
    type: OS::Heat::WaitCondition
    depends_on: server
    properties:
      handle: {get_resource: handle}
      timeout: 600

outputs:
  notify:
    description: The command that the server runs. In the sandbox, where nothing boots, run it yourself.
    value: {get_attr: [handle, curl_cli]}
  report:
    description: What the server said, by the id of each signal.
    value: {get_attr: [booted, data]}
