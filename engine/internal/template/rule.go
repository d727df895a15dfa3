package template

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/constraint"
	"github.com/kiln-project/kiln/engine/internal/template/tree"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// rule is a constraint of a parameter.
type rule struct {
	constraint.Constraint
	// shown is what the validate route adds to the parameter for this rule.
	shown           *value.Map
	custom, pattern bool
}

// admitsAsGiven reports whether a value passes before it is converted, which is when Heat checks it.
func (r rule) admitsAsGiven(t ParameterType, given any) bool {
	if r.custom || r.pattern {
		return false
	}
	switch plain := value.Reveal(given).(type) {
	case bool:
		n, _ := toNumber(plain)
		return t == Number && r.Check(n) == nil
	case []any, *value.Map:
		return t == String && r.Check(plain) == nil
	}
	return false
}

// toNumber counts a boolean as a number, as Python does.
func toNumber(v any) (any, bool) {
	switch v {
	case true:
		return int64(1), true
	case false:
		return int64(0), true
	}
	return value.ToNumber(v)
}

// ruleKind is one of the keys that a HOT constraint can have.
type ruleKind struct {
	name string
	in   formats
	// keys are those of its argument, if that is a map.
	keys  []string
	suits []ParameterType
	read  func(args any, t ParameterType) (rule, error)
}

// ruleKinds is in Heat's order: of several in one constraint, only the first counts.
var ruleKinds = []ruleKind{
	{"range", everywhere, []string{"min", "max"}, []ParameterType{Number}, readRange},
	{"length", everywhere, []string{"min", "max"}, []ParameterType{String, List, JSON}, readLength},
	{"modulo", since(ocata), []string{"step", "offset"}, []ParameterType{Number}, readModulo},
	{"allowed_values", everywhere, nil, []ParameterType{String, Number, Boolean, List}, readAllowedValues},
	{"allowed_pattern", everywhere, nil, []ParameterType{String}, readPattern},
	{"custom_constraint", everywhere, nil, []ParameterType{String, Number, Boolean, List, JSON}, readCustom},
}

func (p *parser) readRules(parameter *Parameter, n tree.Node) {
	if !p.IsHOT() {
		p.readCFNRules(parameter, n)
		return
	}
	constraints, where := p.field(n, parameter.where, parameterKeys, "constraints")
	if constraints.Value != nil && constraints.List() == nil {
		p.wrongType(kindSchema, constraints, where, "a list")
	}
	for i, item := range constraints.Items() {
		p.readRule(parameter, item, where.at(i))
	}
}

func (p *parser) readRule(parameter *Parameter, n tree.Node, where *trail) {
	if n.Map() == nil {
		p.wrongType(kindSchema, n, where, "a map")
		return
	}
	before, found := p.errors, ""
	allowed := []string{"description"}
	for _, kind := range ruleKinds {
		allowed = append(allowed, kind.name)
		switch args := n.Get(kind.name); {
		case !args.Present():
		case found != "":
			p.warn(args.KeyPos(), where, "%s is ignored beside %s; give it a list item of its own", kind.name, found)
		case !kind.in.has(p.format):
			p.fail(kindSchema, args.KeyPos(), where, "%s needs %s %s or later", kind.name, hotHeader, kind.in.firstHOT())
		default:
			found = kind.name
			if kind.keys != nil {
				p.onlyKeys(kindSchema, true, args, where.to(kind.name), kind.keys)
			}
			p.addRule(parameter, kind, args.Value, n.Get("description").Value, args, where.to(kind.name))
		}
	}
	p.onlyKeys(kindSchema, true, n, where, allowed)
	if found == "" && p.errors == before {
		p.fail(kindSchema, n.Pos(), where, "the item has no constraint in it")
	}
}

// readCFNRules reads CloudFormation's flat keys as the HOT constraints that they equal.
func (p *parser) readCFNRules(parameter *Parameter, n tree.Node) {
	spelt := map[string][]string{
		"range": {"MinValue", "MaxValue"}, "length": {"MinLength", "MaxLength"},
		"allowed_values": {"AllowedValues"}, "allowed_pattern": {"AllowedPattern"},
	}
	for _, kind := range ruleKinds {
		keys := spelt[kind.name]
		first := slices.IndexFunc(keys, n.Map().Has)
		if first < 0 {
			continue
		}
		args := n.Get(keys[0]).Value
		if len(keys) == 2 {
			args = value.MapOf("min", args, "max", n.Get(keys[1]).Value)
		}
		p.addRule(parameter, kind, args, n.Get("ConstraintDescription").Value, n.Get(keys[first]), parameter.where.to(keys[first]))
	}
}

