package template

import (
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/template/tree"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// eachCallDeep visits every call in e, whatever the conditions.
func eachCallDeep(e Expr, visit func(*call)) {
	var descend func(*call)
	descend = func(c *call) {
		visit(c)
		c.eachOperand(descend)
	}
	eachCall(e, descend)
}

// eachCall visits every call in the template, whatever the conditions.
func (t *Template) eachCall(visit func(*call)) {
	inCondition := func(c *condition) {
		if c != nil {
			eachCallDeep(c.expr, visit)
		}
	}
	for _, c := range t.conditions {
		inCondition(c)
	}
	for _, r := range t.Resources {
		inCondition(r.condition)
		for _, e := range []Expr{r.Properties, r.Metadata, r.UpdatePolicy, r.deletionPolicy, r.externalID} {
			eachCallDeep(e, visit)
		}
	}
	for _, output := range t.Outputs {
		inCondition(output.condition)
		eachCallDeep(output.Value, visit)
	}
}

// UnusedParameters warns of each parameter that nothing reads. It stays silent
// if the name of any parameter is computed, since that could be any of them.
func (t *Template) UnusedParameters() diag.List {
	used := map[string]bool{}
	computed := false
	t.eachCall(func(c *call) {
		if c.function.name != "get_param" && c.function.name != "Ref" {
			return
		}
		name := c.node.Value
		if args, ok := c.args.(constant); ok {
			name = args.value
		}
		if path := asList(name); len(path) > 0 {
			name = path[0]
		}
		computed = computed || isCollection(name)
		used[Text(name)] = true
	})
	var r report
	for _, p := range t.Parameters {
		if !used[p.Name] && !computed {
			r.warn(p.Pos, p.where, "the parameter is never used")
		}
	}
	return r.list
}

// MeantFunction returns the function that v, which is plain data, looks like a call of, or "".
// Names of one word are left out, since ordinary data has keys such as "filters".
func MeantFunction(v any) string {
	if asMap(v).Len() != 1 {
		return ""
	}
	key := asMap(v).Keys()[0]
	var names []string
	for _, fn := range functions {
		if strings.ContainsAny(fn.name, "_:") {
			names = append(names, fn.name)
		}
	}
	if slices.Contains(names, key) {
		return key
	}
	return diag.Nearest(key, names)
}

// MissedCalls warns of data that looks like a call: of a misspelt function, or of one that the version lacks.
func (t *Template) MissedCalls() diag.List {
	var r report
	var search func(tree.Node, *trail)
	search = func(n tree.Node, where *trail) {
		if fn := functionByName[MeantFunction(n.Value)]; fn != nil && !(compiler{format: t.format}).isCall(n.Value) {
			key := n.Map().Keys()[0]
			if first := fn.in.firstHOT(); key == fn.name && t.IsHOT() && first != "" {
				r.warn(n.Get(key).KeyPos(), where, "%s is plain data here; as a function it needs %s %s or later", key, hotHeader, first)
			} else if fn.in.has(t.format) {
				r.warn(n.Get(key).KeyPos(), where, "%s is no function, so it is plain data", value.Quote(key)).Suggestion = fn.name
			}
		}
		for key, entry := range n.Entries() {
			search(entry, where.to(key))
		}
		for i, item := range n.Items() {
			search(item, where.at(i))
		}
	}
	for _, name := range []string{"resources", "outputs"} {
		entries, where := t.section(name)
		for key, entry := range entries.Entries() {
			search(entry, where.to(key))
		}
	}
	return r.list
}

// FileRef is a mention of another file.
type FileRef struct {
	Name string
	Pos  diag.Pos
	// Template is set for a nested template, and unset for get_file.
	Template bool
}

// FileRefs lists the files that a client must send along. Like Heat's client,
// it takes any "type" that names a template for one, as a group's member has.
func (t *Template) FileRefs() []FileRef {
	var refs []FileRef
	var search func(tree.Node)
	search = func(n tree.Node) {
		for key, entry := range n.Entries() {
			name, isText := entry.Value.(string)
			if isText && (key == "get_file" && n.Map().Len() == 1 && t.IsHOT() || (key == "type" || key == "Type") && IsTemplateName(name)) {
				refs = append(refs, FileRef{name, entry.Pos(), key != "get_file"})
			}
			search(entry)
		}
		for _, item := range n.Items() {
			search(item)
		}
	}
	for _, name := range []string{"resources", "outputs"} {
		n, _ := t.section(name)
		search(n)
	}
	return refs
}
