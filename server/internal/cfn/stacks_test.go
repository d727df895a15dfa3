package cfn_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	cf "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/kiln-project/kiln/engine"
	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
)

func TestAStacksLife(t *testing.T) {
	u := start(t)
	arn := ask(u.CreateStack(u.ctx, &cf.CreateStackInput{
		StackName: web, TemplateBody: new(box), Parameters: values("Word", "a<b"), TimeoutInMinutes: new(int32(7)),
		Tags:         []types.Tag{{Key: new("team"), Value: new("a=b")}},
		Capabilities: []types.Capability{types.CapabilityCapabilityIam}, NotificationARNs: []string{},
	})).ok(t).StackId
	s := u.k.Stack("web").Want("CREATE_COMPLETE")
	named := &cf.DescribeStacksInput{StackName: web}
	shown := ask(cf.NewStackCreateCompleteWaiter(u).WaitForOutput(u.ctx, named, time.Minute)).ok(t).Stacks[0]
	equal(t, arn, "arn:openstack:heat::demo:stacks/web/"+s.ID)
	equal(t, []any{shown.StackId, shown.Description, shown.DisableRollback, shown.TimeoutInMinutes, shown.LastUpdatedTime}, []any{arn, "A <box> & more", false, 7, nil})
	equal(t, byKey(shown.Parameters), map[string]string{"Word": "a<b", "Shape": "round", "Secret": "******", "Fail": "false", "Wait": "0"})
	equal(t, []*string{shown.Outputs[0].OutputValue, shown.Outputs[1].OutputValue}, []string{"a<b in web", `["a","b"]`})
	equal(t, shown.Tags, []types.Tag{{Key: new("team"), Value: new("a=b")}})
	equal(t, s.Show().Tags, []string{"team=a=b"})
	equal(t, ask(u.GetTemplate(u.ctx, &cf.GetTemplateInput{StackName: arn})).ok(t).TemplateBody, box)

	u.change("Word", "a<b").refused(t, "ValidationError", "No updates are to be performed.")
	u.change("Word", "new").ok(t)
	s.Want("UPDATE_COMPLETE")
	shown = ask(cf.NewStackUpdateCompleteWaiter(u).WaitForOutput(u.ctx, named, time.Minute)).ok(t).Stacks[0]
	equal(t, []any{shown.Outputs[0].OutputValue, len(shown.Tags), shown.LastUpdatedTime != nil}, []any{"new in web", 1, true})

	ask(u.DeleteStack(u.ctx, &cf.DeleteStackInput{StackName: web})).ok(t)
	s.Want("DELETE_COMPLETE")
	ask(cf.NewStackDeleteCompleteWaiter(u).WaitForOutput(u.ctx, named, time.Minute)).ok(t)
	ask(u.DescribeStacks(u.ctx, named)).refused(t, "ValidationError", "Stack with id web does not exist")
	equal(t, u.describe(*arn).StackStatus, "DELETE_COMPLETE")
	for _, gone := range []*string{web, arn} {
		ask(u.DeleteStack(u.ctx, &cf.DeleteStackInput{StackName: gone})).ok(t)
	}
	ask(u.DescribeStacks(u.ctx, &cf.DescribeStacksInput{StackName: new(strings.Replace(*arn, "/web/", "/other/", 1))})).refused(t, "ValidationError", "does not exist")
}

func TestAnUpdateKeepsOnlyTheValuesThatItNames(t *testing.T) {
	u := start(t)
	s := u.create(box, "Word", "mine", "Secret", "swordfish", "Shape", "square")
	in := &cf.UpdateStackInput{
		StackName: web, TemplateBody: new(box), Tags: []types.Tag{{Key: new("bare"), Value: new("")}},
		Parameters: append(values("Shape", "square"), types.Parameter{ParameterKey: new("Secret"), UsePreviousValue: new(true)}),
	}
	ask(u.UpdateStack(u.ctx, in)).ok(t)
	equal(t, s.Want("UPDATE_COMPLETE").Output("Said"), "plain in web")
	equal(t, []any{s.Metadata("Box", "key"), s.Show().Parameters["Shape"], s.Show().Tags}, []any{"swordfish", "square", []string{"bare"}})

	in.Tags = []types.Tag{}
	ask(u.UpdateStack(u.ctx, in)).ok(t)
	equal(t, s.Want("UPDATE_COMPLETE").Show().Tags, []string{})
	in.Parameters[1].ParameterKey = new("Absent")
	ask(u.UpdateStack(u.ctx, in)).refused(t, "ValidationError", "Absent")
}

