package scaling_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
)

const policyParameters = `
	parameters:
	  cooldown: {type: number, default: 0}
	  wait: {type: number, default: 0}
	  word: {type: string, default: a}
	`

const scaled = policyParameters + `resources:
	  group:
	    type: OS::Heat::AutoScalingGroup
	    properties:
	      min_size: 1
	      max_size: 7
	      resource: {type: OS::Heat::TestResource, properties: {action_wait_secs: {create: {get_param: wait}}}}
	  up:
	    type: OS::Heat::ScalingPolicy
	    properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 1, cooldown: {get_param: cooldown}}
	  down:
	    type: OS::Heat::ScalingPolicy
	    properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: percent_change_in_capacity, scaling_adjustment: -50}
	  leap:
	    type: OS::Heat::ScalingPolicy
	    properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: percent_change_in_capacity, scaling_adjustment: 10, min_adjustment_step: 3}
	  many:
	    type: OS::Heat::ScalingPolicy
	    properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: exact_capacity, scaling_adjustment: 99}
	outputs:
	  url: {value: {get_attr: [up, alarm_url]}}
	`

const scaledServers = policyParameters + launched + `  group:
	    type: AWS::AutoScaling::AutoScalingGroup
	    properties: {AvailabilityZones: [nova], LaunchConfigurationName: {get_resource: launch}, MinSize: 1, MaxSize: 3}
	  up:
	    type: AWS::AutoScaling::ScalingPolicy
	    properties: {AutoScalingGroupName: {get_resource: group}, AdjustmentType: ChangeInCapacity, ScalingAdjustment: 1, Cooldown: {get_param: cooldown}}
	outputs:
	  url: {value: {get_attr: [up, AlarmUrl]}}
	`

func TestMetadataFollowsASignalledAdjustment(t *testing.T) {
	s := start(t).Create(strings.Replace(scaled, "  up:", "  reader: {type: OS::Heat::None, metadata: {size: {get_attr: [group, current_size]}}}\n\t  up:", 1))
	scale(t, s, "leap", 4)
	equal(t, s.Metadata("reader", "size"), 4)
}

func TestAnUpdateOfTheGroupStartsItsCooldownAndEndsNone(t *testing.T) {
	s := start(t).Create(scaled)
	s.Update(strings.Replace(scaled, "max_size: 7", "max_size: 7\n\t      cooldown: 600", 1))
	kilntest.Mentions(t, answer(s, "up"), "in cooldown")
	s.Update(scaled)
	kilntest.Mentions(t, answer(s, "up"), "in cooldown")
}

func TestPoliciesAdjustWithinTheBounds(t *testing.T) {
	s := start(t).Create(scaled)
	kilntest.Mentions(t, answer(s, "down"), "lower bound")
	scale(t, s, "up", 2)
	scale(t, s, "leap", 5)
	scale(t, s, "down", 3)
	scale(t, s, "many", 7)
	kilntest.Mentions(t, answer(s, "up"), "upper bound")
	equal(t, s.Show().StackStatus, "CREATE_COMPLETE")
	equal(t, s.Statuses()["group"], "CREATE_COMPLETE")
}

func TestAnUpdateKeepsTheSizeUnlessTheTemplateGivesOne(t *testing.T) {
	s := start(t).Create(scaled)
	scale(t, s, "leap", 4)
	equal(t, batches(s, func() { s.Update(strings.Replace(scaled, "max_size: 7", "max_size: 6", 1)) }), []string{})

	desired := strings.Replace(scaled, "max_size: 7", "max_size: 7\n\t      desired_capacity: 2", 1)
	equal(t, len(members(s.Update(desired))), 2)
	scale(t, s, "up", 3)
	equal(t, len(members(s.Update(desired))), 2)
}

func TestACooldownHoldsForEveryPolicyAndSurvivesARestart(t *testing.T) {
	k := start(t)
	s := k.Create(scaled, params{"cooldown": 3600})
	scale(t, s, "up", 2)
	k.Restart()
	kilntest.Mentions(t, answer(s, "up"), "in cooldown")
	kilntest.Mentions(t, answer(s, "down"), "in cooldown")
	equal(t, len(members(s)), 2)
}

func TestSignalsThatArriveTogetherNeverOvershoot(t *testing.T) {
	const signals = 24
	k := start(t)
	for cooldown, most := range map[int]int{0: 6, 3600: 1} {
		s := k.Create(scaled, params{"cooldown": cooldown})
		var senders sync.WaitGroup
		for range signals {
			senders.Go(func() { equal(t, s.TrySignal("up", nil).Status, http.StatusOK) })
		}
		senders.Wait()
		adjusted := len(reasons(s, "Policy up is scaling"))
		await(s, adjusted, "Scaling complete")
		if adjusted < 1 || adjusted > most {
			t.Errorf("with a cooldown of %d there were %d adjustments", cooldown, adjusted)
		}
		equal(t, len(members(s)), 1+adjusted)
		equal(t, len(reasons(s, "Policy up did not scale")), signals-adjusted)
	}
}

