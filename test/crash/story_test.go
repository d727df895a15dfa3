package crash_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/internal/sandbox"
)

// A story takes one scenario's stacks through their lives: first undisturbed, to learn what
// the cloud should hold at each stage, and then again and again under kills and faults.
type story struct {
	t *testing.T
	scenario
	tally
	random    *rand.Rand
	node      *node
	cloud     testCloud
	resources map[string]any
	files     map[string]string

	stacks, token string
	// stack is the URL of the stack in hand, and description that of its last good template.
	stack, description string
	// rehearsed is the census at each stage of the undisturbed life.
	rehearsed map[string][]string
	disturbed bool
	// signalled holds the ids of the handles that have acknowledged a signal.
	signalled map[string]bool
	// killedIn is the operation in which the last process was killed.
	killedIn string
}

func newStory(t *testing.T, sc scenario, random *rand.Rand) *story {
	s := &story{t: t, scenario: sc, random: random, node: newNode(t), rehearsed: map[string][]string{}, signalled: map[string]bool{}}
	text, err := os.ReadFile(filepath.Join("testdata", sc.name+".yaml"))
	must(t, err)
	var file struct {
		Resources map[string]any
		Files     map[string]string
	}
	must(t, yaml.Unmarshal(text, &file))
	s.resources, s.files = file.Resources, file.Files
	user := "demo"
	if sc.admin {
		user = "admin"
	}
	if s.stacks = s.node.url + "/v1/" + user + "/stacks"; realCloud != "" {
		s.cloud = useOpenStack(t, s.node)
	} else {
		cloud := startSandbox(t, s.node)
		s.cloud, s.token = cloud, cloud.logIn(user)
	}
	s.node.start(0)
	t.Cleanup(s.emptyRealCloud)
	t.Cleanup(s.explainFailure)
	return s
}

func (s *story) rehearse() {
	s.create()
	s.scale()
	s.update()
	s.delete()
	s.disturbed = true
	s.restart("")
}

// play takes a stack through its life. With detours, that may include a create that is
// rolled back, operations that the next one takes over, a suspension and a snapshot.
func (s *story) play(detours bool) {
	detour := func() bool { return detours && s.random.IntN(3) == 0 }
	if detour() {
		s.run("rollback", s.createRequest(s.definition(false, true)), s.reaches("ROLLBACK_COMPLETE"))
		s.delete()
	}
	if detour() {
		s.run("create", s.createRequest(s.definition(false, false)), s.forAWhile())
		s.delete()
	}
	s.create()
	s.scale()
	s.run("rollback", s.updateRequest(s.definition(true, true)), s.reaches("ROLLBACK_COMPLETE"))
	s.audit("first")
	if detour() {
		s.run("update", s.updateRequest(s.definition(true, false)), s.forAWhile())
	}
	s.update()
	if detour() {
		s.act("suspend", "/actions", map[string]any{"suspend": nil})
		s.act("resume", "/actions", map[string]any{"resume": nil})
		s.audit("second")
	}
	if detour() {
		s.act("snapshot", "/snapshots", map[string]any{"name": "kept"})
	}
	if detour() {
		s.run("update", s.updateRequest(s.definition(false, false)), s.forAWhile())
	}
	s.delete()
}

func (s *story) create() {
	s.run("create", s.createRequest(s.definition(false, false)), s.reaches("CREATE_COMPLETE"))
	s.audit("first")
}

func (s *story) update() {
	s.run("update", s.updateRequest(s.definition(true, false)), s.reaches("UPDATE_COMPLETE"))
	s.audit("second")
}

func (s *story) act(action, path string, body map[string]any) {
	s.run(action, request{http.MethodPost, s.stack + path, body, http.StatusConflict}, s.reaches(strings.ToUpper(action)+"_COMPLETE"))
}

func (s *story) scale() {
	for _, policy := range s.policies {
		// A policy sets an exact size, so a signal that is sent again does no more.
		s.run("scaling", request{method: http.MethodPost, url: s.stack + "/resources/" + policy + "/signal"}, s.idle)
		s.audit(policy)
	}
}

func (s *story) delete() {
	s.run("delete", request{method: http.MethodDelete, url: s.stack, repeated: http.StatusNotFound}, s.reaches("DELETE_COMPLETE"))
	if left := s.inventory(0); len(left) > 0 {
		s.t.Fatalf("left in the cloud after the delete: %v", left)
	}
	var list struct{ Stacks []struct{ ID string } }
	if !s.get(s.stacks, &list) || len(list.Stacks) > 0 {
		s.t.Fatalf("stacks left after the delete: %v", list.Stacks)
	}
}