func TestAnUpdateKeepsTheEnvironmentAndFiles(t *testing.T) {
	u := start(t)
	s := u.k.Create(`
		parameters: {word: {type: string}}
		resources: {inner: {type: My::Inner}}
		outputs: {said: {value: {list_join: [" ", [{get_param: word}, {get_file: note}]]}}}
		`, kilntest.Name("web"), kilntest.Params{"word": "one"}, kilntest.Env("resource_registry: {My::Inner: inner.yaml}"),
		kilntest.Files{"note": "kept", "inner.yaml": "resources: {r: {type: OS::Heat::None}}"})
	u.change().refused(t, "ValidationError", "word")
	u.change("word", "two").ok(t)
	equal(t, s.Want("UPDATE_COMPLETE").Output("said"), "two kept")
	inner := u.describe(s.Nested("inner").ID)
	equal(t, []*string{inner.ParentId, inner.RootId}, slices.Repeat([]*string{u.describe("web").StackId}, 2))
}

func TestOnFailure(t *testing.T) {
	u := start(t)
	for onFailure, want := range map[types.OnFailure]string{"": "ROLLBACK_COMPLETE", "DO_NOTHING": "CREATE_FAILED", "DELETE": "DELETE_COMPLETE"} {
		arn := *ask(u.CreateStack(u.ctx, &cf.CreateStackInput{
			StackName: new("s" + string(onFailure)), TemplateBody: new(box), Parameters: values("Fail", "true"), OnFailure: onFailure,
		})).ok(t).StackId
		u.k.Stack(arn[strings.LastIndex(arn, "/")+1:]).Want(want)
		equal(t, u.describe(arn).StackStatus, want)
	}
	// Unlike at AWS, a create that was rolled back can be tried again by an update.
	u.v4("UpdateStack", "StackName", "s", "TemplateBody", box).Want(200)
	equal(t, u.k.Stack("s").Want("UPDATE_COMPLETE").Output("Said"), "plain in s")

	u.v2("CreateStack", "StackName", "heat", "TemplateBody", box, "Parameters.member.1.ParameterKey", "Fail", "Parameters.member.1.ParameterValue", "true").Want(200)
	u.k.Stack("heat").Want("CREATE_FAILED")
}

func TestARolledBackUpdateHasEachClientsStatus(t *testing.T) {
	u := start(t)
	s := u.create(box)
	u.change("Fail", "true", "Shape", "square").ok(t)
	s.Want("ROLLBACK_COMPLETE")
	equal(t, u.describe("web").StackStatus, "UPDATE_ROLLBACK_COMPLETE")
	equal(t, result(u.v2("DescribeStacks", "ContentType", "JSON"), "DescribeStacks", "Stacks", "StackStatus"), []string{"ROLLBACK_COMPLETE"})
	latest := ask(u.DescribeStackEvents(u.ctx, &cf.DescribeStackEventsInput{StackName: web})).ok(t).StackEvents[0]
	equal(t, []any{latest.ResourceStatus, latest.ResourceType, latest.PhysicalResourceId}, []any{"UPDATE_ROLLBACK_COMPLETE", "AWS::CloudFormation::Stack", latest.StackId})
	for status, want := range map[types.StackStatus]int{"UPDATE_ROLLBACK_COMPLETE": 1, "ROLLBACK_COMPLETE": 0, "IMPORT_COMPLETE": 0} {
		equal(t, len(ask(u.ListStacks(u.ctx, &cf.ListStacksInput{StackStatusFilter: []types.StackStatus{status}})).ok(t).StackSummaries), want)
	}
}

