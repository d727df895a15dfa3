package yaql

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kiln-project/kiln/engine/internal/value"
)

// keep charges for a string that is already made, and so must be of bounded size.
func (m *machine) keep(text string) string {
	m.allocate(len(text))
	return text
}

// str is the function of that name.
func (m *machine) str(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(v)
	}
	return m.pythonStr(v)
}

// pythonStr spells a value as Python's str does, since that shows through in Heat.
func (m *machine) pythonStr(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case time.Time:
		return m.keep(datetimeText(v))
	case timespan:
		return m.keep(v.String())
	}
	return m.repr(v)
}

func (m *machine) repr(v any) string {
	b := builder{m: m}
	b.repr(v)
	return b.String()
}

func (b *builder) repr(v any) {
	b.m.enter()
	defer b.m.leave()
	switch v := v.(type) {
	case nil:
		b.write("None")
	case bool:
		if v {
			b.write("True")
		} else {
			b.write("False")
		}
	case int64:
		b.write(strconv.FormatInt(v, 10))
	case *big.Int:
		b.m.step(v.BitLen() / 16)
		b.write(v.String())
	case float64:
		b.write(value.FormatFloat(v))
	case string:
		b.quote(v)
	case time.Time, timespan:
		b.write(b.m.pythonStr(v))
	case *regex:
		b.write("re.compile(")
		b.quote(v.pattern)
		b.write(")")
	case *dict:
		b.write("{")
		for i, key := range v.keys {
			b.separate(i, ", ")
			b.repr(key)
			b.write(": ")
			b.repr(v.values[i])
		}
		b.write("}")
	case *set:
		if len(v.keys) == 0 {
			b.write("frozenset()")
		} else {
			b.items("frozenset({", b.m.members(v), "})")
		}
	case *scope:
		panic(b.m.errorf("a scope has no text"))
	default: // Heat holds lists as Python's tuples
		if items := b.m.toList(v); len(items) == 1 {
			b.items("(", items, ",)")
		} else {
			b.items("(", items, ")")
		}
	}
}

// separate writes separator before every item but the first.
func (b *builder) separate(i int, separator string) {
	if i > 0 {
		b.write(separator)
	}
}

func (b *builder) items(opening string, items []any, closing string) {
	b.write(opening)
	for i, item := range items {
		b.separate(i, ", ")
		b.repr(item)
	}
	b.write(closing)
}

func (b *builder) quote(text string) {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	b.write(string(quote))
	for _, r := range text {
		switch short := strings.IndexRune("\t\n\r", r); {
		case r == quote || r == '\\':
			b.write(`\`, string(r))
		case short >= 0:
			b.write(`\`, "tnr"[short:short+1])
		case unicode.IsPrint(r):
			b.write(string(r))
		default:
			b.write(escapeRune(r))
		}
	}
	b.write(string(quote))
}

func escapeRune(r rune) string {
	switch {
	case r <= 0xff:
		return fmt.Sprintf(`\x%02x`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return fmt.Sprintf(`\U%08x`, r)
}
