package server

import (
	"context"

	"github.com/kiln-project/kiln/api"
)

// Adopting is a kind of create: see CreateStack.

func (s *Server) ExportStack(ctx context.Context, r api.ExportStackRequestObject) (api.ExportStackResponseObject, error) {
	st, err := s.findLive(ctx, r.StackName, r.StackID)
	if err != nil {
		return nil, err
	}
	data, err := s.engine.Export(ctx, callerOf(ctx), st)
	return api.ExportStack200JSONResponse{RawMessage: data}, err
}

func (s *Server) AbandonStack(ctx context.Context, r api.AbandonStackRequestObject) (api.AbandonStackResponseObject, error) {
	st, err := s.findLive(ctx, r.StackName, r.StackID)
	if err != nil {
		return nil, err
	}
	data, err := s.engine.Abandon(ctx, st)
	return api.AbandonStack200JSONResponse{RawMessage: data}, err
}
