package fetch_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/fetch"
)

// A network sends every connection to the test's own server, and records where it was meant to go.
type network struct {
	client *fetch.Client

	mu      sync.Mutex
	dialled []string
	lookups int
}

func newNetwork(t *testing.T, cfg fetch.Config) *network {
	server := httptest.NewServer(http.HandlerFunc(serve))
	t.Cleanup(server.Close)
	n := &network{}
	cfg.Dial = func(ctx context.Context, _, address string) (net.Conn, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.dialled = append(n.dialled, address)
		return (&net.Dialer{}).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	cfg.Resolve = func(_ context.Context, host string) ([]netip.Addr, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.lookups++
		public, private := netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("10.1.2.3")
		switch {
		case host == "public.test", host == "fickle.test" && n.lookups == 1:
			return []netip.Addr{public}, nil
		case host == "mixed.test":
			return []netip.Addr{private, public}, nil
		case host == "nowhere.test":
			return nil, errors.New("no such host")
		}
		return []netip.Addr{private}, nil
	}
	var err error
	if n.client, err = fetch.New(cfg); err != nil {
		t.Fatal(err)
	}
	return n
}

func serve(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/redirect":
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
	case "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case "/missing":
		http.NotFound(w, r)
	case "/large":
		_, _ = w.Write(make([]byte, 1001))
	case "/compressed":
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		_, _ = z.Write(make([]byte, 100_000))
		z.Close()
	case "/stall":
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	default:
		_, _ = io.WriteString(w, "template")
	}
}

func TestWhatIsNotPublicIsNeverDialled(t *testing.T) {
	n := newNetwork(t, fetch.Config{})
	for _, host := range []string{
		"127.0.0.1", "127.9.9.9:8004", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1",
		"224.0.0.1", "255.255.255.255", "[::1]", "[::]", "[::ffff:127.0.0.1]", "[::127.0.0.1]", "[fe80::1%25eth0]", "[fd00::1]",
		"[64:ff9b::10.0.0.1]", "[2002:a00:1::]", "internal.test", "public.test@10.0.0.1",
	} {
		if _, err := n.client.Get(t.Context(), "http://"+host+"/", nil); !errors.Is(err, fetch.ErrRefused) {
			t.Errorf("%s: %v", host, err)
		}
	}
	if len(n.dialled) > 0 {
		t.Errorf("dialled %v", n.dialled)
	}
}

func TestTheCheckedAddressIsTheOneDialled(t *testing.T) {
	for url, want := range map[string]error{
		" http://public.test/\n":                                 nil,
		"http://mixed.test/":                                     nil,
		"http://fickle.test/":                                    nil,
		"http://fickle.test/redirect?to=/":                       fetch.ErrRefused,
		"http://public.test/redirect?to=http://10.0.0.1/":        fetch.ErrRefused,
		"http://public.test/redirect?to=http://internal.test/":   fetch.ErrRefused,
		"http://public.test/redirect?to=file:///templates/a.yml": fetch.ErrScheme,
	} {
		n := newNetwork(t, fetch.Config{})
		body, err := n.client.Get(t.Context(), url, nil)
		if !errors.Is(err, want) || (err == nil && string(body) != "template") || strings.Join(n.dialled, " ") != "203.0.113.7:80" {
			t.Errorf("%q: got %q, %v after dialling %v", url, body, err, n.dialled)
		}
	}
}

func TestTheOperatorAndTheCatalogAllowAddresses(t *testing.T) {
	n := newNetwork(t, fetch.Config{Allow: []string{"192.168.0.0/16", "git.test", " 127.0.0.1:8080", "fd00::1"}})
	session := cloud.NewConnector(cloud.Options{}).Session(func(context.Context, *cloud.Token) (*cloud.Token, error) {
		return &cloud.Token{Expires: time.Now().Add(time.Hour), Catalog: cloud.Catalog{{URL: "http://swift.test/v1/AUTH_p"}}}, nil
	})
	for host, want := range map[string]error{
		"192.168.3.4": nil, "GIT.test:3000": nil, "127.0.0.1:8080": nil, "[fd00::1]": nil, "swift.test": nil,
		"127.0.0.1:8081": fetch.ErrRefused, "swift.test:22": fetch.ErrRefused, "other.test": fetch.ErrRefused,
	} {
		if _, err := n.client.Get(t.Context(), "http://"+host+"/", session); !errors.Is(err, want) {
			t.Errorf("%s: %v", host, err)
		}
	}
	if _, err := n.client.Get(t.Context(), "http://swift.test/", nil); !errors.Is(err, fetch.ErrRefused) {
		t.Errorf("one caller's catalog served another: %v", err)
	}
	for _, entry := range []string{"http://git.test/", "10.0.0.0/33", "git.test:web", "*.test", ""} {
		if _, err := fetch.New(fetch.Config{Allow: []string{entry}}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}

func TestFailuresNameTheCauseAndNoSecret(t *testing.T) {
	n := newNetwork(t, fetch.Config{MaxBytes: 1000})
	for url, want := range map[string]string{
		"file:///templates/a.yaml":             "only http and https",
		"a.yaml":                               "only http and https",
		"http:///a.yaml":                       "no host",
		"http://public.test:port/?sig=hunter2": "invalid port",
		"http://nowhere.test/":                 "does not resolve",
		"http://me:hunter2@public.test/missing?sig=hunter2":  "http://public.test/missing: the server answered 404",
		"http://me:hunter2@internal.test/a.yaml?sig=hunter2": "not public",
		"http://public.test/loop":                            "redirects",
		"http://public.test/large":                           "1000 bytes",
		"http://public.test/compressed":                      "1000 bytes",
	} {
		_, err := n.client.Get(t.Context(), url, nil)
		if _, ok := errors.AsType[*fetch.Error](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAStalledReplyTimesOut(t *testing.T) {
	n := newNetwork(t, fetch.Config{Timeout: 20 * time.Millisecond})
	if _, err := n.client.Get(t.Context(), "http://public.test/stall", nil); err == nil || !strings.Contains(err.Error(), "longer than 20ms") {
		t.Errorf("got %v", err)
	}
}