func TestCancelAndRollBack(t *testing.T) {
	u := start(t)
	s := u.create(box)
	cancel := &cf.CancelUpdateStackInput{StackName: web, ClientRequestToken: new("stop")}
	ask(u.CancelUpdateStack(u.ctx, cancel)).refused(t, "ValidationError", "CREATE_COMPLETE")
	s.BeginPatch(kilntest.Params{"Word": "held"}, kilntest.Env("resource_registry: {resources: {Box: {hooks: pre-update}}}"))
	u.change("Word", "other").refused(t, "ValidationError", "is in UPDATE_IN_PROGRESS state and can not be updated")
	ask(u.CancelUpdateStack(u.ctx, cancel)).ok(t)
	equal(t, s.Want("ROLLBACK_COMPLETE").Output("Said"), "plain in web")
	ask(u.CancelUpdateStack(u.ctx, cancel)).ok(t) // a retry

	ask(u.UpdateStack(u.ctx, &cf.UpdateStackInput{StackName: web, TemplateBody: new(box), Parameters: values("Fail", "true"), DisableRollback: new(true)})).ok(t)
	s.Want("UPDATE_FAILED")
	ask(u.RollbackStack(u.ctx, &cf.RollbackStackInput{StackName: web})).ok(t)
	equal(t, s.Want("ROLLBACK_COMPLETE").Show().Parameters["Fail"], "false")
}

const network = `
Parameters: {Name: {Type: String, Default: first}}
Resources:
  Net: {Type: "OS::Neutron::Net", Properties: {name: !Ref Name}}
  Spare: {Type: "OS::Neutron::Net"}
AWSTemplateFormatVersion: "2010-09-09"
`

func TestContinueUpdateRollback(t *testing.T) {
	u := start(t)
	s := u.create(network)
	resume := &cf.ContinueUpdateRollbackInput{StackName: web}
	ask(u.ContinueUpdateRollback(u.ctx, resume)).refused(t, "ValidationError", "CREATE_COMPLETE")
	u.k.Inject(sandbox.Fault{Method: http.MethodDelete, Path: "/networks", Status: http.StatusForbidden})
	failing := strings.Replace(network, "  Spare:", `  Extra: {Type: "OS::Neutron::Net"}
  Broken: {Type: "OS::Heat::TestResource", Properties: {fail: true}, DependsOn: Extra}
  Spare:`, 1)
	ask(u.UpdateStack(u.ctx, &cf.UpdateStackInput{StackName: web, TemplateBody: &failing, Parameters: values("Name", "second")})).ok(t)
	s.Want("ROLLBACK_FAILED")
	equal(t, u.describe("web").StackStatus, "UPDATE_ROLLBACK_FAILED")
	u.k.Sandbox().ClearFaults()
	ask(u.ContinueUpdateRollback(u.ctx, resume)).ok(t)
	s.Want("ROLLBACK_COMPLETE")
	shown := u.describe("web")
	equal(t, []any{shown.StackStatus, byKey(shown.Parameters)["Name"]}, []string{"UPDATE_ROLLBACK_COMPLETE", "first"})
}

func TestRetainResources(t *testing.T) {
	u := start(t)
	s := u.create(network)
	kept := s.PhysicalID("Net")
	u.k.Keep(kept)
	ask(u.DeleteStack(u.ctx, &cf.DeleteStackInput{StackName: web, RetainResources: []string{"Nte"}})).refused(t, "ValidationError", "Nte")
	ask(u.DeleteStack(u.ctx, &cf.DeleteStackInput{StackName: web, RetainResources: []string{"Net"}})).ok(t)
	s.Want("DELETE_COMPLETE")
	mentions(t, fmt.Sprint(u.k.Sandbox().Inventory()), kept)
}

func TestARetryWithATokenDoesNothingTwice(t *testing.T) {
	u := start(t)
	create := &cf.CreateStackInput{StackName: web, TemplateBody: new(box), ClientRequestToken: new("one")}
	equal(t, ask(u.CreateStack(u.ctx, create)).ok(t).StackId, ask(u.CreateStack(u.ctx, create)).ok(t).StackId)
	s := u.k.Stack("web").Want("CREATE_COMPLETE")
	create.ClientRequestToken = new("another")
	ask(u.CreateStack(u.ctx, create)).refused(t, "AlreadyExistsException", "web")

	update := &cf.UpdateStackInput{StackName: web, TemplateBody: new(box), Parameters: values("Word", "new"), ClientRequestToken: new("two")}
	for range 2 {
		ask(u.UpdateStack(u.ctx, update)).ok(t)
		s.Want("UPDATE_COMPLETE")
	}
	ask(u.DeleteStack(u.ctx, &cf.DeleteStackInput{StackName: web, ClientRequestToken: new("two")})).refused(t, "TokenAlreadyExistsException")
	var story []string
	for _, e := range ask(u.DescribeStackEvents(u.ctx, &cf.DescribeStackEventsInput{StackName: web})).ok(t).StackEvents {
		if kilntest.Hides(t, *e.ResourceProperties, "hunter2"); *e.LogicalResourceId == "web" {
			story = append(story, *e.ClientRequestToken+" "+string(e.ResourceStatus))
		}
	}
	equal(t, story, []string{"two UPDATE_COMPLETE", "two UPDATE_IN_PROGRESS", "one CREATE_COMPLETE", "one CREATE_IN_PROGRESS"})
}

