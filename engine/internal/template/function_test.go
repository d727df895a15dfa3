package template

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/value"
)

const functionFixture = `
parameters:
  word: {type: string, default: kiln}
  data: {type: json, default: {disks: [{size: 10}, {size: 20}], "7": seven}}
  secret: {type: string, hidden: true, default: sesame}
  vault: {type: json, hidden: true, default: {sesame: [sesame]}}
resources:
  box: {type: Box}
outputs:
  o:
    value: `

const cfnFixture = newestCFN + `
Parameters:
  Word: {Type: String, Default: kiln}
  Size: {Type: Number, Default: 3}
Mappings: {Sizes: {small: {disk: 10}}}
Conditions:
  Named: !Equals [!Ref Word, kiln]
  Other: !Not [!Condition Named]
Resources:
  Box: {Type: Box}
Outputs:
  o:
    Value: `

func evaluate(t *testing.T, text string, scope Scope) (any, error) {
	t.Helper()
	s := mustBind(t, text+"\n", Inputs{StackName: "shop", StackID: "1", ProjectID: "p", Files: map[string]string{"a.sh": "echo X"}})
	return s.Eval(s.Output("o").Value, scope)
}

// checkResults takes pairs of an expression and its value, or "!" and a part of its error.
func checkResults(t *testing.T, head string, cases [][2]string) {
	t.Helper()
	scope := built{yamlValue(t, "{ports: [{ip: a}, {ip: b}], name: box}")}
	for _, c := range cases {
		got, err := evaluate(t, head+c[0], scope)
		if want, fails := strings.CutPrefix(c[1], "!"); fails {
			wantError(t, c[0], err, want)
		} else if err != nil {
			t.Errorf("%s: %v", c[0], err)
		} else {
			sameJSON(t, c[0], got, c[1])
		}
	}
}

