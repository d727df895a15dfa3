# A network and a server on it, in CloudFormation's syntax.
#
#   aws --endpoint-url http://127.0.0.1:8000 cloudformation deploy \
#       --stack-name web --template-file examples/cloudformation.yaml
AWSTemplateFormatVersion: "2010-09-09"
Description: One web server on a network of its own.

Parameters:
  Image:
    Type: String
    Default: cirros
  Flavor:
    Type: String
    Default: m1.tiny
  Greeting:
    Type: String
    Default: Hello
    Description: What the server's page says.

Resources:
  Network:
    Type: OS::Neutron::Net

  Subnet:
    Type: OS::Neutron::Subnet
    Properties:
      network: !Ref Network
      cidr: 192.168.40.0/24

  Server:
    Type: OS::Nova::Server
    Properties:
      name: !Sub ${AWS::StackName}-server
      image: !Ref Image
      flavor: !Ref Flavor
      networks:
        - subnet: !Ref Subnet
      user_data_format: RAW
      user_data: !Sub |
        #!/bin/sh
        echo '${Greeting} from ${AWS::StackName}' > /var/www/html/index.html

Outputs:
  Address:
    Description: The server's address.
    Value: !GetAtt Server.first_address
  Page:
    Value: !Sub http://${Server.first_address}/
