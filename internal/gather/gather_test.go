package gather

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const head = "heat_template_version: 2018-08-31\nresources:\n"

func folder(files map[string]string) fstest.MapFS {
	all := fstest.MapFS{}
	for name, text := range files {
		all[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return all
}

func read(t *testing.T, files map[string]string, template string, environments ...string) *Bundle {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", folder(files)); err != nil {
		t.Fatal(err)
	}
	b, err := Read(t.Context(), template, environments...)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestNamesAreRelativeToTheFileThatMentionsThem(t *testing.T) {
	files := map[string]string{
		"app/main.yaml":    head + "  a: {type: ../lib/a.yaml}\n  b: {type: My::B}\n",
		"lib/a.yaml":       head + "  v: {type: OS::Heat::Value, properties: {value: [{get_file: boot.sh}, {get_file: logo.png}]}}\n  again: {type: a.yaml}\n",
		"lib/boot.sh":      "echo hi\r\n",
		"lib/logo.png":     "\x89PNG",
		"env/dev.yaml":     "resource_registry: {base_url: parts, My::B: b.yaml}\n",
		"env/parts/b.yaml": head,
	}
	b := read(t, files, "app/main.yaml", "./env/dev.yaml")
	want := map[string]string{
		"../lib/a.yaml": files["lib/a.yaml"], "a.yaml": files["lib/a.yaml"], "boot.sh": "echo hi\r\n", "logo.png": "iVBORw==",
		"env/dev.yaml": files["env/dev.yaml"], "b.yaml": head,
	}
	if !maps.Equal(b.Files, want) || b.Template != files["app/main.yaml"] || len(b.Problems) > 0 || !slices.Equal(b.Environments, []string{"env/dev.yaml"}) {
		t.Errorf("got %+v", b)
	}
	if got := b.Location("../lib/a.yaml"); got != "lib/a.yaml" {
		t.Errorf("the location is %s", got)
	}
}

func TestOneNameForTwoFilesIsRewritten(t *testing.T) {
	uses := head + "  v: {type: OS::Heat::Value, properties: {value: [é, &s {get_file: 'boot.sh'}, *s]}}\n"
	b := read(t, map[string]string{
		"main.yaml": uses + "  web: {type: web/t.yaml}\n  db: {type: d b/t.yaml}\n", "boot.sh": "main",
		"web/t.yaml": uses, "web/boot.sh": "web", "d b/t.yaml": uses, "d b/boot.sh": "db",
	}, "main.yaml")
	for file, name := range map[string]string{"web/t.yaml": "web/boot.sh", "d b/t.yaml": "./boot.sh"} {
		if want := strings.Replace(uses, "boot.sh", name, 1); b.Files[file] != want {
			t.Errorf("%s is\n%s", file, b.Files[file])
		}
	}
	if got := b.Files["boot.sh"] + b.Files["web/boot.sh"] + b.Files["./boot.sh"]; got != "mainwebdb" || len(b.Problems) > 0 {
		t.Errorf("the scripts are %q; problems: %v", got, b.Problems)
	}
}

func TestUnreadableMentionsHavePositions(t *testing.T) {
	b := read(t, map[string]string{"main.yaml": head + "  a: {type: gone.yaml}\n  b: {type: latin.yaml}\n", "latin.yaml": head + "# caf\xe9\n"}, "main.yaml")
	if len(b.Problems) != 2 ||
		!strings.HasPrefix(b.Problems[0].Error(), "main.yaml:3:13: cannot read gone.yaml") ||
		!strings.Contains(b.Problems[1].Error(), "line 3 is not UTF-8") {
		t.Errorf("got %v", b.Problems)
	}
	if _, err := Read(t.Context(), "main.yaml", "absent.yaml"); err == nil || !strings.Contains(err.Error(), "absent.yaml") {
		t.Errorf("a missing environment gave %v", err)
	}
}

func TestFilesFromAURLStayRemote(t *testing.T) {
	server := httptest.NewServer(http.FileServerFS(folder(map[string]string{
		"t/main.yaml": head + "  a: {type: ../a.yaml}\n  b: {type: 'file:///srv/b.yaml'}\n", "a.yaml": head,
	})))
	defer server.Close()
	b := read(t, nil, server.URL+"/t/main.yaml")
	if b.Files["../a.yaml"] != head || len(b.Problems) != 1 || !strings.Contains(b.Problems[0].Message, "may not mention a local one") {
		t.Errorf("got %+v", b)
	}
}
