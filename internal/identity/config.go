package identity

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"github.com/kiln-project/kiln/internal/cloud"
)

// LoadCloud reads an entry of clouds.yaml, from the places where OpenStack's clients look.
func LoadCloud(name string) (FixedConfig, error) {
	auth, endpoint, tlsConfig, err := clouds.Parse(clouds.WithCloudName(name))
	if err != nil {
		return FixedConfig{}, fmt.Errorf("reading cloud %q: %w", name, err)
	}
	if auth.IdentityEndpoint == "" {
		return FixedConfig{}, fmt.Errorf("cloud %q in clouds.yaml has no auth_url", name)
	}
	return FixedConfig{
		Auth:  withDefaultDomains(auth),
		Cloud: cloud.Options{Region: endpoint.Region, Interface: string(endpoint.Availability), TLS: tlsConfig},
	}, nil
}

// AccountFromEnv reads the OS_* variables of an openrc file. gophercloud's own
// reader knows neither OS_USER_DOMAIN_NAME nor OS_PROJECT_DOMAIN_NAME.
func AccountFromEnv(getenv func(string) string) (gophercloud.AuthOptions, error) {
	auth := gophercloud.AuthOptions{
		IdentityEndpoint: getenv("OS_AUTH_URL"),
		UserID:           getenv("OS_USER_ID"),
		Username:         getenv("OS_USERNAME"),
		Password:         getenv("OS_PASSWORD"),
		DomainID:         getenv("OS_USER_DOMAIN_ID"),
		DomainName:       getenv("OS_USER_DOMAIN_NAME"),
	}
	switch {
	case auth.IdentityEndpoint == "":
		return auth, errors.New("OS_AUTH_URL is not set")
	case auth.UserID+auth.Username == "":
		return auth, errors.New("OS_USERNAME is not set")
	case auth.Password == "":
		return auth, errors.New("OS_PASSWORD is not set")
	}
	id, name := cmp.Or(getenv("OS_PROJECT_ID"), getenv("OS_TENANT_ID")), cmp.Or(getenv("OS_PROJECT_NAME"), getenv("OS_TENANT_NAME"))
	switch {
	case id != "":
		auth.Scope = &gophercloud.AuthScope{ProjectID: id}
	case name != "":
		auth.Scope = &gophercloud.AuthScope{ProjectName: name, DomainID: getenv("OS_PROJECT_DOMAIN_ID"), DomainName: getenv("OS_PROJECT_DOMAIN_NAME")}
	case getenv("OS_SYSTEM_SCOPE") != "":
		auth.Scope = &gophercloud.AuthScope{System: true}
	}
	return withDefaultDomains(auth), nil
}

// withDefaultDomains accepts what OpenStack's own clients do and gophercloud
// does not: a name given beside an id, and a domain left out.
func withDefaultDomains(auth gophercloud.AuthOptions) gophercloud.AuthOptions {
	switch {
	case auth.UserID != "":
		auth.Username, auth.DomainID, auth.DomainName = "", "", ""
	case auth.DomainID != "":
		auth.DomainName = ""
	case auth.Username != "":
		auth.DomainID, auth.DomainName = domainOrDefault(auth.DomainName)
	}
	if scope := auth.Scope; scope != nil && scope.ProjectName != "" && scope.DomainID == "" {
		scope.DomainID, scope.DomainName = domainOrDefault(scope.DomainName)
	}
	return auth
}

// WithCABundle returns config, which may be nil, changed to trust the
// certificates in a PEM file as well as the system's.
func WithCABundle(config *tls.Config, path string) (*tls.Config, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the CA bundle: %w", err)
	}
	config = cmp.Or(config.Clone(), &tls.Config{})
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		return nil, fmt.Errorf("reading the system's certificates: %w", err)
	}
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate", path)
	}
	return config, nil
}
