package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/server"
)

func TestWithoutAuthStrangersAreRefused(t *testing.T) {
	k := kilntest.Start(t, kilntest.WithServer(func(c *server.Config) { c.AllowedHosts = []string{"Kiln.internal"} }))
	for _, host := range []string{"localhost:8004", "[::1]:8004", "kiln.internal:80"} {
		k.Get("/stacks", "Host", host).Want(200)
	}
	for _, host := range []string{"other.example", "localhost.example", "192.0.2.1:8004"} {
		k.Get("/stacks", "Host", host).Refused(403, "HTTPForbidden", "--allowed-hosts")
		k.Get(k.URL+"/healthcheck", "Host", host).Want(200)
	}
	k.Get("/stacks", "Origin", k.URL).Want(200)
	for _, origin := range []string{"http://other.example", "http://127.0.0.1:1", "null"} {
		k.Do(http.MethodPost, "/stacks", kilntest.Request(empty), "Origin", origin).Refused(403, "HTTPForbidden", origin)
		k.Get(k.CFNURL+"/v1?Action=ListStacks", "Origin", origin).Want(403)
	}
	kilntest.Equal(t, k.Get("/stacks").Pick("stacks"), []any{})
}

func TestLinksBehindAProxy(t *testing.T) {
	self := func(k *kilntest.Kiln, header ...string) string {
		return words(k.Get(k.URL+"/", header...).Want(300).Pick("versions", "links", "href"))
	}
	k := kilntest.Start(t, kilntest.WithServer(func(c *server.Config) {
		c.PublicURL, c.TrustedProxies = "https://cloud.example/heat", []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	}))
	kilntest.Equal(t, self(k), k.URL+"/v1/")
	kilntest.Equal(t, self(k, "Host", "cloud.example"), "https://cloud.example/heat/v1/")
	kilntest.Equal(t, self(k, "X-Forwarded-For", "192.0.2.1"), "https://cloud.example/heat/v1/")
	kilntest.Equal(t, self(k, "Forwarded", `proto=https;host="inner.example:81", proto=http`), "https://inner.example:81/v1/")
	kilntest.Equal(t, self(k, "X-Forwarded-Host", "inner.example", "X-Forwarded-Prefix", "/k/"), "http://inner.example/k/v1/")

	untrusting := kilntest.Start(t)
	kilntest.Equal(t, self(untrusting, "X-Forwarded-Host", "inner.example"), untrusting.URL+"/v1/")
}

// send writes raw text on a connection of its own, and returns the reply's status, or 0 if it is closed.
func send(t *testing.T, k *kilntest.Kiln, text string) int {
	conn, err := net.Dial("tcp", strings.TrimPrefix(k.URL, "http://"))
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, text)
	must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

const postHead = "POST /v1/demo/stacks HTTP/1.1\r\nHost: localhost\r\n"

func TestLargeBodiesAreRefused(t *testing.T) {
	kilntest.Equal(t, send(t, kilntest.Start(t), postHead+"Content-Length: 16777217\r\n\r\n"), 413)

	k := kilntest.Start(t, kilntest.WithServer(func(c *server.Config) { c.MaxBody = 100 }))
	k.TryCreate(pair).Refused(413, "RequestLimitExceeded", "100")
	chunked := fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\nc8\r\n%200s\r\n0\r\n\r\n", "")
	kilntest.Equal(t, send(t, k, postHead+chunked), 413)
}

func TestSlowClientsAreDropped(t *testing.T) {
	k := kilntest.Start(t, kilntest.WithServer(func(c *server.Config) { c.ClientTimeout = 500 * time.Millisecond }))
	kilntest.Equal(t, send(t, k, postHead), 0)
	kilntest.Equal(t, send(t, k, postHead+"Content-Length: 10\r\n\r\n{"), 408)
}

func TestUnknownRoutesAndMethods(t *testing.T) {
	k := kilntest.Start(t)
	k.Get("/nothing").Refused(404, "HTTPNotFound")
	reply := k.Do(http.MethodDelete, "/stacks", nil)
	reply.Refused(405, "HTTPMethodNotAllowed")
	kilntest.Equal(t, reply.Header.Get("Allow"), "GET, POST")
	kilntest.Equal(t, k.Do(http.MethodOptions, "/validate", nil).Want(204).Header.Get("Allow"), "POST")
	k.Get("/stacks?name=%zz").Refused(400, "HTTPBadRequest", "query")
	k.Get("/stacks/%00%ff").Refused(404, "EntityNotFound")
	k.Get(k.URL + "/versions").Want(300)
	k.Get(k.URL + "/v1.0/" + k.Project + "/stacks/").Want(200)
}

func TestLogNamesRequestsAndKeepsSecrets(t *testing.T) {
	k := kilntest.Start(t)
	id := k.Get("/stacks/nothing?Signature=hush-1", "X-Auth-Token", "hush-2").Header.Get("X-Openstack-Request-Id")
	if !regexp.MustCompile(`^req-[0-9a-f-]{36}$`).MatchString(id) {
		t.Errorf("the request id is %q", id)
	}
	k.TryCreate("parameters: {n: {type: number}}", kilntest.Params{"n": "hush-3"}).Want(400)
	k.Restart() // waits for the requests to be logged
	kilntest.Mentions(t, k.Log(), id, "/stacks/nothing", "EntityNotFound")
	kilntest.Hides(t, k.Log(), "hush")
}

func TestOperatorRoutes(t *testing.T) {
	k := kilntest.Start(t)
	k.Create(empty)
	k.Get(k.URL + "/healthcheck").Want(200)
	kilntest.Mentions(t, k.Get(k.URL+"/metrics").String(), `kiln_http_requests_total{code="201",endpoint="rest",operation="CreateStack"} 1`)
	kilntest.Mentions(t, k.Get(k.URL+"/openapi.yaml").String(), "operationId: createStack")
	kilntest.Mentions(t, k.Get(k.URL+"/openapi.html").Want(200).String(), "Create or adopt a stack", "<code>nested_depth</code>", `id="StackRequest"`)
	kilntest.Equal(t, k.Get("/build_info").Pick("api", "revision"), "test")
	kilntest.Equal(t, k.Get("/services").Pick("services", "status"), []string{"up"})
	must(t, kilntest.Contract().Validate(t.Context()))
}