func TestTerminationProtectionIsALock(t *testing.T) {
	u := start(t)
	ask(u.CreateStack(u.ctx, &cf.CreateStackInput{StackName: web, TemplateBody: new(box), EnableTerminationProtection: new(true)})).ok(t)
	s := u.k.Stack("web").Want("CREATE_COMPLETE")
	protect := func(on bool) answer[*cf.UpdateTerminationProtectionOutput] {
		return ask(u.UpdateTerminationProtection(u.ctx, &cf.UpdateTerminationProtectionInput{StackName: web, EnableTerminationProtection: &on}))
	}
	equal(t, u.describe("web").EnableTerminationProtection, true)
	ask(u.DeleteStack(u.ctx, &cf.DeleteStackInput{StackName: web})).refused(t, "ValidationError", "termination protection")
	s.Do(http.MethodDelete, "", nil).Refused(409, "StackLocked")

	s.Do(http.MethodPut, "/lock", kilntest.Body{"level": "all", "reason": "audit"}).Want(200)
	protect(true).ok(t)
	protect(false).refused(t, "ValidationError", "audit")
	s.Do(http.MethodPut, "/lock", nil).Want(200)
	protect(false).ok(t)
	equal(t, u.describe("web").EnableTerminationProtection, false)
}

func TestPaging(t *testing.T) {
	const count = 103
	u := start(t)
	template := "resources:\n"
	for i := range count {
		template += fmt.Sprintf("  r%d: {type: OS::Heat::None}\n", i)
	}
	u.k.Create(template, kilntest.Name("web"))
	for range count - 1 {
		u.k.BeginCreate("description: filler")
	}
	u.k.SkipCleanUp()
	// pages follows NextToken, and counts the pages and the different items on them.
	pages := func(action, list, key string, params ...string) []int {
		seen, token := map[any]bool{}, ""
		for n := 1; ; n++ {
			reply := u.v4(action, append(params, "ContentType", "JSON", "NextToken", token)...)
			for _, item := range result(reply, action, list, key).([]any) {
				seen[item] = true
			}
			if token, _ = result(reply, action, "NextToken").(string); token == "" {
				return []int{n, len(seen)}
			}
		}
	}
	equal(t, pages("ListStacks", "StackSummaries", "StackId"), []int{2, count})
	equal(t, pages("DescribeStacks", "Stacks", "StackId"), []int{2, count})
	equal(t, pages("ListStackResources", "StackResourceSummaries", "LogicalResourceId", "StackName", "web"), []int{2, count})
	equal(t, pages("DescribeStackEvents", "StackEvents", "EventId", "StackName", "web"), []int{3, 2*count + 2})
	u.v4("CreateChangeSet", "StackName", "web", "ChangeSetName", "empty", "TemplateBody", kilntest.Template("resources: {}")).Want(200)
	equal(t, pages("DescribeChangeSet", "Changes", "Type", "StackName", "web", "ChangeSetName", "empty"), []int{2, 1})

	second := cf.NewListStacksPaginator(u, &cf.ListStacksInput{})
	token := ask(second.NextPage(u.ctx)).ok(t).NextToken
	equal(t, len(ask(second.NextPage(u.ctx)).ok(t).StackSummaries), 3)
	faulted(t, u.v4("ListStackResources", "StackName", "web", "NextToken", *token), 400, "ValidationError", "NextToken")
	equal(t, len(result(u.v2("ListStacks", "ContentType", "JSON"), "ListStacks", "StackSummaries").([]any)), count)
}

