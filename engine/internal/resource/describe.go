package resource

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/template"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// Status returns s as /resource_types spells it.
func (s Support) Status() string { return cmp.Or(string(s), "SUPPORTED") }

// Names returns the names of the properties that are not hidden, in order.
func (s Schema) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool { return s[name].Support == Hidden })
}

// Describe returns the schema in the shape that /resource_types gives it.
func (s Schema) Describe() *value.Map {
	described := value.NewMap(len(s))
	for _, name := range s.Names() {
		described.Set(name, s[name].declared().describe())
	}
	return described
}

// declared returns p with what its provider template's parameter says of it.
func (p Property) declared() Property {
	if p.Parameter != nil {
		if p.Required = p.Parameter.Default == nil; !p.Secret {
			p.Default = p.Parameter.Default
		}
	}
	return p
}

func (p Property) describe() *value.Map {
	m := value.MapOf("type", string(p.Kind))
	if p.Refused != "" {
		m.Set("description", strings.TrimSpace(p.Description+" Not supported: "+p.Refused+"."))
	} else if p.Description != "" {
		m.Set("description", p.Description)
	}
	if p.Default != nil {
		m.Set("default", value.Of(p.Default))
	}
	if p.Fields != nil {
		m.Set("schema", p.Fields.Describe())
	} else if p.Items != nil {
		m.Set("schema", value.MapOf("*", p.Items.describe()))
	}
	m.Set("required", p.Required)
	if len(p.Constraints) > 0 {
		m.Set("constraints", p.describeConstraints())
	}
	m.Set("update_allowed", p.Updatable)
	m.Set("immutable", p.Immutable)
	return m
}

func (p Property) describeConstraints() []any {
	list := make([]any, len(p.Constraints))
	for i, rule := range p.Constraints {
		list[i] = rule.Describe()
	}
	return list
}

// Describe returns the attributes that are not hidden, and "show", in the shape
// that /resource_types gives them.
func (a Attributes) Describe() *value.Map {
	described := value.NewMap(len(a) + 1)
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if attribute := a[name]; attribute.Support != Hidden {
			m := value.MapOf("description", attribute.Description)
			if attribute.Kind != Any && attribute.Kind != "" {
				m.Set("type", string(attribute.Kind))
			}
			described.Set(name, m)
		}
	}
	if !described.Has("show") {
		described.Set("show", value.MapOf("description", "All that the cloud says of the object.", "type", string(Map)))
	}
	return described
}

// Wrapper returns a provider template around one resource of the type, under
// the given name: a parameter for each property, an output for each attribute.
func (t *Type) Wrapper(typeName string, hot bool) *value.Map {
	name := typeName[strings.LastIndex(typeName, ":")+1:]
	pick := func(inHOT, inCFN string) string {
		if hot {
			return inHOT
		}
		return inCFN
	}

	parameters, properties := &value.Map{}, &value.Map{}
	for _, key := range t.Properties.Names() {
		p := t.Properties[key].declared()
		if p.Refused != "" || p.RenamedTo != "" {
			continue
		}
		use := value.MapOf(pick("get_param", "Ref"), key)
		if hot {
			parameters.Set(key, p.hotParameter())
		} else {
			parameters.Set(key, p.cfnParameter())
			if p.Kind == List { // Heat's form, although a list parameter needs no splitting
				use = value.MapOf("Fn::Split", []any{",", use})
			}
		}
		properties.Set(key, use)
	}

	outputs := &value.Map{}
	for key, attribute := range t.Attributes.Describe().All() {
		outputs.Set(key, value.MapOf(
			pick("description", "Description"), PropsOf(attribute).String("description"),
			pick("value", "Value"), value.MapOf(pick("get_attr", "Fn::GetAtt"), []any{name, key}),
		))
	}
	outputs.Set(stackIDOutput, value.MapOf(pick("value", "Value"), value.MapOf(pick("get_resource", "Ref"), name)))

	return value.MapOf(
		pick("heat_template_version", "HeatTemplateFormatVersion"), pick("2016-10-14", "2012-12-12"),
		pick("description", "Description"), "A template around one "+typeName,
		pick("parameters", "Parameters"), parameters,
		pick("resources", "Resources"), value.MapOf(name, value.MapOf(pick("type", "Type"), typeName, pick("properties", "Properties"), properties)),
		pick("outputs", "Outputs"), outputs,
	)
}

// parameterTypes gives the type of parameter for a kind of property, in CloudFormation's spelling and in HOT's.
func (k Kind) parameterTypes() (cfn template.ParameterType, hot string) {
	switch k {
	case Integer, Number:
		return template.Number, "number"
	case Boolean:
		return template.Boolean, "boolean"
	case List:
		return template.List, "comma_delimited_list"
	case Map:
		return template.JSON, "json"
	}
	return template.String, "string"
}

func (p Property) hotParameter() *value.Map {
	_, kind := p.Kind.parameterTypes()
	m := value.MapOf("type", kind, "description", p.Description)
	if p.Default != nil {
		m.Set("default", value.Of(p.Default))
	}
	if p.Secret {
		m.Set("hidden", true)
	}
	if len(p.Constraints) > 0 {
		m.Set("constraints", p.describeConstraints())
	}
	return m
}

func (p Property) cfnParameter() *value.Map {
	kind, _ := p.Kind.parameterTypes()
	m := value.MapOf("Type", string(kind), "Description", p.Description)
	set := func(key string, v any) {
		if v != nil {
			m.Set(key, v)
		}
	}
	set("Default", value.Of(p.Default))
	if p.Secret {
		m.Set("NoEcho", true)
	}
	for _, rule := range p.Constraints {
		described := Props{rule.Describe()}
		set("MinValue", described.Map("range").Get("min"))
		set("MaxValue", described.Map("range").Get("max"))
		set("MinLength", described.Map("length").Get("min"))
		set("MaxLength", described.Map("length").Get("max"))
		set("AllowedValues", described.Get("allowed_values"))
		set("AllowedPattern", described.Get("allowed_pattern"))
	}
	if p.Kind == Boolean {
		m.Set("AllowedValues", []any{"True", "true", "False", "false"})
	}
	return m
}
