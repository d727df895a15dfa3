package sandbox

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/kiln-project/kiln/internal/slicex"
)

const (
	ec2Method = "ec2credential"
	// signatureLifetime is how old a dated signature may be.
	signatureLifetime = 15 * time.Minute
)

func credentialRoutes(rt *router) {
	own := func(c *call, row doc) bool { return row.str("user_id") == c.who.User }
	rt.collect(&collection{
		table: "credentials", label: "Credential", path: "/v3/credentials", one: "credential",
		verbs:    "list show create delete",
		fields:   doc{"type": "", "blob": "", "user_id": "", "project_id": nil},
		required: "type blob user_id",
		visible:  own,
		create: func(c *call, row doc) {
			if !own(c, row) {
				c.needAdmin()
			}
			row["id"] = hexID(row.id())
			if row.str("type") == "ec2" {
				blob := decode([]byte(row.str("blob")))
				require(blob, "access")
				require(row, "project_id")
				row["id"] = digest(blob.str("access"))
			}
		},
	})

	const path = "/v3/users/{user}/credentials/OS-EC2"
	show := func(row doc) doc {
		return decode([]byte(row.str("blob"))).with(doc{"user_id": row["user_id"], "tenant_id": row.owner()})
	}
	user := func(c *call) string {
		if c.param("user") != c.who.User {
			c.needAdmin()
		}
		return c.find("users", c.param("user")).id()
	}
	credential := func(c *call) doc {
		row := c.get("credentials", digest(c.param("access")))
		if row.str("user_id") != user(c) {
			notFound("Credential", c.param("access"))
		}
		return row
	}
	rt.handle("POST "+path, func(c *call) (int, any) {
		blob := doc{"access": hexID(uuid.NewString()), "secret": hexID(uuid.NewString()), "trust_id": orNull(c.who.Trust)}
		return http.StatusCreated, doc{"credential": show(c.create("credentials", doc{
			"type": "ec2", "blob": string(encode(blob)), "user_id": user(c),
			"project_id": c.find("projects", c.body.str("tenant_id")).id(),
		}))}
	})
	rt.handle("GET "+path, func(c *call) (int, any) {
		rows := filter(c.where("credentials", "user_id", user(c)), func(row doc) bool { return row.str("type") == "ec2" })
		return http.StatusOK, doc{"credentials": slicex.Map(rows, show)}
	})
	rt.handle("GET "+path+"/{access}", func(c *call) (int, any) {
		return http.StatusOK, doc{"credential": show(credential(c))}
	})
	rt.handle("DELETE "+path+"/{access}", func(c *call) (int, any) {
		c.drop("credentials", credential(c).id())
		return http.StatusNoContent, nil
	})
	rt.handle("POST /v3/ec2tokens", createEC2Token)
}

// createEC2Token checks a request that a service passes on, with its own token.
func createEC2Token(c *call) (int, any) {
	if !slices.Contains(c.who.roles, "service") {
		c.needAdmin()
	}
	signed := asDoc(c.body["ec2Credentials"]).with(c.body.sub("credentials"))
	credential := c.get("credentials", digest(signed.str("access")))
	if credential == nil {
		unauthorized()
	}
	secret := decode([]byte(credential.str("blob"))).str("secret")
	hostname, _, _ := strings.Cut(signed.str("host"), ":")
	valid := slices.ContainsFunc([]doc{signed, signed.with(doc{"host": hostname})}, func(request doc) bool {
		want, at := ec2Signature(request, secret)
		fresh := at.IsZero() || c.now.Sub(at) < signatureLifetime
		return want != "" && fresh && hmac.Equal([]byte(want), []byte(signed.str("signature")))
	})
	if !valid {
		unauthorized()
	}
	return http.StatusOK, c.issue(&token{Methods: []string{ec2Method}, User: credential.str("user_id"), Project: credential.owner()})
}

// ec2Signature returns the signature that a request should carry, and its date if it has one.
func ec2Signature(request doc, secret string) (string, time.Time) {
	params := request.sub("params")
	if params.str("SignatureVersion") != "2" {
		return signatureV4(request, secret)
	}
	at, _ := time.Parse(time.RFC3339, params.str("Timestamp"))
	message := strings.Join([]string{request.str("verb"), request.str("host"), request.str("path"), canonicalQuery(params)}, "\n")
	sum := hmacSHA256([]byte(secret), message)
	if params.str("SignatureMethod") == "HmacSHA1" {
		mac := hmac.New(sha1.New, []byte(secret))
		mac.Write([]byte(message))
		sum = mac.Sum(nil)
	}
	return base64.StdEncoding.EncodeToString(sum), at
}

func signatureV4(request doc, secret string) (string, time.Time) {
	const algorithm = "AWS4-HMAC-SHA256"
	params, headers := request.sub("params"), http.Header{}
	for name, value := range request.sub("headers") {
		headers.Set(name, text(value))
	}
	field := func(name string) string {
		_, rest, _ := strings.Cut(headers.Get("Authorization"), name+"=")
		value, _, _ := strings.Cut(rest, ",")
		return cmp.Or(value, params.str("X-Amz-"+name))
	}
	date := cmp.Or(headers.Get("X-Amz-Date"), params.str("X-Amz-Date"))
	at, err := time.Parse("20060102T150405Z", date)
	_, scope, _ := strings.Cut(field("Credential"), "/")
	if err != nil || !strings.HasPrefix(scope, date[:8]+"/") {
		return "", at
	}
	var signedHeaders, query string
	for name := range strings.SplitSeq(field("SignedHeaders"), ";") {
		if len(headers.Values(name)) > 0 {
			signedHeaders += name + ":" + strings.TrimSpace(headers.Get(name)) + "\n"
		}
	}
	// Keystone takes the parameters of a POST to be its body.
	if request.str("verb") != http.MethodPost {
		query = canonicalQuery(params)
	}
	canonical := strings.Join([]string{
		request.str("verb"), request.str("path"), query, cmp.Or(signedHeaders, "\n"), field("SignedHeaders"), request.str("body_hash"),
	}, "\n")
	key := []byte("AWS4" + secret)
	for part := range strings.SplitSeq(scope, "/") {
		key = hmacSHA256(key, part)
	}
	return hex.EncodeToString(hmacSHA256(key, strings.Join([]string{algorithm, date, scope, digest(canonical)}, "\n"))), at
}

func canonicalQuery(params doc) string {
	q := url.Values{}
	for key, value := range params.omit("Signature", "X-Amz-Signature") {
		q.Set(key, text(value))
	}
	return strings.ReplaceAll(q.Encode(), "+", "%20")
}
