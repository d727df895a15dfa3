package main

import (
	"context"

	"github.com/alecthomas/kong"

	"github.com/kiln-project/kiln/api"
)

type listCommand struct {
	Client clientFlags `embed:""`
}

func (c *listCommand) Run(ctx context.Context, k *kong.Context, in input) error {
	return c.Client.run(ctx, k, in, func(s *session) error {
		stacks, err := s.Stacks(ctx)
		switch {
		case err != nil:
		case s.json:
			s.out.JSON(api.ListStacks200JSONResponse{Stacks: stacks})
		case len(stacks) == 0:
			s.errors.Line("There are no stacks. `kiln apply NAME -t TEMPLATE` makes one.")
		default:
			s.out.Stacks(stacks)
		}
		return err
	})
}
