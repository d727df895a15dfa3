// Package cinder holds the OS::Cinder resource types.
package cinder

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/types/rest"
	"github.com/kiln-project/kiln/engine/internal/value"
	"github.com/kiln-project/kiln/internal/cloud"
)

// Types returns the package's resource types.
func Types() []*resource.Type {
	return []*resource.Type{Volume(), VolumeAttachment(), volumeType(), encryptedVolumeType()}
}

const (
	nameLimit = 255
	// releasedKey, in Data, says that the resource has been undone to make room for its replacement.
	releasedKey = "released"
)

var (
	volumes = &rest.Object{Service: cloud.Volume, Label: "volume", Path: "volumes", ListPath: "volumes/detail", One: "volume", Many: "volumes"}
	backups = &rest.Object{Service: cloud.Volume, Label: "backup", Path: "backups", ListPath: "backups/detail", One: "backup", Many: "backups"}
)

// call makes a call whose reply does not matter.
func call(ctx context.Context, r *resource.Instance, method, path string, body any) error {
	return r.Cloud().Do(ctx, cloud.Volume, method, path, body, nil)
}

// get fetches a whole reply.
func get(ctx context.Context, r *resource.Instance, service cloud.Service, path string) (resource.Props, error) {
	reply := value.NewMap(1)
	return resource.Props{Values: reply}, r.Cloud().Do(ctx, service, http.MethodGet, path, nil, reply)
}

// once makes a request that the service carries out later, and that the caller
// asks for whenever the object is at rest and not as wanted. Being asked again
// therefore means that the work has failed, which is reported as failure.
func once(r *resource.Instance, key string, failure error, request func() error) error {
	if r.Progress.Bool(key) {
		return failure
	}
	err := request()
	if err == nil {
		r.Progress.Set(key, true)
	} else if again := key + " again"; cloud.IsStatus(err, http.StatusBadRequest) && !r.Progress.Bool(again) {
		// The object may have changed since it was read, even by a copy of this request whose reply was lost.
		r.Progress.Set(again, true)
		return nil
	}
	return err
}

// discard asks for a volume or a backup to be deleted. Cinder refuses that while
// it is at work on one, which is reported as an error that the engine retries.
func discard(ctx context.Context, r *resource.Instance, from *rest.Object, id string) error {
	refusal := from.Remove(ctx, r, id)
	if !cloud.IsStatus(refusal, http.StatusBadRequest) {
		return refusal
	}
	switch doc, err := from.Call(ctx, r, http.MethodGet, id, nil); {
	case err != nil, doc.String("status") == "deleting":
		return cloud.IgnoreNotFound(err)
	case busy(doc):
		return &cloud.Error{Service: cloud.Volume, Message: fmt.Sprintf("the %s %s is still in status %s", from.Label, id, doc.String("status"))}
	}
	return from.Remove(ctx, r, id)
}
