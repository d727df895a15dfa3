package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/graph"
	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/template"
	"github.com/kiln-project/kiln/engine/internal/types"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// inputs is all that defines a stack.
type inputs struct {
	source *source
	env    *environment
	files  *fileSet
	// parameters and facade come from the parent resource of a nested stack.
	parameters, facade *value.Map
}

// fingerprint is equal for inputs that are.
func (l *library) fingerprint(in inputs) string {
	return l.hash(value.Pack([]any{in.source.hash, in.env.hash, in.files.hash, in.parameters, in.facade}))
}

func (in inputs) blobs() []blob { return []blob{in.source.blob, in.env.blob, in.files.blob} }

// label is what the pseudo-parameters say of a stack. An empty part is not known yet.
type label struct{ name, id, project string }

// definition is a stack's inputs made ready to run: parameters bound, types
// resolved and resources ordered. It is immutable.
type definition struct {
	inputs
	label
	*template.Stack
	fingerprint string
	index       map[string]int
	// types and needs are indexed as Resources is. A type that did not resolve is nil.
	types []*resource.Type
	needs graph.Graph
	// requiredBy is needs turned round.
	requiredBy func() graph.Graph
	// withMetadata lists the resources whose metadata reads other resources.
	withMetadata []int
}

// compile makes a definition from inputs whose template is not nil. With problems, it is as whole as can be.
func (l *library) compile(in inputs, at label, allowMissing bool) (*definition, diag.List) {
	bound, problems := template.Bind(in.source.Template, template.Inputs{
		Parameters: in.parameters, Env: in.env.layered, Files: in.files.all, Facade: in.facade,
		StackName: at.name, StackID: at.id, ProjectID: at.project, AllowMissing: allowMissing,
	})
	n := len(bound.Resources)
	d := &definition{
		inputs: in, label: at, Stack: bound, fingerprint: l.fingerprint(in),
		index: make(map[string]int, n), types: make([]*resource.Type, n), needs: make(graph.Graph, n),
	}
	d.requiredBy = sync.OnceValue(d.needs.Reverse)
	for i, def := range bound.Resources {
		d.index[def.Name] = i
	}
	for i, def := range bound.Resources {
		var more diag.List
		d.types[i], more = l.resolveType(in, def)
		problems = append(problems, more...)
		for _, name := range def.DependsOn {
			d.needs[i] = append(d.needs[i], d.index[name])
		}
		if def.Metadata != nil && len(def.DependsOn) > 0 {
			d.withMetadata = append(d.withMetadata, i)
		}
	}
	if cycle := d.needs.Cycle(); cycle != nil {
		problems = append(problems, d.cycleProblem(cycle))
	} else if edges := d.hiddenEdges(); len(edges) > 0 {
		d.needs.Extend(edges)
	}
	return d, append(slices.Clip(in.source.problems), problems...)
}

func (l *library) emptyDefinition(at label) *definition {
	const text = `{"heat_template_version": "2021-04-16"}`
	d, _ := l.compile(inputs{source: l.textSource(rootFile, text), env: l.environment(&template.Environment{}), files: l.fileSet(nil)}, at, false)
	return d
}

// isHeatType includes the types that Kiln lacks, so that a mapping to one is refused rather than passed over.
func isHeatType(name string) bool { return types.All()[name] != nil || types.Lacking(name) }

func (l *library) resolveType(in inputs, def *template.Definition) (*resource.Type, diag.List) {
	if def.Type == "" {
		return nil, nil // the parser has said why
	}
	target, err := in.env.layered.Resolve(def.Name, def.Type)
	var warnings diag.List
	if target.PassedOver != "" {
		warnings = diag.List{{
			Pos: def.TypePos, Path: def.Path() + ".type", Kind: template.KindPassedOver, Warning: true,
			Message: fmt.Sprintf("the registry's mapping to %s is ignored, since there is no such type", value.Quote(target.PassedOver)),
		}}
	}
	if typ := types.All()[target.Type]; typ != nil {
		return typ, warnings
	}
	if target.File != "" {
		var s *source
		if s, err = l.fileSource(in.files, target.File); err == nil && s.Template == nil {
			return nil, s.problems
		} else if err == nil {
			return s.provider(), warnings
		}
	}
	problem, ok := errors.AsType[Diagnostic](err)
	if !ok && err != nil {
		problem.Message = err.Error()
	}
	problem.Pos, problem.Path = def.TypePos, def.Path()+".type"
	if types.Lacking(target.Type) {
		problem.Message, problem.Suggestion = fmt.Sprintf("Kiln does not offer Heat's type %s", target.Type), ""
	} else if target.Type != "" && problem.Suggestion == "" {
		names := slices.AppendSeq(in.env.layered.TypeNames(), maps.Keys(types.All()))
		slices.Sort(names)
		problem.Suggestion = diag.Nearest(target.Type, names)
	}
	return nil, diag.List{problem}
}

func (d *definition) cycleProblem(cycle []int) Diagnostic {
	const shown = 20
	var names []string
	for _, i := range cycle[:min(len(cycle), shown)] {
		names = append(names, d.Resources[i].Name)
	}
	if len(cycle) > shown {
		names = append(names, "...")
	}
	first := d.Resources[cycle[0]]
	return Diagnostic{
		Pos: first.Pos, Path: first.Path(), Kind: "CircularDependencyException",
		Message: "circular dependency: " + strings.Join(append(names, first.Name), " -> "),
	}
}

// hiddenEdges asks the types for the dependencies that the template leaves unstated.
func (d *definition) hiddenEdges() []graph.Edge {
	if !slices.ContainsFunc(d.types, func(t *resource.Type) bool { return t != nil && (t.After != nil || t.Before != nil) }) {
		return nil
	}
	var drafts []*resource.Draft
	for i, def := range d.Resources {
		if t := d.types[i]; t != nil {
			drafts = append(drafts, resource.NewDraft(def.Name, t.Name, sync.OnceValue(func() resource.Props {
				given, _ := d.Check(def.Properties, draftScope{})
				return resource.Props{Values: t.Properties.Coerce(resource.PropsOf(given).Values, t.AnyProperties).Values}
			})))
		}
	}
	all := resource.IndexDrafts(drafts)
	var edges []graph.Edge
	for _, self := range drafts {
		i := d.index[self.Name]
		if d.Resources[i].ExternalID != "" {
			continue
		}
		if after := d.types[i].After; after != nil {
			for _, other := range after(self, all) {
				edges = append(edges, graph.Edge{From: i, To: d.index[other.Name]})
			}
		}
		if before := d.types[i].Before; before != nil {
			for _, other := range before(self, all) {
				edges = append(edges, graph.Edge{From: d.index[other.Name], To: i})
			}
		}
	}
	return edges
}

// draftScope answers a reference with a stand-in that names the resource.
type draftScope struct{ template.Unbuilt }

func (draftScope) Ref(name string) (any, error) { return resource.DraftRef(name), nil }

// dependents returns the names of the resources that wait for the named one.
func (d *definition) dependents(name string) []string {
	names := []string{}
	if i, ok := d.index[name]; ok {
		for _, dependent := range d.requiredBy()[i] {
			names = append(names, d.Resources[dependent].Name)
		}
	}
	return names
}
