package main

import (
	"context"

	"github.com/alecthomas/kong"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/internal/client"
	"github.com/kiln-project/kiln/internal/console"
)

type lockCommand struct {
	Stack  stackFlags    `embed:""`
	Level  api.LockLevel `enum:"delete,all" default:"delete" env:"-" help:"delete protects from deletion; all also holds updates, scaling and healing."`
	Reason string        `env:"-" help:"What to tell whoever is refused."`
}

func (c *lockCommand) Run(ctx context.Context, k *kong.Context, in input) error {
	return c.Stack.run(ctx, k, in, func(s *session, ref client.Ref) error {
		lock, err := s.Lock(ctx, ref, c.Level, c.Reason)
		switch {
		case err != nil:
		case s.json:
			s.out.JSON(api.LockReply{Lock: lock})
		default:
			s.out.Line("%s is locked %s", console.Bold.Of(ref.Name), console.DescribeLock(lock))
		}
		return err
	})
}

type unlockCommand struct {
	Stack stackFlags `embed:""`
}

func (c *unlockCommand) Run(ctx context.Context, k *kong.Context, in input) error {
	return c.Stack.run(ctx, k, in, func(s *session, ref client.Ref) error {
		err := s.Unlock(ctx, ref)
		switch {
		case err != nil:
		case s.json:
			s.out.JSON(api.LockReply{})
		default:
			s.out.Line("%s has no lock", console.Bold.Of(ref.Name))
		}
		return err
	})
}
