package resource

import (
	"github.com/kiln-project/kiln/engine/internal/value"
)

// Props reads a map of values by key and type. A key that is missing, null,
// not known yet or of another type reads as the zero value. Secret marks are
// removed, except by Marked.
type Props struct{ Values *value.Map }

// PropsOf reads v as a map; anything else reads as an empty one.
func PropsOf(v any) Props {
	m, _ := value.Reveal(v).(*value.Map)
	return Props{m}
}

// Marked returns a value with its marks, for handing on to a nested stack or an attribute.
func (p Props) Marked(key string) any { return p.Values.Get(key) }

// Get returns a value of any type.
func (p Props) Get(key string) any { return value.Reveal(p.Values.Get(key)) }

// Has reports whether key has a value other than null; an unknown one counts.
func (p Props) Has(key string) bool { return p.Get(key) != nil }

// Known reports whether no part of the values of keys is unknown.
func (p Props) Known(keys ...string) bool {
	for _, key := range keys {
		if value.HasUnknown(p.Values.Get(key)) {
			return false
		}
	}
	return true
}

// String returns a string.
func (p Props) String(key string) string {
	s, _ := p.Get(key).(string)
	return s
}

// Bool returns a boolean.
func (p Props) Bool(key string) bool {
	b, _ := p.Get(key).(bool)
	return b
}

// Int returns a number without its fraction.
func (p Props) Int(key string) int {
	if n, ok := p.Get(key).(int64); ok {
		return int(n)
	}
	return int(p.Float(key))
}

// Float returns a number.
func (p Props) Float(key string) float64 {
	switch n := p.Get(key).(type) {
	case int64:
		return float64(n)
	case float64:
		return n
	}
	return 0
}

// List returns a list.
func (p Props) List(key string) []any {
	list, _ := p.Get(key).([]any)
	return list
}

// Strings returns the strings in a list.
func (p Props) Strings(key string) []string {
	var texts []string
	for _, item := range p.List(key) {
		if s, ok := item.(string); ok {
			texts = append(texts, s)
		}
	}
	return texts
}

// Map returns a map.
func (p Props) Map(key string) Props { return PropsOf(p.Values.Get(key)) }

// Maps returns the items of a list of maps.
func (p Props) Maps(key string) []Props {
	list := p.List(key)
	maps := make([]Props, len(list))
	for i, item := range list {
		maps[i] = PropsOf(item)
	}
	return maps
}

// Notes is a map that a type writes and the engine saves, encrypted.
// It reads like Props.
type Notes struct {
	Props
	dirty bool
}

// Set stores a Go value, which passes through value.Of.
func (n *Notes) Set(key string, v any) {
	n.own()
	n.Values.Set(key, value.Of(v))
}

// Delete removes a key.
func (n *Notes) Delete(key string) {
	n.own()
	n.Values.Delete(key)
}

// own copies the map before the first write, as the recorded one is shared.
func (n *Notes) own() {
	if !n.dirty {
		n.Values, n.dirty = n.Values.Clone(), true
	}
}
