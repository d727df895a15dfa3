package resource

import (
	"testing"

	"github.com/kiln-project/kiln/engine/internal/template"
	"github.com/kiln-project/kiln/engine/internal/value"
)

func TestProviderHandsPropertiesOnAsHeatDoes(t *testing.T) {
	parsed, problems := template.Parse("box.yaml", `
heat_template_version: 2018-08-31
parameters:
  word: {type: string, default: unused}
  size: {type: number}
  items: {type: comma_delimited_list}
  data: {type: json}
  key: {type: string, hidden: true}
`)
	if problems.Err() != nil {
		t.Fatal(problems)
	}
	typ := ProviderType("box.yaml", parsed)
	parameters := func(given *value.Map) *value.Map {
		c := typ.Properties.Coerce(given, false)
		child, err := typ.Child(t.Context(), &Instance{Props: Props{c.Values}})
		if err != nil || len(c.Problems) > 0 || child.File != "box.yaml" {
			t.Fatal(child, err, problemText(c))
		}
		return child.Parameters
	}
	for given, want := range map[string]string{
		`{}`: `{}`,
		`{"word":true,"size":"1.5","items":"a, b","data":"[1]","key":"k"}`: `{"word":"True","size":1.5,"items":"a, b","data":"[1]","key":"******"}`,
		`{"word":null,"size":null,"items":null,"data":null}`:               `{"data":{},"items":"","size":0,"word":""}`,
		`{"items":["a",null,2],"data":[1]}`:                                `{"items":"a,,2","data":[1]}`,
		`{"items":[{"Key":"k","Value":[1]},{"Key":"l"}]}`:                  `{"items":".member.0.Key=k,.member.0.Value=[1],.member.1.Key=l"}`,
	} {
		if got := string(value.JSON(parameters(object(t, given)))); got != want {
			t.Errorf("%s gave %s, want %s", given, got, want)
		}
	}
	if got := parameters(value.MapOf("items", []any{"a", value.Hide("b")})).Get("items"); got != value.Hide("a,b") {
		t.Errorf("a list with a secret gave %#v", got)
	}
	if got := parameters(value.MapOf("items", []any{"a", value.Unknown{}})).Get("items"); got != (value.Unknown{}) {
		t.Errorf("a list with an unknown item gave %#v", got)
	}
}

func TestProviderKnowsWhichAttributesItCannotHave(t *testing.T) {
	parsed, _ := template.Parse("box.yaml", "{heat_template_version: rocky, outputs: {address: {value: 1}}}")
	typ := ProviderType("box.yaml", parsed)
	for name, want := range map[string]bool{"address": false, "resource.port": false, "OS::stack_id": false, "": false, "port": true} {
		if got := typ.LacksAttribute(name); got != want {
			t.Errorf("LacksAttribute(%q) = %v", name, got)
		}
	}
}
