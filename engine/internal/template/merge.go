package template

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/value"
)

const (
	overwrite = "overwrite"
	merge     = "merge"
	deepMerge = "deep_merge"
)

var strategyNames = []string{overwrite, merge, deepMerge}

// mostEnvironmentFiles bounds environment_files, whose merging is quadratic.
const mostEnvironmentFiles = 200

// RequestEnvironment makes the environment of a request from its environment
// (as text), parameters, environment_files and files. As in Heat, listed files
// displace the inline environment and beat the parameters. t may be nil.
func RequestEnvironment(t *Template, inline string, parameters *value.Map, names []string, files map[string]string) (*Environment, diag.List) {
	if len(names) == 0 {
		e, problems := ParseEnvironment("environment", inline)
		return e.WithParameters(parameters), problems
	}
	request := emptyEnvironment.WithParameters(parameters)
	var r report
	if len(names) > mostEnvironmentFiles {
		r.fail(kindBadRequest, diag.Pos{}, section("environment_files"), "lists more than %d files, which is the limit", mostEnvironmentFiles)
		return request, r.list
	}
	var layers []*Environment
	parsed := map[string]*Environment{}
	size := 0
	for _, name := range names {
		text, sent := files[name]
		if !sent {
			d := r.fail(kindBadRequest, diag.Pos{}, section("environment_files"), "the file %s was not sent with the request", value.Quote(name))
			d.Suggestion = diag.Nearest(name, slices.Sorted(maps.Keys(files)))
			continue
		}
		if size += len(text); size > evalBudget {
			r.fail(kindBadRequest, diag.Pos{}, section("environment_files"), "the files come to more than %d MiB, which is the limit", evalBudget>>20)
			return request, r.list
		}
		if parsed[name] == nil {
			var problems diag.List
			parsed[name], problems = ParseEnvironment(name, text)
			r.list = append(r.list, problems...)
		}
		layers = append(layers, parsed[name])
	}
	e, problems := MergeEnvironments(t, request, layers, files)
	return e, append(r.list, problems...)
}

// MergeEnvironments lays each of layers over request, by their merge strategies.
// The types of merged parameters come from t, or else from the templates in files.
func MergeEnvironments(t *Template, request *Environment, layers []*Environment, files map[string]string) (*Environment, diag.List) {
	m := merger{template: t, files: files, chosen: map[string]string{}}
	result := request.clone()
	for _, layer := range layers {
		result.Parameters = m.values(result.Parameters, layer.Parameters, layer, "parameters")
		result.ParameterDefaults = m.values(result.ParameterDefaults, layer.ParameterDefaults, layer, "parameter_defaults")
		result.registry = overlaid(result.registry, without(layer.registry, func(name string, v any) bool { return v == nil && result.registry.Has(name) }))
		result.resources = overlaidDeep(result.resources, layer.resources, false)
		result.absorb(layer)
	}
	return result, m.list
}

type merger struct {
	report
	template *Template
	files    map[string]string
	// nested holds the types of the parameters in files, once one has been needed.
	nested map[string]ParameterType
	// chosen holds the strategy of each parameter, which the first file to set the parameter decides.
	chosen map[string]string
}

func (m *merger) values(older, newer *value.Map, layer *Environment, sectionName string) *value.Map {
	result := older.Clone()
	for name, v := range newer.All() {
		if v == nil {
			if !result.Has(name) {
				result.Set(name, nil)
			}
			continue
		}
		if strategy := m.strategy(name, layer); strategy != overwrite && result.Get(name) != nil {
			var err error
			if v, err = combine(m.typeOf(name), result.Get(name), v, strategy == deepMerge); err != nil {
				m.fail(kindBadRequest, layer.places[place{sectionName, name}], section(sectionName).to(name), "cannot be merged with the earlier value: %v", err)
				continue
			}
		}
		result.Set(name, v)
	}
	return result
}

func (m *merger) strategy(name string, layer *Environment) string {
	stated := func(key string) string {
		if strategy := Text(layer.strategies.Get(key).Value); slices.Contains(strategyNames, strategy) {
			return strategy
		}
		return ""
	}
	own := stated(name)
	if m.chosen[name] == "" {
		m.chosen[name] = cmp.Or(own, stated("default"), overwrite)
	} else if own != "" && own != m.chosen[name] {
		m.fail(kindMergeClashes, layer.strategies.Get(name).Pos(), section("parameter_merge_strategies").to(name),
			"%s conflicts with %s, which an earlier file has used for this parameter", own, m.chosen[name])
	}
	return m.chosen[name]
}

// typeOf returns "" for a parameter that no template declares.
func (m *merger) typeOf(name string) ParameterType {
	if m.template != nil && m.template.Parameter(name) != nil {
		return m.template.Parameter(name).Type
	}
	if m.nested == nil {
		m.nested = map[string]ParameterType{}
		for _, file := range slices.Sorted(maps.Keys(m.files)) {
			if t, _ := Parse(file, m.files[file]); t != nil { // its mistakes are told when it is used
				for _, p := range t.Parameters {
					m.nested[p.Name] = p.Type
				}
			}
		}
	}
	return m.nested[name]
}

func combine(t ParameterType, older, newer any, deep bool) (any, error) {
	if t == "" {
		return newer, nil
	}
	if t == Number || t == Boolean {
		return nil, fmt.Errorf("a %s can only be overwritten", t)
	}
	if before, isText := older.(string); isText && t == List && before != "" {
		if after, isText := newer.(string); isText {
			return before + "," + after, nil // so, as in Heat, "" adds an empty item
		}
	}
	older, olderErr := t.Coerce(older)
	newer, newerErr := t.Coerce(newer)
	switch {
	case olderErr != nil || newerErr != nil:
		return nil, fmt.Errorf("one of them is not a %s", t) // it may be hidden, so it is not shown
	case t == JSON && (asMap(older) == nil || asMap(newer) == nil):
		return nil, errors.New("both must be maps")
	case t == JSON && !deep:
		return overlaid(asMap(older), without(asMap(newer), func(_ string, v any) bool { return v == nil })), nil
	}
	return joined(older, newer), nil
}

// joined merges maps key by key, and concatenates lists and even strings, as Heat does.
func joined(older, newer any) any {
	switch newer := newer.(type) {
	case nil:
		return older
	case string:
		if text, ok := older.(string); ok {
			return text + newer
		}
	case []any:
		return append(append([]any{}, asList(older)...), newer...)
	case *value.Map:
		result := asMap(older).Clone()
		for key, v := range newer.All() {
			if v != nil {
				result.Set(key, joined(result.Get(key), v))
			}
		}
		return result
	}
	return newer
}
