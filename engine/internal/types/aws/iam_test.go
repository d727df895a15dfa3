package aws_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/kiln-project/kiln/internal/kilntest"
)

const userTemplate = `
	parameters:
	  status: {type: string, default: Active}
	resources:
	  open: {type: OS::Heat::None, metadata: {word: hello}}
	  shut: {type: OS::Heat::None, metadata: {word: private}}
	  user: {type: "AWS::IAM::User", properties: {Policies: [policy], LoginProfile: {Password: Hush-hush-1}}}
	  policy: {type: OS::Heat::AccessPolicy, properties: {AllowedResources: [open]}}
	  key: {type: "AWS::IAM::AccessKey", properties: {UserName: {get_resource: user}, Status: {get_param: status}}}
	outputs:
	  access: {value: {get_resource: key}}
	  secret: {value: {get_attr: [key, SecretAccessKey]}}
	`

// describe asks for a resource as cfn-init does, with a version 2 signature, and returns the HTTP status.
func describe(t *testing.T, k *kilntest.Kiln, s *kilntest.Stack, access, secret, resource string) int {
	t.Helper()
	query := url.Values{
		"Action": {"DescribeStackResource"}, "StackName": {s.Name}, "LogicalResourceId": {resource}, "AWSAccessKeyId": {access},
		"SignatureVersion": {"2"}, "SignatureMethod": {"HmacSHA256"}, "Timestamp": {time.Now().UTC().Format(time.RFC3339)},
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("GET\n" + strings.TrimPrefix(k.CFNURL, "http://") + "\n/v1/\n" + query.Encode()))
	query.Set("Signature", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, k.CFNURL+"/v1/?"+query.Encode(), nil)
	if err != nil {
		t.Fatal(err)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	reply.Body.Close()
	return reply.StatusCode
}

func TestAKeyReachesWhatItsUsersPoliciesAllow(t *testing.T) {
	k, _ := start(t, kilntest.WithKeystone())
	s := k.Create(userTemplate)
	access, secret := s.Text("access"), s.Text("secret")
	status := func(resource string) int { return describe(t, k, s, access, secret, resource) }
	equal(t, []int{status("open"), status("shut"), describe(t, k, s, access, "wrong", "open")}, []int{200, 403, 403})
	kilntest.Hides(t, k.Log()+s.Get("/events").String(), secret, "Hush-hush-1")

	s.Act("suspend")
	equal(t, status("open"), 403)
	s.Act("resume")
	equal(t, status("open"), 200)

	changes(t, s, "", "key", "", params{"status": "Inactive"})
	equal(t, []int{status("open"), describe(t, k, s, s.Text("access"), s.Text("secret"), "open")}, []int{403, 403})
}

func TestAResourceMustBeInEachOfAUsersPolicies(t *testing.T) {
	k, _ := start(t, kilntest.WithKeystone())
	s := k.Create(strings.Replace(userTemplate, "[policy], LoginProfile: {Password: Hush-hush-1}}}",
		"[wide, policy]}}\n\t  wide: {type: OS::Heat::AccessPolicy, properties: {AllowedResources: [open, shut]}}", 1))
	status := func(resource string) int { return describe(t, k, s, s.Text("access"), s.Text("secret"), resource) }
	equal(t, []int{status("open"), status("shut"), status("user")}, []int{200, 403, 403})

	s.Update(strings.Replace(userTemplate, "AllowedResources: [open]", "AllowedResources: [shut]", 1))
	equal(t, []int{status("open"), status("shut")}, []int{403, 200})
}

func TestAnAdoptedKeyStaysTheSame(t *testing.T) {
	k, _ := start(t)
	s := k.Create(userTemplate)
	key := []string{s.Text("access"), s.Text("secret")}
	export := s.Do(http.MethodDelete, "/abandon", nil).Want(http.StatusOK).Pick()
	s.Want("DELETE_COMPLETE")
	s = k.BeginCreate("", kilntest.Body{"adopt_stack_data": export}).Want("ADOPT_COMPLETE")
	equal(t, []string{s.Text("access"), s.Text("secret")}, key)
	s.Await("key", "ADOPT_IN_PROGRESS", "Change Serial")
}

func TestUsersAndPoliciesMustBeInTheStack(t *testing.T) {
	k, _ := start(t)
	k.BeginCreate(`
		resources:
		  other: {type: OS::Heat::None}
		  key: {type: "AWS::IAM::AccessKey", properties: {UserName: other}}
		`).Want("CREATE_FAILED", `"other" is not an AWS::IAM::User`)
	k.BeginCreate(`resources: {user: {type: "AWS::IAM::User", properties: {Policies: [absent]}}}`).Want("CREATE_FAILED", "Policies", "absent")
}
