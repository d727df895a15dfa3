package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/internal/kilntest"
)

// estate has a server on its own network, and a volume.
const estate = `
	parameters:
	  cidr: {type: string, default: 10.1.0.0/24}
	  image: {type: string, default: cirros}
	  label: {type: string, default: first}
	  secret: {type: string, default: hunter2, hidden: true}
	  with_volume: {type: boolean, default: true}
	resources:
	  net: {type: OS::Neutron::Net, properties: {name: {get_param: label}}}
	  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: {get_param: cidr}}}
	  server:
	    type: OS::Nova::Server
	    properties:
	      image: {get_param: image}
	      flavor: m1.nano
	      networks: [{subnet: {get_resource: subnet}}]
	      metadata: {password: {get_param: secret}}
	  volume: {type: OS::Cinder::Volume, condition: {get_param: with_volume}, properties: {size: 1}}
	`

// A storedPlan is a plan, and the address at which it is kept.
type storedPlan struct {
	api.Plan
	client *kilntest.Client
}

func planned(k *kilntest.Kiln, path, template string, fields ...kilntest.Field) storedPlan {
	var reply struct{ Plan api.Plan }
	k.Do(http.MethodPost, path+"/plans", kilntest.Request(template, fields...)).Want(201).Into(&reply)
	return storedPlan{reply.Plan, k.Client}
}

func (p storedPlan) do(method, path string, body any) *kilntest.Reply {
	return p.client.Do(method, p.Links[0].Href+path, body)
}

func (p storedPlan) apply(allowDataLoss bool) *kilntest.Reply {
	return p.do(http.MethodPost, "/apply", kilntest.Body{"allow_data_loss": allowDataLoss})
}

// outline gives each change as "action path", with "?" if it is uncertain and "!" if it may lose data.
func (p storedPlan) outline() []string {
	lines := []string{}
	for _, c := range p.Changes {
		line := string(c.Action) + " " + strings.Join(c.Path, "/")
		if c.Uncertain {
			line += "?"
		}
		if c.DataLoss != "" {
			line += "!"
		}
		lines = append(lines, line)
	}
	return lines
}

// writes lists the calls that could have changed the cloud since ResetCalls.
func writes(k *kilntest.Kiln) (calls []string) {
	for service, routes := range k.Sandbox().Calls() {
		for route := range routes {
			if !strings.HasPrefix(route, "GET ") && !strings.HasSuffix(route, "/auth/tokens") {
				calls = append(calls, service+" "+route)
			}
		}
	}
	return calls
}

func TestAPlanExplainsAChangeAndThenMakesIt(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	s := k.Create(estate)
	k.Sandbox().ResetCalls()
	kilntest.Equal(t, planned(k, s.Path, estate).outline(), []string{})
	p := planned(k, s.Path, estate, kilntest.Params{"label": "second"})
	kilntest.Equal(t, p.outline(), []string{"update net"})
	kilntest.Equal(t, p.Changes[0].Properties, []api.PropertyChange{
		{Name: "name", Old: []byte(`"first"`), New: []byte(`"second"`), CausedBy: []api.Cause{{Parameter: "label"}}},
	})
	kilntest.Equal(t, writes(k), nil)
	kilntest.Equal(t, s.Show().StackStatus, "CREATE_COMPLETE")

	k.Restart()
	p.apply(false).Want(202)
	kilntest.Equal(t, s.Want("UPDATE_COMPLETE").Show().Parameters["label"], "second")
	kilntest.Equal(t, s.Get("/plans").Pick("plans", "status"), []string{"outdated", "applied"})
	p.apply(false).Refused(409, "PlanOutdated", "already")
	p.do(http.MethodDelete, "", nil).Want(204)
	p.do(http.MethodGet, "", nil).Refused(404, "EntityNotFound")
}

func TestAPlanFollowsAReplacementDownstream(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	const template = `
		parameters: {zone: {type: string, default: a}}
		resources:
		  key: {type: OS::Heat::RandomString, properties: {salt: {get_param: zone}}}
		  app: {type: app.yaml, properties: {script: {get_attr: [key, value]}}}
		`
	files := kilntest.Files{"app.yaml": `
		parameters: {script: {type: string}}
		resources:
		  server:
		    type: OS::Nova::Server
		    properties: {image: cirros, flavor: m1.nano, networks: [{network: private}], user_data_format: RAW, user_data: {get_param: script}}
		`}
	s := k.Create(template, files)
	before := s.Nested("app").PhysicalID("server")
	p := planned(k, s.Path, template, files, kilntest.Params{"zone": "b"})
	kilntest.Equal(t, p.outline(), []string{"replace key", "update app?", "replace app/server?!"})
	salt, script, userData := p.Changes[0].Properties[0], p.Changes[1].Properties[0], p.Changes[2].Properties[0]
	kilntest.Equal(t, []any{salt.ForcesReplacement, salt.CausedBy}, []any{true, []api.Cause{{Parameter: "zone"}}})
	kilntest.Equal(t, []any{script.Unknown, script.CausedBy}, []any{true, []api.Cause{{Resource: "key"}}})
	kilntest.Equal(t, []any{userData.Unknown, userData.ForcesReplacement, userData.CausedBy}, []any{true, true, []api.Cause{{Parameter: "script"}}})

	p.apply(false).Refused(409, "DataLossNotAllowed", "app/server")
	p.apply(true).Want(202)
	if s.Want("UPDATE_COMPLETE").Nested("app").PhysicalID("server") == before {
		t.Error("the server was not replaced")
	}
}

