package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/kiln-project/kiln/internal/kilntest"
)

func TestBackupServesWithARotatedKeyFile(t *testing.T) {
	run := func(args ...string) string {
		var output strings.Builder
		command, err := newParser(t.Context(), &commands{}, kong.Writers(&output, &output)).Parse(args)
		if err == nil {
			err = command.Run()
		}
		if err != nil {
			t.Fatal(err)
		}
		return output.String()
	}
	dir := t.TempDir()
	db, copied, key := filepath.Join(dir, "kiln.db"), filepath.Join(dir, "copy.db"), filepath.Join(dir, "key")
	kilntest.Mentions(t, run("new-key", key), "Wrote the key")
	api, stop := startServe(t, "--db", db, "--key-file", key)
	kilntest.Mentions(t, callAPI(t, http.DefaultClient, "POST", api+"/stacks",
		`{"stack_name": "kept", "template": {"heat_template_version": "wallaby"}}`), "201 Created")
	kilntest.Mentions(t, run("backup", "--db", db, copied), "key file")
	stop()

	kilntest.Mentions(t, run("new-key", key), "Restart every node")
	api, _ = startServe(t, "--db", copied, "--key-file", key)
	kilntest.Mentions(t, callAPI(t, http.DefaultClient, "GET", api+"/stacks/kept/template", ""), "200 OK", "wallaby")
}
