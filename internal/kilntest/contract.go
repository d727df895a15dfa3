package kilntest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"

	"github.com/kiln-project/kiln"
)

// Contract returns openapi.yaml, parsed. It is shared, and must not be changed.
var Contract = sync.OnceValue(func() *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromData([]byte(kiln.Contract))
	if err != nil {
		panic(fmt.Sprintf("openapi.yaml: %v", err))
	}
	return doc
})

// routes tells the contract's paths apart as the server does, a literal segment before a variable one.
var routes = sync.OnceValue(func() *chi.Mux {
	mux := chi.NewMux()
	for path, item := range Contract().Paths.Map() {
		for method := range item.Operations() {
			mux.Method(method, path, http.NotFoundHandler())
		}
	}
	return mux
})

// checkReply reports how a reply departs from the contract. Off the contract's
// routes, only a refusal has a fixed form.
func checkReply(request *http.Request, reply *Reply) error {
	doc := Contract()
	path := routes().Find(chi.NewRouteContext(), request.Method, request.URL.EscapedPath())
	if path == "" {
		if reply.Status < http.StatusBadRequest || request.Method == http.MethodHead || !strings.HasPrefix(request.URL.Path, "/v1") {
			return nil
		}
		var body any
		if err := json.Unmarshal(reply.Body, &body); err != nil {
			return err
		}
		return doc.Components.Schemas["Fault"].Value.VisitJSON(body)
	}
	item := doc.Paths.Value(path)
	route := &routers.Route{Spec: doc, Path: path, PathItem: item, Method: request.Method, Operation: item.GetOperation(request.Method)}
	return openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 reply.Status,
		Header:                 reply.Header,
		Body:                   io.NopCloser(bytes.NewReader(reply.Body)),
		Options: &openapi3filter.Options{
			IncludeResponseStatus: true,
			ExcludeResponseBody:   reply.Header.Get("Content-Type") == "text/event-stream",
		},
	})
}
