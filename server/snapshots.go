package server

import (
	"context"
	"net/http"

	"github.com/kiln-project/kiln/api"
)

func (s *Server) ListSnapshots(ctx context.Context, r api.ListSnapshotsRequestObject) (api.ListSnapshotsResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have snapshots yet.")
}

func (s *Server) CreateSnapshot(ctx context.Context, r api.CreateSnapshotRequestObject) (api.CreateSnapshotResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have snapshots yet.")
}

func (s *Server) GetSnapshot(ctx context.Context, r api.GetSnapshotRequestObject) (api.GetSnapshotResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have snapshots yet.")
}

func (s *Server) DeleteSnapshot(ctx context.Context, r api.DeleteSnapshotRequestObject) (api.DeleteSnapshotResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have snapshots yet.")
}

func (s *Server) RestoreSnapshot(ctx context.Context, r api.RestoreSnapshotRequestObject) (api.RestoreSnapshotResponseObject, error) {
	return nil, refuse(http.StatusNotImplemented, "Kiln does not have snapshots yet.")
}
