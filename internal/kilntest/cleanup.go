package kilntest

import (
	"slices"
	"strings"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/internal/sandbox"
)

// Keep names objects, by id or by name, that may outlive the test's stacks.
func (k *Kiln) Keep(idsOrNames ...string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.kept = append(k.kept, idsOrNames...)
}

// Afterwards runs f once the stacks are deleted, to remove what the test itself
// made in the cloud. Later calls run first. The test's context has ended by then.
func (k *Kiln) Afterwards(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.afterwards = append(k.afterwards, f)
}

// SkipCleanUp is for a test whose stacks cannot be deleted, or are too large to wait for.
func (k *Kiln) SkipCleanUp() { k.noCleanUp = true }

func (k *Kiln) cleanUp() {
	defer k.showErrors()
	// After a failure the sandbox is only noise, but a real cloud must still be emptied.
	if k.noCleanUp || k.sandbox != nil && k.t.Failed() {
		return
	}
	if k.sandbox != nil {
		k.sandbox.ClearFaults()
	}
	if k.stop == nil {
		k.Resume()
	}
	for _, client := range k.clients {
		var list api.ListStacks200JSONResponse
		client.Get("/stacks?show_hidden=true&tenant=" + client.Project).Into(&list)
		for _, summary := range list.Stacks {
			client.stackAt(summary.Links[0].Href).Delete()
		}
	}
	for _, f := range slices.Backward(k.afterwards) {
		f()
	}
	if k.sandbox == nil {
		return
	}
	left := slices.DeleteFunc(k.sandbox.Inventory(), func(o sandbox.Object) bool {
		return slices.Contains(k.kept, o.ID) || o.Name != "" && slices.Contains(k.kept, o.Name)
	})
	if len(left) > 0 {
		k.t.Errorf("left behind in the cloud: %v", left)
	}
}

// showErrors adds to a failed test what the service logged as its own faults.
func (k *Kiln) showErrors() {
	if !k.t.Failed() {
		return
	}
	for line := range strings.Lines(k.Log()) {
		if strings.Contains(line, "level=ERROR") {
			k.t.Log(strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(line))
		}
	}
}
