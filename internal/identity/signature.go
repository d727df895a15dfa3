package identity

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	algorithmV4 = "AWS4-HMAC-SHA256"
	timeV4      = "20060102T150405Z"
	// maxSkew is how far the date of a version 4 signature may be from now, as at AWS.
	maxSkew = 15 * time.Minute
)

// Errors of ParseSignedRequest.
var (
	ErrUnsigned            = errors.New("the request is not signed")
	ErrIncompleteSignature = errors.New("the signature is incomplete, or of a version other than 2 or 4")
	ErrExpiredSignature    = errors.New("the signature has expired, or the clock that dated it is wrong")
)

// A SignedRequest is a request that carries an EC2 signature.
type SignedRequest struct {
	Version           int // 2 or 4
	Access, Signature string

	Method, Host string
	Path         string // as it was sent: quoted
	// Params holds the query, and for version 2 the fields of a form too.
	Params   url.Values
	Header   http.Header
	BodyHash string

	// Of version 4.
	date, scope, signedHeaders string
}

// ParseSignedRequest finds the signature of r, whose body has been read into body.
func ParseSignedRequest(r *http.Request, body []byte) (*SignedRequest, error) {
	sum := sha256.Sum256(body)
	s := &SignedRequest{
		Method: r.Method, Host: r.Host, Path: r.URL.EscapedPath(),
		Params: r.URL.Query(), Header: r.Header, BodyHash: hex.EncodeToString(sum[:]),
	}
	// The router may have tidied r.URL, but the signature is over what was sent.
	if sent, err := url.ParseRequestURI(r.RequestURI); err == nil {
		s.Path = sent.EscapedPath()
	}
	if fields, ok := strings.CutPrefix(r.Header.Get("Authorization"), algorithmV4+" "); ok {
		named := map[string]string{}
		for field := range strings.SplitSeq(fields, ",") {
			name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
			named[name] = value
		}
		s.Signature, s.signedHeaders, s.date = named["Signature"], named["SignedHeaders"], r.Header.Get("X-Amz-Date")
		return s, s.readV4(named["Credential"], maxSkew)
	}
	if q := s.Params; q.Get("X-Amz-Algorithm") == algorithmV4 {
		s.Signature, s.signedHeaders, s.date = q.Get("X-Amz-Signature"), q.Get("X-Amz-SignedHeaders"), q.Get("X-Amz-Date")
		life := maxSkew
		if seconds, err := strconv.ParseUint(q.Get("X-Amz-Expires"), 10, 31); err == nil {
			life = time.Duration(seconds) * time.Second
		}
		return s, s.readV4(q.Get("X-Amz-Credential"), life)
	}
	return s, s.readV2(body)
}

func (s *SignedRequest) readV4(credential string, life time.Duration) error {
	s.Version = 4
	s.Access, s.scope, _ = strings.Cut(credential, "/")
	at, err := time.Parse(timeV4, s.date)
	if err != nil || s.Access == "" || s.Signature == "" || s.signedHeaders == "" ||
		strings.Count(s.scope, "/") != 3 || !strings.HasPrefix(s.scope, s.date[:8]+"/") {
		return ErrIncompleteSignature
	}
	if age := time.Since(at); age > life || age < -maxSkew {
		return ErrExpiredSignature
	}
	return nil
}

// readV2 ignores Timestamp: guests send none, and signed URLs must not expire.
func (s *SignedRequest) readV2(body []byte) error {
	s.Version = 2
	// A signal's body is not signed, even when curl calls its JSON a form.
	isForm := strings.HasPrefix(s.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
	if isForm && (!s.Params.Has("Signature") || s.Params.Has("Action")) {
		form, _ := url.ParseQuery(string(body)) // what does not parse is not signed, and not acted on
		for name, values := range form {
			s.Params[name] = append(s.Params[name], values...)
		}
	}
	s.Access, s.Signature = s.Params.Get("AWSAccessKeyId"), s.Params.Get("Signature")
	switch {
	case s.Access == "" && s.Signature == "":
		return ErrUnsigned
	case s.Access == "" || s.Signature == "" || s.Params.Get("SignatureVersion") != "2":
		return ErrIncompleteSignature
	}
	if at, err := time.Parse(time.RFC3339, s.Params.Get("Expires")); err == nil && time.Now().After(at) {
		return ErrExpiredSignature
	}
	return nil
}

// Verify reports whether the request was signed with secret.
func (s *SignedRequest) Verify(secret string) bool {
	matches := func(want string) bool { return hmac.Equal([]byte(want), []byte(s.Signature)) }
	if s.Version == 4 {
		return matches(s.signV4(secret))
	}
	// Clients differ on whether they sign the port, and on quoting the path.
	hosts := []string{s.Host}
	if host, _, err := net.SplitHostPort(s.Host); err == nil {
		hosts = append(hosts, host)
	}
	for _, host := range hosts {
		for _, path := range []string{s.unquotedPath(), s.Path} {
			if matches(signV2(secret, s.Method, host, path, s.Params)) {
				return true
			}
		}
	}
	return false
}

func (s *SignedRequest) unquotedPath() string {
	if path, err := url.PathUnescape(s.Path); err == nil {
		return path
	}
	return s.Path
}

func signV2(secret, method, host, path string, params url.Values) string {
	algorithm := sha256.New
	if params.Get("SignatureMethod") == "HmacSHA1" {
		algorithm = sha1.New
	}
	h := hmac.New(algorithm, []byte(secret))
	h.Write([]byte(strings.Join([]string{method, strings.ToLower(host), cmp.Or(path, "/"), canonicalQuery(params, "Signature")}, "\n")))
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

func (s *SignedRequest) signV4(secret string) string {
	var headers strings.Builder
	for name := range strings.SplitSeq(s.signedHeaders, ";") {
		value := strings.Join(s.Header.Values(name), ",")
		if name == "host" {
			value = s.Host
		}
		headers.WriteString(name + ":" + strings.Join(strings.Fields(value), " ") + "\n")
	}
	// AWS quotes the already quoted path once more.
	path := strings.ReplaceAll(quote(cmp.Or(s.Path, "/")), "%2F", "/")
	request := sha256.Sum256([]byte(strings.Join([]string{
		s.Method, path, canonicalQuery(s.Params, "X-Amz-Signature"), headers.String(), s.signedHeaders, s.BodyHash,
	}, "\n")))
	key := []byte("AWS4" + secret)
	for part := range strings.SplitSeq(s.scope, "/") {
		key = hmacSHA256(key, part)
	}
	return hex.EncodeToString(hmacSHA256(key, strings.Join([]string{algorithmV4, s.date, s.scope, hex.EncodeToString(request[:])}, "\n")))
}

func canonicalQuery(params url.Values, omit string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if name == omit {
			continue
		}
		for _, value := range slices.Sorted(slices.Values(params[name])) {
			pairs = append(pairs, quote(name)+"="+quote(value))
		}
	}
	return strings.Join(pairs, "&")
}

// quote escapes all but RFC 3986's unreserved characters.
func quote(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
