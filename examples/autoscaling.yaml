heat_template_version: wallaby

description: >
  Web servers behind HAProxy. Samples of a load metric raise an alarm, the alarm
  signals a policy, the policy adds a server, and the balancer takes it in.
  A server that dies is replaced. docs/autoscaling.md walks through it.

parameters:
  image: {type: string, default: fedora}
  flavor: {type: string, default: m1.small}
  cooldown:
    type: number
    default: 60
    description: Seconds after a change of size in which the group does not change again.

resources:
  launch:
    type: AWS::AutoScaling::LaunchConfiguration
    properties:
      ImageId: {get_param: image}
      InstanceType: {get_param: flavor}
      UserData: |
        #!/bin/sh
        mkdir -p /srv/www && hostname >/srv/www/index.html
        systemd-run python3 -m http.server 8080 --directory /srv/www

  balancer:
    type: AWS::ElasticLoadBalancing::LoadBalancer
    properties:
      AvailabilityZones: [nova]
      Listeners:
        - {LoadBalancerPort: 80, InstancePort: 8080, Protocol: HTTP}
      HealthCheck: {Target: "HTTP:8080/", Interval: 10, Timeout: 5, HealthyThreshold: 2, UnhealthyThreshold: 3}

  web:
    type: AWS::AutoScaling::AutoScalingGroup
    metadata:
      kiln.healing: true
    update_policy:
      AutoScalingRollingUpdate: {MinInstancesInService: 1, MaxBatchSize: 1}
    properties:
      AvailabilityZones: [nova]
      LaunchConfigurationName: {get_resource: launch}
      LoadBalancerNames: [{get_resource: balancer}]
      MinSize: 1
      MaxSize: 4

  grow:
    type: AWS::AutoScaling::ScalingPolicy
    properties:
      AutoScalingGroupName: {get_resource: web}
      AdjustmentType: ChangeInCapacity
      ScalingAdjustment: 1
      Cooldown: {get_param: cooldown}

  shrink:
    type: AWS::AutoScaling::ScalingPolicy
    properties:
      AutoScalingGroupName: {get_resource: web}
      AdjustmentType: ChangeInCapacity
      ScalingAdjustment: -1
      Cooldown: {get_param: cooldown}

  busy:
    type: OS::Heat::CWLiteAlarm
    properties:
      Namespace: shop
      MetricName: Load
      Statistic: Average
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 70
      AlarmActions: [{get_resource: grow}]

  idle:
    type: OS::Heat::CWLiteAlarm
    properties:
      Namespace: shop
      MetricName: Load
      Statistic: Average
      Period: 60
      EvaluationPeriods: 5
      ComparisonOperator: LessThanThreshold
      Threshold: 20
      AlarmActions: [{get_resource: shrink}]

outputs:
  address:
    description: Where the site answers.
    value: {get_attr: [balancer, DNSName]}
  servers:
    description: The web servers' addresses, oldest first.
    value: {get_attr: [web, InstanceList]}
  grow_url:
    description: A POST to this URL adds a server.
    value: {get_attr: [grow, AlarmUrl]}
