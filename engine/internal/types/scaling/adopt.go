package scaling

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// adopted gives the wanted definition to each member that an adopted group brings along.
func (ro *roster) adopted(names []string) (*value.Map, error) {
	places := map[string]int{}
	for place, name := range ro.resources(ro.final).Keys() {
		places[name] = place
	}
	for _, name := range names {
		if index, err := strconv.Atoi(name); err == nil {
			places[name] = index
		}
	}
	resources := value.NewMap(len(names))
	for _, name := range slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return cmp.Compare(places[a], places[b]) }) {
		definition := ro.define(name)
		if definition == nil {
			return nil, fmt.Errorf("the adopt data has a member %s, and the group's definition has none", value.Quote(name))
		}
		resources.Set(name, definition)
	}
	return resources, nil
}

// adopt records what a create would have, where the export does not say it.
func (g group) adopt(ctx context.Context, r *resource.Instance) error {
	members, err := instancesOf(ctx, r)
	if err != nil {
		return err
	}
	if g.adopted != nil {
		g.adopted(r, members)
	}
	scheduleUpkeep(r, false)
	return nil
}

// noteGaps takes the indices that are missing among the members to have been removed. Heat's export does not list those.
func noteGaps(r *resource.Instance, members []*resource.Instance) {
	if r.Data.Has(removedKey) {
		return
	}
	present, highest := map[int]bool{}, -1
	for _, m := range members {
		if index, err := strconv.Atoi(m.Name); err == nil {
			present[index], highest = true, max(highest, index)
		}
	}
	var gaps []string
	for index := range min(highest, r.Stack.MaxResources) {
		if !present[index] {
			gaps = append(gaps, strconv.Itoa(index))
		}
	}
	r.Data.Set(removedKey, strings.Join(gaps, ","))
}
