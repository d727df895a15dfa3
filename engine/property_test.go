package engine_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/api"
	"github.com/kiln-project/kiln/internal/kilntest"
	"github.com/kiln-project/kiln/internal/sandbox"
	"github.com/kiln-project/kiln/store"
)

// TestRandomLives takes random stacks through random updates, failures, cancels,
// take-overs and restarts. KILN_TEST_SEEDS asks for more lives.
func TestRandomLives(t *testing.T) {
	t.Parallel()
	seeds, _ := strconv.Atoi(os.Getenv("KILN_TEST_SEEDS"))
	for seed := range cmp.Or(seeds, 6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			l := &life{t: t, k: kilntest.Start(t), random: rand.New(rand.NewPCG(uint64(seed), 1))} //nolint:gosec // it must repeat
			l.k.Sandbox()
			l.stack = l.k.BeginCreate("", l.next(true))
			for range 6 {
				l.trouble()
				l.settle()
				if l.random.IntN(2) == 0 {
					l.plannedUpdate()
				}
			}
			l.end()
		})
	}
}

type life struct {
	t      *testing.T
	k      *kilntest.Kiln
	random *rand.Rand
	stack  *kilntest.Stack
	design design
}

func (l *life) next(mayFail bool) kilntest.Body {
	l.design = l.design.mutated(l.random, 0, mayFail)
	body := l.design.request()
	body["disable_rollback"] = !mayFail || l.random.IntN(2) == 0
	return body
}

// trouble starts an update, and disturbs it.
func (l *life) trouble() {
	l.k.Inject(sandbox.Fault{
		Path: "/networks|/os-server-groups", Method: []string{http.MethodPost, http.MethodPut, http.MethodDelete}[l.random.IntN(3)],
		Status: http.StatusBadRequest, Skip: l.random.IntN(8), Count: 1,
	})
	l.k.Inject(sandbox.Fault{Path: "/networks$", Method: http.MethodPost, LoseReply: true, Skip: l.random.IntN(8), Count: 1})
	l.stack.BeginUpdate("", l.next(true))
	switch l.random.IntN(6) {
	case 0:
		l.stack.TryAct("cancel_update") // refused if the update has ended
	case 1:
		l.stack.TryAct("cancel_without_rollback")
	case 2:
		l.stack.BeginUpdate("", l.next(true))
	case 3:
		l.k.Restart()
	}
}

// settle waits until nothing is in progress, and checks that the cloud holds nothing unrecorded.
func (l *life) settle() {
	l.stack.Until(func() bool {
		root, err := l.k.Store.Root(l.t.Context(), l.stack.ID)
		must(l.t, err)
		return !root.Open
	})
	l.k.Sandbox().ClearFaults()
	stacks, err := l.k.Store.Tree(l.t.Context(), l.stack.ID)
	must(l.t, err)
	for _, st := range stacks {
		if st.Status == store.InProgress {
			l.t.Fatalf("the stack %s is left %s", st.Name, st.Joined())
		}
	}
	rows := l.rows()
	for _, r := range rows {
		if r.Status == store.InProgress {
			l.t.Fatalf("the resource %s is left %s", r.Name, r.Joined())
		}
	}
	for _, o := range l.k.Sandbox().Inventory() {
		if !slices.ContainsFunc(rows, func(r store.Resource) bool { return r.PhysicalID == o.ID }) {
			l.t.Fatalf("%v is not recorded", o)
		}
	}
}

func (l *life) rows() []store.Resource {
	rows, err := l.k.Store.TreeResources(l.t.Context(), l.stack.ID)
	must(l.t, err)
	return rows
}

// plannedUpdate makes an update that succeeds, and holds it to its plan and to the order of its design.
func (l *life) plannedUpdate() {
	request := l.next(false)
	var reply struct{ Plan api.Plan }
	l.stack.Do(http.MethodPost, "/plans", request).Into(&reply)
	paths, before := l.paths(nil), len(l.stack.Events())
	l.stack.Update("", request)
	l.settle()
	paths = l.paths(paths)

	done := map[string][]string{}
	began, ended := map[string]int{}, map[string]int{}
	for i, e := range l.stack.Events()[before:] {
		stackID := stackOfEvent(e)
		if e.PhysicalResourceID == stackID {
			continue
		}
		path := paths[stackID] + e.ResourceName
		action, status, _ := strings.Cut(e.ResourceStatus, "_")
		if status == "COMPLETE" {
			done[path] = append(done[path], action)
		}
		if action != "DELETE" && status == "COMPLETE" {
			ended[path] = i
		} else if _, seen := began[path]; action != "DELETE" && !seen {
			began[path] = i
		}
	}
	l.checkPlan(reply.Plan, done)
	l.design.walk("", func(path, need string) {
		if start, ran := began[path]; ran && ended[need] > start {
			l.t.Errorf("%s began before %s had ended", path, need)
		}
	})
	if rows, parts := l.rows(), l.design.size(); len(rows) != parts {
		l.t.Errorf("%d rows are recorded for %d resources", len(rows), parts)
	}
}

func (l *life) checkPlan(plan api.Plan, done map[string][]string) {
	var planned, vague []string
	for _, c := range plan.Changes {
		path := strings.Join(c.Path, "/")
		planned = append(planned, path)
		want := map[api.ChangeAction]string{"create": "CREATE", "replace": "CREATE", "update": "UPDATE", "delete": "DELETE"}[c.Action]
		// What is changed only by its nested stack is as unsure as the changes in there.
		if c.Uncertain {
			vague = append(vague, path)
		} else if !slices.Contains(done[path], want) && !l.unsureBelow(plan, path) {
			l.t.Errorf("the plan said %s of %s, but the update did %v", c.Action, path, done[path])
		}
	}
	for path, actions := range done {
		if !slices.Contains(planned, path) {
			l.t.Errorf("the update did %v to %s, which the plan did not name; it was unsure of %v", actions, path, vague)
		}
	}
}

func (l *life) unsureBelow(plan api.Plan, path string) bool {
	return slices.ContainsFunc(plan.Changes, func(c api.Change) bool {
		return c.Uncertain && strings.HasPrefix(strings.Join(c.Path, "/"), path+"/")
	})
}

// paths adds to known the path of each live stack, by its id.
func (l *life) paths(known map[string]string) map[string]string {
	if known == nil {
		known = map[string]string{}
	}
	stacks, err := l.k.Store.Tree(l.t.Context(), l.stack.ID)
	must(l.t, err)
	slices.SortFunc(stacks, func(a, b store.Stack) int { return a.Depth - b.Depth })
	for _, st := range stacks[1:] {
		known[st.ID] = known[st.ParentID] + st.ParentResource + "/"
	}
	return known
}

func stackOfEvent(e api.Event) string {
	href := e.Links[slices.IndexFunc(e.Links, func(link api.Link) bool { return link.Rel == "stack" })].Href
	return href[strings.LastIndex(href, "/")+1:]
}

// end deletes the stack in the middle of an update. The harness then looks for what is left in the cloud.
func (l *life) end() {
	l.stack.BeginUpdate("", l.next(true)).Delete()
	kilntest.Equal(l.t, len(l.rows()), 0)
}

// walk visits each dependency, as a pair of paths.
func (d design) walk(prefix string, visit func(path, need string)) {
	for name, p := range d {
		for _, need := range p.needs {
			visit(prefix+name, prefix+need)
		}
		if p.kind == nested {
			p.inside.walk(prefix+name+"/", visit)
		}
	}
}

func (d design) size() int {
	n := len(d)
	for _, p := range d {
		if p.kind == nested {
			n += p.inside.size()
		}
	}
	return n
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
