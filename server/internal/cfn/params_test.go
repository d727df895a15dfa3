package cfn_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/server"
	"github.com/kiln-project/kiln/server/internal/cfn"
)

func TestBadParametersAreRefusedByName(t *testing.T) {
	u := start(t)
	create := "Action=CreateStack&StackName=web&TemplateBody=heat_template_version:+wallaby&"
	const first = "Parameters.member.1.Parameter"
	for more, words := range map[string]string{
		"RoleARN=x":                      `"RoleARN" is not supported`,
		"definition.StackName=x":         `"definition.StackName" is not supported`,
		"StackName.more=x":               `"StackName.more" is not supported`,
		"Tags.member.1.Colour=x":         `"Tags.member.1.Colour" is not supported`,
		"Tags.member.one.Key=x":          `"Tags.member.one.Key" is not supported`,
		"Tags.member=x":                  `"Tags.member" is not supported`,
		"a.b.c.d.e.f.g.h.i.j=x":          `"a.b.c.d.e.f.g.h.i.j" is not supported`,
		"=x":                             `"" is not supported`,
		"Tags=x":                         "Tags is made of parts",
		"NotificationARNs.member.1=x":    "NotificationARNs is not supported",
		"StackName=again":                "StackName is given more than once",
		"Action=DeleteStack":             `"Action" is given more than once`,
		"TimeoutInMinutes=soon":          "TimeoutInMinutes must be a whole number",
		"DisableRollback=maybe":          "DisableRollback must be true or false",
		"OnFailure=PANIC":                "OnFailure must be one of",
		"Capabilities.member.1=ALL":      "Capabilities.member.1 must be one of",
		"ClientRequestToken=a+b":         "ClientRequestToken must be",
		"Tags.member.1.Key=a%3Db":        "equals sign",
		"Tags.member.1.Key=a,b":          "commas",
		"Tags.member.1.Key=%FF":          "UTF-8",
		"TemplateURL=http://example.com": "TemplateBody and TemplateURL",
		first + "Value=hunter2":          first + "Key is required",
		first + "Key=%3Cb%3E":            `"<b>" needs ParameterValue`,
	} {
		reply := u.post(create + more)
		faulted(t, reply, 400, "ValidationError", words)
		kilntest.Hides(t, reply.String(), "hunter2", "<b>")
	}
	equal(t, u.k.Get("/stacks").Pick("stacks"), []any{})
	faulted(t, u.v4("MakeCoffee"), 400, "InvalidAction", `"MakeCoffee"`)
	faulted(t, u.post(""), 400, "MissingAction")
	faulted(t, u.post("Action=ListStacks&a=%zz"), 400, "MalformedQueryString")
	faulted(t, u.post("Action=ListStacks", "Content-Encoding", "gzip"), 400, "MalformedQueryString")
	faulted(t, u.v4("ListStacks", "StackStatusFilter.member.1", "FINE"), 400, "ValidationError", "FINE")
	for _, action := range cfn.Actions() {
		faulted(t, u.v4(action, "Surprise", "1"), 400, "ValidationError", "Surprise")
		if reply := u.v4(action); reply.Status >= http.StatusInternalServerError {
			t.Errorf("%s without parameters: %s", action, reply)
		}
	}
}

func TestPathsAndLimits(t *testing.T) {
	u := start(t, kilntest.WithServer(func(c *server.Config) { c.MaxBody = 1000 }))
	for _, path := range []string{"/", "/v1", "/v1/"} {
		mentions(t, u.k.Get(u.k.CFNURL+path+"?Action=ListStacks").Want(200).String(), "<StackSummaries></StackSummaries>")
		u.k.Do(http.MethodPost, u.k.CFNURL+path, "Action=ListStacks", "Content-Type", formType).Want(200)
	}
	for _, path := range []string{"/", "/versions"} {
		mentions(t, u.k.Get(u.k.CFNURL+path).Want(300).String(), `"CURRENT"`, u.k.CFNURL+"/v1/")
	}
	faulted(t, u.v4("ValidateTemplate", "TemplateBody", strings.Repeat("x", 1000)), 413, "RequestEntityTooLarge", "1000 bytes")
}