func TestABusyGroupSaysSo(t *testing.T) {
	s := start(t).Create(scaled)
	s.Patch(params{"wait": -1})
	kilntest.Mentions(t, answer(s, "up"), "is scaling")
	kilntest.Mentions(t, answer(s, "up"), "busy")
	s.Delete() // which does not wait for the adjustment
}

func TestAnUpdateKeepsTheAdjustmentThatItInterrupts(t *testing.T) {
	s := start(t).Create(scaled).Patch(params{"wait": 0.3}).Signal("leap", nil)
	equal(t, len(members(s.Patch(params{"wait": 0}))), 4)
	scale(t, s, "up", 5)
}

func TestAnAcknowledgedSignalSurvivesARestart(t *testing.T) {
	k := start(t)
	s := k.Create(scaled).Patch(params{"wait": 0.3}).Signal("leap", nil)
	k.Restart()
	await(s, 1, "Scaling complete")
	equal(t, len(members(s)), 4)
}

func TestALockOrASuspensionStopsScaling(t *testing.T) {
	s := start(t).Create(scaled)
	s.Do(http.MethodPut, "/lock", kilntest.Body{"level": "all", "reason": "audit"}).Want(http.StatusOK)
	kilntest.Mentions(t, answer(s, "up"), "audit")
	s.Do(http.MethodDelete, "/lock", nil).Want(http.StatusNoContent)
	s.Act("suspend").TrySignal("up", nil).Want(http.StatusBadRequest)
	scale(t, s.Act("resume"), "up", 2)
}

func TestAMemberThatFailsInAnAdjustmentFailsNoStack(t *testing.T) {
	k := startOnSandbox(t)
	s := k.Create(scaledServers, params{"cooldown": 3600})
	k.Inject(sandbox.Fault{Method: http.MethodPost, Path: "/servers$", Fail: true, Count: 1})
	s.Signal("up", nil).Await("group", "SIGNAL_FAILED", "No valid host")
	equal(t, s.Show().StackStatus, "CREATE_COMPLETE")
	names := members(s)

	// The failed member did not count, started no cooldown, and is now replaced.
	scale(t, s, "up", 2)
	equal(t, members(s), names)
}

func TestASignedURLScalesWithNoToken(t *testing.T) {
	t.Parallel()
	for name, template := range map[string]string{"Heat": scaled, "AWS": scaledServers} {
		t.Run(name, func(t *testing.T) {
			k := start(t)
			s := k.Create(template)
			k.Do(http.MethodPost, strings.Replace(s.Text("url"), "Signature=", "Signature=x", 1), nil).Want(http.StatusForbidden)
			k.Do(http.MethodPost, s.Text("url"), "{").Want(http.StatusBadRequest)
			// This is the body that Aodh sends.
			k.Do(http.MethodPost, s.Text("url"), kilntest.Body{"alarm_name": "busy", "previous": "ok", "current": "alarm", "reason_data": kilntest.Body{}},
				"Content-Type", "application/json").Want(http.StatusOK)
			await(s, 1, "Scaling complete")
			equal(t, len(members(s)), 2)
			kilntest.Hides(t, s.Get("/events").String()+k.Log(), s.Text("url")[strings.Index(s.Text("url"), "Signature="):])
		})
	}
}

func TestRestarterReplacesItsServer(t *testing.T) {
	s := start(t).Create(`
		resources:
		  server: {type: AWS::EC2::Instance, properties: {ImageId: cirros, InstanceType: m1.nano}}
		  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: server}}}
		  user: {type: OS::Heat::Value, properties: {value: {get_resource: server}}}
		outputs:
		  url: {value: {get_attr: [restarter, AlarmUrl]}}
		  used: {value: {get_attr: [user, value]}}
		`)
	url := s.Text("url")
	s.Signal("restarter", kilntest.Body{"current": "ok"}).Await("restarter", "SIGNAL_COMPLETE", "not replaced")
	for range 2 {
		before := s.PhysicalID("server")
		s.Signal("restarter", kilntest.Body{"current": "alarm"}).Want("UPDATE_COMPLETE")
		if s.PhysicalID("server") == before {
			t.Fatal("the server was not replaced")
		}
		equal(t, s.Output("used"), s.PhysicalID("server"))
		equal(t, s.Text("url"), url)
	}
}
