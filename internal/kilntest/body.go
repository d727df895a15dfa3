package kilntest

import (
	"crypto/rand"
	"maps"
	"strings"
)

// A Field is a part of a stack request.
type Field interface{ addTo(Body) }

// Body is a stack request. As a Field it sets any key: Body{"timeout_mins": 1}.
type Body map[string]any

// Params are the values of a template's parameters.
type Params map[string]any

// Files are texts by name. Those named *.yaml go through Template if they have
// a resources or outputs section.
type Files map[string]string

// Env is an environment in YAML, which may be indented.
type Env string

// Name is the stack's name, in place of a random one.
type Name string

// Rollback turns rollback on.
var Rollback = Body{"disable_rollback": false}

func (f Body) addTo(b Body)   { maps.Copy(b, f) }
func (f Params) addTo(b Body) { b["parameters"] = f }
func (f Env) addTo(b Body)    { b["environment"] = Dedent(string(f)) }
func (f Name) addTo(b Body)   { b["stack_name"] = string(f) }

func (f Files) addTo(b Body) {
	files := map[string]string{}
	for name, text := range f {
		text = Dedent(text)
		if strings.HasSuffix(name, ".yaml") && (hasSection(text, "resources") || hasSection(text, "outputs")) {
			text = Template(text)
		}
		files[name] = text
	}
	b["files"] = files
}

func hasSection(text, name string) bool { return strings.Contains("\n"+text, "\n"+name+":") }

// Request returns the body of a create, update, preview or validate, with a
// random stack name. An empty template is left out.
func Request(template string, fields ...Field) Body {
	body := Body{"stack_name": "t" + strings.ToLower(rand.Text()[:9])}
	if template != "" {
		body["template"] = Template(template)
	}
	for _, field := range fields {
		field.addTo(body)
	}
	return body
}

// Template dedents YAML text, and gives it the newest HOT version if it names
// none. That goes last, so that line numbers stay as they were written.
func Template(text string) string {
	text = Dedent(text)
	if strings.HasPrefix(text, "{") || strings.Contains(text, "TemplateFormatVersion") || hasSection(text, "heat_template_version") {
		return text
	}
	return strings.TrimRight(text, " \t\n") + "\nheat_template_version: wallaby\n"
}

// Dedent lets a raw string be indented like the Go code around it. If the text
// starts with a line break, that goes, and so does the next line's indent from every line.
func Dedent(text string) string {
	rest, ok := strings.CutPrefix(text, "\n")
	if !ok {
		return text
	}
	indent := rest[:len(rest)-len(strings.TrimLeft(rest, " \t"))]
	return strings.TrimRight(strings.ReplaceAll(text, "\n"+indent, "\n")[1:], "\t")
}
