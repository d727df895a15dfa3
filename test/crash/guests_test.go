package crash_test

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/internal/sandbox"
)

// guestMark is in what the test itself puts in Swift, which no fault may double.
const guestMark = "from the guest"

// answerAsGuests sends what the stack's servers would. A handle gets no signal after one
// has been acknowledged, so its condition ends only if that signal outlives the kills.
func (s *story) answerAsGuests() {
	var list struct{ Resources []api.Resource }
	if !s.get(s.stack+"/resources?nested_depth=9", &list) {
		return
	}
	for _, r := range list.Resources {
		address := r.Links[0].Href
		switch {
		case strings.HasSuffix(r.ResourceType, "Deployment") && strings.HasSuffix(r.ResourceStatus, "_IN_PROGRESS"):
			call(s.t.Context(), http.MethodPost, address+"/signal", s.token, map[string]int{"deploy_status_code": 0})
		case strings.HasSuffix(r.ResourceType, "Handle") && r.ResourceStatus == "CREATE_COMPLETE" && !s.signalled[r.PhysicalResourceID]:
			s.signalled[r.PhysicalResourceID] = s.signalHandle(r, address)
		}
	}
}

// signalHandle reports whether the signal was acknowledged.
func (s *story) signalHandle(handle api.Resource, address string) bool {
	method, target, body := http.MethodPost, address+"/signal", map[string]string{"id": "1", "data": guestMark}
	switch handle.ResourceType {
	case "AWS::CloudFormation::WaitConditionHandle":
		body = map[string]string{"UniqueId": "1", "Status": "SUCCESS", "Reason": "done", "Data": guestMark}
	case "OS::Heat::SwiftSignalHandle":
		method, target = http.MethodPut, s.endpointOf(handle, address)
		if target == "" {
			return false
		}
	}
	status, _ := call(s.t.Context(), method, target, s.token, body)
	return status/100 == 2
}

// endpointOf returns "" if the handle has been replaced or removed since it was listed.
func (s *story) endpointOf(handle api.Resource, address string) string {
	var reply struct {
		Resource struct {
			ID         string `json:"physical_resource_id"`
			Attributes struct{ Endpoint string }
		}
	}
	_, body := call(s.t.Context(), http.MethodGet, address, s.token, nil)
	if json.Unmarshal(body, &reply) != nil || reply.Resource.ID != handle.PhysicalResourceID {
		return ""
	}
	return reply.Resource.Attributes.Endpoint
}

// softwareRecords lists the objects that the software types make in Kiln's own database.
func (s *story) softwareRecords() (objects []sandbox.Object) {
	for _, kind := range []string{"software_configs", "software_deployments"} {
		var reply map[string][]struct{ ID, Status string }
		if !s.get(strings.TrimSuffix(s.stacks, "stacks")+kind, &reply) {
			s.t.Fatalf("Kiln gave no list of %s", kind)
		}
		for _, record := range reply[kind] {
			objects = append(objects, sandbox.Object{Kind: kind, ID: record.ID, Status: record.Status})
		}
	}
	return objects
}
