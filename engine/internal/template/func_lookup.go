package template

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/value"
	"github.com/kiln-project/kiln/engine/internal/yaql"
)

// nearest suggests a name, unless that would hint at a secret.
func (e *evaluator) nearest(name string, candidates []string) string {
	if e.hidden || e.suggestions.Add(1) > mostSuggestions {
		return ""
	}
	return diag.Nearest(name, candidates)
}

func applyGetParam(e *evaluator, c *call, args any) (any, error) {
	path, isList := args.([]any)
	if !isList {
		path = []any{args}
	} else if len(path) == 0 {
		return nil, c.usage()
	}
	name, ok := path[0].(string)
	if !ok {
		return nil, mustBe("a parameter's name", "a string", path[0])
	}
	v, declared := e.parameter(name)
	if !declared {
		return nil, e.undeclared(c, name)
	}
	if v, found := follow(v, path[1:], true); found {
		return v, nil
	}
	return "", nil // Heat's answer for a dead end, where get_attr gives null
}

// undeclared uses Heat's sentences, which its acceptance suite matches whole.
func (e *evaluator) undeclared(c *call, name string) error {
	shown := value.Clip(name, 200)
	if e.hidden {
		shown = value.Masked
	}
	d := diag.Diagnostic{
		Message:    fmt.Sprintf("The Parameter (%s) was not provided.", shown),
		Suggestion: e.nearest(name, e.Template.parameterNames()),
	}
	if c.area == inProperties {
		property := c.where.steps()[3]
		d.Headline = fmt.Sprintf("Property error: : %s: : %s", property, d.Message)
	} else if c.area != inOutput {
		d.Kind = kindMissing
	}
	return d
}

// Select follows a get_attr path into v. A dead end gives nil.
func Select(v any, path []any) any {
	v, _ = follow(v, path, false)
	return v
}

// follow descends into maps, lists and, as Python does, strings.
func follow(v any, path []any, textIndexes bool) (any, bool) {
	if len(path) == 0 {
		return v, true
	}
	if secret, ok := v.(value.Secret); ok {
		part, found := follow(secret.Value, path, textIndexes)
		if !found {
			return nil, false
		}
		return value.Hide(part), true
	}
	step := value.Reveal(value.Of(path[0]))
	if isUnknown(v) || isUnknown(step) {
		return value.Unknown{}, true
	}
	key, isKey := step.(string)
	index, isIndex := wholeNumber(step)
	_, isFloat := step.(float64)
	isIndex = isIndex && !isFloat && (!isKey || textIndexes)
	var part any
	var found bool
	switch v := v.(type) {
	case *value.Map:
		part, found = v.Lookup(key)
		found = found && isKey
	case []any:
		part, found = itemAt(v, index)
		found = found && isIndex
	case string:
		r, inRange := itemAt([]rune(v), index)
		part, found = string(r), inRange && isIndex
	}
	if !found {
		return nil, false
	}
	return follow(part, path[1:], textIndexes)
}

// reference is what a call reads of a resource.
type reference struct {
	resource string
	// attribute is nil for the resource's own reference. Otherwise it holds the
	// attribute's name and a path, or nothing for all attributes.
	attribute []any
}

func resourceTarget(_ *Template, args any) (reference, bool) {
	return reference{resource: Text(args)}, !value.HasUnknown(args)
}

func attributeTarget(t *Template, args any) (reference, bool) {
	list := asList(args)
	if len(list) == 0 || value.HasUnknown(list[0]) {
		return reference{}, false
	}
	if len(list) > 1 && list[1] == nil && t.IsHOT() && t.format >= liberty { // a null name is none
		list = list[:1]
	}
	return reference{Text(list[0]), list[1:]}, true
}

func checkGetAttr(c compiler, use *call) error {
	if count := len(use.node.List()); count == 0 || count == 1 && c.format < liberty {
		return use.usage()
	}
	return nil
}

