package rest

import (
	"context"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/value"
)

const (
	// vacatedKey, in Data, says that the object was deleted to make room for its replacement.
	vacatedKey = "vacated"
	// remakingKey, in Progress, says that Reclaim has forgotten the old id.
	remakingKey = "remaking"
)

// SameIn returns a Clashes that holds when the replacement agrees in all the properties.
func SameIn(properties ...string) func(*resource.Instance) bool {
	return func(r *resource.Instance) bool {
		return !slices.ContainsFunc(properties, func(name string) bool { return !value.Equal(r.Props.Get(name), r.Next.Get(name)) })
	}
}

func (o *Object) release(ctx context.Context, r *resource.Instance) (resource.Wait, error) {
	if !o.Clashes(r) {
		return resource.Done, nil
	}
	wait, err := o.Delete(ctx, r)
	if err == nil && !wait.Pending {
		r.Data.Set(vacatedKey, true)
	}
	return wait, err
}

// reclaim makes the object anew, under another id.
func (o *Object) reclaim(ctx context.Context, r *resource.Instance) (resource.Wait, error) {
	if !r.Data.Bool(vacatedKey) {
		return resource.Done, nil
	}
	if !r.Progress.Bool(remakingKey) {
		r.Progress.Set(remakingKey, true)
		r.ID = ""
	}
	wait, err := o.Create(ctx, r)
	if err == nil && !wait.Pending {
		r.Data.Delete(vacatedKey)
	}
	return wait, err
}
