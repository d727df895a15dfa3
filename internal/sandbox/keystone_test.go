package sandbox_test

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/ec2credentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/ec2tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/trusts"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"

	"github.com/kiln-project/kiln/internal/sandbox"
)

func TestTokensNeedThePasswordAndExpire(t *testing.T) {
	var clock clock
	sb := open(t, sandbox.Options{Now: clock.now})
	opts := sandbox.AuthOptions(sandbox.URL, "demo")
	opts.Password = "wrong"
	refused(t, "wrong password", openstack.Authenticate(t.Context(), provider(sb), opts), 401)
	opts.Password, opts.Scope.ProjectID = sandbox.Password, "alt_demo"
	refused(t, "another's project", openstack.Authenticate(t.Context(), provider(sb), opts), 401)

	demo := login(t, sb, "demo")
	clock.advance(59 * time.Minute)
	check(t, demo.createNetwork("in time"))
	clock.advance(time.Minute)
	refused(t, "after an hour", demo.createNetwork("too late"), 401)
}

func TestTrustActsForItsTrustorAndDiesWithThem(t *testing.T) {
	sb := open(t, sandbox.Options{})
	demo, kiln := login(t, sb, "demo"), login(t, sb, "kiln")
	opts := trusts.CreateOpts{
		TrustorUserID: "demo", TrusteeUserID: "kiln", ProjectID: "demo", Impersonation: true, Roles: []trusts.Role{{Name: "admin"}},
	}
	refused(t, "a role that the trustor lacks", trusts.Create(t.Context(), demo.identity, opts).Err, 404)
	opts.Roles[0].Name = "member"
	trust := must(trusts.Create(t.Context(), demo.identity, opts).Extract())

	auth := sandbox.AuthOptions(sandbox.URL, "kiln")
	auth.Scope = &gophercloud.AuthScope{TrustID: trust.ID}
	trustee := provider(sb)
	check(t, openstack.Authenticate(t.Context(), trustee, auth))
	validated := tokens.Get(t.Context(), kiln.identity, trustee.Token())
	equal(t, "user", must(validated.ExtractUser()).ID, "demo")
	equal(t, "project", must(validated.ExtractProject()).ID, "demo")

	check(t, users.Delete(t.Context(), kiln.identity, "demo").Err)
	refused(t, "old token", tokens.Get(t.Context(), kiln.identity, trustee.Token()).Err, 404)
	refused(t, "new token", openstack.Authenticate(t.Context(), provider(sb), auth), 401)
	nothingLeft(t, sb)
}

func TestEC2Signatures(t *testing.T) {
	sb := open(t, sandbox.Options{})
	demo, kiln := login(t, sb, "demo"), login(t, sb, "kiln")
	key := must(ec2credentials.Create(t.Context(), demo.identity, "demo", ec2credentials.CreateOpts{TenantID: "demo"}).Extract())
	for name, opts := range map[string]ec2tokens.AuthOptions{
		"v2": {Params: map[string]string{"SignatureVersion": "2", "SignatureMethod": "HmacSHA256", "StackName": "a/b"}},
		"v4": {Region: sandbox.Region, Service: "cloudformation", Headers: map[string]string{"Host": "cfn", "X-Amz-SignedHeaders": "host"}},
	} {
		opts.Access, opts.Secret, opts.Verb, opts.Host, opts.Path = key.Access, key.Secret, "GET", "cfn", "/v1/"
		equal(t, name, must(ec2tokens.Create(t.Context(), kiln.identity, &opts).ExtractUser()).ID, "demo")
		refused(t, name+" from a user", ec2tokens.Create(t.Context(), demo.identity, &opts).Err, 403)
		opts.Secret = "wrong"
		refused(t, name+" with the wrong secret", ec2tokens.Create(t.Context(), kiln.identity, &opts).Err, 401)
	}
}
