package nova_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/types/rest/resttest"
	"github.com/kiln-project/kiln/internal/kilntest"
)

func (f fixture) volume() string { return f.inCinder("volume", `{"size": 1}`) }

func TestBlockDevices(t *testing.T) {
	f := start(t)
	data := f.volume()
	snapshot := f.inCinder("snapshot", `{"volume_id": %q}`, f.volume())
	s := f.Create(serverWith(`image: null, block_device_mapping_v2: [
	      {image: cirros, volume_size: 1, device_name: vda, delete_on_termination: true},
	      {volume_id: ` + data + `, boot_index: -1, device_name: vdb},
	      {snapshot_id: ` + snapshot + `, volume_size: 2, boot_index: -1, device_name: vdc, delete_on_termination: true}]`))
	volumes := f.attachedVolumes(s)
	equal(t, f.server(s, "image"), "")
	equal(t, volumes["b"], data)
	equal(t, f.cinder.Get("volumes/"+volumes["a"], "volume", "bootable"), "true")
	equal(t, f.cinder.Get("volumes/"+volumes["c"], "volume", "size"), 2)
	resttest.InStep(t, s)

	s.Delete()
	f.destroyed(f.cinder, "volumes/"+volumes["c"])
}

func TestAServerBootsFromAVolumeInTheOldForm(t *testing.T) {
	f := start(t)
	root := f.inCinder("volume", `{"size": 1, "imageRef": %q}`, f.imageID("cirros"))
	disks := "image: null, block_device_mapping: [{device_name: vda, volume_id: " + root + "}]"
	s := f.Create(serverWith(disks))
	equal(t, f.attachedVolumes(s), map[string]string{"a": root})

	// Nova detaches no root volume, so the update fails before it touches the server.
	id := s.PhysicalID("server")
	for range 2 {
		s.BeginUpdate(serverWith(disks+", user_data: new")).Want("UPDATE_FAILED", root, "boots")
	}
	s.Update(serverWith(disks))
	equal(t, s.PhysicalID("server"), id)
}

func TestAReplacementTakesOverVolumesAndARollbackTakesThemBack(t *testing.T) {
	f := start(t)
	data := f.volume()
	disks := "block_device_mapping_v2: [{volume_id: " + data + ", boot_index: -1, device_name: vdb}]"
	s := f.Create(serverWith(disks))
	original := s.PhysicalID("server")
	s.BeginUpdate(serverWith(disks+", user_data: new")+failsAfterServer, kilntest.Rollback).Want("ROLLBACK_COMPLETE")
	equal(t, s.PhysicalID("server"), original)
	equal(t, f.attachedVolumes(s), map[string]string{"b": data})

	changes(t, s, "", "server", serverWith(disks+", user_data: new"))
	equal(t, f.attachedVolumes(s), map[string]string{"b": data})
}

// imagesOf returns the ids of the snapshots of a server.
func (f fixture) imagesOf(server string) []any {
	ids := []any{}
	for _, image := range f.glance.Get("images?limit=1000", "images").([]any) {
		if resttest.Pick(image, "instance_uuid") == server {
			ids = append(ids, resttest.Pick(image, "id"))
		}
	}
	return ids
}

func TestSnapshotAndRestore(t *testing.T) {
	f := start(t)
	s := f.Create(serverWith(""))
	id := s.PhysicalID("server")
	snapshot := "/snapshots/" + s.Do(http.MethodPost, "/snapshots", kilntest.Body{"name": "before"}).Pick("id").(string)
	s.Want("SNAPSHOT_COMPLETE")
	images := f.imagesOf(id)
	equal(t, len(images), 1)

	s.Update(serverWith("image: fedora, flavor: m1.micro"))
	s.Do(http.MethodPost, snapshot+"/restore", nil).Want(http.StatusAccepted)
	s.Want("RESTORE_COMPLETE")
	equal(t, []any{f.server(s, "image", "id"), f.server(s, "flavor", "original_name")}, []any{images[0], "m1.nano"})

	s.Delete()
	equal(t, f.imagesOf(id), []any{})
}

func TestTheDeletionPolicySnapshotLeavesAnImage(t *testing.T) {
	f := start(t)
	s := f.Create(strings.Replace(serverWith(""), "    properties:", "    deletion_policy: Snapshot\n\t    properties:", 1))
	id := s.PhysicalID("server")
	s.Delete()
	images := f.imagesOf(id)
	equal(t, len(images), 1)
	for _, image := range images {
		equal(t, f.glance.Get("images/"+image.(string), "status"), "active")
		f.destroy(f.glance, "images/"+image.(string))
	}
}
