// Package api is Kiln's REST API in Go: the types, client and server interface
// that are generated from openapi.yaml. The client works against Heat too.
//
// The routes that find a stack answer 302 for every method, and net/http would
// repeat a PUT or a DELETE as a GET. Find the stack first, then call its address.
package api

//go:generate go tool oapi-codegen -config oapi-codegen.yaml ../openapi.yaml
//go:generate gofmt -w -r "r.URL.Query() -> queryOf(r)" api.gen.go
