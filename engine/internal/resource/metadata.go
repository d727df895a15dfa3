package resource

import "github.com/kiln-project/kiln/engine/internal/value"

// bareKey holds metadata that a function made into something other than a map, as Heat allows.
const bareKey = "\x00bare"

// BareMetadata returns the map in which such a value is kept.
func BareMetadata(v any) *value.Map { return value.MapOf(bareKey, v) }

// ShownMetadata returns metadata as the template computed it.
func ShownMetadata(m *value.Map) any {
	if v, bare := m.Lookup(bareKey); bare && m.Len() == 1 {
		return v
	}
	return m
}
