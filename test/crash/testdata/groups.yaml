files:
  member.yaml: |
    heat_template_version: wallaby
    parameters:
      label: {type: string}
    resources:
      group:
        type: OS::Neutron::SecurityGroup
        properties: {description: {get_param: label}}
      word: {type: OS::Heat::RandomString}
resources:
  net: {type: OS::Neutron::Net}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: net}, cidr: 10.85.0.0/24}
  alarm:
    type: OS::Heat::CWLiteAlarm
    properties:
      MetricName: Load
      Namespace: crash
      Statistic: Average
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: {if: [second, 60, 50]}
  members:
    type: OS::Heat::ResourceGroup
    update_policy: {rolling_update: {max_batch_size: 2}}
    properties:
      count: {if: [second, 3, 2]}
      resource_def: {type: member.yaml, properties: {label: {if: [second, b, a]}}}
  chain:
    type: OS::Heat::ResourceChain
    properties:
      resources: {if: [second, [member.yaml], [member.yaml, member.yaml]]}
      resource_properties: {label: chained}
  nested:
    type: AWS::CloudFormation::Stack
    properties: {TemplateURL: member.yaml, Parameters: {label: {if: [second, b, a]}}}
  launch:
    type: AWS::AutoScaling::LaunchConfiguration
    properties: {ImageId: cirros, InstanceType: m1.nano}
  aws_group:
    type: AWS::AutoScaling::AutoScalingGroup
    properties:
      AvailabilityZones: [nova]
      LaunchConfigurationName: {get_resource: launch}
      VPCZoneIdentifier: [{get_resource: subnet}]
      MinSize: 0
      MaxSize: 2
      DesiredCapacity: {if: [second, 2, 1]}
  aws_policy:
    type: AWS::AutoScaling::ScalingPolicy
    properties: {AutoScalingGroupName: {get_resource: aws_group}, AdjustmentType: ExactCapacity, ScalingAdjustment: 2}
