package template

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/value"
)

func largeTemplate(size int) string {
	var text strings.Builder
	text.WriteString(newest + "parameters:\n  flavor: {type: string, default: small}\nresources:\n")
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, `  port%d:
    type: OS::Neutron::Port
    properties:
      network: private
      fixed_ips:
        - subnet: private-subnet
  server%[1]d:
    type: OS::Nova::Server
    properties:
      flavor: {get_param: flavor}
      networks:
        - port: {get_resource: port%[1]d}
      user_data:
        str_replace:
          template: echo ADDRESS
          params:
            ADDRESS: {get_attr: [port%[1]d, fixed_ips, 0, ip_address]}
`, i)
	}
	return text.String()
}

func BenchmarkValidate(b *testing.B) {
	for _, mebibytes := range []int{1, 10} {
		for _, syntax := range []string{"YAML", "JSON"} {
			b.Run(fmt.Sprintf("%s/%dMiB", syntax, mebibytes), func(b *testing.B) {
				text := largeTemplate(mebibytes << 20)
				if syntax == "JSON" { // which is about a quarter shorter
					text = string(value.JSON(yamlValue(b, largeTemplate(mebibytes<<20*4/3))))
				}
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					mustBind(b, text, Inputs{})
				}
			})
		}
	}
}

// BenchmarkBindMember is the work for each member of a group.
func BenchmarkBindMember(b *testing.B) {
	parsed, _ := Parse("member.yaml", largeTemplate(200))
	in := Inputs{Parameters: value.MapOf("flavor", "large")}
	b.ReportAllocs()
	for b.Loop() {
		_, _ = Bind(parsed, in)
	}
}

func BenchmarkRunaway(b *testing.B) {
	for name, expression := range runaways() {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = validate(newest+functionFixture+expression, Inputs{})
			}
		})
	}
}

func FuzzTemplate(f *testing.F) {
	for _, use := range eachUse {
		f.Add(newest+functionFixture+use, "")
	}
	f.Add(cfnFixture+`!Sub ["${Box.ip} ${X}", {X: !If [Other, !Select [0, !GetAZs ""], !FindInMap [Sizes, small, disk]]}]`, "parameters: {Word: [a]}")
	f.Add(`{"heat_template_version": "pike", "resources": {"a": {"type": "A", "depends_on": ["a"], "external_id": "\u00e9", "condition": {"and": [true, "c"]}}}}`,
		"resource_registry: {A*: B*, B: b.yaml, resources: {'*': {hooks: [pre-create], b: {}}}}")
	f.Add(newest+"parameters: {a: &a {type: number, constraints: [modulo: {step: 2, offset: 1}, range: {min: 0}]}, b: {<<: *a}}\nparameter_groups: [parameters: [a]]",
		"{parameters: {a: 0x1}, parameter_merge_strategies: {default: deep_merge}}")
	f.Fuzz(func(t *testing.T, text, environment string) {
		parsed, problems := Parse("t", text)
		if parsed == nil {
			if problems.Err() == nil {
				t.Fatal("refused with no reason")
			}
			return
		}
		env, _ := RequestEnvironment(parsed, "", nil, []string{"e", "e"}, map[string]string{"e": environment})
		s, _ := validate(text, Inputs{Env: env})
		scope := built{parsed.Document()}
		for _, d := range s.Resources {
			_, _ = s.Eval(d.Properties, scope)
			env.Child(d.Name, d.Type).Hooks(d.Name)
			s.AttributeRefs(d.Name)
			for _, name := range d.DependsOn {
				if s.Resource(name) == nil {
					t.Fatalf("%s depends on %s, which is not in the stack", d.Name, name)
				}
			}
		}
		for _, output := range s.Outputs {
			_, _ = s.Eval(output.Value, scope)
		}
		s.ShownParameters()
		s.DescribeParameters()
		_ = parsed.UnusedParameters()
		parsed.FileRefs()
	})
}
