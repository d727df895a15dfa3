package engine_test

import (
	"net/http"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
)

// halfMade fails before its network and its other resource are begun.
const halfMade = `
resources:
  broken: {type: OS::Heat::TestResource, properties: {fail: true}}
  net: {type: OS::Neutron::Net, depends_on: broken}
  other: {type: OS::Heat::Value, depends_on: broken, properties: {value: 1}}`

func TestResourcesThatWereNeverCreated(t *testing.T) {
	t.Parallel()
	s := kilntest.Start(t).BeginCreate(halfMade).Want("CREATE_FAILED")
	s.TrySignal("other", nil).Refused(http.StatusBadRequest, "ResourceActionNotSupported")
	s.BeginAct("check").Want("CHECK_FAILED", "resources.net", "not been created")
	kilntest.Equal(t, s.Statuses()["other"], "INIT_COMPLETE")
	kilntest.Equal(t, s.MarkUnhealthy("other").Statuses()["other"], "CHECK_FAILED")
	s.Update("resources: {net: {type: OS::Neutron::Net}, other: {type: OS::Heat::None}}")
	kilntest.Equal(t, s.Statuses(), map[string]string{"net": "CREATE_COMPLETE", "other": "CREATE_COMPLETE"})
}

func TestResourcesAreFoundByJoinedStatusAndPartOfTheirType(t *testing.T) {
	t.Parallel()
	s := kilntest.Start(t).BeginCreate(halfMade).Want("CREATE_FAILED")
	for query, want := range map[string][]string{
		"status=CREATE_FAILED": {"broken"}, "status=UPDATE_FAILED": {}, "type=Neutron": {"net"}, "type=OS::Heat&status=COMPLETE": {"other"},
	} {
		kilntest.Equal(t, s.Get("/resources?"+query).Pick("resources", "resource_name"), want)
	}
}

func TestActionsAreNoUpdates(t *testing.T) {
	t.Parallel()
	const plain = "resources: {a: {type: OS::Heat::Value, properties: {value: 1}}}"
	s := kilntest.Start(t).Create(plain, kilntest.Body{"timeout_mins": 0}).Act("check")
	kilntest.Mentions(t, s.Resource("a").ResourceStatusReason, "CHECK not supported")
	s.Act("suspend").Do(http.MethodPut, "/preview", kilntest.Request(plain)).Want(http.StatusOK)
	s.TryUpdate(plain).Refused(http.StatusBadRequest, "NotSupported")
	shown := s.Act("resume").Show()
	kilntest.Equal(t, []any{shown.UpdatedTime, shown.TimeoutMins}, []any{nil, nil})
}

func TestADeletedStackHasNoOutputsSnapshotsOrExport(t *testing.T) {
	t.Parallel()
	s := kilntest.Start(t).Create("outputs: {o: {value: 1}}")
	s.Delete()
	for _, path := range []string{"/outputs", "/outputs/o", "/snapshots", "/export"} {
		s.Get(path).Refused(http.StatusNotFound, "EntityNotFound")
	}
}

func TestCreateHooksDoNotHoldAnUpdate(t *testing.T) {
	t.Parallel()
	hooks := kilntest.Env("resource_registry: {resources: {'*': {hooks: [pre-create, post-create]}}}")
	s := kilntest.Start(t).Create("resources: {replaced: {type: OS::Heat::RandomString}}")
	s.Update("resources: {replaced: {type: OS::Heat::None}, added: {type: OS::Heat::None}}", hooks)
	kilntest.Equal(t, s.Statuses(), map[string]string{"replaced": "CREATE_COMPLETE", "added": "CREATE_COMPLETE"})
}

func TestRollingBackAnUpdateKeepsWhatAFailedCreateMade(t *testing.T) {
	t.Parallel()
	s := kilntest.Start(t).BeginCreate(chain, kilntest.Params{"fail": true}).Want("CREATE_FAILED")
	made := s.PhysicalID("a")
	s.BeginUpdate(chain, kilntest.Params{"fail": true}, kilntest.Body{"disable_rollback": false}).Want("ROLLBACK_FAILED")
	kilntest.Equal(t, s.PhysicalID("a"), made)
}
