package core_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
)

const remote = `
	parameters:
	  word: {type: string, default: one}
	  region: {type: string, default: RegionOne}
	resources:
	  far:
	    type: OS::Heat::Stack
	    properties:
	      context: {region_name: {get_param: region}}
	      template: {get_file: remote.yaml}
	      parameters: {word: {get_param: word}}
	      timeout: 7
	outputs:
	  seen: {value: {get_attr: [far, outputs, echo]}}
	  name: {value: {get_attr: [far, stack_name]}}`

// remoteFiles makes the remote stack depend on the files and the registry being passed on.
func remoteFiles() []kilntest.Field {
	return []kilntest.Field{kilntest.Env("resource_registry: {My::Echo: echo.yaml}"), kilntest.Files{"echo.yaml": echo, "remote.yaml": `
		parameters: {word: {type: string}}
		resources:
		  box: {type: My::Echo, properties: {word: {get_param: word}}}
		  gate: {type: OS::Heat::TestResource, properties: {fail: {if: [{equals: [{get_param: word}, bad]}, true, false]}}}
		outputs:
		  echo: {value: {get_attr: [box, echo]}}`}}
}

// startWithRemote skips a real cloud, whose catalog leads to another service than this one.
func startWithRemote(t *testing.T) *kilntest.Kiln {
	t.Helper()
	k := kilntest.Start(t)
	k.Sandbox()
	return k
}

func TestRemoteStackFollowsEveryAction(t *testing.T) {
	t.Parallel()
	k := startWithRemote(t)
	s := k.Create(remote, remoteFiles()...)
	far := k.Stack(s.PhysicalID("far"))
	kilntest.Equal(t, []any{s.Output("seen"), s.Output("name"), far.Show().TimeoutMins}, []any{"one", far.Name, 7})

	s.Patch()
	far.Want("CREATE_COMPLETE")
	s.Patch(kilntest.Files{"echo.yaml": strings.Replace(echo, "{get_param: word}", "edited", 1)})
	kilntest.Equal(t, s.Output("seen"), "edited")

	s.BeginPatch(kilntest.Params{"word": "bad"}).Want("UPDATE_FAILED", "far", "gate")
	s.Patch(kilntest.Params{"word": "good"})
	kilntest.Equal(t, s.PhysicalID("far"), far.ID)

	for _, action := range []string{"suspend", "resume", "check"} {
		s.Act(action)
		far.Want(strings.ToUpper(action) + "_COMPLETE")
	}
	s.Delete()
	k.Get("/stacks/" + far.Name).Want(http.StatusNotFound)
}

// Heat's acceptance suite matches both sentences, the second as the whole message.
func TestRemoteStackIsValidatedByItsEndpoint(t *testing.T) {
	t.Parallel()
	k := startWithRemote(t)
	k.TryCreate(remote, kilntest.Files{"remote.yaml": echo}, kilntest.Params{"region": "Nowhere"}).Refused(http.StatusBadRequest, "StackValidationFailed",
		`Cannot establish connection to Heat endpoint at region "Nowhere" due to "public endpoint for orchestration service in Nowhere region not found"`)

	message := k.TryCreate(remote, kilntest.Files{"remote.yaml": "heat_template_version: 2013-05-23\nresource: {}"}).
		Refused(http.StatusBadRequest, "StackValidationFailed")
	kilntest.Equal(t, message,
		`Failed validating stack template using Heat endpoint at region "RegionOne" due to "ERROR: The template section is invalid: resource"`)

	k.TryCreate(remote, kilntest.Files{"remote.yaml": strings.Replace(echo, "value:", "vaule:", 1)}).
		Refused(http.StatusBadRequest, "StackValidationFailed", "resources.far.properties.template", "vaule")
}

func TestRemoteStackIsFoundAfterALostReply(t *testing.T) {
	t.Parallel()
	k := startWithRemote(t)
	var creates atomic.Int32
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/stacks") && creates.Add(1) == 1 {
			k.Handler().ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		k.Handler().ServeHTTP(w, r)
	}))
	defer lossy.Close()
	k.Sandbox().SetEndpoint("orchestration", lossy.URL+"/v1/%(project_id)s")

	s := k.Create(remote, remoteFiles()...)
	kilntest.Equal(t, []any{s.Output("seen"), creates.Load()}, []any{"one", 1})
	s.Delete()
	kilntest.Equal(t, k.Get("/stacks").Pick("stacks"), []any{})
}
