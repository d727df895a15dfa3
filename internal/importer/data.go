package importer

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
)

// readData rebuilds, from the ordinary routes, what a resource keeps outside the cloud. at is the resource's path.
func (r *reader) readData(ctx context.Context, e *entry, at string) (err error) {
	nested := e.ID != ""
	switch {
	case nested && strings.HasPrefix(e.kind, "AWS::"):
		// Kiln may not be able to say what these stacks hold, and then goes by their own templates.
		stack := "stacks/" + url.PathEscape(e.Name) + "/" + url.PathEscape(e.ID)
		if e.Template, err = get[json.RawMessage](ctx, r, stack+"/template"); err == nil {
			e.Environment, err = get[object](ctx, r, stack+"/environment")
		}
	case e.kind == "OS::Heat::ResourceGroup":
		var removed []string
		if json.Unmarshal(e.attributes["removed_rsrc_list"], &removed) == nil && removed != nil {
			e.Data.set("name_blacklist", strings.Join(removed, ","))
		}
	case nested:
	// The attributes also tell a random string whose type an operator's registry has renamed.
	case e.kind == "OS::Heat::RandomString", e.kind != "OS::Heat::Value" && len(e.attributes) == 1 && e.attributes.text("value") != "":
		if e.attributes.text("value") == "" {
			return fmt.Errorf("%s does not show the value of the random string", at)
		}
		e.Data["value"] = e.attributes["value"]
	case e.kind == "OS::Heat::TestResource":
		e.Data["value"] = e.attributes["output"]
	case e.kind == "OS::Nova::KeyPair":
		err = r.readAttribute(ctx, e, at, "private_key", "private_key")
	case e.kind == "AWS::IAM::AccessKey":
		err = r.readAttribute(ctx, e, at, "SecretAccessKey", "secret_key")
	case strings.HasSuffix(e.kind, "WaitConditionHandle"):
		var reply object
		reply, err = get[object](ctx, r, at+"/metadata")
		e.Data["signals"] = reply["metadata"]
	case e.isDeployment() && e.PhysicalID != "":
		var reply map[string]object
		reply, err = get[map[string]object](ctx, r, "software_deployments/"+url.PathEscape(e.PhysicalID))
		e.Data["output_values"] = reply["software_deployment"]["output_values"]
	}
	return err
}

// readAttribute keeps, unless it is empty, an attribute that a listing leaves out.
func (r *reader) readAttribute(ctx context.Context, e *entry, at, attribute, key string) error {
	reply, err := get[struct{ Resource shownResource }](ctx, r, at+"?with_attr="+attribute)
	if text := reply.Resource.Attributes.text(attribute); text != "" {
		e.Data.set(key, text)
	}
	return err
}

func (e *entry) isDeployment() bool {
	return e.kind == "OS::Heat::SoftwareDeployment" || e.kind == "OS::Heat::StructuredDeployment"
}

// Caveat is something about a resource that cannot be carried over.
type Caveat struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Caveats lists what stays tied to Heat.
func (s *Stack) Caveats() []Caveat {
	caveats := []Caveat{}
	for path, e := range s.root.all() {
		if text := e.caveat(); text != "" {
			caveats = append(caveats, Caveat{path, text})
		}
	}
	return caveats
}

func (e *entry) caveat() string {
	var polling object
	_ = json.Unmarshal(e.attributes["os_collect_config"], &polling) // most types have none
	switch {
	case e.kind == "AWS::ElasticLoadBalancing::LoadBalancer":
		return "Its instance asks Heat for its members. The next update replaces it with one that asks Kiln."
	case e.ID != "":
		return ""
	case e.attributes.text("alarm_url") != "" || strings.HasSuffix(e.kind, "ScalingPolicy") || e.kind == "OS::Heat::HARestarter":
		return "It gets new signal URLs. Whatever holds the old ones, such as a guest, goes on calling Heat."
	case strings.HasSuffix(e.kind, "WaitConditionHandle"):
		return "It gets a new URL and token. Guests that were given the old ones still signal Heat."
	case e.kind == "OS::Heat::SwiftSignalHandle":
		return "It gets a new URL. The signals so far stay in Heat's container in Swift, which Kiln does not delete."
	case len(polling) > 0:
		return "Its agent asks Heat for deployments, and gets none from Kiln until the server is replaced or the agent is set up anew."
	case e.isDeployment():
		return "Its outputs are kept. Its next action reaches only a server whose agent asks Kiln."
	case e.kind == "AWS::IAM::AccessKey":
		return "The key is Heat's, and opens nothing in Kiln. Change Serial to get a new one."
	case strings.HasPrefix(e.kind, "OS::Aodh::") || strings.HasPrefix(e.kind, "OS::Ceilometer::"):
		return "Its actions in Aodh may hold Heat's signal URLs. `kiln drift` shows them, and --converge replaces them."
	case e.kind == "OS::Heat::Stack":
		return "The remote stack stays with the service in that region's catalog."
	}
	return ""
}
