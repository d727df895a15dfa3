package yaql

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/kiln-project/kiln/engine/internal/value"
)

// formatter fills in a format string of Python's str.format.
type formatter struct {
	*call
	automatic int  // how many fields have had no name
	numbered  bool // whether any has had a number
}

func formatText(c *call) any { return (&formatter{call: c}).expand(c.text(0), 2) }

// expand replaces the fields of text, which may be nested in each other up to levels deep.
func (f *formatter) expand(text string, levels int) string {
	b := builder{m: f.machine}
	for {
		i := strings.IndexAny(text, "{}")
		if i < 0 {
			b.write(text)
			return b.String()
		}
		b.write(text[:i])
		if text = text[i:]; len(text) > 1 && text[1] == text[0] {
			b.write(text[:1])
			text = text[2:]
			continue
		}
		end := closingBrace(text)
		if end < 0 || levels == 0 {
			panic(f.errorf("the format string has a stray brace; write a literal one twice"))
		}
		b.write(f.field(text[1:end], levels))
		text = text[end+1:]
	}
}

func closingBrace(text string) int {
	open := 0
	for i, r := range text {
		switch r {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			} else if open < 0 {
				return -1
			}
		}
	}
	return -1
}

// field formats "name[key]!conversion:spec".
func (f *formatter) field(text string, levels int) string {
	f.step(10 + len(text))
	text, spec, _ := strings.Cut(text, ":")
	path, conversion, converted := strings.Cut(text, "!")
	name, keys, _ := strings.Cut(path, "[")
	v := f.argument(name)
	for keys != "" {
		var key string
		key, keys, _ = strings.Cut(keys, "]")
		v, keys = f.element(v, key), strings.TrimPrefix(keys, "[")
	}
	switch {
	case conversion == "s":
		v = f.pythonStr(v)
	case conversion == "r":
		v = f.repr(v)
	case converted:
		panic(f.errorf("format() supports the conversions !s and !r"))
	}
	if spec = f.expand(spec, levels-1); spec == "" {
		return f.pythonStr(v)
	}
	if t, ok := v.(time.Time); ok {
		return f.strftime(t, spec)
	}
	return f.formatValue(v, f.parseSpec(spec))
}

func (f *formatter) argument(name string) any {
	position, err := strconv.Atoi(name)
	switch {
	case name == "":
		position = f.automatic
		f.automatic++
	case err == nil:
		f.numbered = true
	case strings.Contains(name, "."):
		panic(f.errorf("format() does not support attributes in a field; use {0[key]}"))
	default:
		if v, ok := f.lookup(cmp.Or(f.named, &dict{}), name); ok {
			return v
		}
		position = -1
	}
	if f.numbered && f.automatic > 0 {
		panic(f.errorf("the format string mixes {} with numbered fields"))
	}
	if position < 0 || position >= len(f.rest) {
		panic(f.errorf("the format string has a field for which there is no argument"))
	}
	return f.rest[position]
}

func (f *formatter) element(v any, key string) any {
	position, err := strconv.ParseUint(key, 10, 31)
	if text, ok := v.(string); ok {
		v = f.characters(text)
	}
	switch v := v.(type) {
	case []any:
		if err == nil && int(position) < len(v) {
			return v[position]
		}
	case *dict:
		var wanted any = key
		if err == nil {
			wanted = int64(position)
		}
		if item, ok := f.lookup(v, wanted); ok {
			return item
		}
	}
	panic(f.errorf("the format string asks a %s for an item that it does not have", kindOf(v)))
}

// formatSpec is what follows the colon in a field.
type formatSpec struct {
	fill, align, sign, grouping, verb string
	alternate, zero                   bool
	width, precision                  int // precision is -1 if not given
}

var specPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?s:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d{0,8})([,_])?(?:\.(\d{1,3}))?([bcdeEfFgGnosxX%])?$`)
})

func (m *machine) parseSpec(text string) formatSpec {
	parts := specPattern().FindStringSubmatch(text)
	if parts == nil {
		panic(m.errorf("the format string has an invalid format specifier"))
	}
	spec := formatSpec{
		fill: parts[1], align: parts[2], sign: strings.Trim(parts[3], "-"), alternate: parts[4] != "",
		zero: parts[5] != "", grouping: parts[7], verb: parts[9],
	}
	spec.width, _ = strconv.Atoi(parts[6])
	spec.precision, _ = strconv.Atoi(cmp.Or(parts[8], "-1"))
	m.step(max(spec.precision, 0))
	if spec.zero {
		spec.fill = cmp.Or(spec.fill, "0")
	}
	return spec
}

func (m *machine) formatValue(v any, spec formatSpec) string {
	v = boolToInt(v)
	var prefix, body string
	switch k := kindOf(v); {
	case k == kindString && strings.Contains("s", spec.verb) && spec.sign+spec.grouping == "" && spec.align != "=":
		body, _ = m.window(v.(string), 0, spec.precision)
		return m.pad("", body, spec, "<")
	case k == kindInt && spec.verb == "c" && utf8.ValidRune(rune(toIndex(v))):
		return m.pad("", string(rune(toIndex(v))), spec, ">")
	case k == kindInt && strings.Contains("bdnoxX", spec.verb) && spec.precision < 0:
		m.step(widen(v).BitLen() / 4)
		prefix, body = formatInteger(new(big.Int).Abs(widen(v)), spec)
	case k == kindInt && spec.verb != "" && strings.Contains("eEfFgG%", spec.verb),
		k == kindFloat && strings.Contains("eEfFgGn%", spec.verb):
		if spec.alternate {
			panic(m.errorf(`format() supports "#" only for whole numbers`))
		}
		body = formatFloat(math.Abs(m.toFloat(v)), spec)
	default:
		panic(m.errorf("the format specifier does not suit a %s", k))
	}
	if math.Signbit(approximate(v)) && !math.IsNaN(approximate(v)) {
		spec.sign = "-"
	}
	if spec.verb != strings.ToLower(spec.verb) {
		prefix, body = strings.ToUpper(prefix), strings.ToUpper(body)
	}
	if spec.grouping != "" && spec.fill == "0" && (spec.align == "=" || spec.zero && spec.align == "") {
		panic(m.errorf("format() does not support padding with zeros together with a separator of thousands"))
	}
	if spec.zero {
		return m.pad(spec.sign+prefix, body, spec, "=")
	}
	return m.pad(spec.sign+prefix, body, spec, ">")
}

func formatInteger(n *big.Int, spec formatSpec) (prefix, body string) {
	verb := strings.ToLower(spec.verb)
	base, ok := map[string]int{"b": 2, "o": 8, "x": 16}[verb]
	if !ok {
		return "", groupDigits(n.String(), spec.grouping, 3)
	}
	if spec.alternate {
		prefix = "0" + verb
	}
	return prefix, groupDigits(n.Text(base), spec.grouping, 4)
}

func formatFloat(f float64, spec formatSpec) string {
	precision, verb, suffix := spec.precision, strings.ToLower(spec.verb), ""
	if precision < 0 {
		precision = 6
	}
	if verb == "%" {
		f, verb, suffix = f*100, "f", "%"
	}
	var text string
	switch {
	case !isFinite(f) || verb == "" && spec.precision < 0:
		text = value.FormatFloat(f)
	case verb == "e" || verb == "f":
		text = strconv.FormatFloat(f, verb[0], precision, 64)
	default:
		text = formatSignificant(f, max(precision, 1), verb == "")
	}
	whole := prefixWhile(text, isDigit)
	return groupDigits(whole, spec.grouping, 3) + text[len(whole):] + suffix
}

// formatSignificant is C's %g. With keepPoint, plain notation has a digit after the point.
func formatSignificant(f float64, count int, keepPoint bool) string {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', count-1, 64), "e")
	exponent, _ := strconv.Atoi(power)
	if exponent < -4 || exponent >= count || keepPoint && exponent == count-1 {
		return trimFraction(mantissa) + "e" + power
	}
	text := trimFraction(strconv.FormatFloat(f, 'f', count-1-exponent, 64))
	if keepPoint && !strings.Contains(text, ".") {
		return text + ".0"
	}
	return text
}

func trimFraction(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

func groupDigits(digits, separator string, size int) string {
	var out strings.Builder
	for i, digit := range digits {
		if i > 0 && (len(digits)-i)%size == 0 {
			out.WriteString(separator)
		}
		out.WriteRune(digit)
	}
	return out.String()
}

func (m *machine) pad(sign, body string, spec formatSpec, defaultAlign string) string {
	missing := spec.width - len(sign) - utf8.RuneCountInString(body)
	fill := func(count int) string { return m.repeatText(cmp.Or(spec.fill, " "), count) }
	switch cmp.Or(spec.align, defaultAlign) {
	case "<":
		return sign + body + fill(missing)
	case "^":
		return fill(missing/2) + sign + body + fill(missing-missing/2)
	case "=":
		return sign + fill(missing) + body
	}
	return fill(missing) + sign + body
}