func TestHOTFunctions(t *testing.T) {
	checkResults(t, newest+functionFixture, [][2]string{
		{`{get_param: [data, disks, "-1", size]}`, `20`},
		{`{get_param: [word, 0]}`, `k`},
		{`[{get_param: [data, 7]}, {get_param: [data, disks, 2]}]`, `["", ""]`},
		{`{get_param: OS::stack_name}`, `shop`},
		{`{get_param: wrod}`, `!The Parameter (wrod) was not provided. (did you mean "word"?)`},
		{`{get_resource: box}`, `box-id`},
		{`{get_resource: word}`, `!no resource "word", only a parameter`},
		{`{get_attr: [box, ports, 1, ip]}`, `b`},
		{`[{get_attr: [box, ports, "1"]}, {get_attr: [box, ports, 5]}]`, `[null, null]`},
		{`{get_attr: [box]}`, `{ports: [{ip: a}, {ip: b}], name: box}`},
		{`{get_attr: [box, null, name]}`, `{ports: [{ip: a}, {ip: b}], name: box}`},
		{`{str_replace: {template: {get_file: a.sh}, params: {X: 1.0}}}`, `echo 1.0`},
		{`{get_file: b.sh}`, `!"b.sh" was not sent`},
		{`{resource_facade: metadata}`, `!not nested`},
		{`{list_join: ["|", [a, null], null, [{z: é, a: [true]}]]}`, `'a||{"a": [true], "z": "\u00e9"}'`},
		{`{list_join: [",", [1]]}`, `!must be a string, not a number`},
		{`{str_replace: {template: $a $ab B, params: {$a: B, $ab: true, B: null}}}`, `"B True "`},
		{`{str_replace: {template: a, params: {"": x}}}`, `!is empty`},
		{`{str_replace_strict: {template: AB, params: {A: x, AB: y}}}`, `!does not hold the params ["A"]`},
		{`{str_replace_vstrict: {template: A B, params: {A: 0, B: false}}}`, `0 False`},
		{`{str_replace_vstrict: {template: A, params: {A: []}}}`, `!has no value`},
		{`[{str_split: [",", "a,,b"]}, {str_split: [",", "a,b", -1]}, {str_split: [null, " a  b"]}, {str_split: [x, null]}]`, `[[a, "", b], b, [a, b], null]`},
		{`{str_split: [",", a, 1]}`, `!out of range`},
		{`{digest: [MD5, café]}`, `961f50f6282239d09e48f812c1ca7276`}, // of the Latin-1 bytes, as in Heat
		{`{digest: [ripemd160, abc]}`, `8eb208f7e05d987a9b044a8e98c6b087f15a0bfc`},
		{`{digest: [sha265, a]}`, `!did you mean "sha256"`},
		{`{make_url: {scheme: https, username: "a b", password: "p/", host: "::1", port: 8443, path: a é, query: {q: "1 2/&", t: true}, fragment: f g}}`, `"https://a%20b:p%2F@[::1]:8443/a%20%C3%A9?q=1+2/%26&t=True#f%20g"`},
		{`[{make_url: {scheme: file, path: a}}, {make_url: {scheme: urn, path: a}}]`, `["file:///a", "urn:a"]`},
		{`{repeat: {for_each: {X: [a, b], Y: {c: 1, d: 2}}, template: {kX: [XY, 1]}}}`, `[{ka: [ac, 1]}, {ka: [ad, 1]}, {kb: [bc, 1]}, {kb: [bd, 1]}]`},
		{`{repeat: {for_each: {X: [a, b], Y: [c, d]}, template: XY, permutations: false}}`, `[ac, bd]`},
		{`{repeat: {for_each: {X: [a, b], Y: [c]}, template: XY, permutations: false}}`, `!equally long`},
		{`{repeat: {for_each: {X: [Y], Y: [b]}, template: X}}`, `[b]`},
		{`{repeat: {for_each: {X: null}, template: X}}`, `[]`},
		{`{map_merge: [{a: {x: 1}, b: 1}, null, {a: {y: 2}}]}`, `{a: {y: 2}, b: 1}`},
		{`{map_replace: [{a: x, b: [x]}, {keys: {a: c}, values: {x: z}}]}`, `{c: z, b: [x]}`},
		{`{map_replace: [{a: 1, b: 2}, {keys: {a: b}}]}`, `!collides`},
		{`{map_replace: [{a: 1}, {keys: {a: [b]}}]}`, `!a new key must be a string`},
		{`{list_concat: [[a, [b]], null, [a]]}`, `[a, [b], a]`},
		{`{list_concat_unique: [[1, "1", 1.0, true], [{a: 1, b: 2}, {b: 2, a: 1}]]}`, `[1, "1", {a: 1, b: 2}]`},
		{`{filter: [[a, null], [a, b, null]]}`, `[b]`},
		{`[{contains: [1, ["1"]]}, {contains: [il, kiln]}]`, `[false, true]`},
		{`{yaql: {expression: $.data.disks.size.sum(), data: {get_param: data}}}`, `30`},
		{`[a, {if: [false, b]}, {k: {if: [{not: true}, 1]}}, {if: [{equals: [1, 1.0]}, c, d]}]`, `[a, {}, c]`},
		{`[{if: [null, a, b]}, {if: [{and: [null, true]}, a, b]}]`, `[a, a]`},
		{`{if: [false, a]}`, `null`},
		{`{if: [true, a, {list_join: 5}]}`, `a`},
		{`{equals: [a, {get_param: word}]}`, `{equals: [a, kiln]}`},
	})
}

func TestCloudFormationFunctions(t *testing.T) {
	checkResults(t, cfnFixture, [][2]string{
		{`[!Ref Word, !Ref Box, !GetAtt Box.name, !Ref "AWS::StackId"]`, `[kiln, Box-id, box, "arn:openstack:heat::p:stacks/shop/1"]`},
		{`!Ref Wrod`, `!did you mean "Word"`},
		{`!FindInMap [Sizes, small, disk]`, `10`},
		{`!FindInMap [Sizes, smal, disk]`, `!did you mean "small"`},
		{`!Select [0, !GetAZs ""]`, `nova`},
		{`[!Select [5, [a]], !Select [k, '{"k": 1}'], !Select [0, null], !Select [0, "null"]]`, `["", 1, "", ""]`},
		{`!Join [+, !Split [",", "a,b"]]`, `a+b`},
		{`!Join [+, [[a]]]`, `!cannot be a list`},
		{`{Fn::Replace: [{A: 1}, !Base64 A-A]}`, `1-1`},
		{`{Fn::MemberListToMap: [N, V, [.member.0.N=a, .member.0.V=b=c, .member.1.N=d]]}`, `{a: b=c}`},
		{`[!If [Named, a, b], !If [Other, a, b]]`, `[a, b]`},
		{`!Sub "${Word}:${Size} ${Box.name} ${!Word} $x ${AWS::StackName}"`, `"kiln:3 box ${Word} $x shop"`},
		{`!Sub ["${Word}${Word}", {Word: !Ref Size}]`, `"33"`},
		{`!Sub "${Box.ports}"`, `!must be a string or a number`},
	})
}

