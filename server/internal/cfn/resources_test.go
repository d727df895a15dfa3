package cfn_test

import (
	"encoding/json"
	"encoding/xml"
	"net/http"
	"testing"

	cf "github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/kiln-project/kiln/internal/kilntest"
)

func TestOSCollectConfigReadsMetadata(t *testing.T) {
	u := start(t, kilntest.WithKeystone())
	s := u.k.Create(box, kilntest.Name("web"))
	reply := guestOf(t, u.k, s, "Box").v2("DescribeStackResource", "StackName", "web", "LogicalResourceId", "Box").Want(200)
	kilntest.Hides(t, reply.String(), "xmlns", "None")
	var body struct {
		Metadata string `xml:"DescribeStackResourceResult>StackResourceDetail>Metadata"`
	}
	if err := xml.Unmarshal(reply.Body, &body); err != nil {
		t.Fatal(err)
	}
	equal(t, json.RawMessage(body.Metadata), s.Metadata("Box"))
	equal(t, s.Metadata("Box", "key"), "hunter2")
}

func TestCfnToolsPostAFormAndReadJSON(t *testing.T) {
	u := start(t)
	s := u.create(box)
	signed := guestOf(t, u.k, s, "Box").signV2(http.MethodPost, "/v1", form("DescribeStackResource", []string{
		"StackName", "web", "LogicalResourceId", "Box", "ContentType", "JSON", "Version", "2010-05-15", "SignatureMethod", "HmacSHA256",
	}))
	reply := u.k.Do(http.MethodPost, u.k.CFNURL+"/v1", signed, "Content-Type", formType+"; charset=UTF-8")
	equal(t, result(reply, "DescribeStackResource", "StackResourceDetail", "Metadata"), s.Metadata("Box"))

	stack := result(u.v2("DescribeStacks", "StackName", "web", "ContentType", "JSON"), "DescribeStacks", "Stacks").([]any)[0].(map[string]any)
	equal(t, stack["Outputs"].([]any)[1].(map[string]any)["OutputValue"], []string{"a", "b"})
	mentions(t, string(must(json.Marshal(stack["Parameters"]))), "AWS::StackName")
	equal(t, result(u.v2("GetTemplate", "StackName", "web", "ContentType", "JSON"), "GetTemplate", "TemplateBody"), s.Get("/template").Pick())
	equal(t, result(u.v2("DescribeStackEvents", "ContentType", "JSON"), "DescribeStackEvents", "StackEvents", "LogicalResourceId"),
		[]string{"web", "Box", "Box", "Lid", "Lid", "web"})
	mentions(t, u.v2("DescribeStacks", "StackName", "absent", "ContentType", "JSON").Want(400).String(), `{"ErrorResponse":{"Error":{`)
}

func TestResourcesAreFoundByStackOrPhysicalID(t *testing.T) {
	u := start(t)
	s := u.create(box)
	id := s.PhysicalID("Box")
	detail := ask(u.DescribeStackResource(u.ctx, &cf.DescribeStackResourceInput{StackName: web, LogicalResourceId: new("Box")})).ok(t).StackResourceDetail
	equal(t, []any{detail.PhysicalResourceId, detail.ResourceStatus, json.RawMessage(*detail.Metadata)}, []any{id, "CREATE_COMPLETE", s.Metadata("Box")})
	equal(t, len(ask(u.DescribeStackResources(u.ctx, &cf.DescribeStackResourcesInput{StackName: web})).ok(t).StackResources), 2)
	sibling := ask(u.DescribeStackResources(u.ctx, &cf.DescribeStackResourcesInput{PhysicalResourceId: &id, LogicalResourceId: new("Lid")})).ok(t).StackResources
	equal(t, []any{len(sibling), sibling[0].PhysicalResourceId}, []any{1, s.PhysicalID("Lid")})
	ask(u.DescribeStackResources(u.ctx, &cf.DescribeStackResourcesInput{PhysicalResourceId: &id, StackName: web})).refused(t, "ValidationError", "together")
	equal(t, ask(u.ListStackResources(u.ctx, &cf.ListStackResourcesInput{StackName: web})).ok(t).StackResourceSummaries[0].PhysicalResourceId, id)
}

func TestSignalResourceReachesBothKindsOfWaitCondition(t *testing.T) {
	u := start(t)
	s := u.k.BeginCreate(`
		resources:
		  aws_handle: {type: AWS::CloudFormation::WaitConditionHandle}
		  aws: {type: AWS::CloudFormation::WaitCondition, properties: {Handle: {get_resource: aws_handle}, Timeout: 600, Count: 2}}
		  heat_handle: {type: OS::Heat::WaitConditionHandle}
		  heat: {type: OS::Heat::WaitCondition, properties: {handle: {get_resource: heat_handle}, timeout: 600}}
		`, kilntest.Name("web"))
	signal := func(resource, id, status string) *kilntest.Reply {
		return u.v4("SignalResource", "StackName", "web", "LogicalResourceId", resource, "UniqueId", id, "Status", status)
	}
	s.Await("aws", "CREATE_IN_PROGRESS")
	s.Await("heat", "CREATE_IN_PROGRESS")
	ask(u.SignalResource(u.ctx, &cf.SignalResourceInput{StackName: web, LogicalResourceId: new("aws"), UniqueId: new("one"), Status: "SUCCESS"})).ok(t)
	signal("aws_handle", "two", "SUCCESS").Want(200)
	s.Await("aws", "CREATE_COMPLETE")
	faulted(t, signal("absent", "one", "SUCCESS"), 400, "ValidationError", "absent")
	signal("heat", "db", "FAILURE").Want(200)
	s.Want("CREATE_FAILED", "db signalled FAILURE")
}
