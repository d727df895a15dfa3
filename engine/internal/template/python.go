package template

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/kiln-project/kiln/engine/internal/value"
)

// Templates were written for Heat, and so rely on how Python prints and compares values.

// Text is Python's str: True, None, 1.0, ['a', 1]. Secrets are masked.
func Text(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	return string(pythonLiterals.append(nil, v))
}

// DumpJSON is Python's json.dumps, with its spaces and ASCII escapes. Secrets are masked.
func DumpJSON(v any, sortKeys bool) string {
	n := jsonLiterals
	n.sorted = sortKeys
	return string(n.append(nil, v))
}

// notation is a way of writing values out.
type notation struct {
	null, yes, no string
	quote         func([]byte, string) []byte
	sorted        bool
}

var (
	pythonLiterals = notation{null: "None", yes: "True", no: "False", quote: appendPythonString}
	jsonLiterals   = notation{null: "null", yes: "true", no: "false", quote: appendASCIIString}
)

func (n notation) append(out []byte, v any) []byte {
	switch v := v.(type) {
	case bool:
		if v {
			return append(out, n.yes...)
		}
		return append(out, n.no...)
	case int64:
		return strconv.AppendInt(out, v, 10)
	case value.BigInt:
		return append(out, v...)
	case float64:
		return append(out, value.FormatFloat(v)...)
	case string:
		return n.quote(out, v)
	case value.Secret:
		return n.quote(out, value.Masked)
	case []any:
		out = append(out, '[')
		for i, item := range v {
			out = n.append(appendComma(out, i), item)
		}
		return append(out, ']')
	case *value.Map:
		keys := v.Keys()
		if n.sorted {
			keys = slices.Sorted(slices.Values(keys))
		}
		out = append(out, '{')
		for i, key := range keys {
			out = n.append(append(n.quote(appendComma(out, i), key), ": "...), v.Get(key))
		}
		return append(out, '}')
	}
	return append(out, n.null...)
}

func appendComma(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ", "...)
	}
	return out
}

func appendPythonString(out []byte, text string) []byte {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out = append(out, byte(quote))
	for _, r := range text {
		switch short := strings.IndexRune("\n\r\t", r); {
		case r == quote || r == '\\':
			out = append(out, '\\', byte(r))
		case short >= 0:
			out = append(out, '\\', "nrt"[short])
		case unicode.IsPrint(r):
			out = append(out, string(r)...)
		case r < 0x100:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r < 0x10000:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return append(out, byte(quote))
}

func appendASCIIString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		if r >= ' ' && r <= '~' && r != '"' && r != '\\' {
			out = append(out, byte(r))
		} else if short := strings.IndexRune("\"\\\n\r\t\b\f", r); short >= 0 {
			out = append(out, '\\', `"\nrtbf`[short])
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	return append(out, '"')
}

// identity returns text that is the same for two values just when Python's ==
// holds: 1, 1.0 and true are one value, and the order of keys does not count.
func identity(v any) string { return DumpJSON(canonical(v), true) }

func canonical(v any) any {
	switch v := v.(type) {
	case bool:
		if v {
			return int64(1)
		}
		return int64(0)
	case float64:
		if n := int64(v); float64(n) == v {
			return n
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = canonical(item)
		}
		return list
	case *value.Map:
		m := value.NewMap(v.Len())
		for key, item := range v.All() {
			m.Set(key, canonical(item))
		}
		return m
	}
	return v
}

// Truthy is Python's bool.
func Truthy(v any) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case int64, float64:
		return value.Float(v) != 0
	case string:
		return v != ""
	case []any:
		return len(v) > 0
	case *value.Map:
		return v.Len() > 0
	}
	return true
}

// wholeNumber is Python's int, which cuts a fraction off a number but not off text.
func wholeNumber(v any) (int64, bool) {
	if f, ok := v.(float64); ok {
		return int64(f), true
	}
	n, _ := value.ToNumber(canonical(v))
	whole, ok := n.(int64)
	return whole, ok
}

// itemAt indexes as Python does, from the end for a negative index.
func itemAt[T any](items []T, index int64) (item T, ok bool) {
	if index < 0 {
		index += int64(len(items))
	}
	if index < 0 || index >= int64(len(items)) {
		return item, false
	}
	return items[index], true
}

// keyText is the key that a value becomes in a JSON object.
func keyText(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	return DumpJSON(v, false)
}

func isUnknown(v any) bool {
	_, unknown := v.(value.Unknown)
	return unknown
}

func isSecret(v any) bool {
	_, secret := v.(value.Secret)
	return secret
}

func asMap(v any) *value.Map {
	m, _ := v.(*value.Map)
	return m
}

func asList(v any) []any {
	list, _ := v.([]any)
	return list
}