func TestVersionsDecideWhatIsAFunction(t *testing.T) {
	version := func(date string) string { return "heat_template_version: " + date + functionFixture }
	checkResults(t, version("2013-05-23"), [][2]string{
		{`{Fn::Join: ["-", [{Ref: word}, {Ref: box}]]}`, `kiln-box-id`},
		{`{str_split: [",", a]}`, `{str_split: [",", a]}`},
		{`{str_replace: {template: A, params: {A: [1]}}}`, `!cannot be a list`},
	})
	checkResults(t, version("2016-04-08"), [][2]string{{`{repeat: {for_each: {X: {a: 1}}, template: X}}`, `!must be a list`}})
	checkResults(t, version("ocata"), [][2]string{{`{repeat: {for_each: {X: [a], Y: [b, c]}, template: XY, permutations: false}}`, `[ab, ac]`}})

	for id, want := range map[string]int{"heat_template_version.2014-10-16": 8, "heat_template_version.pike": 21, "AWSTemplateFormatVersion.2010-09-09": 12} {
		if listed, _ := Functions(id, false); len(listed) != want {
			t.Errorf("%s lists %v", id, listed)
		}
	}
	if _, ok := Functions("heat_template_version.", false); ok || len(Versions()) != 13 {
		t.Errorf("the versions are %v", Versions())
	}
}

// eachUse is every function applied to X, which is text.
var eachUse = []string{
	`{list_join: [X, [a, b]]}`, `{list_join: [",", [[X]]]}`, `{str_replace: {template: X, params: {a: b}}}`,
	`{str_replace_vstrict: {template: A, params: {A: X}}}`, `{str_split: [x, X]}`, `{digest: [md5, X]}`,
	`{make_url: {password: X}}`, `{repeat: {for_each: {A: [X]}, template: {A: 1}}}`, `{repeat: {for_each: {A: [a]}, template: X}}`,
	`{map_merge: [{a: X}]}`, `{map_replace: [{a: 1}, {keys: {a: X}}]}`, `{list_concat: [[X]]}`, `{list_concat_unique: [[X]]}`,
	`{filter: [[X], [a]]}`, `{contains: [X, [a]]}`, `{yaql: {expression: $.data.len(), data: X}}`, `{if: [true, X]}`,
	`{get_param: [data, X]}`, `{get_attr: [box, name, X]}`,
}

func TestSecretsAndUnknownsPassThroughEveryFunction(t *testing.T) {
	for _, use := range eachUse {
		got, err := evaluate(t, newest+functionFixture+strings.ReplaceAll(use, "X", "{get_param: secret}"), built{})
		if err != nil || !value.HasSecret(got) || strings.Contains(string(value.JSON(got)), "sesame") {
			t.Errorf("%s of a secret gave %s, %v", use, value.JSON(got), err)
		}
		got, err = evaluate(t, newest+functionFixture+strings.ReplaceAll(use, "X", "{get_resource: box}"), Unbuilt{})
		if err != nil || !value.HasUnknown(got) {
			t.Errorf("%s of an unknown gave %s, %v", use, value.JSON(got), err)
		}
	}
}

func TestStructureStaysReadable(t *testing.T) {
	got, _ := evaluate(t, newest+functionFixture+`{map_merge: [{a: {list_concat: [[x], [{get_param: secret}, {get_resource: box}]]}}, {b: {get_param: [vault, sesame]}}]}`, Unbuilt{})
	sameJSON(t, "marks", got, `{a: [x, "******", null], b: "******"}`)
}

