package main

import (
	"context"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/kiln-project/kiln/store"
)

type backupCommand struct {
	DB string `name:"db" default:"kiln.db" help:"Path of the SQLite database."`
	To string `arg:"" name:"file" help:"The copy, which must not exist yet."`
}

func (c *backupCommand) Run(ctx context.Context, k *kong.Context) error {
	if err := store.Backup(ctx, c.DB, c.To); err != nil {
		return err
	}
	fmt.Fprintf(k.Stdout, "Copied %s to %s. The copy is encrypted, and can be read only with the key file, which is not in it.\n", c.DB, c.To)
	return nil
}
