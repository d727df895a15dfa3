package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
)

func addConfig(c *kilntest.Client, body kilntest.Body) string {
	return c.Do(http.MethodPost, "/software_configs", body).Pick("software_config", "id").(string)
}

func addDeployment(c *kilntest.Client, body kilntest.Body) (path string) {
	return fmt.Sprint("/software_deployments/", c.Do(http.MethodPost, "/software_deployments", body).Pick("software_deployment", "id"))
}

func TestSoftwareRoutes(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	late := addConfig(k.Client, kilntest.Body{"name": "z", "group": "script", "config": "<b>\x00", "inputs": []kilntest.Body{{"name": "a", "value": 1}}})
	early := addConfig(k.Client, kilntest.Body{"name": "a"})
	kilntest.Equal(t, k.Get("/software_configs/"+late).Pick("software_config", "inputs"), []kilntest.Body{{"name": "a", "type": "String", "value": 1}})
	kilntest.Equal(t, k.Get("/software_configs?limit=1").Pick("software_configs", "id"), []string{early})
	kilntest.Equal(t, k.Get("/software_configs?marker="+early).Pick("software_configs", "id"), []string{late})
	kilntest.Equal(t, k.Get("/software_configs?marker="+late).Pick("software_configs"), []any{})

	path := addDeployment(k.Client, kilntest.Body{"config_id": late, "server_id": "web", "action": "ANY", "input_values": kilntest.Body{"a": 2}})
	addDeployment(k.Client, kilntest.Body{"config_id": early, "server_id": "web"})
	addDeployment(k.Client, kilntest.Body{"config_id": early, "server_id": "db"})
	kilntest.Equal(t, k.Get("/software_deployments?server_id=web").Pick("software_deployments", "config_id"), []string{late, early})
	kilntest.Equal(t, k.Get("/software_deployments/metadata/web").Pick("metadata", "config"), []any{nil, "<b>\x00"})
	kilntest.Equal(t, k.Get(path).Pick("software_deployment", "updated_time"), nil)

	changed := k.Do(http.MethodPut, path, kilntest.Body{"status": "COMPLETE"}).Pick("software_deployment").(map[string]any)
	kilntest.Equal(t, []any{changed["status"], changed["action"], changed["input_values"], changed["updated_time"] != nil}, []any{"COMPLETE", "ANY", kilntest.Body{"a": 2}, true})

	k.Do(http.MethodDelete, "/software_configs/"+late, nil).Refused(http.StatusBadRequest, "InvalidRestrictedAction", "in use")
	for _, gone := range []string{path, "/software_configs/" + late} {
		k.Do(http.MethodDelete, gone, nil).Want(http.StatusNoContent)
		k.Do(http.MethodDelete, gone, nil).Refused(http.StatusNotFound, "NotFound")
		k.Get(gone).Refused(http.StatusNotFound, "NotFound")
	}
}

func TestSoftwareRoutesRefuseBadInput(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	config := addConfig(k.Client, kilntest.Body{})
	for body, cause := range map[string]string{
		`{"inputs": {"name": "a"}}`:                   "inputs",
		`{"inputs": ["a"]}`:                           "inputs.0",
		`{"inputs": [{"name": "a", "type": "Text"}]}`: "inputs.0.type",
		`{"outputs": [{"description": "no name"}]}`:   "name",
		`{"options": 3}`:                              "options",
		`{"name": ["a"]}`:                             "name",
	} {
		k.Do(http.MethodPost, "/software_configs", body).Refused(http.StatusBadRequest, "HTTPBadRequest", cause)
	}
	for cause, body := range map[string]kilntest.Body{
		"config_id":    {"server_id": "web"},
		"server_id":    {"config_id": config},
		"255":          {"config_id": config, "server_id": strings.Repeat("x", 256)},
		"input_values": {"config_id": config, "server_id": "web", "input_values": []int{1}},
	} {
		k.Do(http.MethodPost, "/software_deployments", body).Refused(http.StatusBadRequest, "HTTPBadRequest", cause)
	}
	k.Do(http.MethodPost, "/software_deployments", kilntest.Body{"config_id": "ghost", "server_id": "web"}).Refused(http.StatusNotFound, "NotFound", "ghost")
	path := addDeployment(k.Client, kilntest.Body{"config_id": config, "server_id": "web"})
	k.Do(http.MethodPut, path, kilntest.Body{"server_id": "db"}).Refused(http.StatusBadRequest, "HTTPBadRequest", "server_id")
	k.Get("/software_configs?marker=ghost").Want(http.StatusBadRequest)
	k.Get("/software_configs?limit=-1").Want(http.StatusBadRequest)
	kilntest.Equal(t, k.Get("/software_configs").Pick("software_configs", "id"), []string{config})
}

func TestSoftwareStaysInItsProject(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	config := addConfig(k.Client, kilntest.Body{})
	path := addDeployment(k.Client, kilntest.Body{"config_id": config, "server_id": "web"})
	other := k.As("other")
	other.Get(path).Want(http.StatusNotFound)
	other.Get("/software_configs/" + config).Want(http.StatusNotFound)
	kilntest.Equal(t, other.Get("/software_deployments/metadata/web").Pick("metadata"), []any{})
	kilntest.Equal(t, other.Get("/software_configs").Pick("software_configs"), []any{})
	kilntest.Equal(t, other.Get("/software_configs?global_tenant=true").Pick("software_configs", "project"), []string{k.Project})

	kilntest.Start(t, kilntest.WithKeystone()).Get("/software_configs?global_tenant=true").Want(http.StatusForbidden)
}

// `openstack software deployment create` makes a temporary URL of its own, and then polls the deployment.
func TestADeploymentOutsideAStackIsAnsweredThroughSwift(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	url := k.Create("resources: {box: {type: OS::Heat::SwiftSignalHandle}}\noutputs: {url: {value: {get_resource: box}}}").Text("url")
	config := addConfig(k.Client, kilntest.Body{"inputs": []kilntest.Body{
		{"name": "deploy_signal_transport", "value": "TEMP_URL_SIGNAL"}, {"name": "deploy_signal_id", "value": url},
	}})
	path := addDeployment(k.Client, kilntest.Body{"config_id": config, "server_id": "web", "status": "IN_PROGRESS"})
	k.Do(http.MethodPut, url, "").Want(http.StatusCreated)
	kilntest.Equal(t, k.Get(path).Pick("software_deployment", "status"), "IN_PROGRESS")
	k.Do(http.MethodPut, url, kilntest.Body{"deploy_stdout": "done"}).Want(http.StatusCreated)
	kilntest.Equal(t, k.Get(path).Pick("software_deployment", "output_values", "deploy_stdout"), "done")
}

func TestAodhScalesAGroupByItsAlarmURL(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t, kilntest.WithKeystone())
	s := k.Create(`
		resources:
		  group: {type: OS::Heat::AutoScalingGroup, properties: {min_size: 1, max_size: 2, resource: {type: OS::Heat::None}}}
		  "grow up":
		    type: OS::Heat::ScalingPolicy
		    properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 1}
		outputs:
		  url: {value: {get_attr: [grow up, alarm_url]}}
		  size: {value: {get_attr: [group, current_size]}}`)
	notification := kilntest.Body{"alarm_id": "7", "previous": "ok", "current": "alarm", "reason": "high", "reason_data": kilntest.Body{"count": 1}}
	k.Guest().Do(http.MethodPost, s.Text("url"), notification, "Content-Type", "application/json").Want(http.StatusOK)
	s.Until(func() bool { return s.Output("size") == 2.0 })
}
