package sandbox

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln-project/kiln/internal/slicex"
)

// doc is a JSON object: a request, a reply or a row. Its readers give the zero
// value for what is absent or of another type. A stored doc is never changed
// in place, and its keys that start with "_" are kept from clients.
type doc map[string]any

func (d doc) id() string    { return d.str("id") }
func (d doc) owner() string { return d.str("project_id") }

func (d doc) has(key string) bool {
	_, ok := d[key]
	return ok
}

func (d doc) str(key string) string {
	s, _ := d[key].(string)
	return s
}

// flag and num also read text, since OpenStack takes "true" and "5".
func (d doc) flag(key string) bool { return strings.EqualFold(text(d[key]), "true") }

func (d doc) num(key string) int {
	n, _ := strconv.Atoi(text(d[key]))
	return n
}

func (d doc) sub(key string) doc { return asDoc(d[key]) }

func (d doc) docs(key string) []doc { return items(d[key], asDoc) }

func (d doc) strs(key string) []string { return items(d[key], text) }

// with returns a copy of d with the changes made.
func (d doc) with(changes doc) doc {
	out := make(doc, len(d)+len(changes))
	maps.Copy(out, d)
	maps.Copy(out, changes)
	return out
}

// pick returns a copy of d with only those of the space-separated keys that it has.
func (d doc) pick(keys string) doc {
	out := doc{}
	for key := range strings.FieldsSeq(keys) {
		if v, ok := d[key]; ok {
			out[key] = v
		}
	}
	return out
}

// omit returns a copy of d without the given keys.
func (d doc) omit(keys ...string) doc {
	out := d.with(nil)
	for _, key := range keys {
		delete(out, key)
	}
	return out
}

// public returns a copy of d without its private keys.
func (d doc) public() doc {
	out := d.with(nil)
	maps.DeleteFunc(out, func(key string, _ any) bool { return strings.HasPrefix(key, "_") })
	return out
}

func (d doc) keys() []string { return slices.Sorted(maps.Keys(d)) }

func asDoc(v any) doc {
	switch v := v.(type) {
	case doc:
		return v
	case map[string]any:
		return v
	}
	return nil
}

// items reads a list, whether it was decoded or built here. It is never nil,
// so that it encodes as [].
func items[T any](v any, read func(any) T) []T {
	switch v := v.(type) {
	case []T:
		return append([]T{}, v...)
	case []any:
		return slicex.Map(v, read)
	}
	return []T{}
}

func filter[T any](list []T, keep func(T) bool) []T {
	out := []T{}
	for _, item := range list {
		if keep(item) {
			out = append(out, item)
		}
	}
	return out
}

func without(list []string, unwanted string) []string {
	return filter(list, func(s string) bool { return s != unwanted })
}

// set returns the distinct strings of list, sorted.
func set(list []string) []string {
	return append([]string{}, slices.Compact(slices.Sorted(slices.Values(list)))...)
}

func ids(rows []doc) []string { return slicex.Map(rows, doc.id) }

// among reports whether word is one of the space-separated words.
func among(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

// text is a value as a query string would spell it.
func text(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(v)
}

// orNull turns an empty string into JSON's null.
func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// encode cannot fail on what a doc holds.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// decode reads a JSON object, and gives nil for anything else.
func decode(data []byte) doc {
	var d doc
	if json.Unmarshal(data, &d) != nil {
		return nil
	}
	return d
}
