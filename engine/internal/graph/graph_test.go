package graph

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func edges(t *rapid.T, size int) []Edge {
	node := rapid.IntRange(0, size-1)
	return rapid.SliceOf(rapid.Custom(func(t *rapid.T) Edge {
		return Edge{node.Draw(t, "from"), node.Draw(t, "to")}
	})).Draw(t, "edges")
}

func TestAGraphHasEitherAnOrderOrACycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := make(Graph, 8)
		for _, e := range edges(t, len(g)) {
			g[e.From] = append(g[e.From], e.To)
		}
		order, cycle := g.Order(), g.Cycle()
		if (len(order) == len(g)) != (cycle == nil) {
			t.Fatalf("order %v, cycle %v", order, cycle)
		}
		for i, node := range order {
			for _, need := range g[node] {
				if !slices.Contains(order[:i], need) {
					t.Fatalf("%d comes before %d in %v", node, need, order)
				}
			}
		}
		for i, node := range cycle {
			if !slices.Contains(g[node], cycle[(i+1)%len(cycle)]) {
				t.Fatalf("%v is no cycle of %v", cycle, g)
			}
		}
	})
}

func TestExtendLeavesOutOnlyEdgesThatCloseACycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := make(Graph, 8)
		offered := edges(t, len(g))
		g.Extend(offered)
		if cycle := g.Cycle(); cycle != nil {
			t.Fatalf("made the cycle %v", cycle)
		}
		for _, e := range offered {
			if !slices.Contains(g[e.From], e.To) && !g.reaches(e.To, e.From, map[int]bool{}) {
				t.Fatalf("left out the harmless edge %v", e)
			}
		}
	})
}
