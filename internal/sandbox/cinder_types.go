package sandbox

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/kiln-project/kiln/internal/slicex"
)

const typePublic = "os-volume-type-access:is_public"

// volumeType finds a type by id or name.
func (c *call) volumeType(name string) doc {
	return c.find("volume_types", cmp.Or(c.first("volume_types", "name", name).id(), name))
}

func volumeTypeRoutes(rt *router) {
	const path = cinderRoot + "/types"
	unused := func(c *call, row doc) doc {
		if c.count("volumes", "_type", row.id()) > 0 {
			invalid("Volume type %s is still in use.", row.id())
		}
		return row
	}
	check := func(c *call, row doc) {
		c.needFreeName("volume_types", row)
		checkStringMap(row.sub("extra_specs"))
	}
	rt.collect(&collection{
		table: "volume_types", label: "VolumeType", path: path, one: "volume_type", global: true,
		verbs: "show create update delete", createStatus: http.StatusOK, okDelete: http.StatusAccepted,
		fields:   doc{"name": "", "description": nil, "extra_specs": doc{}, "is_public": true, typePublic: true},
		required: "name", fixed: "extra_specs " + typePublic, computed: doc{"qos_specs_id": nil},
		visible: func(c *call, row doc) bool {
			return row.flag("is_public") || slices.Contains(row.strs("_access"), c.who.Project)
		},
		create: func(c *call, row doc) {
			// Cinder reads the long name at create, and the short one at update.
			row["is_public"] = row[typePublic]
			check(c, row)
		},
		update: func(c *call, _, row doc) { check(c, row) },
		remove: func(c *call, row doc) {
			if unused(c, row).str("name") == defaultVolumeType {
				invalid("The default volume type cannot be deleted.")
			}
		},
		view: func(_ *call, row, out doc) {
			delete(out, "created_at")
			delete(out, "updated_at")
			out[typePublic] = row["is_public"]
		},
	})
	rt.handle("GET "+path, func(c *call) (int, any) {
		q := c.query()
		if !c.isAdmin() || among(q.Get("is_public"), "None none") {
			q.Del("is_public")
		}
		return c.page("volume_types", c.search("volume_types", q), nil)
	})
	rt.handle("GET "+path+"/default", func(c *call) (int, any) {
		return http.StatusOK, c.wrap("volume_types", c.volumeType(defaultVolumeType))
	})
	target := adminTarget("volume_types")
	stringMap{path + "/{id}/extra_specs", "volume_types", "extra_specs", http.StatusAccepted, target}.routes(rt)

	rt.handle("GET "+path+"/{id}/os-volume-type-access", func(c *call) (int, any) {
		row := target(c)
		if row.flag("is_public") {
			refuse(http.StatusNotFound, "NotFound", "A public volume type has no access list.")
		}
		return http.StatusOK, doc{"volume_type_access": slicex.Map(row.strs("_access"), func(project string) doc {
			return doc{"volume_type_id": row.id(), "project_id": project}
		})}
	})
	rt.handle("POST "+path+"/{id}/action", func(c *call) (int, any) {
		name, args := c.action()
		if !among(name, "addProjectAccess removeProjectAccess") || target(c).flag("is_public") {
			invalid("The only actions are addProjectAccess and removeProjectAccess, on a private type.")
		}
		c.grant("volume_types", target(c), args.str("project"), name == "addProjectAccess")
		return http.StatusAccepted, nil
	})

	encrypted := func(c *call) doc {
		row := unused(c, target(c))
		if row["_encryption"] == nil {
			notFound("VolumeTypeEncryption", row.id())
		}
		return row
	}
	save := func(c *call, before doc) (int, any) {
		in := c.input("encryption")
		spec := before.with(in.pick("provider control_location cipher key_size"))
		require(spec, "provider control_location")
		oneOf(spec, "control_location", "front-end back-end")
		c.patch("volume_types", c.param("id"), doc{"_encryption": spec})
		return http.StatusOK, doc{"encryption": spec}
	}
	rt.handle("GET "+path+"/{id}/encryption", func(c *call) (int, any) {
		return http.StatusOK, target(c).sub("_encryption").with(nil)
	})
	rt.handle("POST "+path+"/{id}/encryption", func(c *call) (int, any) {
		if unused(c, target(c))["_encryption"] != nil {
			invalid("Volume type %s already has encryption.", c.param("id"))
		}
		return save(c, doc{
			"volume_type_id": c.param("id"), "encryption_id": c.newID(), "cipher": nil, "key_size": nil,
			"created_at": c.now.Format(microTime), "updated_at": nil, "deleted": false, "deleted_at": nil,
		})
	})
	rt.handle("PUT "+path+"/{id}/encryption/{spec}", func(c *call) (int, any) { return save(c, encrypted(c).sub("_encryption")) })
	rt.handle("DELETE "+path+"/{id}/encryption/{spec}", func(c *call) (int, any) {
		c.patch("volume_types", encrypted(c).id(), doc{"_encryption": nil})
		return http.StatusAccepted, nil
	})
}
