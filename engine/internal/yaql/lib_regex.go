package yaql

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/kiln-project/kiln/engine/internal/pyregexp"
)

type regexSource struct {
	pattern string
	options regexp2.RegexOptions
}

type regex struct {
	regexSource
	compiled *regexp2.Regexp
}

func regexFunctions() []builtin {
	// Several functions take the string as their receiver too.
	swapped := func(f func(*call) any) func(*call) any {
		return func(c *call) any {
			c.args[0], c.args[1] = c.args[1], c.args[0]
			return f(c)
		}
	}
	matches := func(c *call) any { return c.matches(c.toRegex(c.args[0]), c.text(1)) }
	return []builtin{
		{
			asFunction, "regex(pattern string, ignoreCase boolean|null = false, multiLine boolean|null = false, dotAll boolean|null = false)",
			func(c *call) any {
				source := regexSource{pattern: c.text(0)}
				for i, option := range []regexp2.RegexOptions{regexp2.IgnoreCase, regexp2.Multiline, regexp2.Singleline} {
					if c.flag(i + 1) {
						source.options |= option
					}
				}
				return c.compile(source)
			},
		},
		{asFunction, "escapeRegex(string string)", escapeRegex},
		{asMethod, "matches(regexp regex, string string)", matches},
		{asMethod, "matches(string string, regexp string)", swapped(matches)},
		{asMethod, "search(regexp regex, string string, selector lambda = none)", func(c *call) any {
			item, _ := searchAll(c).next()
			return item
		}},
		{asMethod, "searchAll(regexp regex, string string, selector lambda = none)", func(c *call) any { return searchAll(c) }},
		{asMethod, "split(regexp regex, string string, maxSplit integer = 0)", splitByRegex},
		{asMethod, "split(string string, regexp regex, maxSplit integer = 0)", swapped(splitByRegex)},
		{asMethod, "replace(regexp regex, string string, repl string, count integer = 0)", replaceByTemplate},
		{asMethod, "replace(string string, regexp regex, repl string, count integer = 0)", swapped(replaceByTemplate)},
		{asMethod, "replaceBy(regexp regex, string string, repl lambda, count integer = 0)", replaceByLambda},
		{asMethod, "replaceBy(string string, regexp regex, repl lambda, count integer = 0)", swapped(replaceByLambda)},
	}
}

// timed runs the library, whose work cannot be counted in steps.
func (m *machine) timed(f func() error) {
	m.step(4)
	start := time.Now()
	if err := f(); errors.Is(err, pyregexp.ErrTooCostly) {
		m.exceed("%v of backtracking in one search by a regular expression", pyregexp.Timeout)
	} else if err != nil {
		panic(m.errorf("%v", err))
	}
	if m.regexTime += time.Since(start); m.regexTime > maxRegexTime {
		m.exceed("%v in regular expressions", maxRegexTime)
	}
}

func (m *machine) compile(source regexSource) *regex {
	m.read(source.pattern)
	if re, ok := m.regexes[source]; ok {
		return re
	}
	m.allocateEach(16+min(len(source.pattern), pyregexp.MaxLength), objectBytes)
	re := &regex{regexSource: source}
	m.timed(func() (err error) {
		re.compiled, err = pyregexp.Compile(source.pattern, source.options)
		return err
	})
	if m.regexes == nil {
		m.regexes = map[regexSource]*regex{}
	}
	m.regexes[source] = re
	return re
}

// toRegex takes a regex or its pattern.
func (m *machine) toRegex(v any) *regex {
	if pattern, ok := v.(string); ok {
		return m.compile(regexSource{pattern: pattern})
	}
	return v.(*regex)
}

// The library holds four bytes for each character of the text that it searches.
const searchBytes = 4

func (m *machine) matches(re *regex, text string) (found bool) {
	m.allocateEach(len(text), searchBytes)
	m.timed(func() (err error) {
		found, err = re.compiled.MatchString(text)
		return pyregexp.MatchError(err)
	})
	m.bytes -= len(text) * searchBytes // nothing keeps that copy
	return found
}

// scanner steps through the matches of the receiver in the first argument.
type scanner struct {
	m     *machine
	re    *regexp2.Regexp
	text  []rune
	match *regexp2.Match
	left  int // matches still wanted
	end   int // of the previous match
}

// scan finds up to count matches, or all for 0.
func (c *call) scan(count int) *scanner {
	c.allocateEach(objectBytes+len(c.text(1)), searchBytes)
	if count == 0 {
		count = maxSteps
	}
	return &scanner{m: c.machine, re: c.args[0].(*regex).compiled, text: []rune(c.text(1)), left: count}
}

func (s *scanner) next() bool {
	if s.left--; s.left < 0 {
		return false
	}
	s.m.timed(func() (err error) {
		if s.match == nil {
			s.match, err = s.re.FindRunesMatch(s.text)
		} else {
			s.match, err = s.re.FindNextMatch(s.match)
		}
		return pyregexp.MatchError(err)
	})
	if s.match == nil {
		s.left = 0
	}
	return s.match != nil
}

func (s *scanner) slice(from, to int) string {
	s.m.step(1 + (to-from)/8)
	return s.m.keep(string(s.text[from:to]))
}

