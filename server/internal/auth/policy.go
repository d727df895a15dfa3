package auth

import (
	"fmt"

	"github.com/kiln-project/kiln/internal/identity"
)

// An Action is something that a caller asks for, named as in Heat's policy.
type Action string

// Actions of Kiln's own routes, for which Heat has no name.
const (
	Read  Action = "kiln:read"  // shows something, and changes nothing
	Write Action = "kiln:write" // changes something, or tries a change out
	// PutMetrics sends samples to alarms, as guests do.
	PutMetrics Action = "kiln:put_metrics"
)

// A level is the least that a caller must be.
type level int

const (
	guest  level = iota + 1 // a stack user, as far as their grant goes
	reader                  // of the project
	member                  // of the project
	admin
	system // an admin whose token is scoped to the whole deployment
)

var policy = map[Action]level{
	Read:       reader,
	Write:      member,
	PutMetrics: guest,

	"actions:action":                  member,
	"actions:cancel_update":           member,
	"actions:cancel_without_rollback": member,
	"actions:check":                   reader,
	"actions:resume":                  member,
	"actions:snapshot":                member,
	"actions:suspend":                 member,

	"build_info:build_info": reader,
	"service:index":         admin,

	"events:index": reader,
	"events:show":  reader,

	"resource:index":          reader,
	"resource:mark_unhealthy": member,
	"resource:metadata":       guest,
	"resource:show":           reader,
	"resource:signal":         guest,

	"software_configs:create":       reader,
	"software_configs:delete":       member,
	"software_configs:global_index": system,
	"software_configs:index":        reader,
	"software_configs:show":         reader,

	"software_deployments:create":   member,
	"software_deployments:delete":   member,
	"software_deployments:index":    reader,
	"software_deployments:metadata": guest,
	"software_deployments:show":     reader,
	"software_deployments:update":   member,

	"stacks:abandon":                 member,
	"stacks:create":                  member,
	"stacks:delete":                  member,
	"stacks:delete_snapshot":         member,
	"stacks:detail":                  reader,
	"stacks:environment":             reader,
	"stacks:export":                  member,
	"stacks:files":                   reader,
	"stacks:generate_template":       member,
	"stacks:global_index":            system,
	"stacks:index":                   reader,
	"stacks:list_outputs":            reader,
	"stacks:list_resource_types":     reader,
	"stacks:list_snapshots":          reader,
	"stacks:list_template_functions": reader,
	"stacks:list_template_versions":  reader,
	"stacks:lookup":                  guest,
	"stacks:preview":                 reader,
	"stacks:preview_update":          member,
	"stacks:preview_update_patch":    member,
	"stacks:resource_schema":         reader,
	"stacks:restore_snapshot":        member,
	"stacks:show":                    reader,
	"stacks:show_output":             reader,
	"stacks:show_snapshot":           reader,
	"stacks:snapshot":                member,
	"stacks:template":                reader,
	"stacks:update":                  member,
	"stacks:update_patch":            member,
	"stacks:validate_template":       member,

	"cloudformation:CancelUpdateStack":      member,
	"cloudformation:CreateStack":            member,
	"cloudformation:DeleteStack":            member,
	"cloudformation:DescribeStackEvents":    reader,
	"cloudformation:DescribeStackResource":  guest,
	"cloudformation:DescribeStackResources": reader,
	"cloudformation:DescribeStacks":         reader,
	"cloudformation:EstimateTemplateCost":   reader,
	"cloudformation:GetTemplate":            reader,
	"cloudformation:ListStackResources":     reader,
	"cloudformation:ListStacks":             reader,
	"cloudformation:UpdateStack":            member,
	"cloudformation:ValidateTemplate":       reader,
}

// Known reports whether the policy has a rule for a. Nobody may do what it has none for.
func (a Action) Known() bool { return policy[a] != 0 }

// Authorize checks that the caller's roles allow an action. A stack user who
// passes has a Grant, and the handler must hold them to it.
func Authorize(caller identity.Caller, action Action) error {
	if need := policy[action]; need == 0 || levelOf(caller) < need {
		return &Error{Reason: Forbidden, Message: fmt.Sprintf("You are not authorized to use %s.", action), Action: action}
	}
	return nil
}

func levelOf(c identity.Caller) level {
	switch {
	case c.StackUser && c.Grant != nil:
		return guest
	case c.StackUser, len(c.Roles) == 0:
		return 0
	case c.Admin && c.Token != nil && c.Token.System:
		return system
	case c.Admin:
		return admin
	case c.ReadOnly():
		return reader
	}
	return member
}
