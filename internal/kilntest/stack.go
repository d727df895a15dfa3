package kilntest

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/kiln-project/kiln/api"
)

// A Stack is a handle on one stack. Methods named Begin* return once the
// request is accepted; the others wait, and end the test unless it succeeds.
type Stack struct {
	Name, ID string
	// Path is the stack's address under /v1/{project}.
	Path string

	client *Client
}

// Stack finds a stack by its name or id.
func (c *Client) Stack(nameOrID string) *Stack {
	c.t.Helper()
	return c.stackAt(c.Get("/stacks/" + nameOrID).Want(http.StatusFound).Header.Get("Location"))
}

func (c *Client) stackAt(address string) *Stack {
	_, identity, _ := strings.Cut(address, "/stacks/")
	name, id, _ := strings.Cut(identity, "/")
	return &Stack{Name: name, ID: id, Path: "/stacks/" + identity, client: c}
}

// TryCreate asks for a stack, and returns the reply unjudged.
func (c *Client) TryCreate(template string, fields ...Field) *Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, "/stacks", Request(template, fields...))
}

// BeginCreate starts a stack.
func (c *Client) BeginCreate(template string, fields ...Field) *Stack {
	c.t.Helper()
	return c.stackAt(c.TryCreate(template, fields...).Want(http.StatusCreated).Header.Get("Location"))
}

// Create makes a stack.
func (c *Client) Create(template string, fields ...Field) *Stack {
	c.t.Helper()
	return c.BeginCreate(template, fields...).Want("CREATE_COMPLETE")
}

// Validate asks the validate route, and returns the reply unjudged.
func (c *Client) Validate(template string, fields ...Field) *Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, "/validate", Request(template, fields...))
}

// Do makes a request for a path under the stack's address.
func (s *Stack) Do(method, path string, body any, header ...string) *Reply {
	s.client.t.Helper()
	return s.client.Do(method, s.Path+path, body, header...)
}

// Get is Do for a GET.
func (s *Stack) Get(path string, header ...string) *Reply {
	s.client.t.Helper()
	return s.Do(http.MethodGet, path, nil, header...)
}

// TryUpdate asks for an update, and returns the reply unjudged.
func (s *Stack) TryUpdate(template string, fields ...Field) *Reply {
	s.client.t.Helper()
	return s.Do(http.MethodPut, "", Request(template, fields...))
}

// BeginUpdate starts an update.
func (s *Stack) BeginUpdate(template string, fields ...Field) *Stack {
	s.client.t.Helper()
	s.TryUpdate(template, fields...).Want(http.StatusAccepted)
	return s
}

// Update gives the stack a new definition.
func (s *Stack) Update(template string, fields ...Field) *Stack {
	s.client.t.Helper()
	return s.BeginUpdate(template, fields...).Want("UPDATE_COMPLETE")
}

// BeginPatch starts an update that keeps what is not given.
func (s *Stack) BeginPatch(fields ...Field) *Stack {
	s.client.t.Helper()
	s.Do(http.MethodPatch, "", Request("", fields...)).Want(http.StatusAccepted)
	return s
}

// Patch updates the stack, keeping what is not given.
func (s *Stack) Patch(fields ...Field) *Stack {
	s.client.t.Helper()
	return s.BeginPatch(fields...).Want("UPDATE_COMPLETE")
}

// BeginDelete starts a delete.
func (s *Stack) BeginDelete() *Stack {
	s.client.t.Helper()
	s.Do(http.MethodDelete, "", nil).Want(http.StatusNoContent)
	return s
}

// Delete deletes the stack.
func (s *Stack) Delete() {
	s.client.t.Helper()
	s.BeginDelete().Want("DELETE_COMPLETE")
}

// TryAct asks for an action such as "suspend" or "cancel_update", and returns the reply unjudged.
func (s *Stack) TryAct(action string) *Reply {
	s.client.t.Helper()
	return s.Do(http.MethodPost, "/actions", Body{action: nil})
}

// BeginAct starts an action.
func (s *Stack) BeginAct(action string) *Stack {
	s.client.t.Helper()
	s.TryAct(action).Want(http.StatusOK)
	return s
}

