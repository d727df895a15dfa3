package value

import (
	"iter"
	"maps"
	"slices"
)

// Below this size a scan beats a hash look-up, and most maps are that small.
const indexedFrom = 12

// Map is a map that keeps its keys in the order they were set, because
// functions such as repeat expose that order. A nil *Map reads as empty.
type Map struct {
	keys   []string
	values []any
	index  map[string]int
}

// NewMap returns an empty map with room for size entries.
func NewMap(size int) *Map {
	return &Map{keys: make([]string, 0, size), values: make([]any, 0, size)}
}

// MapOf builds a map from alternating keys and Go values, which pass through [Of].
func MapOf(pairs ...any) *Map {
	m := NewMap(len(pairs) / 2)
	for pair := range slices.Chunk(pairs, 2) {
		m.Set(pair[0].(string), Of(pair[1]))
	}
	return m
}

// Len returns the number of entries.
func (m *Map) Len() int {
	if m == nil {
		return 0
	}
	return len(m.keys)
}

func (m *Map) find(key string) int {
	if m == nil {
		return -1
	}
	if m.index == nil {
		return slices.Index(m.keys, key)
	}
	if i, ok := m.index[key]; ok {
		return i
	}
	return -1
}

// Index returns the place of key in the order of the keys, or -1.
func (m *Map) Index(key string) int { return m.find(key) }

// At returns the entry at place i.
func (m *Map) At(i int) (string, any) { return m.keys[i], m.values[i] }

// Lookup returns the value of key and whether it is present.
func (m *Map) Lookup(key string) (any, bool) {
	if i := m.find(key); i >= 0 {
		return m.values[i], true
	}
	return nil, false
}

// Get returns the value of key, or nil.
func (m *Map) Get(key string) any {
	v, _ := m.Lookup(key)
	return v
}

// Has reports whether key is present, even with a null value.
func (m *Map) Has(key string) bool { return m.find(key) >= 0 }

// Set stores v under key. A key that is present keeps its place.
func (m *Map) Set(key string, v any) {
	if i := m.find(key); i >= 0 {
		m.values[i] = v
		return
	}
	m.keys, m.values = append(m.keys, key), append(m.values, v)
	if m.index != nil {
		m.index[key] = len(m.keys) - 1
	} else {
		m.reindex()
	}
}

// Delete removes key, in time linear in the size of the map.
func (m *Map) Delete(key string) {
	if i := m.find(key); i >= 0 {
		m.keys, m.values = slices.Delete(m.keys, i, i+1), slices.Delete(m.values, i, i+1)
		m.index = nil
		m.reindex()
	}
}

func (m *Map) reindex() {
	if len(m.keys) < indexedFrom {
		return
	}
	m.index = make(map[string]int, cap(m.keys))
	for i, key := range m.keys {
		m.index[key] = i
	}
}

// Keys returns the keys in order. The caller must not change the slice.
func (m *Map) Keys() []string {
	if m == nil {
		return nil
	}
	return slices.Clip(m.keys)
}

// All iterates over the entries in order.
func (m *Map) All() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for i := range m.Len() {
			if !yield(m.keys[i], m.values[i]) {
				return
			}
		}
	}
}

// Clone returns a shallow copy, which is never nil.
func (m *Map) Clone() *Map {
	if m == nil {
		return &Map{}
	}
	return &Map{keys: slices.Clone(m.keys), values: slices.Clone(m.values), index: maps.Clone(m.index)}
}
