package template

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/value"
)

func TestAllMistakesAreToldAtOnce(t *testing.T) {
	_, problems := validate(newest+`parameters:
  size: {type: nubmer}
  flavor: {type: string, default: small}
conditions:
  big: {equals: [{get_param: flavor}, big]}
resources:
  web:
    type: Server
    depends_on: databse
    properties:
      size: {get_param: size}
      flavor: {get_param: flavour}
      peer: {get_resource: broken}
  database: {type: Server, condition: bgi, propertys: {}}
  broken: {}
outputs:
  ip: {value: {get_attr: [wbe, ip]}}
`, Inputs{})
	want := `t.yaml:3:16: parameters.size: unknown type "nubmer"; the types are string, number, boolean, comma_delimited_list, json (did you mean "number"?)
t.yaml:15:44: resources.database: unknown key "propertys" (did you mean "properties"?)
t.yaml:16:3: resources.broken: the resource has no "type"
t.yaml:15:28: resources.database.condition: there is no condition "bgi" (did you mean "big"?)
t.yaml:10:17: resources.web.depends_on: there is no resource "databse" (did you mean "database"?)
t.yaml:18:16: outputs.ip.value.get_attr: there is no resource "wbe" (did you mean "web"?)
t.yaml:13:16: resources.web.properties.flavor.get_param: The Parameter (flavour) was not provided. (did you mean "flavor"?)`
	if got := problems.Error(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestRefusals(t *testing.T) {
	const plain = "StackValidationFailed"
	parameter := func(s string) string { return newest + "parameters: {p: {" + s + "}}" }
	resource := func(s string) string {
		return newest + "resources: {a: {type: T, condition: false}, r: {type: T, " + s + "}}"
	}
	for _, c := range [][3]string{
		{"[a]", kindBadRequest, "must be a map"},
		{"heat_templat_version: wallaby", kindBadRequest, `did you mean "heat_template_version"`},
		{"heat_template_version: Wallaby", kindVersion, `did you mean "wallaby"`},
		{newest + newestCFN, kindVersion, "has both"},
		{newest + "description: !Ref a", kindBadRequest, "only in a CloudFormation template"},
		{newest + "resource: {}", plain, "The template section is invalid: resource\nt.yaml:2:1"},
		{"heat_template_version: 2016-04-08\nconditions: {}", plain, "needs heat_template_version 2016-10-14"},
		{newest + "outputs: [a]", plain, "must be a map, not a list"},
		{newest + "outputs: {o: {valeu: 1}}", plain, `did you mean "value"`},
		{newest + "parameter_groups: [{parameters: [a]}]", plain, `no parameter "a"`},
		{parameter("type: string"), kindMissing, "was not given a value"},
		{parameter("type: number, default: many"), plain, `"many" is not a number`},
		{parameter("type: number, default: 9, constraints: [range: {max: 5}]"), kindSchema, "9 must be at most 5"},
		{parameter("type: string, constraints: [range: {max: 5}]"), kindSchema, "does not apply"},
		{parameter("type: string, constraints: [length: {min: 1.5}]"), kindSchema, "whole number"},
		{parameter("type: string, constraints: [allowed_pattern: '[']"), kindSchema, "invalid regular expression"},
		{parameter("type: string, constraints: [description: x]"), kindSchema, "no constraint"},
		{parameter("type: number, constraints: [modulo: {step: 2, offset: 2}]"), kindSchema, "nearer to 0"},
		{parameter("type: string, default: a, constraints: [custom_constraint: ipaddr]"), plain, `did you mean "ip_addr"`},
		{parameter("type: string, default: a") + "\nresources: {p: {type: T}}", plain, "same name"},
		{newestCFN + "Parameters: {P: {Type: String, Default: a, MinLength: '2', ConstraintDescription: longer}}", kindSchema, "longer"},
		{newestCFN + "Parameters: {P: {Type: String, Default: a, Constraints: []}}", kindSchema, "unknown key"},
		{resource("properties: null"), plain, "must be a map, not null"},
		{resource("depends_on: [{get_resource: a}]"), plain, "written out"},
		{resource("condition: null"), plain, "not null"},
		{resource("deletion_policy: RETAIN"), plain, `did you mean "Retain"`},
		{resource("external_id: {get_resource: r}"), plain, "cannot depend on another resource"},
		{resource("external_id: x, depends_on: a"), plain, "cannot have depends_on"},
		{resource("metadata: {k: {get_resource: a}}"), kindReference, "its condition is false"},
		{resource("properties: {k: {Ref: a}}"), plain, "use get_param or get_resource"},
		{resource("properties: {k: {get_param: x}}"), plain, "Property error: : resources.r.properties.k: : The Parameter (x) was not provided.\n"},
		{resource("properties: {k: {make_url: {port: 0}}}"), plain, "from 1 to 65535"},
		{resource("properties: {k: {yaql: {expression: 1 +}}}"), plain, "YAQL syntax error"},
		{resource("metadata: {k: {yaql: {expression: 1}}}"), plain, "must be a string, not a number"},
		{resource("condition: false, properties: {k: {list_join: 5}}"), plain, "list_join takes [delimiter"},
		{resource("condition: {get_param: x}"), kindMissing, "(x)"},
		{resource("condition: c") + "\nconditions: {c: {not: d}, d: {not: c}}", plain, "depends on itself"},
		{newest + "conditions: {c: {get_resource: a}}", plain, "cannot be used in a condition"},
		{newest + "conditions: {c: {equal: [1, 1]}}", plain, `did you mean "equals"`},
		{"heat_template_version: rocky\noutputs: {o: {value: {if: [true, a]}}}", plain, "two arguments needs"},
		{newestCFN + "Outputs: {O: {Value: !Sub '${A'}}", plain, "no closing brace"},
	} {
		_, problems := validate(c[0], Inputs{})
		wantError(t, c[0], problems.Err(), c[2])
		if problems.Kind() != c[1] {
			t.Errorf("%s is of kind %s, want %s", c[0], problems.Kind(), c[1])
		}
	}
}

func TestAConstraintMayBeMetBeforeConversion(t *testing.T) {
	for declaration, ok := range map[string]bool{
		"type: number, default: true, constraints: [range: {min: false, max: true}, allowed_values: [1]]": true,
		"type: number, default: true, constraints: [range: {min: 2}]":                                     false,
		"type: string, default: [one, two], constraints: [length: {max: 2}]":                              true,
		"type: string, default: [one, two], constraints: [length: {max: 1}]":                              false,
	} {
		if _, problems := Parse("t", newest+"parameters: {p: {"+declaration+"}}"); (problems.Err() == nil) != ok {
			t.Errorf("%s gave %v", declaration, problems)
		}
	}
}

func TestWhatHeatAcceptsIsOnlyAWarning(t *testing.T) {
	for _, text := range []string{
		newest + "description: a\ndescription: b",
		newest + "outputs: {o: {value: {get_resource: nowhere}}}",
		newest + "outputs: {o: {value: {list_join: [x, [1]]}}}",
		newest + "outputs: {o: {value: 1, colour: red}}",
		newest + "resources: {r: {type: 'OS::Heat::None', properties: {a: {get_param: x}, b: {Ref: x}}}}",
		newest + "parameters: {p: {type: string, default: a, constraints: [{length: {min: 1}, allowed_pattern: b}]}}",
		newestCFN + "Resources: {R: {Type: T, CreationPolicy: {}}}",
	} {
		if _, problems := validate(text, Inputs{}); len(problems) == 0 || problems.Err() != nil {
			t.Errorf("%s gave %v", text, problems)
		}
	}
}

func TestParameterValues(t *testing.T) {
	for _, c := range [][4]string{
		{"string", "true", `"True"`, "True"},
		{"string", `{k: [1, "it's", null]}`, `"{'k': [1, \"it's\", None]}"`, `{'k': [1, "it's", None]}`},
		{"number", `" 1_000 "`, "1000", "1000"},
		{"number", `"1.50"`, "1.5", "1.5"},
		{"boolean", `"On"`, "true", "True"},
		{"boolean", "0", "false", "False"},
		{"comma_delimited_list", `"a, b"`, `[a, " b"]`, "a, b"},
		{"comma_delimited_list", `""`, "[]", ""},
		{"comma_delimited_list", "[1, no]", `["1", "False"]`, "1,False"},
		{"json", `'{"z":1,"a":"é"}'`, "{z: 1, a: é}", `{"z": 1, "a": "\u00e9"}`},
		{"json", `""`, `""`, `""`},
		{"json, hidden: true", "[1]", `"******"`, "******"},
	} {
		s := mustBind(t, newest+"parameters: {p: {type: "+c[0]+"}}", Inputs{Parameters: yamlMap(t, "p: "+c[1])})
		sameJSON(t, c[0]+" "+c[1], s.Parameters.Get("p"), c[2])
		if shown := s.ShownParameters(); shown["p"] != c[3] || len(shown) != 4 {
			t.Errorf("%s %s is shown as %q", c[0], c[1], shown)
		}
	}
}

func TestPseudoParametersCanBeDeclaredAndGrouped(t *testing.T) {
	s := mustBind(t, newest+`parameter_groups: [{parameters: ["OS::project_id"]}]
parameters: {"OS::stack_name": {type: string, default: mine}, "OS::stack_id": {type: string, default: mine}}`,
		Inputs{StackName: "shop", StackID: "1"})
	name, _ := s.parameter("OS::stack_name")
	id, _ := s.parameter("OS::stack_id")
	sameJSON(t, "name and id", []any{name, id}, `[mine, "1"]`)
}

func TestParameterSources(t *testing.T) {
	const text = newest + "parameters: {a: &p {type: number, default: 1}, b: *p, c: *p, d: *p, e: *p}"
	env := mustEnvironment(t, "parameters: {c: 3, d: 3}\nparameter_defaults: {b: 2, c: 2, other: 2}").Over(mustEnvironment(t, "parameter_defaults: {b: 5, e: 5}"))
	s := mustBind(t, text, Inputs{Env: env, Parameters: yamlMap(t, "{a: null, d: '4'}")})
	sameJSON(t, "values", s.Parameters, "{a: 1, b: 2, c: 3, d: 4, e: 5}")

	_, problems := validate(text, Inputs{Env: mustEnvironment(t, "parameters:\n  aa: 1\n  b: x")})
	wantError(t, "undeclared", problems, `env.yaml:2:3: parameters.aa: a value was given, but the template has no parameter "aa" (did you mean "a"?)`)
	wantError(t, "wrong", problems, `env.yaml:3:3: parameters.b: "x" is not a number`)
}

func TestHiddenValuesStayOutOfParameterErrors(t *testing.T) {
	for _, declaration := range []string{"type: number", "type: json", "type: string, constraints: [length: {max: 1}]", "type: string, default: sesame, constraints: [allowed_values: [a]]"} {
		_, problems := validate(newest+"parameters: {p: {hidden: true, "+declaration+"}}", Inputs{Parameters: value.MapOf("p", "sesame")})
		if problems.Err() == nil || strings.Contains(problems.Error(), "sesame") {
			t.Errorf("%s gave %v", declaration, problems)
		}
	}
}

func TestValidationDescribesParametersWithoutNeedingValues(t *testing.T) {
	s := mustBind(t, newest+`parameters:
  size: {type: number, default: 2, label: Size, constraints: [{range: {max: "5"}, description: Small.}]}
  key: {type: string, hidden: true, tags: [auth]}`, Inputs{AllowMissing: true, Parameters: value.MapOf("size", "9")})
	sameJSON(t, "described", s.DescribeParameters(), `
size: {Type: Number, Description: "", NoEcho: "false", Label: Size, Default: 2, Value: "9", MaxValue: 5, ConstraintDescription: Small.}
key: {Type: String, Description: "", NoEcho: "true", Label: key, Tags: [auth]}`)
}

func TestImmutableAndRemoteParameters(t *testing.T) {
	s := mustBind(t, newest+`parameters:
  size: {type: number, immutable: true, default: "5"}
  keys: {type: comma_delimited_list, hidden: true, default: "a,b", constraints: [custom_constraint: nova.keypair]}`, Inputs{})
	if same, other := s.ChangedImmutables(value.MapOf("size", 5, "keys", "x")), s.ChangedImmutables(value.MapOf("size", 6)); same != nil || other.Kind() != kindImmutable {
		t.Errorf("got %v and %v", same, other)
	}
	if checks := s.RemoteChecks(); len(checks) != 2 || checks[1].Constraint != "nova.keypair" || checks[1].Value != value.Hide("b") {
		t.Errorf("got %v", checks)
	}
}

func TestConditionsShapeTheGraph(t *testing.T) {
	const text = newest + `parameters: {big: {type: boolean}}
conditions: {big: {get_param: big}, sure: {or: [big, true, undefined]}}
resources:
  large: {type: T, condition: big}
  small: {type: T, condition: {not: big}}
  app:
    type: T
    condition: sure
    depends_on: [large, large]
    properties: {peer: {if: [big, {get_attr: [large, ip, 0]}, {get_resource: small}]}}`
	for given, want := range map[any]string{true: "large[] app[large] ", false: "small[] app[small] ", value.Unknown{}: "large[]? small[]? app[large small] "} {
		s := mustBind(t, text, Inputs{Parameters: value.MapOf("big", given)})
		got := ""
		for _, d := range s.Resources {
			got += fmt.Sprint(d.Name, d.DependsOn, map[bool]string{true: "? ", false: " "}[d.Undecided])
		}
		if got != want {
			t.Errorf("with %v got %s", given, got)
		}
		if refs := fmt.Sprint(s.AttributeRefs("large")); given == true && refs != "[{ip [0] t.yaml:11:54 resources.app.properties.peer.if[1].get_attr false}]" {
			t.Errorf("got %s", refs)
		}
	}
}

func TestSubMakesDependenciesInATemplateWithNoVersion(t *testing.T) {
	s := mustBind(t, "Resources:\n  A: {Type: 'AWS::X'}\n  B: {Type: T}\n  C: {Type: T, Properties: {p: !Sub '${A} ${B.ip}'}}", Inputs{})
	if got := fmt.Sprint(s.Resource("C").DependsOn, len(s.AttributeRefs("B"))); got != "[A B] 1" {
		t.Errorf("got %s", got)
	}
}

func TestLocate(t *testing.T) {
	s := mustBind(t, newestCFN+"Resources:\n  R:\n    Type: T\n    Properties:\n      nets:\n      - port: a", Inputs{})
	for key, want := range map[string]string{"port": "t.yaml:7:9 Resources.R.Properties.nets[0].port", "absent": "t.yaml:7:9 Resources.R.Properties.nets[0].absent"} {
		if pos, path := s.Resource("R").Locate("properties", "nets", 0, key); pos.String()+" "+path != want {
			t.Errorf("got %s %s", pos, path)
		}
	}
}

func TestGeneratedTemplateKeepsMarks(t *testing.T) {
	properties := value.MapOf("key", value.Hide("sesame"), "ip", value.Unknown{}, "policy", value.MapOf("resource_facade", "deletion_policy"))
	parsed, problems := FromValue("group", value.MapOf(hotHeader, "wallaby", "resources", value.MapOf("0", value.MapOf("type", "T", "properties", properties))))
	s, more := Bind(parsed, Inputs{Facade: value.MapOf("deletion_policy", "Retain")})
	got, err := s.Eval(s.Resources[0].Properties, Unbuilt{})
	if problems != nil || more != nil || err != nil || !value.HasUnknown(got) {
		t.Fatal(problems, more, err)
	}
	sameJSON(t, "properties", got, `{key: "******", ip: null, policy: Retain}`)
}

func TestInspection(t *testing.T) {
	parsed, _ := Parse("t.yaml", newest+`parameters: {a: &p {type: string}, b: *p, c: *p}
conditions: {x: {not: {get_param: a}}}
resources:
  r: {type: one.yaml, properties: {k: {if: [x, {get_param: [b, 0]}, {get_file: boot.sh}]}, def: {type: two.template}}}`)
	if unused := parsed.UnusedParameters(); len(unused) != 1 || unused[0].Path != "parameters.c" {
		t.Errorf("got %v", unused)
	}
	if got := fmt.Sprint(parsed.FileRefs()); got != "[{one.yaml t.yaml:5:13 true} {boot.sh t.yaml:5:80 false} {two.template t.yaml:5:104 true}]" {
		t.Errorf("got %s", got)
	}
}

func TestPatternsShareOneTimeLimit(t *testing.T) {
	parsed, _ := Parse("t.yaml", newest+"parameters: {p: {type: string, constraints: [allowed_pattern: a]}}")
	late := checker{matching: patternTime + 1}
	if _, errs := late.check(parsed.Parameters[0], "a", true); len(errs) != 1 || !late.gaveUp {
		t.Errorf("past the limit, got %v", errs)
	}
}

func TestDataThatLooksLikeACallIsAWarning(t *testing.T) {
	parsed, _ := Parse("t.yaml", `heat_template_version: newton
outputs:
  a: {value: [{get_parm: p}, {get_param: p}, {filters: 1}]}
  b: {value: {list_concat: []}}`)
	warnings := parsed.MissedCalls()
	if len(warnings) != 2 || warnings.Err() != nil || warnings[0].Suggestion != "get_param" || !strings.Contains(warnings[1].Message, "2017-09-01") {
		t.Errorf("got %+v", warnings)
	}
}
