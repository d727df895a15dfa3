package server

import (
	"context"

	"github.com/kiln-project/kiln/api"
)

// The contract has an operation for each method and section that redirects.

func (s *Server) FindStack(ctx context.Context, r api.FindStackRequestObject) (api.FindStackResponseObject, error) {
	return s.redirect(ctx, r.StackName, "")
}

func (s *Server) FindStackToPost(ctx context.Context, r api.FindStackToPostRequestObject) (api.FindStackToPostResponseObject, error) {
	return s.redirect(ctx, r.StackName, "")
}

func (s *Server) FindStackToUpdate(ctx context.Context, r api.FindStackToUpdateRequestObject) (api.FindStackToUpdateResponseObject, error) {
	return s.redirect(ctx, r.StackName, "")
}

func (s *Server) FindStackToPatch(ctx context.Context, r api.FindStackToPatchRequestObject) (api.FindStackToPatchResponseObject, error) {
	return s.redirect(ctx, r.StackName, "")
}

func (s *Server) FindStackToDelete(ctx context.Context, r api.FindStackToDeleteRequestObject) (api.FindStackToDeleteResponseObject, error) {
	return s.redirect(ctx, r.StackName, "")
}

func (s *Server) FindResources(ctx context.Context, r api.FindResourcesRequestObject) (api.FindResourcesResponseObject, error) {
	return s.redirect(ctx, r.StackName, "/resources")
}

func (s *Server) FindEvents(ctx context.Context, r api.FindEventsRequestObject) (api.FindEventsResponseObject, error) {
	return s.redirect(ctx, r.StackName, "/events")
}

func (s *Server) FindTemplate(ctx context.Context, r api.FindTemplateRequestObject) (api.FindTemplateResponseObject, error) {
	return s.redirect(ctx, r.StackName, "/template")
}

func (s *Server) FindEnvironment(ctx context.Context, r api.FindEnvironmentRequestObject) (api.FindEnvironmentResponseObject, error) {
	return s.redirect(ctx, r.StackName, "/environment")
}

func (s *Server) FindFiles(ctx context.Context, r api.FindFilesRequestObject) (api.FindFilesResponseObject, error) {
	return s.redirect(ctx, r.StackName, "/files")
}

func (s *Server) FindOutputs(ctx context.Context, r api.FindOutputsRequestObject) (api.FindOutputsResponseObject, error) {
	return s.redirect(ctx, r.StackName, "/outputs")
}

func (s *Server) FindActions(ctx context.Context, r api.FindActionsRequestObject) (api.FindActionsResponseObject, error) {
	return s.redirect(ctx, r.StackName, "/actions")
}
