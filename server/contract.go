package server

import (
	"bytes"
	_ "embed"
	"html/template"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/kiln-project/kiln"
)

func serveContract(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = io.WriteString(w, kiln.Contract)
}

func (s *Server) serveContractPage(w http.ResponseWriter, r *http.Request) {
	page, err := contractPage()
	if err != nil {
		s.writeError(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	_, _ = w.Write(page)
}

//go:embed contract.html
var contractLayout string

// contractPage shows openapi.yaml to people, with no script and nothing from elsewhere.
var contractPage = sync.OnceValues(func() ([]byte, error) {
	var doc contract
	if err := yaml.Unmarshal([]byte(kiln.Contract), &doc); err != nil {
		return nil, err
	}
	layout, err := template.New("").Funcs(template.FuncMap{"prose": prose, "base": path.Base, "has": slices.Contains[[]string]}).Parse(contractLayout)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	err = layout.Execute(&page, &doc)
	return page.Bytes(), err
})

// prose renders the little Markdown that the contract uses: paragraphs and `code`.
func prose(text string) template.HTML {
	parts := strings.Split(template.HTMLEscapeString(text), "`")
	for i := 1; i < len(parts); i += 2 {
		parts[i] = "<code>" + parts[i] + "</code>"
	}
	return template.HTML(strings.ReplaceAll(strings.Join(parts, ""), "\n\n", "<br><br>"))
}

// contract is the part of OpenAPI that the page shows.
type contract struct {
	Info       struct{ Title, Description string }
	Tags       []struct{ Name, Description string }
	Paths      map[string]contractPath
	Components struct {
		Parameters    map[string]contractPart
		RequestBodies map[string]contractPart `yaml:"requestBodies"`
		Responses     map[string]contractPart
		Schemas       map[string]contractSchema
	}
}

type contractPath struct{ Get, Post, Put, Patch, Delete *contractOperation }

type contractOperation struct {
	Method, Path         string `yaml:"-"`
	ID                   string `yaml:"operationId"`
	Summary, Description string
	Tags                 []string
	Parameters           []contractPart
	Body                 *contractPart `yaml:"requestBody"`
	Responses            map[string]contractPart
}

// A contractPart is a parameter, a request body or a response.
type contractPart struct {
	Ref                   string `yaml:"$ref"`
	Name, In, Description string
	Schema                contractSchema
	Content               map[string]struct{ Schema *contractSchema }
}

type contractSchema struct {
	Ref               string `yaml:"$ref"`
	Type, Description string
	Nullable          bool
	Required          []string
	Items             *contractSchema
	Properties        map[string]contractSchema
}

// Operations returns those with the tag, by path.
func (c *contract) Operations(tag string) []*contractOperation {
	var found []*contractOperation
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	for _, route := range slices.Sorted(maps.Keys(c.Paths)) {
		item := c.Paths[route]
		for i, op := range []*contractOperation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op != nil && slices.Contains(op.Tags, tag) {
				op.Method, op.Path = methods[i], route
				found = append(found, op)
			}
		}
	}
	return found
}

// Resolve follows a part's reference, if it is one.
func (c *contract) Resolve(part contractPart) contractPart {
	section, name := path.Split(strings.TrimPrefix(part.Ref, "#/components/"))
	switch section {
	case "parameters/":
		return c.Components.Parameters[name]
	case "requestBodies/":
		return c.Components.RequestBodies[name]
	case "responses/":
		return c.Components.Responses[name]
	}
	return part
}
