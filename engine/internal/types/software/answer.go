package software

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/template"
	"github.com/kiln-project/kiln/engine/internal/types/guest"
	"github.com/kiln-project/kiln/engine/internal/value"
	"github.com/kiln-project/kiln/internal/cloud"
	"github.com/kiln-project/kiln/internal/slicex"
)

// standardOutputs are those that every deployment has.
var standardOutputs = []string{"deploy_stdout", "deploy_stderr", "deploy_status_code"}

const recheckKey = "kiln:recheck"

// Recheck is the signal that has a waiting deployment read its record again, and is no answer itself.
const Recheck = `{"` + recheckKey + `": true}`

func checkAnswer(details any) error {
	if _, isMap := details.(*value.Map); !isMap && details != nil {
		return fmt.Errorf("%w: expected a JSON object of outputs, found %s", resource.ErrBadSignal, value.Kind(details))
	}
	return nil
}

// withConfig returns a deployment and the config that it offers.
func (l Library) withConfig(ctx context.Context, id string) (Deployment, Config, error) {
	d, err := l.Deployment(ctx, id)
	if err != nil {
		return d, Config{}, err
	}
	c, err := l.Config(ctx, d.ConfigID)
	return d, c, err
}

// answer ends a deployment with what its server sent. Outputs that were not sent again keep their values.
func (l Library) answer(ctx context.Context, d Deployment, details any) (Deployment, error) {
	c, err := l.Config(ctx, d.ConfigID)
	if ignoreGone(err) != nil {
		return d, err
	}
	sent, outputs := resource.PropsOf(details), entries(d.Outputs).Clone()
	var complaints []string
	if code := template.Text(orElse(sent.Get("deploy_status_code"), "")); code != "" && code != "0" {
		complaints = append(complaints, "deploy_status_code is "+code)
	}
	for _, declared := range slicex.Map(items(c.Outputs), resource.PropsOf) {
		name := declared.String("name")
		if v, isSent := sent.Values.Lookup(name); isSent {
			outputs.Set(name, v)
		}
		if declared.Bool("error_output") && sent.Has(name) {
			complaints = append(complaints, name+": "+template.Text(sent.Get(name)))
		}
	}
	for _, name := range standardOutputs {
		outputs.Set(name, sent.Get(name))
	}
	d.Outputs, d.Status, d.Reason = outputs, Complete, "The server has answered"
	if len(complaints) > 0 {
		// The reason goes into events, and a script's complaint may quote its inputs.
		d.Status, d.Reason = Failed, value.Scrub(strings.Join(complaints, "; "), c.body())
	}
	return d, l.PutDeployment(ctx, d)
}

// Refresh fetches the answer to a deployment that no resource waits for, if its
// config sends that to Swift, as those of `openstack software deployment create` do.
func (l Library) Refresh(ctx context.Context, session func() *cloud.Session, d Deployment) error {
	if d.Status != InProgress || d.StackID != "" {
		return nil
	}
	c, err := l.Config(ctx, d.ConfigID)
	inputs := resource.Props{Values: inputValues(c.Inputs)}
	if err != nil || inputs.String(transportInput) != guest.TempURLSignal {
		return ignoreGone(err)
	}
	address, err := url.Parse(inputs.String(signalInput))
	if err != nil || strings.Count(address.Path, "/") < 2 {
		return nil //nolint:nilerr // it names no object, so no answer can be there
	}
	object := guest.Object{Container: path.Base(path.Dir(address.Path)), Name: path.Base(address.Path)}
	body, err := object.ReadSince(ctx, session(), d.Updated)
	if err != nil || len(body) == 0 { // the client begins with an empty object
		return err
	}
	details, err := guest.Letter{Body: body}.Details()
	if err == nil {
		err = checkAnswer(details)
	}
	if err != nil {
		d.Status, d.Reason = Failed, err.Error()
		return l.PutDeployment(ctx, d)
	}
	_, err = l.answer(ctx, d, details)
	return err
}
