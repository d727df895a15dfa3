package cfn_test

import (
	"compress/gzip"
	"strings"
	"testing"
	"time"

	"github.com/kiln-project/kiln/internal/kilntest"
)

const alarms = `
	resources:
	  high: {type: AWS::CloudWatch::Alarm, properties: {Namespace: app, MetricName: load, Statistic: Sum, Period: 600,
	         EvaluationPeriods: 1, Threshold: 10, ComparisonOperator: GreaterThanThreshold, Dimensions: [{Name: tier, Value: web}]}}
	  other: {type: AWS::CloudWatch::Alarm, properties: {Namespace: app, MetricName: memory, Statistic: Maximum, Period: 600,
	          EvaluationPeriods: 1, Threshold: 50, ComparisonOperator: GreaterThanThreshold}}
	`

func (u *user) alarms(key string, filter ...string) []any {
	u.t.Helper()
	return result(u.v4("DescribeAlarms", append(filter, "ContentType", "JSON")...), "DescribeAlarms", "MetricAlarms", key).([]any)
}

// datum gives the parameters of one datum of a metric.
func datum(metric string, pairs ...string) []string {
	params := []string{"Namespace", "app", "MetricData.member.1.MetricName", metric}
	for i := 0; i < len(pairs); i += 2 {
		params = append(params, "MetricData.member.1."+pairs[i], pairs[i+1])
	}
	return params
}

func TestMetricsInEachFormMoveAnAlarm(t *testing.T) {
	u := start(t)
	s := u.k.Create(alarms)
	put := func(pairs ...string) {
		u.v4("PutMetricData", datum("load", append(pairs, "Dimensions.member.1.Name", "tier", "Dimensions.member.1.Value", "web")...)...).Want(200)
	}
	equal(t, u.alarms("StateValue"), []string{"INSUFFICIENT_DATA", "INSUFFICIENT_DATA"})
	put("Value", "1", "Timestamp", time.Now().UTC().Format("2006-01-02T15:04:05.000000"))
	put("Values.member.1", "2", "Counts.member.1", "3", "StorageResolution", "60")
	put("StatisticValues.SampleCount", "2", "StatisticValues.Sum", "3", "StatisticValues.Minimum", "0", "StatisticValues.Maximum", "3")
	s.Until(func() bool { return u.alarms("StateValue")[0] == "OK" }) // the sum is 10
	put("Value", "0.5")
	s.Until(func() bool { return u.alarms("StateValue")[0] == "ALARM" })
	equal(t, u.alarms("MetricName", "StateValue", "ALARM"), []string{"load"})

	// cfn-push-stats names its alarm, and a large batch is compressed.
	var packed strings.Builder
	writer := gzip.NewWriter(&packed)
	must(writer.Write([]byte(form("PutMetricData", datum("memory", "Value", "90", "Unit", "Percent",
		"Dimensions.member.1.Name", "AlarmName", "Dimensions.member.1.Value", u.alarms("AlarmName")[1].(string))).Encode())))
	writer.Close()
	guestOf(t, u.k, s, "other").post(packed.String(), "Content-Encoding", "gzip").Want(200)
	s.Until(func() bool { return u.alarms("StateValue")[1] == "ALARM" })

	for _, wrong := range [][]string{{}, {"Value", "NaN"}, {"Value", "1", "Values.member.1", "1"}, {"Values.member.1", "1", "Counts.member.1", "-1"}} {
		faulted(t, u.v4("PutMetricData", datum("load", wrong...)...), 400, "InvalidParameterValue")
	}
}

func TestAlarmsAreListedAndSet(t *testing.T) {
	u := start(t)
	u.k.Create(alarms)
	name := u.alarms("AlarmName")[1].(string)
	u.v4("SetAlarmState", "AlarmName", name, "StateValue", "ALARM", "StateReason", "a drill").Want(200)
	equal(t, u.alarms("StateReason", "AlarmNames.member.1", name), []string{"a drill"})
	equal(t, u.alarms("Threshold", "AlarmNamePrefix", name[:len(name)-3]), []int{50})
	equal(t, u.alarms("Threshold", "ActionPrefix", "http"), []int{})
	token := result(u.v4("DescribeAlarms", "MaxRecords", "1", "ContentType", "JSON"), "DescribeAlarms", "NextToken").(string)
	equal(t, u.alarms("AlarmName", "NextToken", token), []string{name})
	faulted(t, u.v4("SetAlarmState", "AlarmName", "absent", "StateValue", "OK"), 404, "ResourceNotFound", "absent")
	faulted(t, u.v4("SetAlarmState", "AlarmName", name, "StateValue", "PANIC"), 400, "InvalidParameterValue", "ALARM")
	kilntest.Hides(t, u.v4("DescribeAlarms").String(), "None", "True")
}
