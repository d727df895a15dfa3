package wait

import (
	"context"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// Outcome spells a success or a failure for r, and names the resource that is to
// get it: a wait condition's handle, or else r. Any type but a handle gets what cfn-signal sends.
func Outcome(ctx context.Context, r *resource.Instance, id, status, reason string) (receiver string, signal *value.Map) {
	if property, isCondition := handleProperties[r.Type.Name]; isCondition {
		if handle, err := r.Sibling(ctx, r.Props.String(property)); err == nil {
			r = handle
		}
	}
	f, isHandle := formats[r.Type.Name]
	if !isHandle {
		f = awsFormat
	}
	return r.Name, value.MapOf(f.status, status, f.reason, reason, f.id, id, f.data, "")
}

var handleProperties = map[string]string{"OS::Heat::WaitCondition": "handle", "AWS::CloudFormation::WaitCondition": "Handle"}