func applyReference(e *evaluator, c *call, args any) (any, error) {
	ref, known := c.function.target(e.Template, args)
	switch {
	case !known && !value.HasUnknown(args):
		return nil, c.usage()
	case !known, e.Template.hasBrokenResource(ref.resource):
		return nil, errNotYet
	case e.Resource(ref.resource) == nil:
		return nil, staticError{errors.New(e.absence(ref.resource, e.quote(ref.resource)))}
	case ref.attribute == nil:
		return fromScope(e.scope.Ref(ref.resource))
	case len(ref.attribute) == 0:
		return fromScope(e.scope.Attributes(ref.resource))
	case value.HasUnknown(ref.attribute):
		return nil, errNotYet
	case slices.ContainsFunc(ref.attribute, isCollection):
		return nil, errors.New("each step of an attribute's path must be a key or an index")
	}
	return fromScope(e.scope.Attribute(ref.resource, Text(ref.attribute[0]), ref.attribute[1:]))
}

func fromScope(v any, err error) (any, error) {
	if err != nil {
		return nil, scopeError{err}
	}
	return v, nil
}

func applyGetFile(e *evaluator, _ *call, args any) (any, error) {
	name, ok := args.(string)
	if !ok {
		return nil, mustBe("a file's name", "a string", args)
	}
	if content, sent := e.inputs.Files[name]; sent {
		return content, nil
	}
	return nil, fmt.Errorf("the file %s was not sent with the template", e.quote(name))
}

func checkFacade(_ compiler, c *call) error {
	for _, k := range resourceKeys {
		spelt := k.cfn
		if c.function.successor == "" {
			spelt = k.hot
		}
		if c.node.Value == spelt && slices.Contains([]string{"metadata", "deletion_policy", "update_policy"}, k.hot) {
			c.prepared = k.hot
			return nil
		}
	}
	return c.usage()
}

func applyFacade(e *evaluator, c *call, _ any) (any, error) {
	if e.inputs.Facade == nil {
		return nil, errors.New("this stack is not nested in another, so there is no resource to read")
	}
	part := c.prepared.(string)
	if v := e.inputs.Facade.Get(part); v != nil {
		return v, nil
	}
	if part == "deletion_policy" {
		return "Delete", nil
	}
	return &value.Map{}, nil
}

func checkYAQL(in compiler, c *call) error {
	keys := c.node.Map().Keys()
	if !c.node.Map().Has("expression") || slices.ContainsFunc(keys, func(key string) bool { return key != "expression" && key != "data" }) {
		return c.usage()
	}
	source := c.node.Get("expression")
	if text, literal := source.Value.(string); literal {
		parsed, err := yaql.Parse(text)
		if err != nil {
			return lateMistake{err}
		}
		c.prepared = parsed
	} else if v := value.Reveal(source.Value); value.Kind(v) != "a string" && !isUnknown(v) && !in.isCall(v) {
		return lateMistake{mustBe("the expression", "a string", v)}
	}
	return nil
}

func applyYAQL(e *evaluator, c *call, args any) (any, error) {
	v, err := e.runYAQL(c, asMap(args))
	switch {
	case err == nil || !e.hidden || errors.Is(err, errTooLarge):
		return v, err
	case errors.Is(err, yaql.ErrLimit):
		return nil, fmt.Errorf("the expression was stopped: %w", yaql.ErrLimit)
	}
	return nil, errors.New("the expression failed; the reason is withheld, because it could show a hidden value")
}

func (e *evaluator) runYAQL(c *call, args *value.Map) (any, error) {
	parsed, prepared := c.prepared.(*yaql.Expr)
	if !prepared {
		text, ok := args.Get("expression").(string)
		if !ok {
			return nil, mustBe("the expression", "a string", args.Get("expression"))
		}
		var err error
		if parsed, err = yaql.Parse(text); err != nil {
			return nil, err
		}
	}
	data, given := args.Lookup("data")
	if !given {
		data = &value.Map{}
	}
	root := value.NewMap(1)
	root.Set("data", data)
	v, steps, err := parsed.Eval(root)
	if errors.Is(err, yaql.ErrLimit) {
		return nil, err // Check charges for this one
	}
	return v, cmp.Or(e.spend(steps*stepCost), err)
}
