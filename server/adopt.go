package server

import (
	"context"
	"net/http"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/engine"
)

func (s *Server) ExportStack(ctx context.Context, r api.ExportStackRequestObject) (api.ExportStackResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have export and abandon yet.")
}

func (s *Server) AbandonStack(ctx context.Context, r api.AbandonStackRequestObject) (api.AbandonStackResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have export and abandon yet.")
}

// adopt is a create that has adopt_stack_data, which is given as YAML or JSON text.
func (s *Server) adopt(ctx context.Context, request engine.Request, data string) (*engine.Stack, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have adopt_stack_data yet.")
}
