package neutron

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/types/rest"
	"github.com/kiln-project/kiln/engine/internal/value"
	"github.com/kiln-project/kiln/internal/cloud"
)

// attemptedKey, in a group's Data, lists the keys of the rules that an unfinished change may have added.
const attemptedKey = "attempted_rules"

// SecurityGroup returns the type OS::Neutron::SecurityGroup.
func SecurityGroup() *resource.Type {
	return (&rest.Object{
		Service: cloud.Network, Label: "security group", Path: "security-groups", One: "security_group", Many: "security_groups",
		Named: true, Marker: "description", Blockers: PortsWith("security_groups", ""),
		Fields: rest.Fields{"rules": {Local: true, Apply: applyRules, Observe: observeRules}},
		Present: func(_ *resource.Instance, doc resource.Props, attributes *value.Map) {
			rules := []any{}
			for _, rule := range doc.Maps("security_group_rules") {
				rules = append(rules, rest.Unmarked(rule, "description").Values)
			}
			shown := doc.Values.Clone()
			shown.Set("security_group_rules", rules)
			attributes.Set("show", shown)
		},
	}).Type(resource.Type{
		Name:        typePrefix + "SecurityGroup",
		Description: "A set of rules for the traffic that ports let through.",
		Properties: resource.Schema{
			"name":        nameProperty(),
			"description": {Kind: resource.String, Updatable: true, Description: "What it is for."},
			"rules": {
				Kind: resource.List, Updatable: true, Default: []any{},
				Description: "What it allows. With no egress rule among them, all outgoing traffic is allowed.",
				Items: &resource.Property{Kind: resource.Map, Fields: rest.Join(ruleSchema(), resource.Schema{
					"protocol": {Kind: resource.String, Description: "The IP protocol, by name or number; any if left out."},
					"remote_mode": {
						Kind: resource.String, Default: "remote_ip_prefix", Constraints: rest.OneOf("remote_ip_prefix", "remote_group_id"),
						Description: "Which of the two keys gives the other end.",
					},
					"remote_group_id": {Kind: resource.String, Constraints: rest.Is("neutron.security_group"), Description: "The group whose ports are at the other end; this one if left out."},
				})},
			},
		},
		Validate: validateGroup,
		Before:   beforeNamers("security_groups", "SecurityGroups"),
	})
}

func validateGroup(r *resource.Instance) error {
	var problems []error
	if r.Props.String("name") == "default" {
		problems = append(problems, resource.Invalid("name", `the name "default" is reserved for the project's own group`))
	}
	// Heat ignores these without a word, which can open a rule to the whole world.
	for i, rule := range r.Props.Maps("rules") {
		for _, key := range []string{"remote_group_id", "remote_ip_prefix"} {
			if mode := rule.String("remote_mode"); mode != "" && mode != key && rest.Filled(rule, key) {
				problems = append(problems, &resource.Problem{
					Path: []any{"rules", i, key}, Warning: true,
					Message: fmt.Sprintf("%s has no effect while remote_mode is %s", key, mode), Suggestion: "add remote_mode: " + key,
				})
			}
		}
	}
	return errors.Join(problems...)
}

// ruleSet holds rules in Neutron's form, by ruleKey.
type ruleSet map[string]resource.Props

// openEgress returns the rules that Neutron gives a new group.
func openEgress(r *resource.Instance) ruleSet {
	rules := ruleSet{}
	for _, ethertype := range []string{"IPv4", "IPv6"} {
		rule := resource.Props{Values: value.MapOf("security_group_id", r.ID, "direction", "egress", "ethertype", ethertype)}
		rules[ruleKey(rule)] = rule
	}
	return rules
}

// wantedRules returns all the rules that the properties p ask for. It leaves
// out those whose remote group cannot be found, and reports that.
func wantedRules(ctx context.Context, r *resource.Instance, p resource.Props) (rules ruleSet, err error) {
	listed := p.Maps("rules")
	rules = ruleSet{}
	if !slices.ContainsFunc(listed, func(rule resource.Props) bool { return rule.String("direction") == "egress" }) {
		rules = openEgress(r)
	}
	for _, rule := range listed {
		switch wire, problem := wireRule(ctx, r, rule); {
		case problem == nil:
			rules[ruleKey(wire)] = wire
		case cloud.IsNotFound(problem):
			err = problem
		default:
			return nil, problem
		}
	}
	return rules, err
}

