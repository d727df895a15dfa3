package cinder

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/types/rest"
	"github.com/kiln-project/kiln/engine/internal/value"
	"github.com/kiln-project/kiln/internal/cloud"
)

// A mount is a volume on a server, both by id. The other fields may be empty.
type mount struct {
	server, volume, device, tag string
	// doomed says that the volume is deleted with the server.
	doomed bool
}

func (m mount) collection() string { return rest.At("servers", m.server) + "/os-volume_attachments" }

// These keys, in Progress, say that Nova has accepted a request.
func (m mount) attachKey() string { return "attach " + m.server + " " + m.volume }
func (m mount) detachKey() string { return "detach " + m.server + " " + m.volume }

// show returns the attachment as Nova has it.
func (m mount) show(ctx context.Context, r *resource.Instance) (resource.Props, error) {
	reply, err := get(ctx, r, cloud.Compute, rest.At(m.collection(), m.volume))
	return reply.Map("volumeAttachment"), err
}

// state returns the volume, and whether Cinder has it attached to the server.
func (m mount) state(ctx context.Context, r *resource.Instance) (volume resource.Props, attached bool, err error) {
	volume, err = volumes.Call(ctx, r, http.MethodGet, m.volume, nil)
	return volume, slices.ContainsFunc(volume.Maps("attachments"), func(a resource.Props) bool { return a.String("server_id") == m.server }), err
}

// attach takes one step towards the volume being attached, and reports whether it is.
func (m mount) attach(ctx context.Context, r *resource.Instance) (done bool, err error) {
	volume, attached, err := m.state(ctx, r)
	if err != nil || busy(volume) || attached {
		return attached && !busy(volume), err
	}
	// The status of a shared volume may come from another server's request.
	if volume.Bool("multiattach") && r.Progress.Bool(m.attachKey()) {
		if _, err := m.show(ctx, r); !cloud.IsNotFound(err) {
			return false, err
		}
	}
	request := value.MapOf("volumeId", m.volume)
	if m.device != "" {
		request.Set("device", "/dev/"+strings.TrimPrefix(m.device, "/dev/"))
	}
	if m.tag != "" {
		request.Set("tag", m.tag)
	}
	if m.doomed {
		request.Set("delete_on_termination", true)
	}
	failure := fmt.Errorf("the volume %s was not attached to server %s, and is in status %s", m.volume, m.server, volume.String("status"))
	return false, m.unlessServerBusy(ctx, r, once(r, m.attachKey(), failure, func() error {
		return r.Cloud().Do(ctx, cloud.Compute, http.MethodPost, m.collection(), value.MapOf("volumeAttachment", request), nil)
	}))
}

// detach is the converse of attach. Nova has the last word, as it forgets an attachment after Cinder does.
func (m mount) detach(ctx context.Context, r *resource.Instance) (done bool, err error) {
	if _, err := m.show(ctx, r); err != nil {
		return cloud.IsNotFound(err), cloud.IgnoreNotFound(err)
	}
	volume, attached, err := m.state(ctx, r)
	key := m.detachKey()
	switch {
	case err != nil:
		return cloud.IsNotFound(err), cloud.IgnoreNotFound(err)
	case busy(volume), !attached && (r.Resumed || r.Progress.Bool(key)), r.Progress.Bool(key) && volume.Bool("multiattach"):
		return false, nil
	}
	failure := fmt.Errorf("the volume %s was not detached from server %s, whose guest may still be using it", m.volume, m.server)
	return false, m.unlessServerBusy(ctx, r, once(r, key, failure, func() error {
		return cloud.IgnoreNotFound(r.Cloud().Do(ctx, cloud.Compute, http.MethodDelete, rest.At(m.collection(), m.volume), nil, nil))
	}))
}

// unlessServerBusy drops a refusal that will pass when the server's present task ends.
func (m mount) unlessServerBusy(ctx context.Context, r *resource.Instance, refusal error) error {
	if !cloud.IsConflict(refusal) {
		return refusal
	}
	reply, err := get(ctx, r, cloud.Compute, rest.At("servers", m.server))
	if server := reply.Map("server"); err != nil || server.Has("OS-EXT-STS:task_state") || server.String("status") == "BUILD" {
		return err
	}
	return refusal
}
