package kilntest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kiln-project/kiln/api"
)

// A Message is one server-sent event.
type Message struct {
	Number int64
	api.StreamedEvent
}

// Follow yields the events of the stack and those nested in it, from after the
// given number, as they happen. It ends when the stack is deleted, and ends
// the test if the loop goes on for too long.
func (s *Stack) Follow(after int64) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		c := s.client
		c.t.Helper()
		ctx, cancel := context.WithTimeout(context.Background(), c.kiln.patience)
		defer cancel()
		request := c.request(ctx, http.MethodGet, s.Path+"/events/stream", nil, "Last-Event-ID", strconv.FormatInt(after, 10))
		response, err := c.kiln.http.Do(request)
		c.must(err)
		defer response.Body.Close()
		if response.StatusCode >= http.StatusBadRequest {
			c.t.Fatalf("following %s: %s", s.Name, response.Status)
		}
		var message Message
		lines := bufio.NewScanner(response.Body)
		lines.Buffer(nil, 16<<20)
		for lines.Scan() {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
			case "id":
				message.Number, err = strconv.ParseInt(value, 10, 64)
				c.must(err)
			case "data":
				c.must(json.Unmarshal([]byte(value), &message.StreamedEvent))
				if !yield(message) {
					return
				}
			}
		}
		if err := lines.Err(); err != nil {
			c.t.Fatalf("following %s: %v\n%s", s.Name, err, s.story())
		}
	}
}

// Wait returns the stack once it is no longer in progress.
func (s *Stack) Wait() api.Stack {
	s.client.t.Helper()
	settled := func() bool {
		return !strings.HasSuffix(fmt.Sprint(s.Get("?resolve_outputs=false").Pick("stack", "stack_status")), "_IN_PROGRESS")
	}
	for m := range s.Follow(0) {
		if m.PhysicalResourceID == s.ID && !strings.HasSuffix(m.ResourceStatus, "_IN_PROGRESS") && settled() {
			break
		}
	}
	return s.Show()
}

// Want waits, and ends the test unless the stack has the status and its reason has the words.
func (s *Stack) Want(status string, mentions ...string) *Stack {
	t := s.client.t
	t.Helper()
	stack := s.Wait()
	if stack.StackStatus != status {
		t.Fatalf("%s is %s, want %s: %s\n%s", s.Name, stack.StackStatus, status, stack.StackStatusReason, s.story())
	}
	Mentions(t, stack.StackStatusReason, mentions...)
	return s
}

// Await returns the first event, past or to come, in which a resource of that
// name has the status and a reason with the words.
func (s *Stack) Await(resource, status string, mentions ...string) Message {
	s.client.t.Helper()
next:
	for m := range s.Follow(0) {
		for _, word := range mentions {
			if !strings.Contains(m.ResourceStatusReason, word) {
				continue next
			}
		}
		if m.ResourceName == resource && m.ResourceStatus == status {
			return m
		}
	}
	s.client.t.Fatalf("%s was deleted before %s was %s\n%s", s.Name, resource, status, s.story())
	return Message{}
}

// Until returns once done does. It asks again after each commit under the stack's root.
func (s *Stack) Until(done func() bool) *Stack {
	c := s.client
	c.t.Helper()
	row, err := c.kiln.Store.Stack(context.Background(), s.ID)
	c.must(err)
	changed, stop := c.kiln.Engine.Watch(row.RootID)
	defer stop()
	timeout := time.After(c.kiln.patience)
	for !done() {
		select {
		case <-changed:
		case <-timeout:
			c.t.Fatalf("%s did not reach the awaited state\n%s", s.Name, s.story())
		}
	}
	return s
}

// story gives the latest events, for the message of a failed test.
func (s *Stack) story() string {
	var text strings.Builder
	events := s.Events()
	for _, e := range events[max(0, len(events)-30):] {
		fmt.Fprintf(&text, "  %s %s: %s\n", e.ResourceName, e.ResourceStatus, e.ResourceStatusReason)
	}
	return text.String()
}