// definition returns a request's body. A failing one has a resource that fails after a random part of the others.
func (s *story) definition(second, failing bool) map[string]any {
	resources, description := maps.Clone(s.resources), fmt.Sprintf("request %d", s.operations)
	if failing {
		after, share := []string{}, s.random.Float64()
		for _, name := range slices.Sorted(maps.Keys(resources)) {
			if s.random.Float64() < share {
				after = append(after, name)
			}
		}
		resources["trap"] = map[string]any{"type": "OS::Heat::TestResource", "properties": map[string]bool{"fail": true}, "depends_on": after}
	} else {
		s.description = description
	}
	return map[string]any{"disable_rollback": !failing, "files": s.files, "template": map[string]any{
		"heat_template_version": "wallaby", "description": description,
		"conditions": map[string]bool{"second": second}, "resources": resources,
	}}
}

// A request starts an operation.
type request struct {
	method, url string
	body        map[string]any
	// repeated is the status that says that an earlier try, which got no answer, has taken effect.
	repeated int
}

func (s *story) createRequest(body map[string]any) request {
	name := fmt.Sprintf("%s-%d", s.name, s.operations)
	body["stack_name"], s.stack = name, s.stacks+"/"+name
	if body["disable_rollback"] == false {
		s.description = ""
	}
	return request{http.MethodPost, s.stacks, body, http.StatusConflict}
}

func (s *story) updateRequest(body map[string]any) request {
	return request{method: http.MethodPut, url: s.stack, body: body}
}

// send repeats a request, as a client would, until it is acknowledged. It is never sent again after that.
func (s *story) send(ctx context.Context, r request) error {
	for unanswered := false; ctx.Err() == nil; unanswered = true {
		switch status, reply := call(ctx, r.method, r.url, s.token, r.body); {
		case status/100 == 2, unanswered && status == r.repeated:
			return nil
		case !away(status):
			return fmt.Errorf("%s %s: %d %s", r.method, r.url, status, reply)
		}
		<-time.After(20 * time.Millisecond)
	}
	return ctx.Err()
}

func away(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable
}