func TestErrorsShowNoSecret(t *testing.T) {
	for _, use := range []string{
		`{digest: [X, a]}`, `{get_file: X}`, `{get_param: X}`, `{get_resource: X}`, `{str_split: [",", a, X]}`, `{make_url: {port: X}}`,
		`{if: [{get_param: secret}, a, b]}`, `{yaql: {expression: int($.data), data: X}}`,
		`{map_replace: [{a: 1, b: 2}, {keys: {a: X, b: X}}]}`, `{str_replace_strict: {template: a, params: {get_param: vault}}}`,
	} {
		_, problems := validate(newest+functionFixture+strings.ReplaceAll(use, "X", "{get_param: secret}"), Inputs{})
		if len(problems) == 0 || strings.Contains(problems.Error(), "sesame") {
			t.Errorf("%s gave %v", use, problems)
		}
	}
}

type failing struct {
	Unbuilt
	err error
}

func (f failing) Ref(string) (any, error) { return nil, f.err }

func TestEvalErrors(t *testing.T) {
	gone := errors.New("gone")
	if _, err := evaluate(t, newest+functionFixture+`[{get_param: x}, {get_resource: box}]`, failing{err: gone}); !errors.Is(err, gone) {
		t.Errorf("the scope's error became %v", err)
	}
	_, err := evaluate(t, newest+functionFixture+`{list_join: [",", [{get_file: x}, {str_split: [1, a]}]]}`, Unbuilt{})
	want := "t.yaml:12:32: outputs.o.value.list_join[1][0].get_file: the file \"x\" was not sent with the template\n" +
		"t.yaml:12:47: outputs.o.value.list_join[1][1].str_split: the delimiter must be a string that is not empty"
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func runaways() map[string]string {
	list := "[" + strings.Repeat("a,", 200) + "]"
	grow, join := "a", "a"
	for range 40 {
		grow = "{str_replace: {template: " + grow + ", params: {a: aaaaaaaa}}}"
		join = "{list_join: [" + join + ", " + list + "]}"
	}
	var keys strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&keys, "k%d: x,", i)
	}
	return map[string]string{
		"repeat":      fmt.Sprintf("{repeat: {for_each: {A: %s, B: %[1]s, C: %[1]s, D: %[1]s}, template: {A: [B]}}}", list),
		"str_replace": grow,
		"list_join":   join,
		"search":      "{str_replace: {template: " + strings.Repeat("a", 1<<19) + ", params: {" + keys.String() + "}}}",
	}
}

func TestRunawaysAreRefusedEvenInOutputs(t *testing.T) {
	for name, expression := range runaways() {
		s, problems := validate(newest+functionFixture+expression, Inputs{AllowMissing: true})
		wantError(t, name, problems.Err(), "the limit is 32 MiB")
		_, problems = s.Check(s.Output("o").Value, Unbuilt{})
		wantError(t, name+" again", problems.Err(), "the limit is 32 MiB")
	}
}

func TestOnlyAFewRunawayYAQLOutputsAreAccepted(t *testing.T) {
	text := newest + "outputs:\n  o0: &o {value: {yaql: {expression: sequence()}}}\n"
	if _, problems := validate(text, Inputs{}); len(problems) != 1 || !problems[0].Warning {
		t.Errorf("one gave %v", problems)
	}
	for i := range 1000 {
		text += fmt.Sprintf("  p%d: *o\n", i)
	}
	_, problems := validate(text, Inputs{})
	wantError(t, "many", problems.Err(), "too much work")
}

func TestCostlyYAQLIsBoundedOverTheWholeTemplate(t *testing.T) {
	t.Parallel()
	const costly = `{yaql: {expression: "let(text => 'a' * 100000) -> range(200).select($text.startsWith($text)).toList().len() > 0"}}`
	for _, output := range []string{"{value: " + costly + "}", "{value: 1, condition: " + costly + "}"} {
		text := newest + "outputs:\n  first: " + output + "\n"
		mustBind(t, text, Inputs{})
		for i := range 50 {
			text += fmt.Sprintf("  o%d: %s\n", i, output)
		}
		_, problems := validate(text, Inputs{})
		wantError(t, output, problems.Err(), "the limit is")
	}
}