func (p *parser) addRule(parameter *Parameter, kind ruleKind, args, description any, at tree.Node, where *trail) {
	if !slices.Contains(kind.suits, parameter.Type) {
		p.fail(kindSchema, at.KeyPos(), where, "does not apply to a parameter of type %s", parameter.Type)
		return
	}
	r, err := kind.read(args, parameter.Type)
	if err != nil {
		p.fail(kindSchema, at.Pos(), where, "%v", err)
		return
	}
	r.Description = textOr(description, "")
	parameter.rules = append(parameter.rules, r)
	parameter.Constraints = append(parameter.Constraints, r.Constraint)
}

// readBounds returns min and max, each nil if absent, and as validation shows them.
func readBounds(args any, minName, maxName string) (least, most any, shown *value.Map, err error) {
	shown = value.NewMap(2)
	for _, end := range [][2]string{{"min", minName}, {"max", maxName}} {
		given := asMap(args).Get(end[0])
		if given == nil {
			continue
		}
		n, ok := toNumber(given)
		if !ok {
			return nil, nil, nil, fmt.Errorf("%s must be a number, not %s", end[0], value.Quote(given))
		}
		shown.Set(end[1], n)
	}
	if shown.Len() == 0 {
		return nil, nil, nil, errors.New("needs a min, a max or both")
	}
	return shown.Get(minName), shown.Get(maxName), shown, nil
}

func readRange(args any, _ ParameterType) (rule, error) {
	least, most, shown, err := readBounds(args, "MinValue", "MaxValue")
	low, high := math.Inf(-1), math.Inf(1)
	if least != nil {
		low = value.Float(least)
	}
	if most != nil {
		high = value.Float(most)
	}
	return rule{Constraint: constraint.Range(low, high), shown: shown}, err
}

func readLength(args any, _ ParameterType) (rule, error) {
	least, most, shown, err := readBounds(args, "MinLength", "MaxLength")
	low, hasLow := least.(int64)
	high, hasHigh := most.(int64)
	switch {
	case err != nil:
		return rule{}, err
	case least != nil && !hasLow, most != nil && !hasHigh:
		return rule{}, errors.New("a length must be a whole number")
	case !hasHigh:
		return rule{Constraint: constraint.MinLength(int(low)), shown: shown}, nil
	case !hasLow:
		return rule{Constraint: constraint.MaxLength(int(high)), shown: shown}, nil
	}
	return rule{Constraint: constraint.Length(int(low), int(high)), shown: shown}, nil
}

func readModulo(args any, _ ParameterType) (rule, error) {
	var ends [2]int64
	for i, key := range []string{"step", "offset"} {
		n, ok := toNumber(asMap(args).Get(key))
		if ends[i] = int64(value.Float(n)); !ok || float64(ends[i]) != value.Float(n) {
			return rule{}, errors.New("needs a step and an offset, both whole numbers")
		}
	}
	step, offset := ends[0], ends[1]
	switch {
	case step == 0:
		return rule{}, errors.New("the step cannot be 0")
	case offset/step != 0:
		return rule{}, errors.New("the offset must be nearer to 0 than the step")
	case offset != 0 && (offset < 0) != (step < 0):
		return rule{}, errors.New("the step and the offset must have the same sign")
	}
	return rule{Constraint: constraint.Modulo(step, offset), shown: value.MapOf("Step", step, "Offset", offset)}, nil
}

func readAllowedValues(args any, t ParameterType) (rule, error) {
	given, ok := args.([]any)
	if !ok {
		return rule{}, fmt.Errorf("must be a list, not %s", value.Kind(args))
	}
	allowed := slices.Clone(given)
	for i, item := range given {
		if coerced, err := t.Coerce(item); err == nil && t != List {
			allowed[i] = coerced
		}
	}
	return rule{Constraint: constraint.OneOf(allowed...), shown: value.MapOf("AllowedValues", given)}, nil
}

func readPattern(args any, _ ParameterType) (rule, error) {
	source, ok := args.(string)
	if !ok {
		return rule{}, fmt.Errorf("must be a string, not %s", value.Kind(args))
	}
	c := constraint.Pattern(source)
	return rule{Constraint: c, shown: value.MapOf("AllowedPattern", source), pattern: true}, c.Err()
}

// readCustom accepts any name: Heat looks it up only when there is a value to check.
func readCustom(args any, _ ParameterType) (rule, error) {
	return rule{Constraint: constraint.Custom(Text(args)), shown: value.MapOf("CustomConstraint", args), custom: true}, nil
}
