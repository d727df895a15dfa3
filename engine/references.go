package engine

import (
	"strings"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/template"
)

// FileRef is a mention of a file that a client must send along.
type FileRef = template.FileRef

// TemplateRefs lists the files that a template mentions. A text that is no template mentions none.
func TemplateRefs(file, text string) []FileRef {
	// Most of what get_file brings in is scripts, which need no parsing.
	if !strings.Contains(text, "heat_template_version") && !strings.Contains(text, "TemplateFormatVersion") {
		return nil
	}
	t, _ := template.Parse(file, text)
	if t == nil {
		return nil
	}
	return t.FileRefs()
}

// EnvironmentRefs lists the templates that an environment's registry names,
// and the base_url that they are relative to, if it gives one.
func EnvironmentRefs(file, text string) (refs []FileRef, baseURL string) {
	env, _ := template.ParseEnvironment(file, text)
	return env.FileRefs(), resource.Props{Values: env.Document()}.Map("resource_registry").String("base_url")
}
