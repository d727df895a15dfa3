package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/kiln-project/kiln/internal/kilntest"
)

type object = map[string]any

// A design is a random template. Its parts need only parts with smaller names, so it has no cycle.
type design map[string]*part

type part struct {
	kind  partKind
	needs []string
	// A new version updates the part in place, and a new generation replaces it, where its kind can tell.
	version, generation int
	fails               bool
	inside              design
}

type partKind int

const (
	cell partKind = iota
	network
	serverGroup
	nested
)

const (
	partNames = 7
	deepest   = 2
)

// mutated returns a copy with parts added, dropped, changed and rewired.
func (d design) mutated(random *rand.Rand, depth int, mayFail bool) design {
	next := design{}
	for i := range partNames - 2*depth {
		name := fmt.Sprint("r", i)
		old := d[name]
		if old == nil && random.IntN(3) == 0 || old != nil && random.IntN(8) == 0 {
			continue
		}
		p := &part{}
		if old != nil {
			*p = *old
		}
		if old == nil || random.IntN(10) == 0 {
			if p.kind = partKind(random.IntN(4)); depth == deepest && p.kind == nested {
				p.kind = cell
			}
		}
		earlier := slices.Sorted(maps.Keys(next))
		if old == nil || random.IntN(6) == 0 {
			p.needs = slices.DeleteFunc(slices.Clone(earlier), func(string) bool { return random.IntN(3) > 0 })
		}
		p.needs = slices.DeleteFunc(slices.Clone(p.needs), func(need string) bool { return next[need] == nil })
		// Few values, so that an update often returns to what an earlier one replaced.
		if random.IntN(4) == 0 {
			p.version = random.IntN(2)
		}
		if random.IntN(4) == 0 {
			p.generation = random.IntN(2)
		}
		p.fails = mayFail && random.IntN(4) == 0
		if p.kind == nested && (p.inside == nil || !mayFail || random.IntN(2) == 0) {
			p.inside = p.inside.mutated(random, depth+1, mayFail)
		}
		next[name] = p
	}
	return next
}

// request returns the design as the fields of a create or an update.
func (d design) request() kilntest.Body {
	files := map[string]string{}
	return kilntest.Body{"template": d.template("root", files), "files": files}
}

func (d design) template(file string, files map[string]string) string {
	resources := object{}
	for name, p := range d {
		input := d.digest(p.needs, fmt.Sprint(p.version))
		switch p.kind {
		case cell:
			resources[name] = object{"type": "OS::Heat::TestResource", "properties": object{
				"value": input, "update_replace_value": fmt.Sprint(p.generation), "fail": p.fails,
			}}
		case network:
			resources[name] = object{"type": "OS::Neutron::Net", "properties": object{"name": input}}
		case serverGroup:
			resources[name] = object{"type": "OS::Nova::ServerGroup", "depends_on": append([]string{}, p.needs...), "properties": object{
				"rules": object{"max_server_per_host": 1 + p.generation},
			}}
		case nested:
			inner := file + "-" + name
			files[inner+".yaml"] = p.inside.template(inner, files)
			resources[name] = object{"type": inner + ".yaml", "properties": object{"in": input}}
		}
	}
	text, _ := json.Marshal(object{
		"heat_template_version": "wallaby", "resources": resources,
		"parameters": object{"in": object{"type": "string", "default": ""}},
		"outputs":    object{"output": object{"value": d.digest(slices.Sorted(maps.Keys(d)), "")}},
	})
	return string(text)
}

// digest is a value that changes with any of the named parts, and with the template's parameter.
func (d design) digest(names []string, salt string) object {
	items := []any{salt, object{"get_param": "in"}}
	for _, name := range names {
		if kind := d[name].kind; kind == cell || kind == nested {
			items = append(items, object{"get_attr": []string{name, "output"}})
		} else {
			items = append(items, object{"get_resource": name})
		}
	}
	return object{"digest": []any{"md5", object{"list_join": []any{",", items}}}}
}
