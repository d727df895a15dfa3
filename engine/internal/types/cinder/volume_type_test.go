package cinder_test

import (
	"crypto/rand"
	"net/http"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/types/rest/resttest"
	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
)

func startAsAdmin(t *testing.T) (*kilntest.Kiln, resttest.Cloud) {
	t.Helper()
	k, cinder := start(t, kilntest.WithCloudUser("admin"))
	resttest.RequireAdmin(t, k)
	return k, cinder
}

const typeTemplate = `
	parameters:
	  name: {type: string}
	  second: {type: boolean, default: false}
	conditions:
	  second: {get_param: second}
	resources:
	  kind:
	    type: OS::Cinder::VolumeType
	    properties:
	      name: {get_param: name}
	      description: {if: [second, My own words]}
	      is_public: false
	      projects: {if: [second, [alt_demo], [demo, admin]]}
	      metadata: {if: [second, {"vendor:speed": 2}, {"vendor:colour": blue}]}
	  encryption:
	    type: OS::Cinder::EncryptedVolumeType
	    properties: {volume_type: {get_resource: kind}, provider: luks, cipher: aes-xts-plain64, key_size: {if: [second, 512, 256]}}
	`

func TestVolumeTypes(t *testing.T) {
	k, cinder := startAsAdmin(t)
	s := k.Create(typeTemplate, params{"name": "kiln-" + rand.Text()})
	path := "types/" + s.PhysicalID("kind")
	state := func() []any {
		projects := cinder.Get(path+"/os-volume-type-access", "volume_type_access").([]any)
		return []any{shown(s, "kind", "description"), cinder.Get(path, "volume_type", "extra_specs"), len(projects), shown(s, "encryption", "key_size")}
	}
	equal(t, state(), []any{"", map[string]string{"vendor:colour": "blue"}, 2, 256})
	resttest.InStep(t, s)

	changes(t, s, "kind encryption", "", "", params{"second": true, "name": "kiln-" + rand.Text()})
	second := []any{"My own words", map[string]string{"vendor:speed": "2"}, 1, 512}
	equal(t, state(), second)

	cinder.Do(http.MethodPost, path+"/extra_specs", `{"extra_specs": {"stray": "1"}}`)
	cinder.Do(http.MethodDelete, path+"/encryption/provider", "")
	resttest.Repairs(t, s, "kind", "encryption")
	equal(t, state(), second)
	resttest.Readopt(t, k, s).Act("check")
}

const retypeTemplate = `
	parameters:
	  second: {type: boolean, default: false}
	resources:
	  slow: {type: OS::Cinder::VolumeType, properties: {name: {list_join: [-, [slow, {get_param: OS::stack_id}]]}}}
	  fast: {type: OS::Cinder::VolumeType, properties: {name: {list_join: [-, [fast, {get_param: OS::stack_id}]]}}}
	  disk:
	    type: OS::Cinder::Volume
	    properties: {size: 1, volume_type: {if: [{get_param: second}, {get_resource: fast}, {get_resource: slow}]}}
	`

func TestRetypeAndABlockedDelete(t *testing.T) {
	k, cinder := startAsAdmin(t)
	s := k.Create(retypeTemplate)
	resttest.InStep(t, s)
	changes(t, s, "disk", "", "", params{"second": true})
	equal(t, shown(s, "disk", "volume_type"), "fast-"+s.ID)

	stranger := cinder.Make("volumes", "volume", `{"size": 1, "volume_type": %q}`, s.PhysicalID("slow"))
	s.BeginDelete().Want("DELETE_FAILED", "volume "+stranger)
	discard(cinder, "volume", stranger)
}

func TestAVolumeWaitsForItsTypesEncryption(t *testing.T) {
	k, _ := startAsAdmin(t)
	k.Inject(sandbox.Fault{Method: http.MethodPost, Path: "/encryption$", Status: http.StatusBadGateway, Count: 1})
	k.Inject(sandbox.Fault{Method: http.MethodPost, Path: "/types$|/encryption$", LoseReply: true, Count: 2})
	s := k.Create(`
		resources:
		  disk: {type: OS::Cinder::Volume, properties: {size: 1, volume_type: {get_resource: kind}}}
		  kind: {type: OS::Cinder::VolumeType, properties: {name: locked, is_public: false, projects: [admin]}}
		  encryption: {type: OS::Cinder::EncryptedVolumeType, properties: {volume_type: {get_resource: kind}, provider: luks}}
		`)
	equal(t, shown(s, "disk", "encrypted"), true)
	k.TryCreate(`resources: {kind: {type: OS::Cinder::VolumeType, properties: {name: open, projects: [demo]}}}`).
		Refused(400, "StackValidationFailed", "is_public")
}
