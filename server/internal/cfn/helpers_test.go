package cfn_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/xml"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	cf "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"

	"github.com/kiln-project/kiln/internal/identity"
	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
)

var (
	equal    = kilntest.Equal
	mentions = kilntest.Mentions
)

// box has a resource that can be updated, replaced, stalled and failed by its parameters.
const box = `# A comment, which GetTemplate keeps.
AWSTemplateFormatVersion: "2010-09-09"
Description: A <box> & more
Parameters:
  Word: {Type: String, Default: plain, Description: What is said.}
  Shape: {Type: String, Default: round, AllowedValues: [round, square]}
  Secret: {Type: String, Default: hunter2, NoEcho: true}
  Fail: {Type: String, Default: "false"}
  Wait: {Type: Number, Default: 0}
Resources:
  Box:
    Type: OS::Heat::TestResource
    Metadata: {"a:b": [1, null, "<&>"], key: !Ref Secret}
    Properties:
      value: !Sub ${Word} in ${AWS::StackName}
      update_replace_value: !Ref Shape
      fail: !Ref Fail
      action_wait_secs: {update: !Ref Wait}
  Lid:
    Type: OS::Heat::TestResource
    Properties: {value: !Join ["-", [!Ref Box, !Ref Secret]]}
Outputs:
  Said: {Value: !GetAtt Box.output}
  Parts: {Value: !Split [" ", "a b"]}
`

// A user calls the query API with one key, through the AWS SDK or by hand.
type user struct {
	*cf.Client
	t   *testing.T
	ctx context.Context
	k   *kilntest.Kiln
	key aws.Credentials
}

// start runs a Kiln without authentication, which takes any key.
func start(t *testing.T, options ...kilntest.Option) *user {
	t.Helper()
	t.Parallel()
	return withKey(t, kilntest.Start(t, options...), "any", "key")
}

func withKey(t *testing.T, k *kilntest.Kiln, access, secret string) *user {
	key := aws.Credentials{AccessKeyID: access, SecretAccessKey: secret}
	return &user{t: t, ctx: t.Context(), k: k, key: key, Client: cf.New(cf.Options{
		Region: "RegionOne", BaseEndpoint: &k.CFNURL, Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return key, nil }),
	})}
}

