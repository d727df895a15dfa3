package main

import (
	"context"

	"github.com/alecthomas/kong"

	"github.com/kiln-project/kiln/internal/client"
)

type eventsCommand struct {
	Stack  stackFlags `embed:""`
	Follow bool       `short:"f" env:"-" help:"Go on with each new event, until interrupted or the stack is deleted."`
}

func (c *eventsCommand) Run(ctx context.Context, k *kong.Context, in input) error {
	return c.Stack.run(ctx, k, in, func(s *session, ref client.Ref) error {
		last, err := s.LastEvent(ctx, ref)
		if err != nil || last == 0 && !c.Follow {
			return err
		}
		for event, err := range s.Events(ctx, ref, 0) {
			switch {
			case c.Follow && ctx.Err() != nil: // the usual way to stop
				return nil
			case err != nil:
				return err
			case s.json:
				s.out.JSONLine(event)
			default:
				s.out.Event(event)
			}
			if s.out.Err() != nil || !c.Follow && event.Number >= last {
				break
			}
		}
		return nil
	})
}
