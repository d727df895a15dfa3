package identity_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/identity"
	"github.com/kiln-project/kiln/internal/sandbox"
)

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestCloudsYAMLWithACABundle(t *testing.T) {
	sb, err := sandbox.New(sandbox.Options{})
	check(t, err)
	defer sb.Close()
	server := httptest.NewTLSServer(sb)
	defer server.Close()
	// As Horizon offers it: the project by id and by name, and no version in the URL.
	t.Setenv("OS_CLIENT_CONFIG_FILE", write(t, "clouds.yaml", "\ufeffclouds:\r\n  mine:\r\n    interface: internal\r\n    auth: {auth_url: '"+server.URL+
		"/identity', username: demo, password: "+sandbox.Password+", project_id: demo, project_name: demo, user_domain_name: Default}\r\n"))
	if _, err := identity.LoadCloud("other"); err == nil || !strings.Contains(err.Error(), `"other"`) {
		t.Errorf("a missing entry gave %v", err)
	}
	cfg, err := identity.LoadCloud("mine")
	check(t, err)
	cfg.Cloud.Backoff = time.Microsecond
	use := func() error {
		return identity.NewFixed(cfg).Resume(identity.Credential{}).Do(t.Context(), cloud.Image, http.MethodGet, "images", nil, nil)
	}
	if err := use(); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("without the bundle: %v", err)
	}
	cfg.Cloud.TLS, err = identity.WithCABundle(nil, write(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))))
	check(t, err)
	check(t, use())
}

func TestAccountFromEnv(t *testing.T) {
	f := inSandbox(t)
	base := "OS_AUTH_URL=" + sandbox.URL + "/identity OS_PASSWORD=" + sandbox.Password
	for vars, problem := range map[string]string{
		base + " OS_USERNAME=kiln OS_PROJECT_NAME=service":                                                            "",
		base + " OS_USERNAME=kiln OS_PROJECT_NAME=service OS_USER_DOMAIN_NAME=Default OS_PROJECT_DOMAIN_NAME=Default": "",
		base + " OS_USERNAME=kiln OS_USER_ID=kiln OS_PROJECT_ID=service OS_PROJECT_NAME=x OS_USER_DOMAIN_ID=default":  "",
		base:               "OS_USERNAME",
		"OS_USERNAME=kiln": "OS_AUTH_URL",
	} {
		env := map[string]string{}
		for v := range strings.FieldsSeq(vars) {
			name, value, _ := strings.Cut(v, "=")
			env[name] = value
		}
		account, err := identity.AccountFromEnv(func(name string) string { return env[name] })
		if err == nil {
			err = identity.NewKeystone(identity.KeystoneConfig{Service: account, Cloud: f.config.Cloud}).Check(t.Context())
		}
		if (err == nil) != (problem == "") || (err != nil && !strings.Contains(err.Error(), problem)) {
			t.Errorf("%s: %v", vars, err)
		}
	}
}
