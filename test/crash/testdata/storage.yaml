resources:
  net: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.87.0.0/24}
  server:
    type: OS::Nova::Server
    properties: {image: cirros, flavor: m1.nano, networks: [{subnet: {get_resource: subnet}}]}
  volume:
    type: OS::Cinder::Volume
    properties: {size: 1, metadata: {version: {if: [second, b, a]}}}
  named_volume:
    type: OS::Cinder::Volume
    properties: {size: 1, name: named, description: {if: [second, b, a]}, read_only: {if: [second, true, false]}}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {if: [second, {get_resource: named_volume}, {get_resource: volume}]}
  aws_volume:
    type: AWS::EC2::Volume
    properties: {AvailabilityZone: nova, Size: 1}
  aws_attachment:
    type: AWS::EC2::VolumeAttachment
    depends_on: attachment
    properties: {InstanceId: {get_resource: server}, VolumeId: {get_resource: aws_volume}, Device: /dev/vdd}
  container:
    type: OS::Swift::Container
    properties: {X-Container-Meta: {version: {if: [second, b, a]}}}
  named_container:
    type: OS::Swift::Container
    properties: {name: {if: [second, renamed, named]}}
  bucket:
    type: AWS::S3::Bucket
    properties: {AccessControl: {if: [second, PublicRead, Private]}}
