package cloud

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Service is an OpenStack API, named by its type in the catalog.
type Service string

// The services that Kiln calls.
const (
	Compute       Service = "compute"
	Network       Service = "network"
	Volume        Service = "volumev3"
	Image         Service = "image"
	ObjectStore   Service = "object-store"
	LoadBalancer  Service = "load-balancer"
	Alarming      Service = "alarming"
	Orchestration Service = "orchestration"
	Identity      Service = "identity"
)

var services = map[Service]struct {
	name    string   // what users call it
	version string   // the path segment that catalogs may leave out
	aliases []string // other catalog types
}{
	Compute:       {name: "Nova"},
	Network:       {name: "Neutron", version: "v2.0"},
	Volume:        {name: "Cinder", aliases: []string{"block-storage", "block-store"}},
	Image:         {name: "Glance", version: "v2"},
	ObjectStore:   {name: "Swift"},
	LoadBalancer:  {name: "Octavia", version: "v2"},
	Alarming:      {name: "Aodh", version: "v2", aliases: []string{"alarm"}},
	Orchestration: {name: "Orchestration"},
	Identity:      {name: "Keystone", version: "v3"},
}

// Name returns what users call the service, such as "Nova".
func (s Service) Name() string { return cmp.Or(services[s].name, string(s)) }

// base returns the URL, ending in a slash, to which the service's paths are relative.
func (s Service) base(endpoint string) string {
	endpoint = strings.TrimRight(endpoint, "/")
	version := services[s].version
	if version == "" {
		return endpoint + "/"
	}
	for _, listed := range []string{"/v2.0", "/v2", "/v3"} {
		endpoint = strings.TrimSuffix(endpoint, listed)
	}
	return endpoint + "/" + version + "/"
}

// IdentityURL returns Keystone's v3 address, given it with or without the version.
func IdentityURL(authURL string) string { return strings.TrimSuffix(Identity.base(authURL), "/") }

// A Token is a Keystone token and what it stands for. It is shared, so never changed.
type Token struct {
	ID      string
	Expires time.Time

	UserID, UserName       string
	UserDomain             Domain
	ProjectID, ProjectName string
	// Domain is the scope of a domain-scoped token.
	Domain Domain
	// System says that the token is scoped to the whole deployment.
	System bool
	Roles  []string
	// AdminProject is false only where Keystone names an admin project, and this is another.
	AdminProject bool
	TrustID      string
	Catalog      Catalog
}

// A Domain is a Keystone domain.
type Domain struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// String leaves out the token itself, so that it cannot reach a log by accident.
func (t Token) String() string {
	return fmt.Sprintf("token of user %s in project %s", t.UserID, t.ProjectID)
}

// A Catalog lists a cloud's endpoints.
type Catalog []Endpoint

// An Endpoint is one address of a service.
type Endpoint struct {
	Type, Region, Interface, URL string
}

// URL returns the address of a service. An empty region matches any.
func (c Catalog) URL(service Service, region, iface string) (string, bool) {
	for _, typ := range append([]string{string(service)}, services[service].aliases...) {
		i := slices.IndexFunc(c, func(e Endpoint) bool {
			return e.Type == typ && e.Interface == iface && (region == "" || e.Region == region)
		})
		if i >= 0 {
			return c[i].URL, true
		}
	}
	return "", false
}

// A NoServiceError says that the catalog lacks a service.
type NoServiceError struct {
	Service           Service
	Region, Interface string
}

func (e *NoServiceError) Error() string {
	msg := fmt.Sprintf("the catalog has no %s endpoint for %s (%s)", e.Interface, e.Service.Name(), e.Service)
	if e.Region != "" {
		msg += " in region " + e.Region
	}
	return msg
}
