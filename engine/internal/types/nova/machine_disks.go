package nova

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

// A diskSource is a key of a block device mapping that names what the disk is made from.
type diskSource struct {
	key, sourceType string
	kind            cloud.Kind
}

var diskSources = [...]diskSource{
	{"volume_id", "volume", cloud.KindVolume}, {"snapshot_id", "snapshot", cloud.KindVolumeSnapshot}, {"image", "image", cloud.KindImage},
}

// source returns the source that a mapping names and its id, which is empty for a blank disk.
func (m machine) source(ctx context.Context, mapping resource.Props) (diskSource, string, error) {
	for _, source := range diskSources {
		if name := mapping.String(source.key); name != "" {
			id, err := rest.ID(ctx, m.Instance, source.kind, name)
			return source, id, err
		}
	}
	return diskSource{}, "", nil
}

// addDisks puts the block device mappings into a create call. Each form goes
// as it is, since Nova has its own rules for which device of the old form boots.
func (m machine) addDisks(ctx context.Context, server *value.Map) error {
	for key, encode := range map[string]func(diskSource, string, resource.Props) *value.Map{
		"block_device_mapping": oldMapping, "block_device_mapping_v2": newMapping,
	} {
		var disks []any
		for _, mapping := range m.want.Maps(key) {
			source, id, err := m.source(ctx, mapping)
			if err != nil {
				return err
			}
			disk := encode(source, id, mapping)
			for _, field := range []string{"device_name", "device_type", "disk_bus", "boot_index", "delete_on_termination"} {
				setFilled(disk, field, mapping.Get(field))
			}
			if size := mapping.Int("volume_size"); size != 0 {
				setFilled(disk, "volume_size", size)
			}
			disks = append(disks, disk)
		}
		// In the new form, Nova wants the image in the boot order too.
		if image := server.Get("imageRef"); key == "block_device_mapping_v2" && disks != nil && image != nil {
			root := value.MapOf("source_type", "image", "uuid", image, "destination_type", "local", "boot_index", 0, "delete_on_termination", true)
			disks = slices.Insert(disks, 0, any(root))
		}
		if disks != nil {
			server.Set(key, disks)
		}
	}
	return nil
}

func oldMapping(source diskSource, id string, _ resource.Props) *value.Map {
	return setFilled(value.NewMap(4), source.key, id)
}

func newMapping(source diskSource, id string, mapping resource.Props) *value.Map {
	if id != "" {
		return value.MapOf("source_type", source.sourceType, "uuid", id, "destination_type", "volume", "boot_index", 0, "delete_on_termination", false)
	}
	disk := value.MapOf("source_type", "blank", "destination_type", "local", "boot_index", -1, "delete_on_termination", true)
	if mapping.Has("swap_size") {
		return setFilled(disk, "guest_format", "swap", "volume_size", mapping.Get("swap_size"))
	}
	return setFilled(disk, "guest_format", mapping.Get("ephemeral_format"), "volume_size", mapping.Get("ephemeral_size"))
}

// isRoot reports whether a mapping of the given form is the disk that the server boots from.
func isRoot(form string, mapping resource.Props) bool {
	if form == "block_device_mapping" {
		return strings.TrimPrefix(mapping.String("device_name"), "/dev/") == "vda"
	}
	named := slices.ContainsFunc(diskSources[:], func(s diskSource) bool { return rest.Filled(mapping, s.key) })
	return named && mapping.Int("boot_index") == 0
}

// A mount is a volume that existed before the server, at its device.
type mount struct {
	volume, device string
	root           bool
	// doomed says that the volume is deleted with the server.
	doomed bool
}

// mounts returns the existing volumes that some of the properties name.
func (m machine) mounts(ctx context.Context, p resource.Props, properties ...string) ([]mount, error) {
	var mounts []mount
	for _, key := range properties {
		for _, mapping := range p.Maps(key) {
			if mapping.String("volume_id") == "" {
				continue
			}
			id, err := rest.ID(ctx, m.Instance, cloud.KindVolume, mapping.String("volume_id"))
			if err != nil {
				return nil, err
			}
			mounts = append(mounts, mount{id, mapping.String("device_name"), key != "volumes" && isRoot(key, mapping), mapping.Bool("delete_on_termination")})
		}
	}
	return mounts, nil
}

// attachVolumes attaches those that come after the boot, as an instance's do.
func (m machine) attachVolumes(ctx context.Context, _ *cloud.Server) (bool, error) {
	mounts, err := m.mounts(ctx, m.want, "volumes")
	if err != nil {
		return false, err
	}
	return m.mountAll(ctx, mounts)
}

// volumeState reads a volume, and whether Cinder has it attached to the server.
func (m machine) volumeState(ctx context.Context, id string) (volume resource.Props, attached bool, err error) {
	reply, err := ask(ctx, m.Instance, cloud.Volume, http.MethodGet, rest.At("volumes", id), nil)
	volume = reply.Map("volume")
	return volume, slices.ContainsFunc(volume.Maps("attachments"), func(a resource.Props) bool { return a.String("server_id") == m.ID }), err
}

func inTransit(volume resource.Props) bool {
	return slices.Contains([]string{"reserved", "attaching", "detaching"}, volume.String("status"))
}

// mountAll attaches volumes one at a time, so that their devices come in order.
func (m machine) mountAll(ctx context.Context, mounts []mount) (bool, error) {
	for _, mt := range mounts {
		volume, attached, err := m.volumeState(ctx, mt.volume)
		switch sent := "attach " + mt.volume; {
		case err != nil, inTransit(volume):
			return false, err
		case attached:
		case m.Progress.Bool(sent):
			return false, fmt.Errorf("the volume %s was not attached, and is in status %s", mt.volume, volume.String("status"))
		default:
			request := value.MapOf("volumeId", mt.volume)
			if mt.device != "" {
				request.Set("device", "/dev/"+strings.TrimPrefix(mt.device, "/dev/"))
			}
			if mt.doomed {
				request.Set("delete_on_termination", true)
			}
			err := tell(ctx, m.Instance, cloud.Compute, http.MethodPost, rest.At("servers", m.ID, "os-volume_attachments"), value.MapOf("volumeAttachment", request))
			m.Progress.Set(sent, err == nil)
			return false, err
		}
	}
	return true, nil
}

// unmountAll detaches volumes.
func (m machine) unmountAll(ctx context.Context, volumes []string) (bool, error) {
	for _, id := range volumes {
		volume, attached, err := m.volumeState(ctx, id)
		switch sent := "detach " + id; {
		case cloud.IsNotFound(err):
		case err != nil, inTransit(volume):
			return false, err
		case !attached:
		case m.Progress.Bool(sent):
			return false, fmt.Errorf("the volume %s was not detached, and is in status %s", id, volume.String("status"))
		default:
			err := tell(ctx, m.Instance, cloud.Compute, http.MethodDelete, rest.At("servers", m.ID, "os-volume_attachments", id), nil)
			m.Progress.Set(sent, err == nil)
			return false, cloud.IgnoreNotFound(err)
		}
	}
	return true, nil
}
