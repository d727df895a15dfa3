package scaling

import (
	"testing"
	"time"
)

func TestEvaluation(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const above, below, raised = "GreaterThanThreshold", "LessThanThreshold", StateAlarm
	for name, c := range map[string]struct {
		statistic, operator string
		periods, age        int
		samples             map[int]float64 // by seconds ago
		from, want          string
	}{
		"average":                  {"Average", above, 1, 999, map[int]float64{1: 30, 59: 0}, StateOK, raised},
		"at the threshold":         {"Average", above, 1, 999, map[int]float64{1: 10}, raised, StateOK},
		"or equal":                 {"Average", "GreaterThanOrEqualToThreshold", 1, 999, map[int]float64{1: 10}, StateOK, raised},
		"minimum":                  {"Minimum", above, 1, 999, map[int]float64{1: 30, 2: 0}, raised, StateOK},
		"maximum":                  {"Maximum", above, 1, 999, map[int]float64{1: 11, 2: 0}, StateOK, raised},
		"sum":                      {"Sum", above, 1, 999, map[int]float64{1: 6, 2: 6, 61: -50}, StateOK, raised},
		"every period breaches":    {"Average", above, 2, 999, map[int]float64{1: 20, 61: 20}, StateOK, raised},
		"one period does not":      {"Average", above, 2, 999, map[int]float64{1: 20, 61: 0}, raised, StateOK},
		"a gap raises nothing":     {"Average", above, 2, 999, map[int]float64{1: 20}, StateOK, StateOK},
		"a gap clears nothing":     {"Average", above, 2, 999, map[int]float64{1: 20}, raised, raised},
		"no samples":               {"Sum", below, 1, 999, map[int]float64{70: 1}, raised, StateInsufficient},
		"a sample a little late":   {"Average", above, 1, 999, map[int]float64{63: 20}, raised, raised},
		"a sample from the future": {"Average", above, 1, 999, map[int]float64{-5: 20}, StateOK, StateInsufficient},
		"silence":                  {"SampleCount", below, 1, 999, nil, StateOK, raised},
		"silence, too soon":        {"SampleCount", below, 1, 30, nil, StateInsufficient, StateInsufficient},
		"a low sum, too soon":      {"Sum", below, 1, 30, map[int]float64{1: 1}, StateInsufficient, StateInsufficient},
	} {
		a := Alarm{Statistic: c.statistic, ComparisonOperator: c.operator, Threshold: 10, Period: 60, EvaluationPeriods: c.periods, State: c.from}
		var samples []Statistics
		for ago, v := range c.samples {
			samples = append(samples, Statistics{Time: now.Add(-time.Duration(ago) * time.Second), Count: 1, Sum: v, Minimum: v, Maximum: v})
		}
		if got, reason := a.evaluate(samples, now.Add(-time.Duration(c.age)*time.Second), now); got != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, got, reason, c.want)
		}
	}
}

func TestWhichSamplesAnAlarmWatches(t *testing.T) {
	a := Alarm{Name: "shop-busy", Namespace: "shop", MetricName: "Load", Unit: "Percent", Dimensions: []Dimension{{"Group", "g"}}}
	for _, c := range []struct {
		namespace, unit string
		dimensions      []Dimension
		want            bool
	}{
		{"shop", "", []Dimension{{"Group", "g"}}, true},
		{"shop", "Percent", []Dimension{{"Host", "h"}, {"metering.Group", "g"}}, true},
		{"system/linux", "", []Dimension{{"AlarmName", "shop-busy"}}, true},
		{"shop", "", []Dimension{{"Group", "g"}, {"AlarmName", "another"}}, false},
		{"shop", "Bytes", []Dimension{{"Group", "g"}}, false},
		{"other", "", []Dimension{{"Group", "g"}}, false},
		{"shop", "", []Dimension{{"Group", "other"}}, false},
		{"shop", "", nil, false},
	} {
		if a.watches(Sample{Namespace: c.namespace, MetricName: "Load", Unit: c.unit, Dimensions: c.dimensions}) != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}
