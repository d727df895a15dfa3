package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
)

func TestEveryURLThatAUserNamesPassesTheGuard(t *testing.T) {
	t.Parallel()
	private := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s reached a listener that is not allowed", r.Method, r.URL)
	}))
	defer private.Close()
	allowed := httptest.NewServer(http.RedirectHandler(private.URL+"/t.yaml", http.StatusTemporaryRedirect))
	defer allowed.Close()
	k := kilntest.Start(t, kilntest.AllowFetch(allowed.Listener.Addr().String()))

	const refusal = "the address is not public"
	for _, address := range []string{private.URL + "/t.yaml", allowed.URL + "/t.yaml"} {
		k.TryCreate("", kilntest.Body{"template_url": address}).Refused(400, "HTTPBadRequest", refusal)
		kilntest.Mentions(t, k.Get(k.CFNURL+"/v1?Action=ValidateTemplate&TemplateURL="+url.QueryEscape(address)).Want(400).String(), refusal)
		nested := fmt.Sprintf("resources: {nested: {type: AWS::CloudFormation::Stack, properties: {TemplateURL: %q}}}", address)
		kilntest.Mentions(t, k.TryCreate(nested).Want(400).String(), refusal)

		s := k.Create(fmt.Sprintf(`
			resources:
			  alarm:
			    type: OS::Heat::CWLiteAlarm
			    properties:
			      {MetricName: m, Namespace: n, Statistic: Sum, Period: 60, EvaluationPeriods: 1, Threshold: 1,
			       ComparisonOperator: GreaterThanThreshold, AlarmActions: [%q]}
			`, address))
		s.Signal("alarm", map[string]string{"state": "ALARM"})
		for event := range s.Follow(0) {
			if strings.Contains(event.ResourceStatusReason, refusal) {
				break
			}
		}
	}
	k.TryCreate("", kilntest.Body{"template_url": "file://" + k.DB}).Refused(400, "HTTPBadRequest", "only http and https")
}
