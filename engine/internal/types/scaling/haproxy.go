package scaling

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/kiln-project/kiln/engine/internal/resource"
)

// healthTarget reads PROTOCOL:PORT[/PATH]. The path leaves out whatever HAProxy's parser would act on.
var healthTarget = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i:(TCP|SSL|HTTPS?)):(\d{1,5})(/[\w./~%?&=+,:;@!*()-]*)?$`)
})

// haproxyConfig writes the configuration for a load balancer's properties, given the instances' addresses by id.
func haproxyConfig(p, addresses resource.Props) string {
	var config strings.Builder
	config.WriteString("global\n    daemon\n    maxconn 4096\n\n" +
		"defaults\n    timeout connect 5s\n    timeout client 50s\n    timeout server 50s\n")
	backendLines, serverOptions := healthCheck(p.Map("HealthCheck"))
	for _, listener := range p.Maps("Listeners") {
		port, mode := listener.Int("LoadBalancerPort"), strings.ToLower(listener.String("Protocol"))
		fmt.Fprintf(&config, "\nfrontend port%d\n    mode %s\n    bind *:%[1]d\n    default_backend servers%[1]d\n", port, mode)
		fmt.Fprintf(&config, "\nbackend servers%d\n    mode %s\n    balance roundrobin\n%s", port, mode, backendLines)
		if mode == "http" {
			config.WriteString("    option forwardfor\n")
		}
		for i, id := range p.Strings("Instances") {
			address := addresses.String(id)
			endpoint := net.JoinHostPort(cmp.Or(address, noAddress), strconv.Itoa(listener.Int("InstancePort")))
			fmt.Fprintf(&config, "    server server%d %s%s", i+1, endpoint, serverOptions)
			if address == "" {
				config.WriteString(" disabled")
			}
			config.WriteByte('\n')
		}
	}
	return config.String()
}

func healthCheck(check resource.Props) (backendLines, serverOptions string) {
	target := healthTarget().FindStringSubmatch(check.String("Target"))
	if target == nil {
		return "", ""
	}
	protocol, port, path := strings.ToUpper(target[1]), target[2], cmp.Or(target[3], "/")
	backendLines = fmt.Sprintf("    timeout check %ds\n", check.Int("Timeout"))
	if strings.HasPrefix(protocol, "HTTP") {
		backendLines += "    option httpchk GET " + path + "\n"
	}
	serverOptions = fmt.Sprintf(" check port %s inter %ds fall %d rise %d",
		port, check.Int("Interval"), check.Int("UnhealthyThreshold"), check.Int("HealthyThreshold"))
	if protocol == "SSL" || protocol == "HTTPS" {
		// Like AWS's, the check asks whether the server is up, not who it is.
		serverOptions += " check-ssl verify none"
	}
	return backendLines, serverOptions
}
