package main

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
)

func TestServeTakesItsLimitsFromFlags(t *testing.T) {
	api, _ := startServe(t, "--max-resources", "3", "--max-depth", "1", "--max-body", "500", "--client-timeout", "1s")
	create := func(resource string) string {
		return callAPI(t, http.DefaultClient, "POST", api+"/stacks",
			`{"stack_name": "s", "template": "{heat_template_version: wallaby, resources: {r: `+resource+`}}"}`)
	}
	group := func(count, member string) string {
		return "{type: OS::Heat::ResourceGroup, properties: {count: " + count + ", resource_def: " + member + "}}"
	}
	const none = "{type: OS::Heat::None}"
	kilntest.Mentions(t, create(group("3", none)), "400", "at most 3 resources")
	kilntest.Mentions(t, create(group("1", group("1", none))), "400", "at most 1 levels")
	kilntest.Mentions(t, create(none+strings.Repeat(" ", 500)), "413", "500")
	kilntest.Mentions(t, create(group("2", none)), "201")

	address, _ := url.Parse(api)
	slow, err := net.Dial("tcp", address.Host)
	if err != nil {
		t.Fatal(err)
	}
	defer slow.Close()
	if _, err := io.WriteString(slow, "POST /v1/demo/stacks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n{"); err != nil {
		t.Fatal(err)
	}
	reply, _ := io.ReadAll(slow)
	kilntest.Mentions(t, string(reply), "408 Request Timeout")
}
