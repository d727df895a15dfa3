resources:
  vpc:
    type: AWS::EC2::VPC
    properties: {CidrBlock: 10.88.0.0/16}
  subnet:
    type: AWS::EC2::Subnet
    properties: {VpcId: {get_resource: vpc}, CidrBlock: 10.88.1.0/24}
  moving_subnet:
    type: AWS::EC2::Subnet
    properties: {VpcId: {get_resource: vpc}, CidrBlock: {if: [second, 10.88.3.0/24, 10.88.2.0/24]}}
  gateway: {type: AWS::EC2::InternetGateway}
  gateway_attachment:
    type: AWS::EC2::VPCGatewayAttachment
    properties: {VpcId: {get_resource: vpc}, InternetGatewayId: {get_resource: gateway}}
  table:
    type: AWS::EC2::RouteTable
    properties: {VpcId: {get_resource: vpc}}
  table_association:
    type: AWS::EC2::SubnetRouteTableAssociation
    properties: {RouteTableId: {get_resource: table}, SubnetId: {get_resource: moving_subnet}}
  group:
    type: AWS::EC2::SecurityGroup
    properties:
      GroupDescription: web
      SecurityGroupIngress: [{IpProtocol: tcp, FromPort: 80, ToPort: {if: [second, 81, 80]}, CidrIp: 0.0.0.0/0}]
  interface:
    type: AWS::EC2::NetworkInterface
    properties: {SubnetId: {get_resource: subnet}, GroupSet: [{get_resource: group}], Description: {if: [second, b, a]}}
  instance:
    type: AWS::EC2::Instance
    properties: {ImageId: cirros, InstanceType: m1.nano, SubnetId: {get_resource: subnet}}
  address:
    type: AWS::EC2::EIP
    depends_on: gateway_attachment
    properties: {Domain: vpc, InstanceId: {get_resource: instance}}
  spare_address:
    type: AWS::EC2::EIP
    properties: {Domain: vpc}
  association:
    type: AWS::EC2::EIPAssociation
    depends_on: gateway_attachment
    properties: {AllocationId: {get_attr: [spare_address, AllocationId]}, NetworkInterfaceId: {get_resource: interface}}
  user:
    type: AWS::IAM::User
    properties: {LoginProfile: {Password: {if: [second, Kx7_second, Kx7_first]}}}
  key:
    type: AWS::IAM::AccessKey
    properties: {UserName: {get_resource: user}, Serial: {if: [second, 2, 1]}}