func TestTemplatesAreDescribed(t *testing.T) {
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, box) }))
	t.Cleanup(files.Close)
	u := start(t, kilntest.AllowFetch("127.0.0.1"))
	valid := ask(u.ValidateTemplate(u.ctx, &cf.ValidateTemplateInput{TemplateURL: &files.URL})).ok(t)
	equal(t, valid.Parameters[0], types.TemplateParameter{ParameterKey: new("Word"), DefaultValue: new("plain"), NoEcho: new(false), Description: new("What is said.")})
	equal(t, valid.Parameters[2], types.TemplateParameter{ParameterKey: new("Secret"), DefaultValue: new("******"), NoEcho: new(true)})
	u.v2("CreateStack", "StackName", "web", "TemplateUrl", files.URL).Want(200)
	for _, in := range []*cf.GetTemplateSummaryInput{{StackName: web}, {TemplateBody: new(box)}} {
		summary := ask(u.GetTemplateSummary(u.ctx, in)).ok(t)
		equal(t, []any{summary.Version, summary.ResourceTypes, summary.Parameters[1].ParameterConstraints.AllowedValues, summary.Parameters[4].DefaultValue},
			[]any{"2010-09-09", []string{"OS::Heat::TestResource"}, []string{"round", "square"}, "0"})
	}
	broken := new(strings.Replace(box, "!Ref Shape", "!Ref Shap", 1))
	ask(u.ValidateTemplate(u.ctx, &cf.ValidateTemplateInput{TemplateBody: broken})).refused(t, "ValidationError", "Shap")
	ask(u.EstimateTemplateCost(u.ctx, &cf.EstimateTemplateCostInput{TemplateBody: broken})).refused(t, "ValidationError", "Shap")
	mentions(t, *ask(u.EstimateTemplateCost(u.ctx, &cf.EstimateTemplateCostInput{TemplateBody: new(box)})).ok(t).Url, "Gratis")

	// The short tags and Fn::Sub in box are Kiln's own.
	functions := u.k.Get("/template_versions/AWSTemplateFormatVersion.2010-09-09/functions").Want(200).String()
	mentions(t, functions, "Fn::Join")
	kilntest.Hides(t, functions, "Fn::Sub")
}

func TestATemplateComesBackAsItWasSaved(t *testing.T) {
	u := start(t)
	saved := "\ufeff" + strings.ReplaceAll(box, "\n", "\r\n")
	equal(t, u.create(saved).Output("Said"), "plain in web")
	equal(t, ask(u.GetTemplate(u.ctx, &cf.GetTemplateInput{StackName: web})).ok(t).TemplateBody, saved)
}

func TestEachClientGetsItsErrorCodes(t *testing.T) {
	u := start(t, kilntest.WithEngine(func(c *engine.Config) { c.MaxStacks = 1 }))
	u.create(box)
	for _, c := range []struct {
		action, aws, heat string
		params            []string
	}{
		{"DescribeStacks", "ValidationError", "InvalidParameterValue", []string{"StackName", "absent"}},
		{"CreateStack", "AlreadyExistsException", "AlreadyExists", []string{"StackName", "web", "TemplateBody", box}},
		{"CreateStack", "LimitExceededException", "RequestLimitExceeded", []string{"StackName", "more", "TemplateBody", box}},
		{"CreateStack", "ValidationError", "MissingParameter", []string{"StackName", "more"}},
		{"CreateStack", "ValidationError", "InvalidParameterCombination", []string{"StackName", "more", "OnFailure", "DELETE", "DisableRollback", "true"}},
		{"ValidateTemplate", "ValidationError", "InvalidParameterValue", []string{"TemplateBody", "{"}},
		{"DescribeStackResource", "ValidationError", "InvalidParameterValue", []string{"StackName", "web", "LogicalResourceId", "absent"}},
	} {
		faulted(t, u.v4(c.action, c.params...), 400, c.aws)
		faulted(t, u.v2(c.action, c.params...), 400, c.heat)
	}
	faulted(t, u.v2("DeleteStack", "StackName", "absent"), 400, "InvalidParameterValue", "could not be found")
	u.v2("UpdateStack", "StackName", "web", "TemplateBody", box).Want(200) // Heat has no objection to an update that changes nothing
}
