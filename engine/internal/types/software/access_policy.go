package software

import (
	"context"
	"errors"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/value"
)

func accessPolicy() *resource.Type {
	const allowed = "AllowedResources"
	return &resource.Type{
		Name:        "OS::Heat::AccessPolicy",
		Description: "Lets an AWS::IAM::User that lists it under Policies reach other resources of the stack.",
		Properties: resource.Schema{
			allowed: {Kind: resource.List, Required: true, Description: "The names of the resources whose metadata the user may read, and which it may signal."},
		},
		Validate: func(r *resource.Instance) error {
			var problems []error
			for i, name := range items(r.Props.Marked(allowed)) {
				if !value.HasUnknown(name) && r.Stack.Definition.Resource(text(name)) == nil {
					problems = append(problems, &resource.Problem{Path: []any{allowed, i}, Message: "the stack has no resource " + value.Quote(name)})
				}
			}
			return errors.Join(problems...)
		},
		Allows: func(_ context.Context, r *resource.Instance, sibling string) bool {
			return slices.Contains(r.Props.Strings(allowed), sibling)
		},
	}
}
