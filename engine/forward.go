package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/kiln-project/kiln/store"
)

// commandKinds holds the types of the commands that can be sent, by their names.
var commandKinds = kindsOf(
	&abandonCommand{}, &actionCommand{}, &cancelCommand{}, &discardCommand{}, &lockCommand{},
	&markCommand{}, &moveCommand{}, &rollbackCommand{}, &signalCommand{},
)

func kindsOf(commands ...command) map[string]reflect.Type {
	kinds := map[string]reflect.Type{}
	for _, c := range commands {
		kinds[kindOf(c)] = reflect.TypeOf(c).Elem()
	}
	return kinds
}

func kindOf(c command) string { return reflect.TypeOf(c).Elem().Name() }

// Nodes of neighbouring versions exchange these during an upgrade: fields may be added, but not renamed.

type forwarded struct {
	RootID  string          `json:"root_id"`
	StackID string          `json:"stack_id"`
	Name    string          `json:"name"`
	Kind    string          `json:"kind"`
	Command json.RawMessage `json:"command"`
}

type reply struct {
	Answer string `json:"answer,omitempty"`
	// Moved says that the node has not acted, since the root is not its own any more.
	Moved   bool   `json:"moved,omitempty"`
	Refusal *Error `json:"refusal,omitempty"`
	// Failure is the text of any other error, and Unavailable whether it may pass.
	Failure     string `json:"failure,omitempty"`
	Unavailable bool   `json:"unavailable,omitempty"`
}

// forward has another node carry out a command. After store.ErrUndelivered it is safe to send it again.
func (e *Engine) forward(ctx context.Context, node string, target *Stack, c command) (string, error) {
	e.log.Debug("forwarding to the stack's owner", "stack_id", target.ID, "command", kindOf(c), "node", node)
	body, err := e.node.Forward(ctx, node, encode(forwarded{target.RootID, target.ID, target.Name, kindOf(c), encode(c)}))
	var r reply
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	switch {
	case err != nil:
		return "", err
	case r.Moved:
		return "", store.ErrUndelivered
	case r.Refusal != nil:
		return "", r.Refusal
	case r.Unavailable:
		return "", fmt.Errorf("%w: on the node %s: %s", store.ErrUnavailable, node, r.Failure)
	case r.Failure != "":
		return "", fmt.Errorf("on the node %s: %s", node, r.Failure)
	}
	return r.Answer, nil
}

// answer carries out a command that another node has forwarded.
func (e *Engine) answer(ctx context.Context, request []byte) []byte {
	var r reply
	err := e.guard(func() error {
		target, c, err := decodeCommand(request)
		if err == nil {
			r.Answer, err = e.sendHere(ctx, target, c)
		}
		return err
	})
	_, elsewhere := errors.AsType[*store.OwnedError](err)
	r.Moved = elsewhere || errors.Is(err, errClosing)
	if r.Refusal, _ = errors.AsType[*Error](err); err != nil && r.Refusal == nil {
		r.Failure, r.Unavailable = err.Error(), Unavailable(err)
	}
	return encode(r)
}

func decodeCommand(request []byte) (*Stack, command, error) {
	var f forwarded
	if err := json.Unmarshal(request, &f); err != nil {
		return nil, nil, err
	}
	kind := commandKinds[f.Kind]
	if kind == nil {
		return nil, nil, fmt.Errorf("%w: this node is too old to know a %s", store.ErrUnavailable, f.Kind)
	}
	c := reflect.New(kind).Interface().(command)
	return &Stack{ID: f.StackID, RootID: f.RootID, Name: f.Name}, c, json.Unmarshal(f.Command, c)
}
