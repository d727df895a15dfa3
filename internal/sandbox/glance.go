package sandbox

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

func init() { register(glance) }

func glance() *service {
	return &service{
		name: "glance", catalogType: "image", prefix: "/image", timeLayout: time.RFC3339,
		errorBody: func(r *refusal) any {
			return doc{"code": fmt.Sprint(r.status, " ", http.StatusText(r.status)), "title": http.StatusText(r.status), "message": r.message}
		},
		routes: glanceRoutes,
		seed: func(c *call) {
			c.addImage(doc{"name": "cirros", "visibility": "public", "status": "active"})
			c.addImage(doc{"name": "fedora", "visibility": "public", "status": "active"})
		},
	}
}

func glanceRoutes(rt *router) {
	rt.versions("v2.15", "/v2")
	rt.collect(&collection{
		table: "images", label: "Image", path: "/v2/images", verbs: "list show delete",
		visible: func(_ *call, row doc) bool { return row.str("visibility") == "public" },
		filters: func(q url.Values) {
			operator, name, found := strings.Cut(q.Get("name"), ":")
			if found && operator != "eq" {
				invalid("Unable to filter by the unknown operator '%s'.", operator)
			} else if found {
				q.Set("name", name)
			}
		},
		failed: func(*call) doc { return doc{"status": "killed"} },
		view: func(_ *call, row, out doc) {
			delete(out, "project_id")
			out["owner"], out["self"], out["file"] = row.owner(), "/v2/images/"+row.id(), "/v2/images/"+row.id()+"/file"
		},
	})
}

func (c *call) addImage(fields doc) doc {
	return c.insert("images", doc{
		"project_id": c.who.Project, "status": "queued", "visibility": "private", "protected": false, "os_hidden": false,
		"disk_format": "raw", "container_format": "bare", "size": 4096, "min_disk": 0, "min_ram": 0,
		"checksum": nil, "tags": []string{}, "schema": "/v2/schemas/image",
	}.with(fields))
}
