package identity

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/url"
	"strings"
)

// Guests keep keys and tokens for as long as their stacks live, so these
// prefixes and the encodings below can never change.
const (
	accessPrefix = "KILN"
	tokenPrefix  = "kiln."
)

// ErrBadSignature says that a key, token or signature is not one that Kiln made.
var ErrBadSignature = errors.New("the signature does not match")

// A Grant lets a guest act as one resource. It never expires, so whoever
// honours it must check that its row still lives.
type Grant struct {
	ProjectID string `json:"project_id"`
	StackID   string `json:"stack_id"`
	Resource  string `json:"resource"`
	RowID     string `json:"row_id"`
}

// Caller returns the stack user who holds g.
func (g Grant) Caller() Caller {
	name := g.userName()
	return Caller{
		UserID: digest("user", name), UserName: name, ProjectID: g.ProjectID,
		Roles: []string{StackUserRole}, StackUser: true, Grant: &g,
	}
}

func (g Grant) userName() string { return "kiln-" + digest(g.encode()) }

func (g Grant) encode() string {
	fields := []string{g.ProjectID, g.StackID, g.Resource, g.RowID}
	for i, f := range fields {
		fields[i] = url.QueryEscape(f)
	}
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join(fields, "/")))
}

func decodeGrant(s string) (Grant, bool) {
	raw, err := base64.RawURLEncoding.DecodeString(s)
	fields := strings.Split(string(raw), "/")
	if err != nil || len(fields) != 4 {
		return Grant{}, false
	}
	for i, f := range fields {
		if fields[i], err = url.QueryUnescape(f); err != nil {
			return Grant{}, false
		}
	}
	return Grant{fields[0], fields[1], fields[2], fields[3]}, true
}

// A Signer mints and checks Kiln's own keys and tokens, keeping no state.
type Signer struct{ secret []byte }

// NewSigner returns a Signer. Whatever it mints is good for as long as secret stays the same.
func NewSigner(secret []byte) *Signer { return &Signer{secret: secret} }

func (s *Signer) mac(purpose string, g Grant) string {
	return hex.EncodeToString(hmacSHA256(s.secret, purpose+" "+g.encode())[:20])
}

// Key returns the EC2 key of a grant. The access id carries the grant, and is no secret.
func (s *Signer) Key(g Grant) (access, secret string) {
	return accessPrefix + g.encode(), s.mac("key", g)
}

// Token returns the X-Auth-Token of a grant.
func (s *Signer) Token(g Grant) string { return tokenPrefix + g.encode() + "." + s.mac("token", g) }

// SignURL returns rawURL with a query that lets anyone call it with that
// method, as the holder of g. The result is the same every time.
func (s *Signer) SignURL(method, rawURL string, g Grant) (string, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return "", err
	}
	access, secret := s.Key(g)
	query := u.Query()
	query.Set("AWSAccessKeyId", access)
	query.Set("SignatureMethod", "HmacSHA256")
	query.Set("SignatureVersion", "2")
	// Heat signs the unquoted path, where AWS signs the quoted one.
	query.Set("Signature", signV2(secret, method, u.Host, u.Path, query))
	u.RawQuery = query.Encode()
	return u.String(), nil
}

// IsOwnToken reports whether a token has the form of those that Token returns.
func IsOwnToken(token string) bool { return strings.HasPrefix(token, tokenPrefix) }

// IsOwnKey reports whether an access id has the form of those that Key returns.
func IsOwnKey(access string) bool {
	_, ok := grantOfKey(access)
	return ok
}

func grantOfKey(access string) (Grant, bool) {
	encoded, ok := strings.CutPrefix(access, accessPrefix)
	if !ok {
		return Grant{}, false
	}
	return decodeGrant(encoded)
}

// CheckToken returns the grant of a token that s minted.
func (s *Signer) CheckToken(token string) (Grant, error) {
	encoded, _, _ := strings.Cut(strings.TrimPrefix(token, tokenPrefix), ".")
	g, ok := decodeGrant(encoded)
	if !ok || !hmac.Equal([]byte(token), []byte(s.Token(g))) {
		return Grant{}, ErrBadSignature
	}
	return g, nil
}

// CheckRequest returns the grant of a request signed with a key that s minted.
func (s *Signer) CheckRequest(r *SignedRequest) (Grant, error) {
	g, ok := grantOfKey(r.Access)
	if !ok || !r.Verify(s.mac("key", g)) {
		return Grant{}, ErrBadSignature
	}
	return g, nil
}

func hmacSHA256(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}