// skipped returns the text between the previous match and this one.
func (s *scanner) skipped() string {
	from := s.end
	s.end = s.match.RuneIndex + s.match.RuneLength
	return s.slice(from, s.match.RuneIndex)
}

func (s *scanner) rest() string { return s.slice(s.end, len(s.text)) }

// group returns null and -1 for a group that took no part in the match.
func (s *scanner) group(number int) (text any, start, end int) {
	g := s.match.GroupByNumber(number)
	if len(g.Captures) == 0 {
		return nil, -1, -1
	}
	return s.slice(g.RuneIndex, g.RuneIndex+g.RuneLength), g.RuneIndex, g.RuneIndex + g.RuneLength
}

// choose calls selector with the whole match as $1, and its groups from $2 on and by name.
func (s *scanner) choose(selector *lambda) any {
	var groups []any
	named, keys := s.m.newDict(), []any{"value", "start", "end"}
	for number, name := range s.re.GetGroupNames() {
		text, start, end := s.group(number)
		s.m.allocate(objectBytes)
		groups = append(groups, &dict{keys: keys, values: []any{text, int64(start), int64(end)}})
		if name != strconv.Itoa(number) {
			s.m.put(named, name, groups[number])
		}
	}
	return selector.callWith(groups, named)
}

func searchAll(c *call) *iterator {
	s := c.scan(0)
	return c.lazy(func() (any, bool) {
		if !s.next() {
			return nil, false
		}
		if c.given(2) {
			return s.choose(c.lambda(2)), true
		}
		text, _, _ := s.group(0)
		return text, true
	})
}

func splitByRegex(c *call) any {
	s, parts := c.scan(c.int(2)), c.newList(0)
	for s.next() {
		parts = c.push(parts, s.skipped())
		for number := 1; number < s.match.GroupCount(); number++ {
			text, _, _ := s.group(number)
			parts = c.push(parts, text)
		}
	}
	return c.push(parts, s.rest())
}

func replaceByLambda(c *call) any {
	s, b := c.scan(c.int(3)), builder{m: c.machine}
	for s.next() {
		replacement := s.choose(c.lambda(2))
		if kindOf(replacement)&(kindString|kindNull) == 0 {
			panic(c.errorf("the replacement of replaceBy() must be a string, not a %s", kindOf(replacement)))
		}
		text, _ := replacement.(string)
		b.write(s.skipped(), text)
	}
	b.write(s.rest())
	return b.String()
}

func replaceByTemplate(c *call) any {
	s, b := c.scan(c.int(3)), builder{m: c.machine}
	template := c.parseReplacement(c.text(2), s.re)
	for s.next() {
		b.write(s.skipped())
		for _, piece := range template {
			if number, ok := piece.(int); ok {
				piece, _, _ = s.group(number)
			}
			text, _ := piece.(string)
			b.write(text)
		}
	}
	b.write(s.rest())
	return b.String()
}

// parseReplacement splits a template of Python's re.sub into strings and the numbers of groups.
func (m *machine) parseReplacement(template string, re *regexp2.Regexp) (pieces []any) {
	for {
		plain, rest, found := strings.Cut(template, `\`)
		if pieces = m.push(pieces, plain); !found {
			return pieces
		}
		var piece any
		piece, template = m.replacementEscape(rest, re)
		pieces = m.push(pieces, piece)
	}
}

// replacementEscape reads what follows a backslash.
func (m *machine) replacementEscape(text string, re *regexp2.Regexp) (piece any, rest string) {
	if text == "" {
		panic(m.errorf("the replacement ends with a backslash"))
	}
	octal := prefixWhile(text[:min(3, len(text))], isOctal)
	name := prefixWhile(text[:min(2, len(text))], isDigit)
	switch simple := strings.IndexByte(`abfnrtv\`, text[0]); {
	case simple >= 0:
		return "\a\b\f\n\r\t\v\\"[simple : simple+1], text[1:]
	case len(octal) == 3 || text[0] == '0':
		code, _ := strconv.ParseInt(octal, 8, 32)
		return string(rune(code)), text[len(octal):]
	case name != "":
		rest = text[len(name):]
	case strings.HasPrefix(text, "g<") && strings.Contains(text, ">"):
		name, rest, _ = strings.Cut(text[2:], ">")
	case strings.Contains(lowercase+uppercase, text[:1]):
		panic(m.errorf("the replacement has a backslash before a letter that is not an escape"))
	default:
		return `\`, text
	}
	number, err := strconv.Atoi(name)
	if err != nil && name != "" {
		number = re.GroupNumberFromName(name)
	}
	if name == "" || number < 0 || re.GroupNameFromNumber(number) == "" {
		panic(m.errorf("the replacement refers to a group that the regular expression does not have"))
	}
	return number, rest
}

func escapeRegex(c *call) any {
	b := builder{m: c.machine}
	for _, r := range c.text(0) {
		if strings.ContainsRune(`()[]{}?*+-|^$\.&~#`+whitespace, r) {
			b.write(`\`)
		}
		b.write(string(r))
	}
	return b.String()
}