func TestAPlanThatLosesDataMustBeAllowedTo(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	s := k.Create(estate)
	p := planned(k, s.Path, estate, kilntest.Params{"image": "fedora", "with_volume": false})
	kilntest.Equal(t, []any{p.LosesData, p.outline()}, []any{true, []string{"update server!", "delete volume!"}}) // a rebuild wipes the disk
	p.do(http.MethodPost, "/apply", nil).Refused(409, "DataLossNotAllowed", "server", "volume")
	kilntest.Equal(t, s.Show().StackStatus, "CREATE_COMPLETE")

	s.Update(strings.Replace(estate, "volume: {type: OS", "volume: {deletion_policy: Retain, type: OS", 1))
	k.Keep(s.PhysicalID("volume"))
	p = planned(k, s.Path, estate, kilntest.Params{"with_volume": false})
	kilntest.Equal(t, p.outline(), []string{"delete volume"})
	p.apply(false).Want(202)
	kilntest.Equal(t, len(s.Want("UPDATE_COMPLETE").Resources()), 3)
	kilntest.Mentions(t, fmt.Sprint(k.Sandbox().Inventory()), p.Changes[0].PhysicalResourceID)
}

func TestAStalePlanIsRefused(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	s := k.Create(estate)
	for name, interfere := range map[string]func(){
		"an update":          func() { s.Patch(kilntest.Params{"label": "theirs"}) },
		"a change of health": func() { s.MarkUnhealthy("volume") },
	} {
		p := planned(k, s.Path, estate, kilntest.Params{"label": name})
		interfere()
		p.apply(true).Refused(409, "PlanOutdated", "has changed")
	}
}

func TestAPlanMasksHiddenValues(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	s := k.Create(estate)
	p := planned(k, s.Path, estate, kilntest.Params{"secret": "swordfish"})
	kilntest.Equal(t, p.outline(), []string{"update server"})
	shown := s.Get("/plans").String()
	kilntest.Mentions(t, shown, "******")
	kilntest.Hides(t, shown+k.Log(), "hunter2", "swordfish")
}

func TestANewStackIsPlannedOutOfSight(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	p := planned(k, "", estate, kilntest.Name("web"))
	kilntest.Equal(t, []any{p.CreatesStack, len(p.Changes), writes(k)}, []any{true, 4, nil})
	kilntest.Equal(t, k.Get("/stacks").Pick("stacks"), []any{})
	k.Get("/stacks/web").Want(404)
	rival := planned(k, "", estate, kilntest.Name("web"))
	p.apply(false).Want(202)
	kilntest.Equal(t, k.Stack("web").Want("CREATE_COMPLETE").ID, p.StackID)
	rival.apply(false).Refused(409, "PlanOutdated")
	k.Do(http.MethodPost, "/plans", kilntest.Request(empty, kilntest.Name("web"))).Refused(409, "StackExists")

	// A planned stack gives way to a real one, and goes with its last plan.
	displaced := planned(k, "", empty, kilntest.Name("taken"))
	k.Create(empty, kilntest.Name("taken"))
	displaced.apply(false).Want(404)
	planned(k, "", empty, kilntest.Name("dropped")).do(http.MethodDelete, "", nil).Want(204)
	k.Get(k.CFNURL + "/?Action=DescribeStacks&StackName=dropped").Want(400)

	planned(k, "", empty, kilntest.Name("deleted"))
	k.Get(k.CFNURL + "/?Action=DeleteStack&StackName=deleted").Want(200)
	kilntest.Equal(t, k.Get("/stacks?show_deleted=true").Pick("stacks", "stack_name"), []string{"taken", "web"})
	k.Get("/stacks/taken/" + displaced.StackID).Want(404)
}

func TestAStackKeepsItsNewestPlans(t *testing.T) {
	t.Parallel()
	k := kilntest.Start(t)
	s := k.Create(empty)
	var ids []string
	for range 22 {
		ids = append(ids, planned(k, s.Path, empty).ID)
	}
	kilntest.Equal(t, s.Get("/plans").Pick("plans", "id"), ids[2:])
}

func BenchmarkPlanOf1000Resources(b *testing.B) {
	const size = 1000
	k := kilntest.Start(b)
	k.SkipCleanUp()
	var template strings.Builder
	template.WriteString("parameters: {label: {type: string, default: first}}\nresources:\n")
	for i := range size {
		fmt.Fprintf(&template, "  net%d: {type: OS::Neutron::Net, properties: {name: {list_join: ['-', [{get_param: label}, n%[1]d]]}}}\n", i)
	}
	s := k.Create(template.String())
	k.Sandbox().ResetCalls()
	request := kilntest.Request(template.String(), kilntest.Params{"label": "second"})
	body, err := json.Marshal(request)
	if err != nil {
		b.Fatal(err)
	}
	var reply *httptest.ResponseRecorder
	for b.Loop() {
		// The client of the tests would spend longer on checking the reply than Kiln does on making it.
		reply = httptest.NewRecorder()
		k.Handler().ServeHTTP(reply, httptest.NewRequest(http.MethodPost, k.URL+"/v1/demo"+s.Path+"/plans", bytes.NewReader(body)))
	}
	kilntest.Equal(b, []any{reply.Code, strings.Count(reply.Body.String(), `"action":"update"`), writes(k)}, []any{201, size, nil})
}
