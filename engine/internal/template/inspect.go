package template

import (
	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/template/tree"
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
