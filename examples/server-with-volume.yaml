heat_template_version: wallaby

description: >
  A server with its data on a volume. A larger size grows the volume in place,
  a new server takes the volume over, and deleting the stack leaves a backup.

parameters:
  image: {type: string, default: fedora, constraints: [custom_constraint: glance.image]}
  flavor: {type: string, default: m1.small, constraints: [custom_constraint: nova.flavor]}
  network: {type: string, default: private, constraints: [custom_constraint: neutron.network]}
  size:
    type: number
    default: 1
    description: The volume's size in GiB. It can only grow.
    constraints: [range: {min: 1}]

resources:
  data:
    type: OS::Cinder::Volume
    deletion_policy: Snapshot
    properties:
      size: {get_param: size}

  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [network: {get_param: network}]
      user_data_format: RAW
      user_data:
        str_replace:
          params:
            VOLUME_ID: {get_resource: data}
          template: |
            #!/bin/bash
            # The hypervisor picks the device, but its serial is the start of the volume's id.
            id=VOLUME_ID
            disk=/dev/disk/by-id/virtio-${id:0:20}
            until [ -b "$disk" ]; do sleep 1; done
            blkid "$disk" || mkfs.ext4 "$disk"
            mkdir -p /srv/data
            echo "$disk /srv/data ext4 defaults,nofail,x-systemd.growfs 0 2" >>/etc/fstab
            mount /srv/data

  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {get_resource: data}

outputs:
  address:
    description: The server's address.
    value: {get_attr: [server, first_address]}
  volume:
    description: The volume's id.
    value: {get_resource: data}
