package main

import (
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/kiln-project/kiln/store"
)

type newKeyCommand struct {
	File string `arg:"" help:"The key file. The keys that it holds are kept, after the new one."`
}

func (c *newKeyCommand) Run(k *kong.Context) error {
	id, older, err := store.NewKey(c.File)
	if err != nil {
		return err
	}
	fmt.Fprintf(k.Stdout, "Wrote the key %s to %s.\n", id, c.File)
	if older > 0 {
		fmt.Fprintln(k.Stdout, `Restart every node with this file. When the log says "key rotation is complete", all lines but the first can go.`)
	}
	return nil
}
