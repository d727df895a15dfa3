package neutron

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/types/rest"
	"github.com/kiln-project/kiln/engine/internal/value"
	"github.com/kiln-project/kiln/internal/cloud"
)

func extraRoute() *resource.Type {
	l := routeLink("router_id", func(p resource.Props) []route { return routesIn([]resource.Props{p}) })
	routerID := l.id
	l.id = func(ctx context.Context, r *resource.Instance) (string, error) {
		router, err := routerID(ctx, r)
		return router + ":" + r.Props.String("destination") + ":" + r.Props.String("nexthop"), err
	}
	return l.Type(resource.Type{
		Name:        typePrefix + "ExtraRoute",
		Description: "One static route on a router.",
		Support:     resource.Unsupported,
		Properties: resource.Schema{
			"router_id":   {Kind: resource.String, Required: true, Constraints: rest.Is("neutron.router"), Description: "The name or id of the router."},
			"destination": {Kind: resource.String, Required: true, Description: "The CIDR that the route leads to."},
			"nexthop":     {Kind: resource.String, Required: true, Description: "The address to forward to."},
		},
		After: afterInterfaces("router_id"),
	})
}

type route struct {
	Destination string `json:"destination"`
	NextHop     string `json:"nexthop"`
}

func (a route) String() string { return "to " + a.Destination + " via " + a.NextHop }

func (a route) same(b route) bool {
	return rest.Canonical(a.Destination) == rest.Canonical(b.Destination) && rest.Canonical(a.NextHop) == rest.Canonical(b.NextHop)
}

func routesIn(maps []resource.Props) []route {
	routes := make([]route, len(maps))
	for i, m := range maps {
		routes[i] = route{m.String("destination"), m.String("nexthop")}
	}
	return routes
}

// split parts routes into those that others has, and the rest.
func split(routes, others []route) (shared, own []route) {
	for _, a := range routes {
		if slices.ContainsFunc(others, a.same) {
			shared = append(shared, a)
		} else {
			own = append(own, a)
		}
	}
	return shared, own
}

// routeLink describes the routes that a resource's properties put on the router that one of them names.
func routeLink(property string, routes func(resource.Props) []route) link {
	return link{
		label:  "route",
		fields: rest.Fields{property: {Kind: cloud.KindRouter}},
		id: func(ctx context.Context, r *resource.Instance) (string, error) {
			return rest.ID(ctx, r, cloud.KindRouter, r.Props.String(property))
		},
		exists: func(ctx context.Context, r *resource.Instance, id string) (bool, error) {
			current, err := currentRoutes(ctx, r, id)
			_, missing := split(routes(r.Props), current)
			return err == nil && len(missing) == 0, err
		},
		add: func(ctx context.Context, r *resource.Instance, id string) error {
			if err := refuseTaken(ctx, r, id, routes(r.Props)); err != nil {
				return err
			}
			return changeRoutes(ctx, r, id, "add", routes(r.Props))
		},
		remove: func(ctx context.Context, r *resource.Instance, id string) error {
			return changeRoutes(ctx, r, id, "remove", routes(r.Props))
		},
		clashes: func(ctx context.Context, r *resource.Instance) (bool, error) {
			if shared, _ := split(routes(r.Props), routes(r.Next)); len(shared) == 0 {
				return false, nil
			}
			return sameObject(ctx, r, cloud.KindRouter, cmp.Or(routerOf(r.ID), r.Props.String(property)), r.Next.String(property))
		},
	}
}

func currentRoutes(ctx context.Context, r *resource.Instance, id string) ([]route, error) {
	router, err := show(ctx, r, "router", routerOf(id))
	return routesIn(router.Maps("routes")), err
}

// refuseTaken keeps a resource from taking over, and later deleting, someone else's route.
func refuseTaken(ctx context.Context, r *resource.Instance, id string, routes []route) error {
	if len(routes) == 0 {
		return nil
	}
	current, err := currentRoutes(ctx, r, id)
	if taken, _ := split(routes, current); len(taken) > 0 {
		return fmt.Errorf("router %s already has the route %s", routerOf(id), taken[0])
	}
	return err
}

// changeRoutes uses Neutron's atomic calls, so that resources on one router need no lock.
func changeRoutes(ctx context.Context, r *resource.Instance, id, verb string, routes []route) error {
	if len(routes) == 0 {
		return nil
	}
	return call(ctx, r, http.MethodPut, rest.At("routers", routerOf(id))+"/"+verb+"_extraroutes", value.MapOf("router", value.MapOf("routes", routes)))
}
