package engine_test

import (
	"net/http"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
)

func TestValidateRoutePassesWhatHeatsDoesAndCreateDoesNot(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	files := kilntest.Files{"inner.yaml": "resources: {x: {type: OS::Heat::TestResource, properties: {valeu: 1}}}"}
	for _, definition := range []string{
		"{type: OS::Heat::Value}",
		"{type: OS::Heat::TestResource, properties: {wait_secs: soon}}",
		"{type: OS::Heat::ResourceGroup, properties: {resource_def: {type: No::Such}}}",
		"{type: inner.yaml}",
	} {
		template := "resources: {r: " + definition + "}"
		k.Validate(template, files).Want(http.StatusOK)
		k.TryCreate(template, files).Want(http.StatusBadRequest)
	}
}

func TestRefusedValidationListsEveryMistake(t *testing.T) {
	t.Parallel()
	kilntest.Start(t).Validate(`
		resources:
		  a: {type: OS::Heat::TestResource, properties: {wait_secs: soon}}
		  b: {type: OS::Heat::TestResource, properties: {valeu: 1}}
		`).Refused(http.StatusBadRequest, "HTTPBadRequest", "template:2:", "wait_secs", "template:3:", `did you mean "value"`)
}

func TestValidatedEnvironmentIsAsHeatShowsIt(t *testing.T) {
	t.Parallel()
	reply := kilntest.Start(t).Validate("resources: {r: {type: inner.yaml}}", kilntest.Files{"inner.yaml": "resources: {}"})
	kilntest.Equal(t, reply.Pick("Environment"), object{
		"parameters": object{}, "parameter_defaults": object{}, "event_sinks": []string{},
		"resource_registry": object{"inner.yaml": "inner.yaml", "resources": object{}},
	})
}

func TestNestedParametersShowDespiteAWrongProperty(t *testing.T) {
	t.Parallel()
	body := kilntest.Request("resources: {outer: {type: outer.yaml}}", kilntest.Files{
		"outer.yaml": "resources: {inner: {type: inner.yaml, properties: {colour: red}}}",
		"inner.yaml": "parameters: {size: {type: number, default: 3}}\nresources: {}",
	})
	reply := kilntest.Start(t).Do(http.MethodPost, "/validate?show_nested=true", body)
	kilntest.Equal(t, reply.Pick("NestedParameters", "outer", "NestedParameters", "inner", "Parameters", "size", "Default"), 3)
}
