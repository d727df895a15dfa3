package scaling

import (
	"context"
	"net/http"
	"net/url"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/internal/cloud"
)

// readServer asks Nova for a server, by name or id, as it is now.
func readServer(ctx context.Context, r *resource.Instance, nameOrID string) (*servers.Server, error) {
	var reply struct{ Server servers.Server }
	get := func(id string) error {
		return r.Cloud().Do(ctx, cloud.Compute, http.MethodGet, "servers/"+url.PathEscape(id), nil, &reply)
	}
	err := get(nameOrID)
	if cloud.IsNotFound(err) {
		var id string
		if id, err = r.Cloud().Find(ctx, cloud.KindServer, nameOrID); err == nil {
			err = get(id)
		}
	}
	return &reply.Server, err
}

// listServers returns all of the project's servers by id, for the price of one call a page.
func listServers(ctx context.Context, r *resource.Instance) (map[string]*servers.Server, error) {
	list, err := cloud.List[servers.Server](ctx, r.Cloud(), cloud.Compute, "servers/detail", "servers")
	byID := make(map[string]*servers.Server, len(list))
	for i := range list {
		byID[list[i].ID] = &list[i]
	}
	return byID, err
}
