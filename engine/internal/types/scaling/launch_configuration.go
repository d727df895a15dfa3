package scaling

import (
	"context"
	"errors"
	"fmt"

	"github.com/kiln-project/kiln/engine/internal/constraint"
	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/value"
)

const noCounterpart = "OpenStack has nothing that corresponds to it"

func custom(name string) []constraint.Constraint {
	return []constraint.Constraint{constraint.Custom(name)}
}

func keyValueList(description string) resource.Property {
	return resource.Property{Kind: resource.List, Description: description, Items: &resource.Property{
		Kind: resource.Map, Description: "One entry.", Fields: resource.Schema{
			"Key":   {Kind: resource.String, Description: "The entry's name.", Required: true},
			"Value": {Kind: resource.String, Description: "The entry's value.", Required: true},
		},
	}}
}

func launchConfiguration() *resource.Type {
	return &resource.Type{
		Name:        "AWS::AutoScaling::LaunchConfiguration",
		Description: "How an instance group or AWS autoscaling group launches its members. Any change, to its metadata too, replaces it.",
		Properties: resource.Schema{
			"ImageId":            {Kind: resource.String, Description: "The image's name or id.", Constraints: custom("glance.image")},
			"InstanceType":       {Kind: resource.String, Description: "The flavor's name or id.", Constraints: custom("nova.flavor")},
			"InstanceId":         {Kind: resource.String, Description: "A server whose image, flavor, key pair and security groups are the defaults.", Constraints: custom("nova.server")},
			"KeyName":            {Kind: resource.String, Description: "The key pair's name.", Constraints: custom("nova.keypair")},
			"UserData":           {Kind: resource.String, Description: "What the members' cloud-init runs."},
			"SecurityGroups":     {Kind: resource.List, Description: "The security groups' names."},
			"KernelId":           {Kind: resource.String, Description: "The kernel to boot.", Refused: "the image decides the kernel"},
			"RamDiskId":          {Kind: resource.String, Description: "The RAM disk to boot.", Refused: "the image decides the RAM disk"},
			"NovaSchedulerHints": keyValueList("Hints for Nova's scheduler."),
			"BlockDeviceMappings": {Kind: resource.List, Description: "Volumes to make for each member.", Items: &resource.Property{
				Kind: resource.Map, Description: "One volume.", Fields: resource.Schema{
					"DeviceName":  {Kind: resource.String, Description: "The device in the guest, such as vdb.", Required: true},
					"NoDevice":    {Kind: resource.Map, Description: "Leaves out a device of the image.", Refused: noCounterpart},
					"VirtualName": {Kind: resource.String, Description: "An ephemeral disk.", Refused: "the flavor decides the ephemeral disks"},
					"Ebs": {Kind: resource.Map, Description: "What the volume is made from.", Fields: resource.Schema{
						"SnapshotId":          {Kind: resource.String, Description: "The snapshot to copy.", Constraints: custom("cinder.snapshot")},
						"VolumeSize":          {Kind: resource.String, Description: "The size in GiB."},
						"DeleteOnTermination": {Kind: resource.Boolean, Description: "Deletes the volume with its member.", Default: true},
						"Iops":                {Kind: resource.Number, Description: "Operations per second.", Refused: noCounterpart},
						"VolumeType":          {Kind: resource.String, Description: "The volume's type.", Refused: "the snapshot decides the type"},
					}},
				},
			}},
		},
		Repeatable: true,
		Validate:   validateLaunch,
		Create: resource.Action{Start: func(ctx context.Context, r *resource.Instance) error {
			r.Data.Set("metadata", r.Metadata.Clone())
			return copyServer(ctx, r)
		}},
		Adopt: func(ctx context.Context, r *resource.Instance) error {
			if r.Data.Set("metadata", r.Metadata.Clone()); r.Data.Has("copied") {
				return nil
			}
			return copyServer(ctx, r)
		},
		Decide: func(_ context.Context, r *resource.Instance, c *resource.Change) error {
			// Members get the metadata, so groups must see a new reference.
			if r.Data.Has("metadata") && !value.Equal(r.Data.Marked("metadata"), r.Metadata.Clone()) {
				c.ReplaceFor("metadata")
			}
			return nil
		},
		Ref: physicalNameRef,
	}
}

func physicalNameRef(_ context.Context, r *resource.Instance) (any, error) {
	if r.Token == "" {
		return r.Name, nil
	}
	return r.PhysicalName(), nil
}

func validateLaunch(r *resource.Instance) error {
	var problems []error
	if p := r.Props; !p.Has("InstanceId") && (!p.Has("ImageId") || !p.Has("InstanceType")) {
		problems = append(problems, resource.Invalid("", "needs ImageId and InstanceType, or else InstanceId"))
	}
	for i, mapping := range r.Props.Maps("BlockDeviceMappings") {
		if mapping.Values != nil && mapping.Known("Ebs") && !mapping.Map("Ebs").Has("SnapshotId") {
			problems = append(problems, &resource.Problem{Path: []any{"BlockDeviceMappings", i}, Message: "needs Ebs, with a SnapshotId"})
		}
	}
	return errors.Join(problems...)
}

// copyServer saves the launch properties of the server that InstanceId names, if it names one.
func copyServer(ctx context.Context, r *resource.Instance) error {
	if !r.Props.Has("InstanceId") {
		return nil
	}
	server, err := readServer(ctx, r, r.Props.String("InstanceId"))
	if err != nil {
		return fmt.Errorf("reading the server that InstanceId names: %w", err)
	}
	// From microversion 2.47 a server has its flavor's name in place of the id.
	flavor, ok := server.Flavor["id"]
	if !ok {
		flavor = server.Flavor["original_name"]
	}
	copied := value.MapOf("ImageId", server.Image["id"], "InstanceType", flavor)
	if copied.Get("ImageId") == nil && !r.Props.Has("ImageId") {
		return errors.New("the server that InstanceId names boots from a volume, so it has no image to copy")
	}
	if server.KeyName != "" {
		copied.Set("KeyName", server.KeyName)
	}
	var groups []any
	for _, g := range server.SecurityGroups {
		groups = append(groups, g["name"])
	}
	if groups != nil {
		copied.Set("SecurityGroups", groups)
	}
	r.Data.Set("copied", copied)
	return nil
}
