package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/constraint"
	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/template"
	"github.com/kiln-project/kiln/engine/internal/value"
)

func code(text string) string { return "`" + text + "`" }

// prose keeps a description's placeholders and wildcards from being read as markup.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("<", "&lt;", "*", `\*`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func sentence(text string) string {
	return prose(strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + ".")
}

func (p *page) describe(t *resource.Type) {
	p.paragraph("## %s", t.Name)
	p.paragraph("%s", prose(t.Description))
	if note := supportNote(t.Support); note != "" {
		p.paragraph("%s", note)
	}
	if t.SandboxOnly {
		p.paragraph("**Sandbox only:** this type has not been run against a real cloud.")
	}
	if t.HoldsData != "" {
		p.paragraph("Deleting or replacing it loses %s.", t.HoldsData)
	}
	if canOrphan(t) {
		p.paragraph("A crash during its create [can leave an orphan](README.md#types-that-can-leave-an-orphan).")
	}
	if len(t.Properties) > 0 {
		p.table("Property", "Type", "On change", "Description")
		eachProperty(t.Properties, "", func(path string, property resource.Property) {
			p.row(code(path), kindOf(property), onChange(path, property), explain(property))
		})
	}
	if len(t.UpdatePolicy) > 0 {
		p.table("Update policy", "Type", "Description")
		eachProperty(t.UpdatePolicy, "", func(path string, property resource.Property) {
			p.row(code(path), kindOf(property), explain(property))
		})
	}
	if len(t.Attributes) > 0 {
		p.table("Attribute", "Type", "Description")
		for _, name := range slices.Sorted(maps.Keys(t.Attributes)) {
			a := t.Attributes[name]
			notes := prose(a.Description) + " " + supportNote(a.Support)
			if a.Live {
				notes += " Read from the cloud at each use."
			}
			p.row(code(name), string(a.Kind), notes)
		}
	}
}

func eachProperty(s resource.Schema, prefix string, visit func(path string, p resource.Property)) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		p, path := s[name], prefix+name
		visit(path, p)
		if p.RenamedTo != "" {
			continue
		}
		for p.Items != nil {
			p, path = *p.Items, path+"[]"
		}
		eachProperty(p.Fields, path+".", visit)
	}
}

func kindOf(p resource.Property) string {
	if p.Items != nil {
		return "list of " + kindOf(*p.Items)
	}
	return string(p.Kind)
}

func onChange(path string, p resource.Property) string {
	switch {
	case strings.Contains(path, ".") || p.RenamedTo != "" || p.Refused != "":
		return ""
	case p.Immutable:
		return "fails"
	case p.Updatable:
		return "in place"
	}
	return "replaces"
}

func supportNote(s resource.Support) string {
	switch s {
	case resource.Deprecated:
		return "Deprecated."
	case resource.Hidden:
		return "Kept for old templates, and left out of `/resource_types`."
	}
	return ""
}

func explain(p resource.Property) string {
	if p.RenamedTo != "" {
		return "An old name of " + code(p.RenamedTo) + "."
	}
	var notes []string
	if p.Required {
		notes = append(notes, "**Required.**")
	}
	notes = append(notes, prose(p.Description), supportNote(p.Support))
	if p.Refused != "" {
		return strings.Join(append(notes, "**Refused:** "+prose(strings.TrimSuffix(p.Refused, "."))+"."), " ")
	}
	for _, rule := range p.Constraints {
		notes = append(notes, explainRule(rule))
	}
	if p.Items != nil {
		for _, rule := range p.Items.Constraints {
			notes = append(notes, "For each item: "+explainRule(rule))
		}
	}
	if p.Default != nil {
		notes = append(notes, "Default: "+code(template.DumpJSON(value.Of(p.Default), false))+".")
	}
	if p.Loses != "" {
		notes = append(notes, "A change loses "+p.Loses+".")
	}
	if p.Secret {
		notes = append(notes, "Masked wherever it is shown.")
	}
	return strings.Join(notes, " ")
}

func explainRule(rule constraint.Constraint) string {
	kind, detail := rule.Describe().At(0)
	switch kind {
	case "range":
		return "Range: " + bounds(resource.PropsOf(detail))
	case "length":
		return "Length: " + bounds(resource.PropsOf(detail))
	case "allowed_values":
		var words []string
		for _, v := range detail.([]any) {
			words = append(words, code(template.Text(v)))
		}
		return "Allowed: " + strings.Join(words, ", ") + "."
	case "allowed_pattern":
		return "Must match " + code(template.Text(detail)) + "."
	case "custom_constraint":
		return "Checked as " + code(template.Text(detail)) + "."
	}
	return sentence(kind + " " + code(string(value.JSON(detail))))
}

func bounds(b resource.Props) string {
	least, most := template.Text(b.Get("min")), template.Text(b.Get("max"))
	switch {
	case !b.Has("max"):
		return least + " or more."
	case !b.Has("min"):
		return "up to " + most + "."
	}
	return least + " to " + most + "."
}
