package yaql

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

func stringFunctions() []builtin {
	trim := func(f func(string, func(rune) bool) string) func(*call) any {
		return func(c *call) any { return c.trim(f, c.text(0), c.args[1]) }
	}
	affix := func(has func(s, affix string) bool) func(*call) any {
		return func(c *call) any {
			return slices.ContainsFunc(c.rest, func(affix any) bool { return has(c.text(0), affix.(string)) })
		}
	}
	recase := func(caser func(language.Tag, ...cases.Option) cases.Caser) func(*call) any {
		return func(c *call) any {
			c.step(4 + len(c.text(0))/2)
			return c.keep(caser(language.Und).String(c.text(0)))
		}
	}
	return []builtin{
		{asFunction, "str(value)", func(c *call) any { return c.str(c.args[0]) }},
		{asFunction, "concat(first string, *others string)", func(c *call) any { return c.join(append(c.args, c.rest...), "") }},
		{asMethod, "join(sequence collection, separator string)", func(c *call) any { return c.join(c.args[0], c.text(1)) }},
		{asMethod, "join(separator string, sequence collection)", func(c *call) any { return c.join(c.args[1], c.text(0)) }},
		{asEither, "format(formatString string, *values, **named)", formatText},
		{asMethod, "toUpper(string string)", recase(cases.Upper)},
		{asMethod, "toLower(string string)", recase(cases.Lower)},
		{asMethod, "toCharArray(string string)", func(c *call) any { return c.characters(c.text(0)) }},
		{asFunction, "characters(" + characterParameters() + ")", characterSets},

		{asMethod, "trim(string string, chars string|null = null)", trim(strings.TrimFunc)},
		{asMethod, "trimLeft(string string, chars string|null = null)", trim(strings.TrimLeftFunc)},
		{asMethod, "trimRight(string string, chars string|null = null)", trim(strings.TrimRightFunc)},
		{asEither, "norm(string string|null, chars string|null = null)", func(c *call) any {
			text, _ := c.args[0].(string)
			if text = c.trim(strings.TrimFunc, text, c.args[1]); text == "" {
				return nil
			}
			return text
		}},
		{asEither, "isEmpty(string string|null, trim boolean = true, chars string|null = null)", func(c *call) any {
			text, _ := c.args[0].(string)
			return text == "" || c.flag(1) && c.trim(strings.TrimFunc, text, c.args[2]) == ""
		}},

		{asMethod, "split(string string, separator string|null = null, maxSplits integer = -1)", func(c *call) any {
			return c.split(cutFirst, strings.TrimLeftFunc)
		}},
		{asMethod, "rightSplit(string string, separator string|null = null, maxSplits integer = -1)", func(c *call) any {
			parts := c.split(cutLast, strings.TrimRightFunc)
			slices.Reverse(parts)
			return parts
		}},
		{asMethod, "substring(string string, start integer, length integer = -1)", func(c *call) any {
			part, _ := c.window(c.text(0), c.int(1), c.int(2))
			return part
		}},
		{asMethod, "indexOf(string string, sub string, start integer = 0, length integer = none)", indexOf(strings.Index)},
		{asMethod, "lastIndexOf(string string, sub string, start integer = 0, length integer = none)", indexOf(strings.LastIndex)},
		{asMethod, "startsWith(string string, *prefixes string)", affix(strings.HasPrefix)},
		{asMethod, "endsWith(string string, *suffixes string)", affix(strings.HasSuffix)},
		{asMethod, "replace(string string, old string, new string, count integer = -1)", func(c *call) any {
			return c.replaceText(c.text(0), c.text(1), c.text(2), c.int(3))
		}},
		{asMethod, "replace(string string, replacements map, count integer = -1)", func(c *call) any {
			text, replacements := c.text(0), c.dict(1)
			for i, key := range replacements.keys {
				text = c.replaceText(text, c.str(key), c.str(replacements.values[i]), c.int(2))
			}
			return text
		}},
	}
}

func (m *machine) join(collection any, separator string) string {
	b, i := builder{m: m}, 0
	for item := range m.iterate(collection).all {
		b.separate(i, separator)
		b.write(m.str(item))
		i++
	}
	return b.String()
}

func (m *machine) characters(text string) []any {
	list := m.newList(utf8.RuneCountInString(text))
	for _, r := range text {
		list = append(list, string(r))
	}
	return list
}

// isSpace is Python's idea of it, which takes in the four ASCII separators.
func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

