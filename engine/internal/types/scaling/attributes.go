package scaling

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/template"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// instancesOf returns the members in the template's order, without reading their definitions.
func instancesOf(ctx context.Context, r *resource.Instance) ([]*resource.Instance, error) {
	nested, err := r.Nested(ctx)
	if err != nil || nested == nil {
		return nil, err
	}
	return nested.Members(ctx)
}

// memberValue gives a member's attribute, named by the head of path, or its reference if path is empty.
func memberValue(ctx context.Context, m *resource.Instance, path []any) (any, error) {
	if len(path) == 0 {
		return m.Reference(ctx)
	}
	return m.Attribute(ctx, fmt.Sprint(path[0]), path[1:]...)
}

func listOf(ctx context.Context, members []*resource.Instance, path []any) ([]any, error) {
	list := make([]any, len(members))
	for i, m := range members {
		v, err := memberValue(ctx, m, path)
		if err != nil {
			return nil, fmt.Errorf("member %s: %w", m.Name, err)
		}
		list[i] = v
	}
	return list, nil
}

func mapOf(ctx context.Context, members []*resource.Instance, path []any) (*value.Map, error) {
	list, err := listOf(ctx, members, path)
	if err != nil {
		return nil, err
	}
	byName := value.NewMap(len(list))
	for i, v := range list {
		byName.Set(members[i].Name, v)
	}
	return byName, nil
}

// MemberAttributes returns an attribute of every member of a group, by member name.
func MemberAttributes(ctx context.Context, r *resource.Instance, attribute string, path ...any) (*value.Map, error) {
	members, err := instancesOf(ctx, r)
	if err != nil {
		return nil, err
	}
	return mapOf(ctx, members, append([]any{attribute}, path...))
}

// oneMember splits "resource.NAME" or "resource.NAME.ATTRIBUTE" into the member and the path within it.
func oneMember(attribute string, path []any) (name string, within []any, ok bool) {
	rest, ok := strings.CutPrefix(attribute, "resource.")
	if name, inner, dotted := strings.Cut(rest, "."); dotted {
		return name, append([]any{inner}, path...), ok
	}
	return rest, path, ok
}

// references answers refs and refs_map.
func references(ctx context.Context, members []*resource.Instance, attribute string, path []any) (any, error) {
	if attribute == "refs" {
		list, err := listOf(ctx, members, nil)
		return template.Select(list, path), err
	}
	byName, err := mapOf(ctx, members, nil)
	return template.Select(byName, path), err
}

func needsAttribute(attribute string) error {
	return fmt.Errorf("%w: %q must be followed by the name of one of the members' attributes", resource.ErrNoAttribute, attribute)
}

func noMember(name string) error {
	return fmt.Errorf("%w: the group has no member %q", resource.ErrNoAttribute, name)
}

// indexedAttribute answers for ResourceGroup and ResourceChain. Any name that
// is not the group's own is looked up in every member.
func indexedAttribute(ctx context.Context, r *resource.Instance, attribute string, path []any) (any, error) {
	members, err := instancesOf(ctx, r)
	if err != nil {
		return nil, err
	}
	if name, within, ok := oneMember(attribute, path); ok {
		i := slices.IndexFunc(members, func(m *resource.Instance) bool { return m.Name == name })
		if i < 0 {
			return nil, noMember(name)
		}
		return memberValue(ctx, members[i], within)
	}
	switch attribute {
	case "refs", "refs_map":
		return references(ctx, members, attribute, path)
	case "attributes":
		if len(path) == 0 {
			return nil, needsAttribute(attribute)
		}
		return mapOf(ctx, members, path)
	}
	return listOf(ctx, members, append([]any{attribute}, path...))
}

// outputs returns the nested stack's outputs. Kiln reads attributes from the
// members themselves; these are for clients that read the nested stack, and
// they let validation see which of the members' attributes the parent uses.
func (g group) outputs(r *resource.Instance, names []string) *value.Map {
	outputs := value.MapOf("refs_map", value.MapOf("value", mapExpression(names, nil)))
	if g.output == nil {
		return outputs
	}
	for _, use := range r.Stack.Definition.AttributeRefs(r.Name) {
		path := use.Path
		if i := slices.IndexFunc(path, func(step any) bool { return value.HasUnknown(step) || value.HasSecret(step) }); i >= 0 {
			path = path[:i]
		}
		if use.Name == "" || use.Name == "refs_map" {
			continue
		}
		if name, expression := g.output(names, use.Name, path); expression != nil {
			outputs.Set(name, value.MapOf("value", expression))
		}
	}
	return outputs
}

func indexedOutput(names []string, attribute string, path []any) (string, any) {
	whole := append([]any{attribute}, path...)
	if name, within, ok := oneMember(attribute, path); ok {
		if !slices.Contains(names, name) {
			return "", nil
		}
		return outputName(whole), memberExpression(name, within)
	}
	switch {
	case attribute == "refs":
		return attribute, listExpression(names, nil)
	case attribute == "attributes" && len(path) > 0:
		return outputName(whole), mapExpression(names, path)
	case attribute == "attributes" || attribute == "removed_rsrc_list":
		return "", nil
	}
	return outputName(whole), listExpression(names, whole)
}

func outputName(path []any) string {
	steps := make([]string, len(path))
	for i, step := range path {
		steps[i] = fmt.Sprint(step)
	}
	return strings.Join(steps, ", ")
}

func memberExpression(name string, path []any) *value.Map {
	if len(path) == 0 {
		return value.MapOf("get_resource", name)
	}
	return value.MapOf("get_attr", append([]any{name}, path...))
}

func listExpression(names []string, path []any) []any {
	list := make([]any, len(names))
	for i, name := range names {
		list[i] = memberExpression(name, path)
	}
	return list
}

func mapExpression(names []string, path []any) *value.Map {
	byName := value.NewMap(len(names))
	for _, name := range names {
		byName.Set(name, memberExpression(name, path))
	}
	return byName
}
