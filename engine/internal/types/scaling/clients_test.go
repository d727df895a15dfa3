package scaling_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/internal/kilntest"
)

const cluster = `
	parameters:
	  count: {type: number, default: 2}
	  remove: {type: comma_delimited_list, default: []}
	resources:
	  group:
	    type: OS::Heat::ResourceGroup
	    properties:
	      count: {get_param: count}
	      removal_policies: [{resource_list: {get_param: remove}}]
	      resource_def: {type: node.yaml}
	`

func TestKubernetesAutoscalerReadsAGroupInMidUpdate(t *testing.T) {
	k := start(t)
	slowThird := kilntest.Files{"node.yaml": strings.Replace(node["node.yaml"], "resources:", `parameters: {index: {type: number}}
	resources:
	  boot: {type: OS::Heat::TestResource, properties: {action_wait_secs: {create: {if: [{equals: [{get_param: index}, 2]}, -1, 0]}}}}`, 1)}
	s := k.Create(strings.Replace(cluster, "node.yaml", "node.yaml, properties: {index: '%index%'}", 1), slowThird)
	group := k.Stack(s.PhysicalID("group"))
	servers := map[string]any{"0": serverOf(s, "0"), "1": serverOf(s, "1")}
	equal(t, group.Output("refs_map"), servers)

	s.BeginPatch(params{"count": 3}).Await("2", "CREATE_IN_PROGRESS")
	equal(t, group.Show().StackStatus, "UPDATE_IN_PROGRESS")
	equal(t, group.Statuses(), map[string]string{"0": "CREATE_COMPLETE", "1": "CREATE_COMPLETE", "2": "CREATE_IN_PROGRESS"})
	refs := group.Output("refs_map").(map[string]any)
	equal(t, []any{refs["0"], refs["1"]}, []any{servers["0"], servers["1"]})
}

func TestKubernetesAutoscalerRemovesNodesByIndexAndByServer(t *testing.T) {
	s := start(t).Create(cluster, node, params{"count": 3})
	stays := serverOf(s, "1")
	s.Patch(params{"count": 1, "remove": "2," + serverOf(s, "0")})
	equal(t, s.Nested("group").Output("refs_map"), map[string]any{"1": stays})
}

func TestKubernetesAutoscalerFindsTheWordQuota(t *testing.T) {
	k := start(t)
	if err := k.Sandbox().SetQuota("servers", 2); err != nil {
		t.Fatal(err)
	}
	s := k.Create(cluster, node).BeginPatch(params{"count": 3}).Want("UPDATE_FAILED")
	failed := s.Nested("group").Resource("2")
	equal(t, failed.ResourceStatus, "CREATE_FAILED")
	kilntest.Mentions(t, strings.ToLower(failed.ResourceStatusReason), "quota")
}

func TestAodhHealsAMemberByItsServersID(t *testing.T) {
	k := start(t)
	s := k.Create(cluster, node)
	sick, sound := serverOf(s, "1"), serverOf(s, "0")

	var found struct{ Resources []api.Resource }
	s.Get("/resources?nested_depth=3&physical_resource_id=" + sick).Into(&found)
	if len(found.Resources) != 1 {
		t.Fatalf("found %+v", found.Resources)
	}
	k.Stack(s.PhysicalID("group")).MarkUnhealthy(found.Resources[0].ParentResource)
	s.Do(http.MethodPatch, "", "{}").Want(http.StatusAccepted)
	s.Want("UPDATE_COMPLETE")

	if serverOf(s, "1") == sick {
		t.Error("the server was not replaced")
	}
	equal(t, serverOf(s, "0"), sound)
}
