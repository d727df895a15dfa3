package cloud

import (
	"context"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
)

// Swift makes a call to the object store of which only the headers matter. The
// caller escapes the parts of path; an empty one means the account.
func (s *Session) Swift(ctx context.Context, method, path string, headers map[string]string) (http.Header, error) {
	client, err := s.Client(ctx, ObjectStore)
	if err != nil {
		return nil, err
	}
	reply, err := client.Request(ctx, method, strings.TrimSuffix(client.ServiceURL(path), "/"), &gophercloud.RequestOpts{
		MoreHeaders: headers, KeepResponseBody: true, OkCodes: []int{200, 201, 202, 204},
	})
	if err != nil {
		return nil, err
	}
	return reply.Header, reply.Body.Close()
}
