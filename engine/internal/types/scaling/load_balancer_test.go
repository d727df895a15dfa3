package scaling_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
)

func haproxyText(s *kilntest.Stack) string {
	text, _ := s.Metadata("balancer", "AWS::CloudFormation::Init", "config", "files", "/etc/haproxy/haproxy.cfg", "content").(string)
	return text
}

var serverLine = regexp.MustCompile(`(?m)^ +server \S+ (\S+):\d+`)

// backends returns the servers' addresses in the configuration of the resource "balancer", sorted.
func backends(s *kilntest.Stack) []string {
	addresses := []string{}
	for _, line := range serverLine.FindAllStringSubmatch(haproxyText(s), -1) {
		addresses = append(addresses, line[1])
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func sortedList(joined string) []string { return slices.Sorted(strings.SplitSeq(joined, ",")) }

func checkWithHAProxy(t *testing.T, s *kilntest.Stack) {
	t.Helper()
	config := haproxyText(s)
	t.Run("haproxy -c", func(t *testing.T) {
		if _, err := exec.LookPath("haproxy"); err != nil {
			t.Skip("haproxy is not installed")
		}
		path := filepath.Join(t.TempDir(), "haproxy.cfg")
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		said, err := exec.CommandContext(t.Context(), "haproxy", "-c", "-f", path).CombinedOutput()
		if err != nil || strings.Contains(string(said), "WARNING") {
			t.Errorf("%v: %s\n%s", err, said, config)
		}
	})
}

const listeners = "[{LoadBalancerPort: 80, InstancePort: 8080, Protocol: HTTP}, {LoadBalancerPort: 5432, InstancePort: 5432, Protocol: TCP}]"

func balancer(properties string) string {
	return `  balancer:
	    type: AWS::ElasticLoadBalancing::LoadBalancer
	    properties: {AvailabilityZones: [nova], Listeners: ` + listeners + `, ` + properties + `}
	`
}

func healthCheck(target string) string {
	return "HealthCheck: {Target: '" + target + "', Interval: 10, Timeout: 5, HealthyThreshold: 2, UnhealthyThreshold: 3}"
}

var balancedGroup = strings.Replace(pools["InstanceGroup"], "Size: {", "LoadBalancerNames: [{get_resource: balancer}], Size: {", 1)

func TestAGroupKeepsItsBalancerCurrent(t *testing.T) {
	k := start(t)
	s := k.Create(balancedGroup+balancer("")+instanceListOutput, params{"size": 1})
	machine := s.Nested("balancer").PhysicalID("LB_instance")
	for _, change := range []params{{}, {"size": 2}, {"word": "b"}, {"size": 1}} {
		s.Patch(change)
		equal(t, backends(s), sortedList(s.Text("addresses")))
	}
	equal(t, s.Nested("balancer").PhysicalID("LB_instance"), machine)

	// A replacement of the balancer starts with no servers, and gets the group's.
	s.Update(balancedGroup+balancer(healthCheck("TCP:22"))+instanceListOutput, params{"size": 1, "word": "b"})
	equal(t, backends(s), sortedList(s.Text("addresses")))

	s.Update(poolParameters + "resources:\n\t" + balancer(healthCheck("TCP:22")))
	equal(t, backends(s), []string{})
	checkWithHAProxy(t, s)
}

func TestAMemberLeavesTheBalancerBeforeItIsDeleted(t *testing.T) {
	s := start(t).Create(balancedGroup+balancer(""), params{"size": 2})
	before, m := len(s.History()), members(s)
	history := s.Patch(params{"size": 1}).History()[before:]
	leaver := m[0]
	if members(s)[0] == leaver {
		leaver = m[1]
	}
	if left := slices.Index(history, "balancer UPDATE_COMPLETE"); left < 0 || left > slices.Index(history, leaver+" DELETE_IN_PROGRESS") {
		t.Errorf("in the wrong order: %q", history)
	}
}

func TestAServerWithNoAddressWaitsOutOfService(t *testing.T) {
	k := start(t)
	with := func(network string) string {
		return `
	resources:
	  server: {type: OS::Nova::Server, properties: {image: cirros, flavor: m1.nano, networks: [` + network + `]}}
	` + balancer("Instances: [{get_resource: server}]") + "outputs: {address: {value: {get_attr: [server, first_address]}}}"
	}
	s := k.Create(with("{allocate_network: none}"))
	kilntest.Mentions(t, haproxyText(s), "0.0.0.0:8080 disabled")
	checkWithHAProxy(t, s)

	s.Update(with("{allocate_network: auto}")).Until(func() bool { return !strings.Contains(haproxyText(s), "disabled") })
	equal(t, backends(s), []string{s.Text("address")})
}

func TestHealthChecks(t *testing.T) {
	k := start(t)
	with := func(properties string) string {
		return `
	resources:
	  server: {type: AWS::EC2::Instance, properties: {ImageId: cirros, InstanceType: m1.nano}}
	` + balancer("Instances: [{get_resource: server}], "+properties)
	}
	s := k.Create("resources: {}")
	for target, line := range map[string]string{
		"SSL:443":                 "check port 443 inter 10s fall 3 rise 2 check-ssl",
		"HTTP:81/up?deep=1&a=%2F": "option httpchk GET /up?deep=1&a=%2F\n",
	} {
		kilntest.Mentions(t, haproxyText(s.Update(with(healthCheck(target)))), line)
		checkWithHAProxy(t, s)
	}
	for properties, mention := range map[string]string{
		healthCheck("HTTP:80/a b"): "Target", healthCheck("TCP:70000"): "Target", "LBCookieStickinessPolicy: x": "LBCookieStickinessPolicy",
	} {
		kilntest.Mentions(t, k.TryCreate(with(properties)).Want(http.StatusBadRequest).String(), mention)
	}
}
