package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/containers"
	"github.com/gophercloud/gophercloud/v2/openstack/objectstorage/v1/objects"
	"go.yaml.in/yaml/v4"

	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/kilntest"
)

func TestSnapshots(t *testing.T) {
	s := kilntest.Start(t).Create(pair)
	path := fmt.Sprint("/snapshots/", s.Do(http.MethodPost, "/snapshots", kilntest.Body{"name": "before"}).Pick("id"))
	s.Want("SNAPSHOT_COMPLETE")
	kilntest.Equal(t, s.Get("/snapshots").Pick("snapshots", "name"), []string{"before"})
	kilntest.Equal(t, s.Get(path).Pick("snapshot", "data", "resources", "first", "type"), "OS::Heat::TestResource")

	s.Patch(kilntest.Params{"word": "later"})
	s.Do(http.MethodPost, path+"/restore", nil).Want(202)
	kilntest.Equal(t, s.Want("RESTORE_COMPLETE").Output("said"), "hi")
	s.Do(http.MethodDelete, path, nil).Want(204)
	s.Get(path).Refused(404, "NotFound")
}

func TestAbandonedStackIsAdoptedFromJSONOrYAML(t *testing.T) {
	k := kilntest.Start(t)
	s := k.Create(strings.Replace(pair, "default: hi", "hidden: true", 1), kilntest.Params{"word": "hush"})
	id := s.PhysicalID("first")
	kilntest.Hides(t, s.Get("/export").Want(200).String(), "hush")
	for _, save := range []func(*kilntest.Reply) any{
		func(r *kilntest.Reply) any { return r.Pick() },
		func(r *kilntest.Reply) any { return r.String() },
		func(r *kilntest.Reply) any {
			text, err := yaml.Marshal(r.Pick())
			must(t, err)
			return string(text)
		},
	} {
		data := save(s.Do(http.MethodDelete, "/abandon", nil).Want(200))
		s.Want("DELETE_COMPLETE")
		s = k.BeginCreate("", kilntest.Body{"adopt_stack_data": data}).Want("ADOPT_COMPLETE")
		kilntest.Equal(t, []any{s.PhysicalID("first"), s.Output("said")}, []any{id, "hush"})
	}
	for _, data := range []string{"[broken", "[]", "null"} {
		k.TryCreate("", kilntest.Body{"adopt_stack_data": data}).Refused(400, "HTTPBadRequest", "adopt")
	}
}

func TestFilesComeFromAContainer(t *testing.T) {
	k := kilntest.Start(t)
	k.Sandbox()
	swift, err := k.Session().Client(t.Context(), cloud.ObjectStore)
	must(t, err)
	must(t, containers.Create(t.Context(), swift, "my files", nil).Err)
	must(t, objects.Create(t.Context(), swift, "my files", "notes/a b.txt", objects.CreateOpts{Content: strings.NewReader("memo")}).Err)
	k.SkipCleanUp()

	const reader = "outputs: {note: {value: {get_file: notes/a b.txt}}}"
	kilntest.Equal(t, k.Create(reader, kilntest.Body{"files_container": "my files"}).Output("note"), "memo")
	k.TryCreate(reader, kilntest.Body{"files_container": "absent"}).Refused(404, "NotFound", "absent")
}
