package sandbox

import "net/http"

// faultBody is the error format that Nova and Cinder share.
func faultBody(r *refusal) any {
	name := map[int]string{
		400: "badRequest", 403: "forbidden", 404: "itemNotFound", 409: "conflictingRequest",
		413: "overLimit", 429: "overLimit", 503: "serviceUnavailable",
	}[r.status]
	if name == "" {
		name = "computeFault"
	}
	return doc{name: doc{"code": r.status, "message": r.message}}
}

// action returns the name and the arguments of a POST to an action route.
func (c *call) action() (string, doc) {
	if len(c.body) != 1 {
		invalid("The request body must name exactly one action.")
	}
	name := c.body.keys()[0]
	return name, c.body.sub(name)
}

func (c *call) selfLinks(path string) []doc { return []doc{{"rel": "self", "href": c.link(path)}} }

// stringMap serves a field that holds keys and values: metadata or extra specs.
type stringMap struct {
	path, table, field string
	okDelete           int
	// target returns the row, if the caller may change the field now.
	target func(*call) doc
}

func (m stringMap) routes(rt *router) {
	current := func(c *call) doc { return c.find(m.table, c.param("id")).sub(m.field) }
	save := func(c *call, pairs doc) doc {
		checkStringMap(pairs)
		return c.patch(m.table, m.target(c).id(), doc{m.field: pairs}).pick(m.field)
	}
	item := func(c *call) doc {
		key := c.param("key")
		if !current(c).has(key) {
			notFound("Key", key)
		}
		if m.field == "metadata" {
			return doc{"meta": doc{key: current(c)[key]}}
		}
		return doc{key: current(c)[key]}
	}
	rt.handle("GET "+m.path, func(c *call) (int, any) { return http.StatusOK, doc{m.field: current(c)} })
	rt.handle("POST "+m.path, func(c *call) (int, any) { return http.StatusOK, save(c, current(c).with(c.input(m.field))) })
	if m.field == "metadata" {
		rt.handle("PUT "+m.path, func(c *call) (int, any) { return http.StatusOK, save(c, c.input(m.field)) })
	}
	rt.handle("GET "+m.path+"/{key}", func(c *call) (int, any) { return http.StatusOK, item(c) })
	rt.handle("PUT "+m.path+"/{key}", func(c *call) (int, any) {
		pair := c.body
		if m.field == "metadata" {
			pair = c.input("meta")
		}
		if len(pair) != 1 || !pair.has(c.param("key")) {
			invalid("The request body must hold the key of the URL, and no other.")
		}
		save(c, current(c).with(pair))
		return http.StatusOK, item(c)
	})
	rt.handle("DELETE "+m.path+"/{key}", func(c *call) (int, any) {
		item(c)
		save(c, current(c).omit(c.param("key")))
		return m.okDelete, nil
	})
}

func checkStringMap(pairs doc) {
	for _, key := range pairs.keys() {
		if value, ok := pairs[key].(string); !ok || key == "" || len([]rune(key)) > 255 || len([]rune(value)) > 255 {
			invalid("Invalid input for the key '%s': keys and values are strings of up to 255 characters.", key)
		}
	}
}

// adminTarget is the target of a stringMap that only an admin writes.
func adminTarget(table string) func(*call) doc {
	return func(c *call) doc {
		c.needAdmin()
		return c.find(table, c.param("id"))
	}
}

// grant adds a project to, or removes it from, those that may use a private flavor or volume type.
func (c *call) grant(table string, row doc, project string, add bool) doc {
	projects := without(row.strs("_access"), project)
	switch held := len(projects) < len(row.strs("_access")); {
	case project == "":
		invalid("The project is required.")
	case add && held:
		conflict("AccessExists", "Project %s already has access to %s.", project, row.id())
	case add:
		projects = append(projects, project)
	case !held:
		notFound("Access", project)
	}
	return c.patch(table, row.id(), doc{"_access": projects})
}

// needFreeName refuses a name that another row of the table has.
func (c *call) needFreeName(table string, row doc) {
	if other := c.first(table, "name", row.str("name")); other != nil && other.id() != row.id() {
		conflict("Conflict", "%s with name %s already exists.", c.collections[table].label, row["name"])
	}
}