// applyRules changes only the rules that differ, additions first, so that
// allowed traffic never stops. Rules that the list never had are left alone.
func applyRules(ctx context.Context, r *resource.Instance, doc resource.Props) error {
	wanted, err := wantedRules(ctx, r, r.Props)
	if err != nil {
		return err
	}
	before, err := wantedRules(ctx, r, r.Old)
	if cloud.IgnoreNotFound(err) != nil {
		return err
	}
	attempted := r.Data.Strings(attemptedKey)
	missing, kept := maps.Clone(wanted), []any{}
	var stale []string
	for _, rule := range doc.Maps("security_group_rules") {
		key := ruleKey(rule)
		_, isWanted := wanted[key]
		_, wasWanted := before[key]
		if delete(missing, key); !isWanted && (wasWanted || slices.Contains(attempted, key)) {
			stale = append(stale, rule.String("id"))
		} else {
			kept = append(kept, rule.Values)
		}
	}
	if len(missing) > 0 {
		keys := slices.Sorted(maps.Keys(missing))
		r.Data.Set(attemptedKey, append(attempted, keys...))
		batch, made := make([]any, len(keys)), resource.Props{Values: value.NewMap(1)}
		for i, key := range keys {
			batch[i] = missing[key].Values
		}
		if err := r.Cloud().Do(ctx, cloud.Network, http.MethodPost, "security-group-rules", value.MapOf("security_group_rules", batch), made.Values); err != nil {
			if r.Resumed && cloud.IsConflict(err) && !r.Progress.Bool("reread") {
				r.Progress.Set("reread", true)
				return rest.ErrAgain // the interrupted call has landed since doc was read
			}
			return err
		}
		kept = append(kept, made.List("security_group_rules")...)
	}
	for _, id := range stale {
		if err := call(ctx, r, http.MethodDelete, rest.At("security-group-rules", id), nil); cloud.IgnoreNotFound(err) != nil {
			return err
		}
	}
	r.Data.Delete(attemptedKey)
	doc.Values.Set("security_group_rules", kept)
	return nil
}

// observeRules counts as drift each listed rule that is missing, and each
// further rule that is no SecurityGroupRule resource.
func observeRules(ctx context.Context, r *resource.Instance, doc resource.Props) (any, error) {
	wanted, err := wantedRules(ctx, r, r.Props)
	if cloud.IgnoreNotFound(err) != nil {
		return nil, err
	}
	held, actual := ruleSet{}, []any{}
	var strangers []any
	for _, rule := range doc.Maps("security_group_rules") {
		if _, listed := wanted[ruleKey(rule)]; listed {
			held[ruleKey(rule)] = rule
		} else if _, err := r.Sibling(ctx, rule.String("id")); err != nil && !rest.IsMarker(rule.String("description")) {
			strangers = append(strangers, listedForm(rule))
		}
	}
	if err == nil && len(held) == len(wanted) && len(strangers) == 0 {
		return r.Props.Get("rules"), nil
	}
	for _, rule := range r.Props.Maps("rules") {
		wire, err := wireRule(ctx, r, rule)
		if cloud.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if _, present := held[ruleKey(wire)]; present && err == nil {
			actual = append(actual, rule.Values)
		}
	}
	// What is left of the implicit egress rules is spelt out once they are incomplete.
	open := openEgress(r)
	maps.DeleteFunc(open, func(key string, _ resource.Props) bool { return held[key].Values == nil })
	if len(open) == 1 && !slices.ContainsFunc(r.Props.Maps("rules"), func(rule resource.Props) bool { return rule.String("direction") == "egress" }) {
		for _, rule := range open {
			actual = append(actual, listedForm(rule))
		}
	}
	return append(actual, strangers...), nil
}

// listedForm is the converse of wireRule.
func listedForm(rule resource.Props) *value.Map {
	m := pick(rule, "direction", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_ip_prefix", "remote_group_id")
	if m.Set("remote_mode", "remote_ip_prefix"); m.Has("remote_group_id") {
		m.Set("remote_mode", "remote_group_id")
	}
	return m
}
