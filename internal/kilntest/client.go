package kilntest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/internal/sandbox"
)

// A Client calls the REST API as one user. Its methods end the test when a
// call cannot be made, and fail it when a reply breaks the contract.
type Client struct {
	// Project is the project in the URL.
	Project string
	// Token is sent as X-Auth-Token, unless it is empty.
	Token string

	t    testing.TB
	kiln *Kiln
}

// For returns the same client, reporting to a subtest.
func (c *Client) For(t testing.TB) *Client {
	other := *c
	other.t = t
	return &other
}

// Get is Do for a GET.
func (c *Client) Get(path string, header ...string) *Reply {
	c.t.Helper()
	return c.Do(http.MethodGet, path, nil, header...)
}

// Do makes a request, and does not follow a redirect. The path is a whole URL,
// or lies under /v1/{project}. A string body is sent as it is, and any other
// but nil as JSON. Headers are given as name, value, name, value.
func (c *Client) Do(method, path string, body any, header ...string) *Reply {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), c.kiln.patience)
	defer cancel()
	request := c.request(ctx, method, path, body, header...)
	client := c.kiln.http
	if c.kiln.sandbox != nil && strings.HasPrefix(path, sandbox.URL+"/") {
		client = &http.Client{Transport: c.kiln.sandbox.Transport()}
	}
	response, err := client.Do(request)
	c.must(err)
	defer response.Body.Close()
	reply := &Reply{Status: response.StatusCode, Header: response.Header, t: c.t, call: method + " " + path}
	reply.Body, err = io.ReadAll(response.Body)
	c.must(err)
	if strings.HasPrefix(request.URL.String(), c.kiln.URL+"/") {
		if err := checkReply(request, reply); err != nil {
			c.t.Errorf("%s: the reply breaks the contract: %v", reply.call, err)
		}
	}
	return reply
}

func (c *Client) request(ctx context.Context, method, path string, body any, header ...string) *http.Request {
	c.t.Helper()
	text, verbatim := body.(string)
	if !verbatim && body != nil {
		encoded, err := json.Marshal(body)
		c.must(err)
		text = string(encoded)
	}
	if !strings.HasPrefix(path, "http") {
		path = c.kiln.URL + "/v1/" + c.Project + path
	}
	request, err := http.NewRequestWithContext(ctx, method, path, strings.NewReader(text))
	c.must(err)
	if c.Token != "" {
		request.Header.Set("X-Auth-Token", c.Token)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	return request
}

func (c *Client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// A Reply is a whole HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte

	t    testing.TB
	call string
}

func (r *Reply) String() string { return string(r.Body) }

// Want ends the test unless the reply has the status.
func (r *Reply) Want(status int) *Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s: got %d, want %d: %s", r.call, r.Status, status, r.Body)
	}
	return r
}

// Refused checks the status, the error's type, and words of its message, which it returns.
func (r *Reply) Refused(status int, kind string, mentions ...string) string {
	r.t.Helper()
	var fault api.Fault
	r.Want(status).decode(&fault)
	if fault.Error.Type != kind {
		r.t.Errorf("%s: the error is a %s, want %s: %s", r.call, fault.Error.Type, kind, fault.Error.Message)
	}
	Mentions(r.t, fault.Error.Message, mentions...)
	return fault.Error.Message
}

// Into decodes the body of a successful reply.
func (r *Reply) Into(v any) {
	r.t.Helper()
	if r.Status >= http.StatusBadRequest {
		r.t.Fatalf("%s: got %d: %s", r.call, r.Status, r.Body)
	}
	r.decode(v)
}

func (r *Reply) decode(v any) {
	r.t.Helper()
	if err := json.Unmarshal(r.Body, v); err != nil {
		r.t.Fatalf("%s: %v in %q", r.call, err, r.Body)
	}
}

// Pick descends by keys into the body of a successful reply. On a list, a key applies to each item.
func (r *Reply) Pick(keys ...string) any {
	r.t.Helper()
	var body any
	r.Into(&body)
	return pick(body, keys)
}

func pick(v any, keys []string) any {
	if len(keys) == 0 {
		return v
	}
	switch v := v.(type) {
	case map[string]any:
		return pick(v[keys[0]], keys[1:])
	case []any:
		picked := make([]any, len(v))
		for i, item := range v {
			picked[i] = pick(item, keys)
		}
		return picked
	}
	return nil
}