// run sends a request, and kills and restarts Kiln until it has been acknowledged and done holds.
func (s *story) run(operation string, r request, done func() bool) {
	s.t.Helper()
	s.operations++
	s.node.note(fmt.Sprintf("== %s: %s %s", operation, r.method, r.url))
	var strike <-chan time.Time
	if s.disturbed {
		s.cloud.disturb(s.random)
		if s.random.IntN(3) == 0 { // around the acknowledgement
			strike = time.After(s.moment() + s.moment())
		}
	}
	patience := 2 * time.Minute
	if realCloud != "" {
		patience *= 10
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	answer, acknowledged := make(chan error, 1), false
	go func() { answer <- s.send(ctx, r) }()
	for due := s.node.due; ; {
		select {
		case <-due:
			due, strike = nil, time.After(s.moment())
			continue
		case <-strike:
			s.restart(operation)
			due, strike = s.node.due, nil
			continue
		case err := <-answer:
			must(s.t, err)
			acknowledged = true
		case <-s.node.ended:
		case <-time.After(4*s.cloud.callTime() + 50*time.Millisecond):
		case <-ctx.Done():
			s.t.Fatalf("the %s did not finish in %v", operation, patience)
		}
		if acknowledged && done() {
			s.cloud.calm()
			return
		}
		if acknowledged && s.guests {
			s.answerAsGuests()
		}
	}
}

// moment returns a time within one call to the cloud.
func (s *story) moment() time.Duration {
	return time.Duration(s.random.Int64N(int64(s.cloud.callTime())))
}

func (s *story) restart(operation string) {
	s.node.kill()
	s.countLastKill()
	s.signals, s.killedIn = s.signals+1, operation
	s.node.start(1 + s.random.IntN(len(s.resources)))
}

// countLastKill counts the kill before the present process, if that has shown that it cut work off.
func (s *story) countLastKill() {
	if s.node.resumed.Swap(false) && s.killedIn != "" {
		s.countKills(s.killedIn, 1)
		s.killedIn = ""
	}
}

// show returns false while Kiln is away. A stack that was acknowledged must be there.
func (s *story) show() (api.Stack, bool) {
	var reply struct{ Stack api.Stack }
	if !s.get(s.stack+"?resolve_outputs=false", &reply) {
		return reply.Stack, false
	}
	s.stack = s.stacks + "/" + reply.Stack.StackName + "/" + reply.Stack.ID
	return reply.Stack, true
}

// reaches waits for the stack to come to rest, which must be in the status, with the last good template.
func (s *story) reaches(status string) func() bool {
	return func() bool {
		stack, ok := s.show()
		if !ok || strings.HasSuffix(stack.StackStatus, "_IN_PROGRESS") {
			return false
		}
		if stack.StackStatus != status {
			s.t.Fatalf("the stack is %s, want %s: %s", stack.StackStatus, status, stack.StackStatusReason)
		}
		if status != "DELETE_COMPLETE" && s.description != "" && stack.Description != s.description {
			s.t.Fatalf("the stack has the template of %s, want that of %s", stack.Description, s.description)
		}
		return s.idle()
	}
}

// forAWhile ends a wait early, so that the next request takes over.
func (s *story) forAWhile() func() bool {
	end := time.Now().Add(10 * s.moment())
	return func() bool {
		_, ok := s.show()
		return ok && time.Now().After(end)
	}
}

// idle reports whether Kiln has nothing in hand.
func (s *story) idle() bool {
	var reply struct{ Resources []api.Resource }
	if !s.get(s.stack+"/resources?nested_depth=9", &reply) ||
		slices.ContainsFunc(reply.Resources, func(r api.Resource) bool { return strings.HasSuffix(r.ResourceStatus, "_IN_PROGRESS") }) {
		return false
	}
	_, metrics := call(s.t.Context(), http.MethodGet, s.node.url+"/metrics", "", nil)
	defer s.countLastKill()
	return bytes.Contains(metrics, []byte("\nkiln_active_stacks 0\n"))
}

// audit compares what Kiln has recorded, and what the cloud holds, with the same stage of the undisturbed life.
func (s *story) audit(stage string) {
	s.t.Helper()
	var drift api.DriftReply
	if !s.get(s.stack+"/drift", &drift) {
		s.t.Fatal("Kiln gave no answer on drift")
	}
	trusts := math.MaxInt
	if s.disturbed {
		trusts = strings.Count(strings.Join(s.rehearsed[stage], "\n"), "in the cloud: trusts")
	}
	objects := s.inventory(trusts)
	var census []string
	for _, r := range drift.Resources {
		exists := slices.ContainsFunc(objects, func(o sandbox.Object) bool { return o.ID == r.PhysicalResourceID })
		census = append(census, fmt.Sprintf("recorded under %s: %s, %s, in the inventory: %v", r.Path[0], r.ResourceType, r.Status, exists))
		if r.Status != "in_step" && r.Status != "not_checked" {
			s.t.Fatalf("%s: %v is %s: %s %+v", stage, r.Path, r.Status, r.Reason, r.Differences)
		}
	}
	for _, o := range objects {
		census = append(census, "in the cloud: "+o.Kind+" "+o.Status)
	}
	slices.Sort(census)
	if !s.disturbed {
		s.rehearsed[stage] = census
	} else if diff := cmp.Diff(s.rehearsed[stage], census); diff != "" {
		s.t.Fatalf("%s: the census differs (-undisturbed +now):\n%s\nThe cloud holds %v", stage, diff, objects)
	}
}

// inventory first gives Kiln time to come down to a number of trusts: those of
// requests that were never acknowledged are removed apart from any operation.
func (s *story) inventory(trusts int) []sandbox.Object {
	for deadline := time.Now().Add(time.Minute); ; <-time.After(50 * time.Millisecond) {
		objects := s.cloud.inventory()
		others := slices.DeleteFunc(slices.Clone(objects), func(o sandbox.Object) bool { return o.Kind == "trusts" })
		if len(objects)-len(others) <= trusts || time.Now().After(deadline) {
			return append(objects, s.softwareRecords()...)
		}
	}
}

// get returns false while Kiln or its Keystone is away.
func (s *story) get(url string, into any) bool {
	s.t.Helper()
	status, reply := call(context.WithoutCancel(s.t.Context()), http.MethodGet, url, s.token, nil)
	if away(status) {
		return false
	}
	if status != http.StatusOK {
		s.t.Fatalf("GET %s: %d %s", url, status, reply)
	}
	must(s.t, json.Unmarshal(reply, into))
	return true
}

func (s *story) explainFailure() {
	if !s.t.Failed() {
		return
	}
	s.t.Logf("the end of the log:\n%s", s.node.tail(150))
	var reply api.EventList
	s.get(s.stack+"/events?nested_depth=9&sort_dir=desc&limit=500", &reply)
	for _, e := range slices.Backward(reply.Events) {
		if strings.HasSuffix(e.ResourceStatus, "_FAILED") {
			s.t.Log(e.EventTime.Format(time.TimeOnly), e.ResourceName, e.ResourceStatus, e.ResourceStatusReason)
		}
	}
}

// emptyRealCloud deletes the stack that a failure has left, while its database is still there.
func (s *story) emptyRealCloud() {
	if realCloud == "" || !s.t.Failed() {
		return
	}
	if _, ok := s.show(); ok {
		call(context.Background(), http.MethodDelete, s.stack, s.token, nil)
	}
	for stack, _ := s.show(); stack.StackStatus == "DELETE_IN_PROGRESS"; stack, _ = s.show() {
		<-time.After(s.cloud.callTime())
	}
}

// call gives the status 502, as a proxy would, if no whole reply came.
func call(ctx context.Context, method, url, token string, body any) (status int, reply []byte) {
	encoded, _ := json.Marshal(body) // these are the test's own values
	if string(encoded) == "null" {
		encoded = nil
	}
	r, _ := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(encoded))
	r.Header.Set("X-Auth-Token", token)
	response, err := http.DefaultClient.Do(r)
	if err == nil {
		defer response.Body.Close()
		if reply, err = io.ReadAll(response.Body); err == nil {
			return response.StatusCode, reply
		}
	}
	return http.StatusBadGateway, []byte(err.Error())
}
