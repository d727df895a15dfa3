package server

import (
	"context"
	"net/http"

	"github.com/kiln-project/kiln/api"
)

func (s *Server) ListSoftwareConfigs(ctx context.Context, r api.ListSoftwareConfigsRequestObject) (api.ListSoftwareConfigsResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) CreateSoftwareConfig(ctx context.Context, r api.CreateSoftwareConfigRequestObject) (api.CreateSoftwareConfigResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) GetSoftwareConfig(ctx context.Context, r api.GetSoftwareConfigRequestObject) (api.GetSoftwareConfigResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) DeleteSoftwareConfig(ctx context.Context, r api.DeleteSoftwareConfigRequestObject) (api.DeleteSoftwareConfigResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) ListSoftwareDeployments(ctx context.Context, r api.ListSoftwareDeploymentsRequestObject) (api.ListSoftwareDeploymentsResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) CreateSoftwareDeployment(ctx context.Context, r api.CreateSoftwareDeploymentRequestObject) (api.CreateSoftwareDeploymentResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) GetSoftwareDeployment(ctx context.Context, r api.GetSoftwareDeploymentRequestObject) (api.GetSoftwareDeploymentResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) UpdateSoftwareDeployment(ctx context.Context, r api.UpdateSoftwareDeploymentRequestObject) (api.UpdateSoftwareDeploymentResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) DeleteSoftwareDeployment(ctx context.Context, r api.DeleteSoftwareDeploymentRequestObject) (api.DeleteSoftwareDeploymentResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}

func (s *Server) GetDeploymentMetadata(ctx context.Context, r api.GetDeploymentMetadataRequestObject) (api.GetDeploymentMetadataResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have software configs and deployments yet.")
}