// Act suspends, resumes or checks the stack.
func (s *Stack) Act(action string) *Stack {
	s.client.t.Helper()
	return s.BeginAct(action).Want(strings.ToUpper(action) + "_COMPLETE")
}

func resourcePath(name string) string { return "/resources/" + url.PathEscape(name) }

// TrySignal signals a resource, and returns the reply unjudged.
func (s *Stack) TrySignal(resource string, body any) *Reply {
	s.client.t.Helper()
	return s.Do(http.MethodPost, resourcePath(resource)+"/signal", body)
}

// Signal signals a resource. To wait for the effect, use Until or Await.
func (s *Stack) Signal(resource string, body any) *Stack {
	s.client.t.Helper()
	s.TrySignal(resource, body).Want(http.StatusOK)
	return s
}

// MarkUnhealthy marks a resource for replacement.
func (s *Stack) MarkUnhealthy(resource string) *Stack {
	s.client.t.Helper()
	s.Do(http.MethodPatch, resourcePath(resource), Body{"mark_unhealthy": true}).Want(http.StatusOK)
	return s
}

// Show returns the stack as it is now.
func (s *Stack) Show() api.Stack {
	s.client.t.Helper()
	var reply api.StackReply
	s.Get("").Into(&reply)
	return reply.Stack
}

// Output returns an output's value, and ends the test if it has an error.
func (s *Stack) Output(key string) any {
	s.client.t.Helper()
	reply := s.Get("/outputs/" + url.PathEscape(key))
	if problem := reply.Pick("output", "output_error"); problem != nil {
		s.client.t.Fatalf("output %s: %v", key, problem)
	}
	return reply.Pick("output", "output_value")
}

// Text is Output for a string.
func (s *Stack) Text(key string) string {
	s.client.t.Helper()
	value := s.Output(key)
	text, ok := value.(string)
	if !ok {
		s.client.t.Fatalf("output %s is %#v, not a string", key, value)
	}
	return text
}

// Resource returns one resource, with its attributes.
func (s *Stack) Resource(name string) api.Resource {
	s.client.t.Helper()
	var reply struct{ Resource api.Resource }
	s.Get(resourcePath(name)).Into(&reply)
	return reply.Resource
}

// PhysicalID returns a resource's id in the cloud.
func (s *Stack) PhysicalID(name string) string {
	s.client.t.Helper()
	return s.Resource(name).PhysicalResourceID
}

// Metadata returns a resource's metadata, or a part of it.
func (s *Stack) Metadata(name string, keys ...string) any {
	s.client.t.Helper()
	return pick(s.Get(resourcePath(name)+"/metadata").Pick("metadata"), keys)
}

// Resources returns the stack's own resources.
func (s *Stack) Resources() []api.Resource {
	s.client.t.Helper()
	var reply struct{ Resources []api.Resource }
	s.Get("/resources").Into(&reply)
	return reply.Resources
}

// Statuses returns the status of each resource, by name.
func (s *Stack) Statuses() map[string]string {
	s.client.t.Helper()
	statuses := map[string]string{}
	for _, r := range s.Resources() {
		statuses[r.ResourceName] = r.ResourceStatus
	}
	return statuses
}

// Nested returns the nested stack of a resource.
func (s *Stack) Nested(resource string) *Stack {
	s.client.t.Helper()
	for _, link := range s.Resource(resource).Links {
		if link.Rel == "nested" {
			return s.client.stackAt(link.Href)
		}
	}
	s.client.t.Fatalf("%s has no nested stack", resource)
	return nil
}

// Events returns the events of the stack and those nested in it, oldest first.
func (s *Stack) Events() []api.Event {
	s.client.t.Helper()
	var reply api.EventList
	s.Get("/events?sort_dir=asc&nested_depth=99").Into(&reply)
	return reply.Events
}

// History returns Events as "name STATUS".
func (s *Stack) History() []string {
	s.client.t.Helper()
	var lines []string
	for _, e := range s.Events() {
		lines = append(lines, e.ResourceName+" "+e.ResourceStatus)
	}
	return lines
}
