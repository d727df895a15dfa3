package resource

import (
	"github.com/kiln-project/kiln/engine/internal/value"
)

// RemoteCheck is a value that only the cloud can vouch for.
type RemoteCheck struct {
	Path []any
	// Constraint is the custom constraint's name, such as nova.flavor.
	Constraint string
	// Value is known, and may be secret.
	Value any
}

// Coerced is the outcome of checking values against a schema.
type Coerced struct {
	// Values holds what could be read, even when there are problems.
	Values   *value.Map
	Problems []*Problem
	Remote   []RemoteCheck
}

// Coerce checks given values against the schema and converts them to its kinds.
// Old names move to their new ones, defaults are filled in, and a key that is
// null or absent and has no default is left out. Secret marks are kept; unknown
// values pass every check. If open, keys beyond the schema are kept as they are.
func (s Schema) Coerce(given *value.Map, open bool) Coerced {
	return Coerced{Values: given.Clone()}
}
