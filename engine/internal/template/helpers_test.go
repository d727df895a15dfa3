package template

import (
	"strings"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/template/tree"
	"github.com/kiln-project/kiln/engine/internal/value"
)

const (
	newest    = "heat_template_version: wallaby\n"
	newestCFN = "AWSTemplateFormatVersion: '2010-09-09'\n"
)

func yamlValue(t testing.TB, text string) any {
	t.Helper()
	doc, err := tree.Parse("test", text)
	if err != nil {
		t.Fatal(err)
	}
	return doc.Root.Value
}

func yamlMap(t testing.TB, text string) *value.Map { return asMap(yamlValue(t, text)) }

// validate does what the engine does with a request, short of resource types.
func validate(text string, in Inputs) (*Stack, diag.List) {
	parsed, problems := Parse("t.yaml", text)
	if parsed == nil {
		return nil, problems
	}
	s, more := Bind(parsed, in)
	problems = append(problems, more...)
	for _, d := range s.Resources {
		_, more = s.Check(d.Properties, Unbuilt{})
		problems = append(problems, more...)
	}
	for _, output := range s.Outputs {
		_, more = s.Check(output.Value, Unbuilt{})
		problems = append(problems, more...)
	}
	return s, problems
}

func mustBind(t testing.TB, text string, in Inputs) *Stack {
	t.Helper()
	s, problems := validate(text, in)
	if err := problems.Err(); err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return s
}

func mustEnvironment(t testing.TB, text string) *Environment {
	t.Helper()
	e, problems := ParseEnvironment("env.yaml", text)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return e
}

// built is a scope in which every resource has the same attributes.
type built struct{ attributes any }

func (built) Ref(resource string) (any, error) { return resource + "-id", nil }

func (b built) Attribute(_, name string, path []any) (any, error) {
	return Select(Select(b.attributes, []any{name}), path), nil
}

func (b built) Attributes(string) (any, error) { return b.attributes, nil }

func (built) AvailabilityZones() (any, error) { return []any{"nova"}, nil }

func sameJSON(t testing.TB, what string, got any, want string) {
	t.Helper()
	if got, want := DumpJSON(got, false), DumpJSON(yamlValue(t, want), false); got != want {
		t.Errorf("%s\n got %s\nwant %s", what, got, want)
	}
}

func wantError(t testing.TB, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.300s\n got %.600v\nwant %s", what, err, want)
	}
}