// trim removes the characters of chars, or spaces if that is null.
func (m *machine) trim(f func(string, func(rune) bool) string, text string, chars any) string {
	cutset, given := chars.(string)
	return f(text, func(r rune) bool {
		m.step(1 + len(cutset)/bytesPerStep)
		return given && strings.ContainsRune(cutset, r) || !given && isSpace(r)
	})
}

// cutFirst cuts at the first separator, or at the first space if that is empty.
func cutFirst(text, separator string) (part, rest string, found bool) {
	if separator != "" {
		return strings.Cut(text, separator)
	}
	part = prefixWhile(text, func(r rune) bool { return !isSpace(r) })
	return part, text[len(part):], len(part) < len(text)
}

// cutLast is cutFirst from the other end.
func cutLast(text, separator string) (part, rest string, found bool) {
	if separator == "" {
		rest = strings.TrimRightFunc(text, func(r rune) bool { return !isSpace(r) })
		return text[len(rest):], rest, rest != ""
	}
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, "", false
	}
	return text[i+len(separator):], text[:i], true
}

// split cuts at a separator, or at runs of spaces, where no part is empty.
func (c *call) split(cut func(text, separator string) (string, string, bool), trim func(string, func(rune) bool) string) []any {
	text, parts := c.text(0), c.newList(0)
	separator, given := c.args[1].(string)
	if given && separator == "" {
		panic(c.errorf("the separator must not be empty"))
	}
	c.step(len(text) / 8)
	for more := true; more; {
		if !given {
			if text = trim(text, isSpace); text == "" {
				break
			}
		}
		if len(parts) == c.int(2) {
			return c.push(parts, text)
		}
		var part string
		part, text, more = cut(text, separator)
		parts = c.push(parts, part)
	}
	return parts
}

// window returns up to length characters from start, or all of them for a
// negative length, and the position at which they begin.
func (m *machine) window(text string, start, length int) (part string, from int) {
	m.step(len(text) / 8)
	size := utf8.RuneCountInString(text)
	if start < 0 {
		start += size
	}
	if length < 0 {
		length = size
	}
	end := sliceBound(start+length, size)
	from = sliceBound(start, size)
	text = text[byteOffset(text, from):]
	return text[:byteOffset(text, max(end-from, 0))], from
}

func byteOffset(text string, characters int) int {
	for offset := range text {
		if characters--; characters < 0 {
			return offset
		}
	}
	return len(text)
}

func indexOf(find func(s, sub string) int) func(*call) any {
	return func(c *call) any {
		size, start, length := utf8.RuneCountInString(c.text(0)), c.int(2), -1
		if c.given(3) {
			length = c.int(3)
		} else if start < -size {
			start = 0
		}
		if length < 0 { // to the end, however far back it starts
			length = size + max(-start, 0)
		}
		part, from := c.window(c.text(0), start, length)
		i := find(part, c.text(1))
		if i < 0 || start > size {
			return int64(-1)
		}
		return int64(from + utf8.RuneCountInString(part[:i]))
	}
}

func (m *machine) replaceText(text, old, replacement string, count int) string {
	m.step(1 + len(text)/8)
	found := strings.Count(text, old)
	if count >= 0 {
		found = min(found, count)
	}
	if found > 0 {
		m.step(found / 4)
		m.allocate(len(text))
		m.allocateEach(found, len(replacement))
	}
	return strings.Replace(text, old, replacement, found)
}

const (
	digits      = "0123456789"
	lowercase   = "abcdefghijklmnopqrstuvwxyz"
	uppercase   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	whitespace  = " \t\n\r\v\f"
)

// characterClasses is in the order of the parameters of characters().
var characterClasses = []struct{ name, members string }{
	{"digits", digits},
	{"hexdigits", digits + "abcdefABCDEF"},
	{"asciiLowercase", lowercase},
	{"asciiUppercase", uppercase},
	{"asciiLetters", lowercase + uppercase},
	{"letters", lowercase + uppercase},
	{"octdigits", "01234567"},
	{"punctuation", punctuation},
	{"printable", digits + lowercase + uppercase + punctuation + whitespace},
	{"lowercase", lowercase},
	{"uppercase", uppercase},
	{"whitespace", whitespace},
}

func characterParameters() string {
	var params []string
	for _, class := range characterClasses {
		params = append(params, class.name+" boolean|null = false")
	}
	return strings.Join(params, ", ")
}

func characterSets(c *call) any {
	var members string
	for i, class := range characterClasses {
		if c.flag(i) {
			members += class.members
		}
	}
	return c.toSet(c.characters(members)).keys
}
