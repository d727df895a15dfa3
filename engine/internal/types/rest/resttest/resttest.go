// Package resttest holds the checks that every REST-backed type must pass.
package resttest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
)

// outsideKeystone matches the paths of the services that resources live in.
const outsideKeystone = "/v2|^/volume/|^/v1/"

// Converge makes an update repair drift.
var Converge = kilntest.Body{"converge": true}

// Cloud calls one service behind Kiln's back.
type Cloud struct {
	T       *testing.T
	Kiln    *kilntest.Kiln
	Service cloud.Service
}

// Try makes a call whose body, unless empty, is the formatted JSON text.
func (c Cloud) Try(method, path, format string, args ...any) (reply any, err error) {
	var body any
	if format != "" {
		body = json.RawMessage(fmt.Sprintf(format, args...))
	}
	err = c.Kiln.Session().Do(context.Background(), c.Service, method, path, body, &reply)
	return reply, err
}

// Do is Try for a call that must succeed.
func (c Cloud) Do(method, path, format string, args ...any) any {
	c.T.Helper()
	reply, err := c.Try(method, path, format, args...)
	if err != nil {
		c.T.Fatalf("%s %s: %v", method, path, err)
	}
	return reply
}

// Get returns a part of a reply; see Pick.
func (c Cloud) Get(path string, keys ...string) any {
	c.T.Helper()
	return Pick(c.Do(http.MethodGet, path, ""), keys...)
}

// Make creates an object that is deleted when the test ends, if it still exists, and returns its id.
func (c Cloud) Make(collection, one, format string, args ...any) string {
	c.T.Helper()
	id := Pick(c.Do(http.MethodPost, collection, `{"`+one+`": `+format+`}`, args...), one, "id").(string)
	c.Kiln.Afterwards(func() {
		if _, err := c.Try(http.MethodDelete, collection+"/"+id, ""); cloud.IgnoreNotFound(err) != nil {
			c.T.Error(err)
		}
	})
	return id
}

// Pick descends into v by keys. On a list, a key applies to each item.
func Pick(v any, keys ...string) any {
	if len(keys) == 0 {
		return v
	}
	if list, ok := v.([]any); ok {
		picked := make([]any, len(list))
		for i, item := range list {
			picked[i] = Pick(item, keys...)
		}
		return picked
	}
	m, _ := v.(map[string]any)
	return Pick(m[keys[0]], keys[1:]...)
}

// Shown returns a part of the cloud's document for a resource.
func Shown(s *kilntest.Stack, resource string, keys ...string) any {
	return s.Get("/resources/" + resource + "?with_attr=show").Pick(slices.Concat([]string{"resource", "attributes", "show"}, keys)...)
}

// Changes updates the stack, and checks which resources that updated in place
// and which it made anew. Names are separated by spaces.
func Changes(t *testing.T, s *kilntest.Stack, updated, made, template string, fields ...kilntest.Field) {
	t.Helper()
	before := len(s.History())
	if template == "" {
		s.Patch(fields...)
	} else {
		s.Update(template, fields...)
	}
	got := map[string][]string{"UPDATE_COMPLETE": {}, "CREATE_COMPLETE": {}}
	for _, event := range s.History()[before:] {
		if name, status, _ := strings.Cut(event, " "); got[status] != nil && name != s.Name {
			got[status] = append(got[status], name)
		}
	}
	for status, names := range map[string]string{"UPDATE_COMPLETE": updated, "CREATE_COMPLETE": made} {
		want := slices.Sorted(strings.FieldsSeq(names))
		if slices.Sort(got[status]); !slices.Equal(got[status], want) {
			t.Errorf("%s: got %v, want %v", status, got[status], want)
		}
	}
}

// InStep checks that nothing in the stack counts as drifted.
func InStep(t *testing.T, s *kilntest.Stack) {
	t.Helper()
	Changes(t, s, "", "", "", Converge)
}

// Repairs checks which resources count as changed and as gone, and that an update mends them.
func Repairs(t *testing.T, s *kilntest.Stack, changed, gone string) {
	t.Helper()
	Changes(t, s, changed, gone, "", Converge)
	InStep(t, s)
}

// Readopt abandons a stack and adopts it from an export with only what Heat's
// has too: each resource's id, and the ports that a server made. It checks that
// nothing then counts as changed.
func Readopt(t *testing.T, k *kilntest.Kiln, s *kilntest.Stack) *kilntest.Stack {
	t.Helper()
	export := s.Do(http.MethodDelete, "/abandon", nil).Want(http.StatusOK).Pick()
	s.Want("DELETE_COMPLETE")
	for _, entry := range Pick(export, "resources").(map[string]any) {
		delete(entry.(map[string]any), "token")
		if kind := Pick(entry, "type"); kind != "AWS::EC2::Instance" && kind != "OS::Nova::Server" {
			delete(entry.(map[string]any), "resource_data")
		}
	}
	s = k.BeginCreate("", kilntest.Body{"adopt_stack_data": export}).Want("ADOPT_COMPLETE")
	InStep(t, s)
	return s
}

// RequireAdmin skips the test on a real cloud whose account is no admin.
func RequireAdmin(t *testing.T, k *kilntest.Kiln) {
	t.Helper()
	token, err := k.Session().Token(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(token.Roles, "admin") {
		t.Skip("needs an admin")
	}
}

// SurvivesLostCalls builds a stack, updates it and deletes it while many of the
// calls that change something get no answer, or land late. The cloud must end up
// with what an undisturbed run leaves, and at last with nothing.
func SurvivesLostCalls(t *testing.T, template string, update kilntest.Params) {
	run := func(t *testing.T, fault *sandbox.Fault) (created, updated map[string]int) {
		k := kilntest.Start(t)
		k.Sandbox()
		stage := func(do func()) map[string]int {
			if fault != nil {
				for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
					fault.Method = method
					k.Inject(*fault)
				}
			}
			do()
			k.Sandbox().ClearFaults()
			k.Sandbox().Land()
			counts := map[string]int{}
			for _, object := range k.Sandbox().Inventory() {
				counts[object.Kind]++
			}
			return counts
		}
		var s *kilntest.Stack
		created = stage(func() { s = k.Create(template) })
		InStep(t, s)
		if fault != nil && fault.Late {
			return nil, nil // doubles that land after their resource is complete stay until the clean-up
		}
		updated = stage(func() { s.Patch(update) })
		InStep(t, s)
		kilntest.Equal(t, stage(s.Delete), map[string]int{})
		return created, updated
	}
	created, updated := run(t, nil)
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("lost ", seed), func(t *testing.T) {
			t.Parallel()
			gotCreated, gotUpdated := run(t, &sandbox.Fault{Path: outsideKeystone, LoseReply: true, Probability: 0.4, Seed: seed})
			kilntest.Equal(t, gotCreated, created)
			kilntest.Equal(t, gotUpdated, updated)
		})
		t.Run(fmt.Sprint("late ", seed), func(t *testing.T) {
			t.Parallel()
			run(t, &sandbox.Fault{Path: outsideKeystone, Late: true, Probability: 0.4, Seed: seed})
		})
	}
}
