package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// maxDepth bounds the nesting that FromJSON follows.
const maxDepth = 1000

// JSON writes v compactly, with keys in order and secrets masked.
func JSON(v any) []byte { return appendJSON(nil, v) }

func appendJSON(out []byte, v any) []byte {
	switch v := v.(type) {
	case bool:
		return strconv.AppendBool(out, v)
	case int64:
		return strconv.AppendInt(out, v, 10)
	case BigInt:
		return append(out, v...)
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return strconv.AppendQuote(out, FormatFloat(v)) // JSON has no such numbers
		}
		return append(out, FormatFloat(v)...)
	case string:
		quoted, _ := json.Marshal(v) // a string always marshals
		return append(out, quoted...)
	case Secret:
		return appendJSON(out, Masked)
	case []any:
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(out, item)
		}
		return append(out, ']')
	case *Map:
		out = append(out, '{')
		for i, key := range v.Keys() {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(append(appendJSON(out, key), ':'), v.values[i])
		}
		return append(out, '}')
	}
	return append(out, "null"...)
}

// FormatFloat spells f as Python does, which is what templates expect: 1.0, 1e+16, inf.
func FormatFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f), math.IsInf(f, 0):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// MarshalJSON is [JSON].
func (m *Map) MarshalJSON() ([]byte, error) { return JSON(m), nil }

// UnmarshalJSON reads an object, keeping the order of its keys.
func (m *Map) UnmarshalJSON(data []byte) error {
	v, err := FromJSON(data)
	if err != nil || v == nil {
		return err
	}
	object, ok := v.(*Map)
	if !ok {
		return fmt.Errorf("expected a map, found %s", Kind(v))
	}
	*m = *object
	return nil
}

// FromJSON reads one JSON document. Whole numbers become int64 where they fit.
func FromJSON(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	v, err := readJSON(decoder, 0)
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("unexpected text after the JSON value")
	}
	return v, nil
}

func readJSON(decoder *json.Decoder, depth int) (any, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("JSON is nested more than %d levels deep", maxDepth)
	}
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token {
	case json.Delim('['):
		list := []any{}
		for decoder.More() {
			item, err := readJSON(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		_, err = decoder.Token()
		return list, err
	case json.Delim('{'):
		m := &Map{}
		for decoder.More() {
			key, err := decoder.Token()
			if err != nil {
				return nil, err
			}
			item, err := readJSON(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			m.Set(key.(string), item)
		}
		_, err = decoder.Token()
		return m, err
	}
	if number, ok := token.(json.Number); ok {
		if n, ok := ParseInt(number.String(), 10); ok {
			return n, nil
		}
		return number.Float64()
	}
	return token, nil
}

// Of turns a Go value into a template value: what is one already stays as it
// is, and anything else goes by way of its JSON form.
func Of(v any) any {
	switch v := v.(type) {
	case nil, bool, int64, BigInt, float64, string, *Map, Secret, Unknown:
		return v
	case int:
		return int64(v)
	case []string:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = item
		}
		return list
	case []any:
		return mapChildren(v, Of)
	case map[string]any:
		m := NewMap(len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			m.Set(key, Of(v[key]))
		}
		return m
	}
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("value.Of(%T): %v", v, err)) // only a channel, a function or a cycle gets here
	}
	converted, _ := FromJSON(data) // it was just written
	return converted
}
