package cfn

import (
	"slices"
	"strings"
	"time"

	"github.com/kiln-project/kiln/engine"
	"github.com/kiln-project/kiln/internal/slicex"
)

var driftStatuses = map[engine.DriftStatus]string{
	engine.InStep: "IN_SYNC", engine.Changed: "MODIFIED", engine.Gone: "DELETED",
	engine.NotChecked: "NOT_CHECKED", engine.Unreadable: "UNKNOWN",
}

func stackDriftStatus(d *engine.Detection) string {
	switch {
	case d.Drifted > 0:
		return "DRIFTED"
	case d.Failure != "":
		return "UNKNOWN"
	}
	return "IN_SYNC"
}

type driftInformation struct {
	StackDriftStatus   string
	LastCheckTimestamp time.Time `json:",omitzero"`
}

func (c *call) driftInformation(st *engine.Stack) (driftInformation, error) {
	latest, err := c.Engine.LatestDetection(c.ctx, st)
	if latest == nil {
		return driftInformation{StackDriftStatus: "NOT_CHECKED"}, err
	}
	return driftInformation{stackDriftStatus(latest), c.time(latest.Time)}, nil
}

type detectionID struct {
	ID string `json:"StackDriftDetectionId"`
}

// detectStackDrift answers once the detection is complete, so the first poll of its status is the last.
func (c *call) detectStackDrift(in struct {
	StackName          string `required:""`
	LogicalResourceIds []string
}) (detectionID, error) {
	st, err := c.find(in.StackName)
	if err != nil {
		return detectionID{}, err
	}
	d, _, err := c.Engine.DetectDrift(c.ctx, c.caller, st, in.LogicalResourceIds)
	if err != nil {
		return detectionID{}, err
	}
	return detectionID{d.ID}, nil
}

type detectionStatus struct {
	stackID
	detectionID
	StackDriftStatus, DetectionStatus string
	DetectionStatusReason             string `json:",omitempty"`
	DriftedStackResourceCount         int
	Timestamp                         time.Time
}

func (c *call) describeDriftDetection(in struct {
	StackDriftDetectionId string `required:""` //nolint:staticcheck // spelled as the parameter is
}) (out detectionStatus, _ error) {
	d, err := c.Engine.Detection(c.ctx, c.caller, in.StackDriftDetectionId)
	if err != nil {
		return out, err
	}
	st, err := c.find(d.StackID)
	if err != nil {
		return out, err
	}
	out = detectionStatus{stackID{stackARN(st)}, detectionID{d.ID}, stackDriftStatus(d), "DETECTION_COMPLETE", d.Failure, d.Drifted, c.time(d.Time)}
	if d.Failure != "" {
		out.DetectionStatus = "DETECTION_FAILED"
	}
	return out, nil
}

type resourceDrift struct {
	stackID
	LogicalResourceID        string `json:"LogicalResourceId"`
	PhysicalResourceID       string `json:"PhysicalResourceId,omitempty"`
	ResourceType             string
	StackResourceDriftStatus string
	DriftStatusReason        string `json:",omitempty"`
	PropertyDifferences      []propertyDifference
	Timestamp                time.Time
}

type propertyDifference struct{ PropertyPath, ExpectedValue, ActualValue, DifferenceType string }

func (c *call) showDrift(st *engine.Stack, d engine.Drift) resourceDrift {
	return resourceDrift{
		stackID: stackID{stackARN(st)}, LogicalResourceID: logicalID(d.Path), PhysicalResourceID: d.PhysicalID, ResourceType: d.Type,
		StackResourceDriftStatus: driftStatuses[d.Status], DriftStatusReason: d.Reason, Timestamp: c.time(d.Time),
		PropertyDifferences: slicex.Map(d.Differences, func(d engine.Difference) propertyDifference {
			shown := propertyDifference{"/" + d.Property, textOf(d.Expected), textOf(d.Actual), "NOT_EQUAL"}
			if string(d.Expected) == "null" {
				shown.DifferenceType = "ADD"
			} else if string(d.Actual) == "null" {
				shown.DifferenceType = "REMOVE"
			}
			return shown
		}),
	}
}

func (c *call) detectStackResourceDrift(in namedResource) (out struct{ StackResourceDrift resourceDrift }, _ error) {
	st, err := c.find(in.StackName)
	if err != nil {
		return out, err
	}
	_, drifts, err := c.Engine.DetectDrift(c.ctx, c.caller, st, []string{in.LogicalResourceId})
	if err != nil {
		return out, err
	}
	out.StackResourceDrift = c.showDrift(st, drifts[0]) // any others are in its nested stack
	return out, nil
}

type resourceDrifts struct {
	StackResourceDrifts []resourceDrift
	NextToken           string `json:",omitempty"`
}

func (c *call) describeResourceDrifts(in struct {
	pagedList
	StackResourceDriftStatusFilters []string `oneof:"IN_SYNC MODIFIED DELETED NOT_CHECKED UNKNOWN UNSUPPORTED"`
	MaxResults                      *int
}) (out resourceDrifts, _ error) {
	size, err := c.askedSize("MaxResults", in.MaxResults)
	if err != nil {
		return out, err
	}
	st, err := c.find(in.StackName)
	if err != nil {
		return out, err
	}
	drifts, err := c.Engine.DetectedDrift(c.ctx, st)
	if err != nil {
		return out, err
	}
	if wanted := in.StackResourceDriftStatusFilters; len(wanted) > 0 {
		drifts = slices.DeleteFunc(drifts, func(d engine.Drift) bool { return !slices.Contains(wanted, driftStatuses[d.Status]) })
	}
	drifts, out.NextToken, err = pageOf(c, drifts, in.NextToken, size, func(d engine.Drift) string { return strings.Join(d.Path, "\x00") })
	out.StackResourceDrifts = slicex.Map(drifts, func(d engine.Drift) resourceDrift { return c.showDrift(st, d) })
	return out, err
}
