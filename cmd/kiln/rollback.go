package main

import (
	"context"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/kiln-project/kiln/internal/client"
)

type rollbackCommand struct {
	Stack stackFlags `embed:""`
	Yes   bool       `short:"y" env:"-" help:"Do not ask."`
}

func (c *rollbackCommand) Run(ctx context.Context, k *kong.Context, in input) error {
	return c.Stack.run(ctx, k, in, func(s *session, ref client.Ref) error {
		question := fmt.Sprintf("Undo the last update of %s, and delete what it made?", ref.Name)
		if err := s.confirm(ctx, c.Yes, question); err != nil {
			return err
		}
		return s.conclude(s.operate(ctx, ref, "ROLLBACK", func() error { return s.RollBack(ctx, ref) }))
	})
}
