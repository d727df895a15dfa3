package cloud

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
)

const (
	maxAttempts = 6
	// Keystone gets fewer: an API request is usually waiting on the answer.
	maxIdentityAttempts = 4
	maxPause            = 30 * time.Second
	maxReply            = 64 << 20
)

// A transport makes one service's calls for one session.
type transport struct {
	conn    *Connector
	service Service
	base    string
	session *Session // nil where the caller supplies the token, or none is needed
}

// client returns a gophercloud client whose calls pass through t.
func (t *transport) client() *gophercloud.ServiceClient {
	p := &gophercloud.ProviderClient{
		HTTPClient: http.Client{Transport: t, CheckRedirect: sameOriginOnly},
		// t has done the retrying; this hook is the one place that sees every error.
		RetryFunc: func(_ context.Context, _, _ string, _ *gophercloud.RequestOpts, err error, _ uint) error {
			return describe(t.service, err)
		},
	}
	p.UserAgent.Prepend("kiln")
	return &gophercloud.ServiceClient{ProviderClient: p, Endpoint: t.base, Type: string(t.service)}
}

// sameOriginOnly keeps tokens and passwords from following a redirect elsewhere.
func sameOriginOnly(req *http.Request, via []*http.Request) error {
	first := via[0].URL
	if len(via) > 5 || req.URL.Host != first.Host || (first.Scheme == "https" && req.URL.Scheme != "https") {
		return http.ErrUseLastResponse
	}
	return nil
}

// RoundTrip sends a request with a fresh token, and repeats it where that is safe.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		req.Body.Close()
		if err != nil {
			return nil, err
		}
	}
	attempts := maxAttempts
	if t.service == Identity {
		attempts = maxIdentityAttempts
	}
	renewed := false
	for n := 1; ; n++ {
		var token *Token
		if t.session != nil {
			var err error
			if token, err = t.session.Token(ctx); err != nil {
				return nil, err
			}
		}
		began := time.Now()
		resp, reply, err := t.attempt(req, body, token)
		if token != nil && !isRead(req) {
			t.noteChange(req, token, began, resp, reply)
		}
		if err == nil && resp.StatusCode == http.StatusUnauthorized && token != nil && !renewed {
			renewed = true
			t.session.login.reject(token)
			continue
		}
		if n >= attempts || ctx.Err() != nil || !mayRepeat(req, resp, err) {
			return resp, err
		}
		if err := sleep(ctx, t.pause(n, resp)); err != nil {
			return nil, err
		}
	}
}

// attempt makes one call. It reads the whole reply, so that a slot is held no
// longer than the call and a reply cut short counts as lost.
func (t *transport) attempt(req *http.Request, body []byte, token *Token) (*http.Response, []byte, error) {
	slots := t.conn.slotsOf(lane{t.service, req.URL.Host})
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-req.Context().Done():
		return nil, nil, req.Context().Err()
	}
	ctx, cancel := context.WithTimeout(req.Context(), t.conn.opts.Timeout)
	defer cancel()
	req = req.Clone(ctx)
	req.Body, req.GetBody, req.ContentLength = http.NoBody, nil, int64(len(body))
	if len(body) > 0 {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, _ = req.GetBody()
	}
	if token != nil {
		req.Header.Set("X-Auth-Token", token.ID)
	}

	status := 0
	if observe := t.conn.opts.Observe; observe != nil {
		began := time.Now()
		defer func() { observe(t.service, req.Method, status, time.Since(began)) }()
	}
	resp, err := t.conn.opts.Transport.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReply))
	if err != nil {
		return nil, nil, err
	}
	status = resp.StatusCode
	whole := *resp
	whole.Body, whole.Request = io.NopCloser(bytes.NewReader(reply)), req
	return &whole, reply, nil
}

// noteChange keeps look-ups and polls from answering with what was true before this call.
func (t *transport) noteChange(req *http.Request, token *Token, began time.Time, resp *http.Response, reply []byte) {
	if t.service == ObjectStore {
		return // its paths begin with users' names, and nothing in it is looked up
	}
	path, _, _ := strings.Cut(strings.TrimPrefix(req.URL.String(), t.base), "?")
	name, rest, _ := strings.Cut(path, "/")
	t.conn.noteWrite(collection{t.service, name})
	if t.service == Compute && name == "servers" {
		id, _, _ := strings.Cut(rest, "/")
		t.conn.board(t.base, token).noteChange(id, reply, cloudTime(began, resp))
	}
}

func mayRepeat(req *http.Request, resp *http.Response, err error) bool {
	if err == nil {
		return isBusy(resp.StatusCode) || (isFault(resp.StatusCode) && idempotent(req))
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if tooLarge || untrusted {
		return false
	}
	op, ok := errors.AsType[*net.OpError](err)
	neverSent := ok && op.Op == "dial"
	// An overloaded service is likely still working on a change that timed out.
	stillRunning := errors.Is(err, context.DeadlineExceeded) && !isRead(req)
	return neverSent || idempotent(req) && !stillRunning
}

func isRead(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}

// idempotent reports whether a request that took effect may be sent again.
func idempotent(req *http.Request) bool {
	switch path := req.URL.Path; req.Method {
	case http.MethodGet, http.MethodHead, http.MethodDelete:
		return true
	case http.MethodPut:
		// Neutron's actions are PUTs, and refuse to add the same thing twice.
		return !strings.HasSuffix(path, "/add_router_interface") && !strings.HasSuffix(path, "/add_subports")
	case http.MethodPost:
		return strings.HasSuffix(path, "/auth/tokens") || strings.HasSuffix(path, "/ec2tokens")
	}
	return false
}

// pause returns how long to wait after the nth attempt.
func (t *transport) pause(n int, resp *http.Response) time.Duration {
	d := t.conn.opts.Backoff << (n - 1)
	d += rand.N(d/2 + 1)
	if resp != nil {
		after := resp.Header.Get("Retry-After")
		if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
			d = max(d, time.Duration(seconds)*time.Second)
		} else if at, err := http.ParseTime(after); err == nil {
			d = max(d, time.Until(at))
		}
	}
	return min(d, maxPause)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// WithoutURL drops the address from an HTTP client's error: it may hold a name
// made from a hidden value.
func WithoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
