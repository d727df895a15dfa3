package server

import (
	"context"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/engine"
)

// PutMetricSamples hands samples to the alarms that watch them.
func (s *Server) PutMetricSamples(ctx context.Context, r api.PutMetricSamplesRequestObject) (api.PutMetricSamplesResponseObject, error) {
	samples := make([]engine.Sample, len(r.Body.Samples))
	for i, given := range r.Body.Samples {
		if given.Value == nil {
			return nil, badRequest("Sample %d: it needs a value.", i+1)
		}
		sample := engine.Sample{Namespace: given.Namespace, MetricName: given.MetricName, Unit: given.Unit, Statistics: engine.Measured(*given.Value)}
		if given.Timestamp != nil {
			sample.Time = *given.Timestamp
		}
		for name, value := range given.Dimensions {
			sample.Dimensions = append(sample.Dimensions, engine.Dimension{Name: name, Value: value})
		}
		samples[i] = sample
	}
	return api.PutMetricSamples204Response{}, s.engine.PutMetricData(ctx, callerOf(ctx), samples)
}

// ListAlarms lists the project's built-in alarms.
func (s *Server) ListAlarms(ctx context.Context, _ api.ListAlarmsRequestObject) (api.ListAlarmsResponseObject, error) {
	alarms, err := s.engine.Alarms(ctx, callerOf(ctx))
	shown := make([]api.Alarm, len(alarms))
	for i, a := range alarms {
		dimensions := make(map[string]string, len(a.Dimensions))
		for _, d := range a.Dimensions {
			dimensions[d.Name] = d.Value
		}
		shown[i] = api.Alarm{
			Name: a.Name, Description: a.Description, StackID: a.StackID, ResourceName: a.Resource,
			Namespace: a.Namespace, MetricName: a.MetricName, Dimensions: dimensions, Statistic: a.Statistic,
			ComparisonOperator: a.ComparisonOperator, Threshold: a.Threshold, Period: a.Period, EvaluationPeriods: a.EvaluationPeriods,
			State: a.State, StateReason: a.StateReason, StateUpdatedTime: a.StateUpdated,
		}
	}
	return api.ListAlarms200JSONResponse{Alarms: shown}, err
}
