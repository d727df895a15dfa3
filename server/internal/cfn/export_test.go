package cfn

import (
	"maps"
	"slices"
)

// Actions lists all actions, so that none can be added without a test of who may use it.
func Actions() []string { return slices.Sorted(maps.Keys(actions)) }
