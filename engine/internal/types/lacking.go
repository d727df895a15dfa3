package types

import (
	"slices"
	"strings"
)

// Lacking reports whether name is a type that Heat has and Kiln does not.
func Lacking(name string) bool {
	rest, ok := strings.CutPrefix(name, "OS::")
	service, short, _ := strings.Cut(rest, "::")
	return ok && slices.Contains(lacking[service], short) && All()[name] == nil
}

// AllLacking lists the types that are [Lacking], in order.
func AllLacking() []string {
	var names []string
	for service, shorts := range lacking {
		for _, short := range shorts {
			if name := "OS::" + service + "::" + short; Lacking(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

var lacking = map[string][]string{
	"Aodh":      {"CombinationAlarm", "LBMemberHealthAlarm"},
	"Barbican":  {"CertificateContainer", "GenericContainer", "Order", "RSAContainer", "Secret"},
	"Blazar":    {"Host", "Lease"},
	"Cinder":    {"QoSAssociation", "QoSSpecs", "Quota"},
	"Designate": {"Domain", "Record", "RecordSet", "Zone"},
	"Glance":    {"Image", "WebImage"},
	"Ironic":    {"Port"},
	"Keystone": {
		"Domain", "Endpoint", "Group", "GroupRoleAssignment", "Project", "Region", "Role", "Service", "User",
		"UserRoleAssignment",
	},
	"Magnum":  {"Bay", "BayModel", "Cluster", "ClusterTemplate"},
	"Manila":  {"SecurityService", "Share", "ShareNetwork", "ShareType"},
	"Mistral": {"CronTrigger", "ExternalResource", "Workflow"},
	"Monasca": {"AlarmDefinition", "Notification"},
	"Neutron": {
		"AddressScope", "Firewall", "FirewallPolicy", "FirewallRule", "FloatingIPPortForward", "FlowClassifier",
		"HealthMonitor", "IKEPolicy", "IPsecPolicy", "IPsecSiteConnection", "L2Gateway", "L2GatewayConnection",
		"LBaaS::HealthMonitor", "LBaaS::L7Policy", "LBaaS::L7Rule", "LBaaS::Listener", "LBaaS::LoadBalancer",
		"LBaaS::Pool", "LBaaS::PoolMember", "LoadBalancer", "MeteringLabel", "MeteringRule", "NetworkGateway",
		"Pool", "PoolMember", "PortChain", "PortPair", "PortPairGroup", "QoSBandwidthLimitRule",
		"QoSDscpMarkingRule", "QoSMinimumBandwidthRule", "QoSMinimumPacketRateRule", "QoSPolicy", "Quota",
		"Segment", "TaaS::TapFlow", "TaaS::TapService", "VPNService",
	},
	"Nova":    {"FloatingIP", "FloatingIPAssociation", "Quota"},
	"Octavia": {"Flavor", "FlavorProfile", "L7Policy", "L7Rule", "Quota"},
	"Sahara": {
		"Cluster", "ClusterTemplate", "DataSource", "ImageRegistry", "Job", "JobBinary", "NodeGroupTemplate",
	},
	"Senlin":  {"Cluster", "Node", "Policy", "Profile", "Receiver"},
	"Trove":   {"Cluster", "Instance"},
	"Vitrage": {"Template"},
	"Zaqar":   {"MistralTrigger", "Queue", "SignedQueueURL", "Subscription"},
	"Zun":     {"Container"},
}