// logIn makes EC2 credentials for one of the sandbox's users.
func logIn(t *testing.T, k *kilntest.Kiln, name string) *user {
	t.Helper()
	client := k.As(name)
	request := must(http.NewRequest(http.MethodPost, sandbox.URL+"/identity/v3/users/"+name+"/credentials/OS-EC2",
		strings.NewReader(`{"tenant_id": "`+client.Project+`"}`)))
	request.Header.Set("X-Auth-Token", client.Token)
	response, err := k.Sandbox().Transport().RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var reply struct {
		Credential struct{ Access, Secret string }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply.Credential.Access == "" {
		t.Fatalf("making a key: %s, %v", response.Status, err)
	}
	id := sha256.Sum256([]byte(reply.Credential.Access))
	k.Keep(hex.EncodeToString(id[:]))
	return withKey(t, k, reply.Credential.Access, reply.Credential.Secret)
}

// guestOf has the key that Kiln gives to a resource's guest.
func guestOf(t *testing.T, k *kilntest.Kiln, s *kilntest.Stack, resource string) *user {
	row := must(k.Store.Resource(t.Context(), s.ID, resource))
	access, secret := k.Engine.Signer().Key(identity.Grant{ProjectID: k.Project, StackID: s.ID, Resource: resource, RowID: row.Token})
	return withKey(t, k, access, secret)
}

// must is for calls whose failure would be a mistake in the test itself.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// An answer is what an SDK call gave.
type answer[T any] struct {
	value T
	err   error
}

func ask[T any](v T, err error) answer[T] { return answer[T]{v, err} }

func (a answer[T]) ok(t *testing.T) T {
	t.Helper()
	if a.err != nil {
		t.Fatal(a.err)
	}
	return a.value
}

func (a answer[T]) refused(t *testing.T, code string, words ...string) {
	t.Helper()
	fault, ok := errors.AsType[smithy.APIError](a.err)
	if !ok || fault.ErrorCode() != code {
		t.Fatalf("got %v, want %s", a.err, code)
	}
	mentions(t, fault.ErrorMessage(), words...)
}

// values gives parameters from name, value, name, value.
func values(pairs ...string) (parameters []types.Parameter) {
	for i := 0; i < len(pairs); i += 2 {
		parameters = append(parameters, types.Parameter{ParameterKey: &pairs[i], ParameterValue: &pairs[i+1]})
	}
	return parameters
}

// create makes the stack "web" from a template.
func (u *user) create(template string, parameters ...string) *kilntest.Stack {
	u.t.Helper()
	ask(u.CreateStack(u.ctx, &cf.CreateStackInput{StackName: web, TemplateBody: &template, Parameters: values(parameters...)})).ok(u.t)
	return u.k.Stack("web").Want("CREATE_COMPLETE")
}

var web = new("web")

// change asks for an update of the parameters of "web".
func (u *user) change(parameters ...string) answer[*cf.UpdateStackOutput] {
	return ask(u.UpdateStack(u.ctx, &cf.UpdateStackInput{StackName: web, UsePreviousTemplate: new(true), Parameters: values(parameters...)}))
}

func (u *user) describe(name string) types.Stack {
	u.t.Helper()
	return ask(u.DescribeStacks(u.ctx, &cf.DescribeStacksInput{StackName: &name})).ok(u.t).Stacks[0]
}

func byKey(parameters []types.Parameter) map[string]string {
	m := map[string]string{}
	for _, p := range parameters {
		m[*p.ParameterKey] = *p.ParameterValue
	}
	return m
}

func form(action string, pairs []string) url.Values {
	params := url.Values{"Action": {action}}
	for i := 0; i < len(pairs); i += 2 {
		params.Add(pairs[i], pairs[i+1])
	}
	return params
}

const formType = "application/x-www-form-urlencoded"

// v2 calls as os-collect-config does: a GET with neither Timestamp nor Version.
func (u *user) v2(action string, pairs ...string) *kilntest.Reply {
	u.t.Helper()
	return u.anonymous().Get(u.k.CFNURL+"/v1/?"+u.signV2(http.MethodGet, "/v1/", form(action, pairs)), "Content-Type", "application/json")
}

func (u *user) signV2(method, path string, params url.Values) string {
	params.Set("AWSAccessKeyId", u.key.AccessKeyID)
	params.Set("SignatureVersion", "2")
	mac := hmac.New(sha256.New, []byte(u.key.SecretAccessKey))
	mac.Write([]byte(strings.Join([]string{method, strings.TrimPrefix(u.k.CFNURL, "http://"), path, strings.ReplaceAll(params.Encode(), "+", "%20")}, "\n")))
	params.Set("Signature", base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return params.Encode()
}

// v4 sends any form under the SDK's signature.
func (u *user) v4(action string, pairs ...string) *kilntest.Reply {
	u.t.Helper()
	return u.post(form(action, pairs).Encode())
}

func (u *user) post(body string, header ...string) *kilntest.Reply {
	u.t.Helper()
	request, sum := must(http.NewRequest(http.MethodPost, u.k.CFNURL+"/", nil)), sha256.Sum256([]byte(body))
	if err := v4.NewSigner().SignHTTP(u.ctx, u.key, request, hex.EncodeToString(sum[:]), "monitoring", "RegionOne", time.Now()); err != nil {
		u.t.Fatal(err)
	}
	return u.anonymous().Do(http.MethodPost, u.k.CFNURL+"/", body, append(header,
		"Content-Type", formType, "Authorization", request.Header.Get("Authorization"), "X-Amz-Date", request.Header.Get("X-Amz-Date"))...)
}

func (u *user) anonymous() *kilntest.Client {
	client := u.k.For(u.t)
	client.Token = ""
	return client
}

// faulted checks a reply's status, AWS error code and words.
func faulted(t *testing.T, reply *kilntest.Reply, status int, code string, words ...string) {
	t.Helper()
	var body struct {
		Error struct{ Code, Message string }
	}
	if err := xml.Unmarshal(reply.Body, &body); err != nil || reply.Status != status || body.Error.Code != code {
		t.Errorf("got %d %s, want %d %s", reply.Status, reply, status, code)
	}
	mentions(t, body.Error.Message, words...)
}

// result picks from the JSON reply to an action.
func result(reply *kilntest.Reply, action string, keys ...string) any {
	return reply.Pick(append([]string{action + "Response", action + "Result"}, keys...)...)
}
