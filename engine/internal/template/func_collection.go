package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/value"
)

func checkRepeat(c compiler, use *call) error {
	args := use.node.Map()
	if !args.Has("template") || !args.Has("for_each") {
		return use.usage()
	}
	if asMap(args.Get("for_each")) == nil {
		return lateMistake{use.usage()}
	}
	if permutations, given := args.Lookup("permutations"); given && c.format >= pike {
		if _, ok := permutations.(bool); !ok {
			return mustBe("permutations", "true or false", permutations)
		}
	}
	return nil
}

// repeater holds the loops of a repeat, the outermost first.
type repeater struct {
	*evaluator
	placeholders []string
	lists        [][]any
	// current holds the index that each loop is at.
	current []int
}

func applyRepeat(e *evaluator, _ *call, args any) (any, error) {
	forEach := asMap(args).Get("for_each")
	if asMap(forEach).Len() == 0 {
		return nil, mustBe("for_each", "a map with a placeholder in it", forEach)
	}
	combine := e.Template.format < pike || asMap(args).Get("permutations") != false
	r := repeater{evaluator: e, placeholders: asMap(forEach).Keys(), current: make([]int, asMap(forEach).Len())}
	if err := r.readLists(asMap(forEach), combine); err != nil {
		return nil, err
	}
	results := []any{}
	for more := !slices.ContainsFunc(r.lists, func(list []any) bool { return len(list) == 0 }); more; more = r.advance(combine) {
		result, err := r.fill(asMap(args).Get("template"))
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}

func (r *repeater) readLists(forEach *value.Map, combine bool) error {
	length := -1
	for _, v := range forEach.All() {
		list, isList := v.([]any)
		if m := asMap(v); m != nil && combine && r.Template.format >= newton {
			list = asList(value.Of(m.Keys()))
		} else if !isList && v != nil {
			return mustBe("each value of for_each", "a list", v)
		}
		if !combine && v != nil {
			if length >= 0 && len(list) != length {
				return errors.New("without permutations, the lists of for_each must be equally long")
			}
			length = len(list)
		}
		r.lists = append(r.lists, list)
	}
	return nil
}

// advance moves to the next combination or, without permutations, moves all loops in step.
func (r *repeater) advance(combine bool) bool {
	for i := range slices.Backward(r.current) {
		r.current[i]++
		if !combine {
			continue
		}
		if r.current[i] < len(r.lists[i]) {
			return true
		}
		r.current[i] = 0
	}
	return !combine && r.current[0] < len(r.lists[0])
}

func (r *repeater) fill(template any) (any, error) {
	if err := r.spend(valueCost + len(r.lists)); err != nil {
		return nil, err
	}
	switch template := template.(type) {
	case string:
		text, err := r.substitute(template)
		if errors.Is(err, errNotYet) {
			return value.Unknown{}, nil
		}
		return text, err
	case []any:
		list := make([]any, len(template))
		for i, item := range template {
			var err error
			if list[i], err = r.fill(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	case *value.Map:
		m := value.NewMap(template.Len())
		for key, item := range template.All() {
			filledKey, err := r.substitute(key)
			if err == nil {
				item, err = r.fill(item)
			}
			if err != nil {
				return nil, err
			}
			m.Set(filledKey, item)
		}
		return m, r.spend(valueCost * template.Len())
	}
	return template, nil
}

// substitute replaces one placeholder after another, so unlike str_replace it does look inside what it has put in.
func (r *repeater) substitute(text string) (string, error) {
	for i, placeholder := range r.placeholders {
		item := r.lists[i][r.current[i]]
		replacement, isText := item.(string)
		count := strings.Count(text, placeholder)
		if !isText && (count > 0 || !isUnknown(item)) {
			return "", mustBe("each item of for_each", "a string", item)
		}
		cost := len(text) / searchedPerByte
		if count > 0 {
			cost = len(text) + count*len(replacement)
		}
		if err := r.spend(cost); err != nil {
			return "", err
		}
		text = strings.ReplaceAll(text, placeholder, replacement)
	}
	return text, nil
}

func applyMerge(_ *evaluator, c *call, args any) (any, error) {
	list, err := c.items(args, 0, many)
	if err != nil {
		return nil, err
	}
	merged := &value.Map{}
	for _, item := range list {
		if item != nil && asMap(item) == nil {
			return nil, mustBe("each item to merge", "a map", item)
		}
		for key, v := range asMap(item).All() {
			merged.Set(key, v)
		}
	}
	return merged, nil
}

func applyMapReplace(e *evaluator, c *call, args any) (any, error) {
	pair, err := c.items(args, 2, 2)
	if err != nil {
		return nil, err
	}
	input, options := asMap(pair[0]), asMap(pair[1])
	for _, v := range []any{pair[0], pair[1], options.Get("keys"), options.Get("values")} {
		if v != nil && asMap(v) == nil {
			return nil, c.usage()
		}
	}
	if slices.ContainsFunc(options.Keys(), func(key string) bool { return key != "keys" && key != "values" }) {
		return nil, c.usage()
	}
	keys, values := asMap(options.Get("keys")), asMap(options.Get("values"))
	result := value.NewMap(input.Len())
	for key, v := range input.All() {
		if renamed := keys.Get(key); renamed != nil && renamed != key {
			if isCollection(renamed) {
				return nil, mustBe("a new key", "a string", renamed)
			}
			if key = keyText(renamed); input.Has(key) || result.Has(key) {
				return nil, fmt.Errorf("the new key %s collides with one that the map has", e.quote(key))
			}
		}
		if text, isText := v.(string); isText && values.Has(text) {
			v = values.Get(text)
		}
		result.Set(key, v)
	}
	return result, nil
}

func applyConcat(_ *evaluator, c *call, args any) (any, error) {
	lists, err := c.items(args, 0, many)
	if err != nil {
		return nil, err
	}
	all := []any{}
	for _, item := range lists {
		list, isList := item.([]any)
		if !isList && item != nil {
			return nil, mustBe("each item to concatenate", "a list", item)
		}
		all = append(all, list...)
	}
	return all, nil
}

func applyConcatUnique(e *evaluator, c *call, args any) (any, error) {
	all, err := applyConcat(e, c, args)
	seen := map[string]bool{}
	return slices.DeleteFunc(asList(all), func(item any) bool {
		id := identity(item)
		repeated := seen[id]
		seen[id] = true
		return repeated
	}), err
}

func applyFilter(_ *evaluator, c *call, args any) (any, error) {
	pair, err := c.items(args, 2, 2)
	if err != nil {
		return nil, err
	}
	unwanted, from := pair[0], pair[1]
	switch {
	case !Truthy(from):
		return from, nil
	case asList(from) == nil:
		return nil, mustBe("what is filtered", "a list", from)
	case Truthy(unwanted) && asList(unwanted) == nil:
		return nil, mustBe("the values to remove", "a list", unwanted)
	}
	remove := map[string]bool{}
	for _, item := range asList(unwanted) {
		remove[identity(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(asList(from)), func(item any) bool { return remove[identity(item)] }), nil
}

func applyContains(_ *evaluator, c *call, args any) (any, error) {
	pair, err := c.items(args, 2, 2)
	if err != nil {
		return nil, err
	}
	switch within := pair[1].(type) {
	case []any:
		wanted := identity(pair[0])
		return slices.ContainsFunc(within, func(item any) bool { return identity(item) == wanted }), nil
	case string:
		part, ok := pair[0].(string)
		if !ok {
			return nil, mustBe("what is looked for in a string", "a string", pair[0])
		}
		return strings.Contains(within, part), nil
	}
	return nil, mustBe("what is searched", "a list or a string", pair[1])
}
