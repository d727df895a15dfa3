package identity_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/ec2tokens"
	"pgregory.net/rapid"

	"github.com/kiln-project/kiln/internal/identity"
)

const host = "kiln.test:8000"

// signedV2 signs a GET as os-collect-config does: with no Timestamp.
func signedV2(key identity.EC2Key, path, query string) *http.Request {
	query = "AWSAccessKeyId=" + key.Access + "&" + query + "&SignatureMethod=HmacSHA256&SignatureVersion=2"
	sum := hmacSHA256([]byte(key.Secret), "GET\n"+host+"\n"+path+"\n"+query)
	return httptest.NewRequest(http.MethodGet, "http://"+host+path+"?"+query+"&Signature="+url.QueryEscape(base64.StdEncoding.EncodeToString(sum)), nil)
}

// signedV4 signs a form as boto3 does.
func signedV4(key identity.EC2Key, form string) *http.Request {
	now := time.Now().UTC()
	date, scope := now.Format("20060102T150405Z"), now.Format("20060102")+"/RegionOne/cloudformation/aws4_request"
	canonical := fmt.Sprintf("POST\n/v1\n\nhost:%s\nx-amz-date:%s\n\nhost;x-amz-date\n%x", host, date, sha256.Sum256([]byte(form)))
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, scope, sha256.Sum256([]byte(canonical)))
	sum := hmacSHA256(ec2tokens.EC2CredentialsBuildSignatureKeyV4(key.Secret, "RegionOne", "cloudformation", now), text)
	r := httptest.NewRequest(http.MethodPost, "http://"+host+"/v1", strings.NewReader(form))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	r.Header.Set("X-Amz-Date", date)
	r.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=host;x-amz-date, Signature=%s", key.Access, scope, hex.EncodeToString(sum)))
	return r
}

func hmacSHA256(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

func parse(t interface{ Fatal(...any) }, r *http.Request) *identity.SignedRequest {
	body, _ := io.ReadAll(r.Body)
	signed, err := identity.ParseSignedRequest(r, body)
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

var (
	signer = identity.NewSigner([]byte("0123456789abcdef0123456789abcdef"))
	handle = identity.Grant{ProjectID: "p", StackID: "s", Resource: "handle", RowID: "1"}
)

// Guests hold these for as long as their stacks live.
func TestKeysAndTokensNeverChange(t *testing.T) {
	access, secret := signer.Key(handle)
	got := access + " " + secret + " " + signer.Token(handle)
	const want = "KILNcC9zL2hhbmRsZS8x 722a5f098d6e49ad318ec6e4c78a84770c79e978 kiln.cC9zL2hhbmRsZS8x.602720d0eed3ab4c98cecee4c8c54871e9e55a6c"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestWhatIsMintedChecksOnlyWithItsSigner(t *testing.T) {
	other := identity.NewSigner([]byte("another"))
	rapid.Check(t, func(t *rapid.T) {
		g := rapid.Make[identity.Grant]().Draw(t, "grant")
		link, err := signer.SignURL(http.MethodPut, "http://"+host+"/v1/waitcondition/"+url.PathEscape("arn:openstack:heat::p:stacks/s/"+g.Resource), g)
		if err != nil {
			t.Fatal(err)
		}
		request := parse(t, httptest.NewRequest(http.MethodPut, link, nil))
		for s, ok := range map[*identity.Signer]bool{signer: true, other: false} {
			if got, err := s.CheckToken(signer.Token(g)); (err == nil && got == g) != ok {
				t.Errorf("token: got %v, %v", got, err)
			}
			if got, err := s.CheckRequest(request); (err == nil && got == g) != ok {
				t.Errorf("URL: got %v, %v", got, err)
			}
		}
	})
}

func TestASignedURLServesOneMethodAndPath(t *testing.T) {
	link, err := signer.SignURL(http.MethodPost, "http://"+host+"/v1/signal/arn%3Aopenstack%3Aheat%3A%3Ap%3Astacks/a/s/resources/handle", handle)
	check(t, err)
	access, _ := signer.Key(handle)
	otherAccess, _ := signer.Key(identity.Grant{ProjectID: "p", StackID: "s", Resource: "other", RowID: "2"})
	for name, c := range map[string]struct {
		method, link string
		ok           bool
	}{
		"as given":       {"POST", link, true},
		"unquoted":       {"POST", strings.ReplaceAll(link, "%3A", ":"), true},
		"another method": {"PUT", link, false},
		"another path":   {"POST", strings.Replace(link, "resources/handle", "resources/other", 1), false},
		"another grant":  {"POST", strings.Replace(link, access, otherAccess, 1), false},
		"more to it":     {"POST", link + "&Action=DeleteStack", false},
	} {
		// curl -d calls any body a form.
		r := httptest.NewRequest(c.method, c.link, strings.NewReader(`{"Data": "a=b&c"}`))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		if _, err := signer.CheckRequest(parse(t, r)); (err == nil) != c.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOwnKeysSignQueries(t *testing.T) {
	var key identity.EC2Key
	key.Access, key.Secret = signer.Key(handle)
	for _, r := range []*http.Request{signedV2(key, "/v1/", "Action=DescribeStackResource"), signedV4(key, "Action=DescribeStackResource")} {
		if got, err := signer.CheckRequest(parse(t, r)); err != nil || got != handle {
			t.Errorf("%s: got %v, %v", r.Method, got, err)
		}
	}
	changed := signedV4(key, "Action=DescribeStackResource")
	changed.Body = io.NopCloser(strings.NewReader("Action=DeleteStack"))
	if _, err := signer.CheckRequest(parse(t, changed)); !errors.Is(err, identity.ErrBadSignature) {
		t.Errorf("a changed body gave %v", err)
	}
}

// The request was signed by botocore's SigV4Auth.
func TestVersion4AgreesWithBotocoreAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := httptest.NewRequest(http.MethodGet, "http://"+host+"/v1/a%3Ab?Action=Describe%20Stacks&B=%C3%A9~%2A", nil)
		r.Header.Set("X-Amz-Date", "20000101T000000Z")
		r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=access/20000101/RegionOne/cloudformation/aws4_request, SignedHeaders=host;x-amz-date, Signature=3345be324037c3a12c2e0e7e2325210da2b87952a226480aade7ea24bf3cd25a")
		if s := parse(t, r); !s.Verify("secret") || s.Verify("other") {
			t.Error("the signature does not tell the secrets apart")
		}
		time.Sleep(16 * time.Minute)
		if _, err := identity.ParseSignedRequest(r, nil); !errors.Is(err, identity.ErrExpiredSignature) {
			t.Errorf("after 16 minutes: %v", err)
		}
	})
}
