// Package pyregexp compiles regular expressions written in Python's syntax,
// which is the one that templates use.
package pyregexp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
	"github.com/dlclark/regexp2/v2/syntax"
)

const (
	// Timeout bounds one search. The library checks it about every 100 ms.
	Timeout = 300 * time.Millisecond
	// MaxLength bounds a pattern, in bytes.
	MaxLength = 16 << 10

	maxNesting = 100
	// The library's default is too small for (a|b)* over a few pages of text.
	maxBacktrackSlots = 2 << 20
)

// ErrTooCostly is what [MatchError] makes of a search that was given up.
var ErrTooCostly = fmt.Errorf("the regular expression backtracks too much: a search is limited to %v", Timeout)

// MatchError replaces the error of a failed search, which may quote the text
// that was searched, with [ErrTooCostly]. It keeps nil.
func MatchError(err error) error {
	if err != nil {
		return ErrTooCostly
	}
	return nil
}

// Compile parses pattern as Python's re module does: groups are numbered from
// left to right, named or not, and \w, \d and \s know Unicode. Searches stop
// after [Timeout]. An error does not quote the pattern.
func Compile(pattern string, options ...regexp2.CompileOption) (*regexp2.Regexp, error) {
	if len(pattern) > MaxLength {
		return nil, fmt.Errorf("a regular expression is limited to %d bytes", MaxLength)
	}
	t := translator{rest: pattern}
	if err := t.translate(); err != nil {
		return nil, fmt.Errorf("invalid regular expression: %w", err)
	}
	defaults := []regexp2.CompileOption{
		regexp2.OptionMaintainCaptureOrder(),
		regexp2.OptionMaxBacktrackingStackSize(maxBacktrackSlots),
	}
	re, err := regexp2.Compile(t.out.String(), append(defaults, options...)...)
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression: %s", reason(err))
	}
	re.MatchTimeout = Timeout
	return re, nil
}

// reason gives the library's complaint without the pieces of the pattern that it quotes.
func reason(err error) string {
	invalid, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return "it cannot be compiled"
	}
	words := strings.Fields(string(invalid.Code))
	for i, word := range words {
		if strings.Contains(word, "%") {
			words[i] = "..."
		}
	}
	return strings.Join(words, " ")
}

// translator rewrites Python's syntax as regexp2's.
type translator struct {
	rest           string
	out            strings.Builder
	depth          int
	ascii, verbose bool // the flags (?a) and (?x)
}

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) translate() (err error) {
	for t.rest != "" && err == nil {
		switch r := t.next(); {
		case r == '\\':
			err = t.escape(false)
		case r == '[':
			err = t.class()
		case r == '(':
			err = t.group()
		case r == ')':
			t.depth--
			t.out.WriteRune(r)
		case r == '#' && t.verbose:
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		case r == '{' && strings.HasPrefix(t.rest, ",") && strings.HasPrefix(strings.TrimLeft(t.rest[1:], "0123456789"), "}"):
			t.out.WriteString("{0")
		default:
			t.out.WriteRune(r)
		}
	}
	return err
}

func (t *translator) group() error {
	if t.depth++; t.depth > maxNesting {
		return fmt.Errorf("groups are nested more than %d deep", maxNesting)
	}
	switch {
	case t.take("?P<"):
		t.out.WriteString("(?<")
	case t.take("?P="):
		name, err := t.restOfGroup()
		t.out.WriteString(`\k<` + name + ">")
		return err
	case t.take("?#"):
		_, err := t.restOfGroup()
		return err
	case t.take("?"):
		return t.extension()
	default:
		t.out.WriteByte('(')
	}
	return nil
}

func (t *translator) restOfGroup() (string, error) {
	text, rest, closed := strings.Cut(t.rest, ")")
	if !closed {
		return "", errors.New("missing closing )")
	}
	t.rest = rest
	t.depth--
	return text, nil
}

// extension reads what follows "(?": flags, a look-around or the like.
func (t *translator) extension() error {
	after := strings.TrimLeft(t.rest, "aimsux")
	flags := t.rest[:len(t.rest)-len(after)]
	t.rest = after
	if flags == "" && strings.HasPrefix(after, "<") && !strings.HasPrefix(after, "<=") && !strings.HasPrefix(after, "<!") {
		return errors.New("a named group is written (?P<name>...)")
	}
	if strings.HasPrefix(after, ")") {
		t.ascii = t.ascii || strings.Contains(flags, "a")
		t.verbose = t.verbose || strings.Contains(flags, "x")
	} else if strings.Contains(flags, "a") {
		return errors.New("the flag a is supported only as (?a), for the whole pattern")
	}
	shared := strings.NewReplacer("a", "", "u", "").Replace(flags)
	if flags != "" && shared == "" && t.take(")") {
		t.depth--
		return nil
	}
	t.out.WriteString("(?" + shared)
	return nil
}

func (t *translator) class() error {
	t.out.WriteByte('[')
	if t.take("^") {
		t.out.WriteByte('^')
	}
	if t.take("]") {
		t.out.WriteString(`\]`)
	}
	for t.rest != "" {
		switch r := t.next(); r {
		case ']':
			t.out.WriteRune(r)
			return nil
		case '[': // never a subtraction or a POSIX class
			t.out.WriteString(`\[`)
		case '\\':
			if err := t.escape(true); err != nil {
				return err
			}
		default:
			t.out.WriteRune(r)
		}
	}
	return errors.New("missing closing ]")
}

// asciiClasses holds the members of each class under (?a).
var asciiClasses = map[rune]string{
	'd': `0-9`, 'D': `\x00-\x2f\x3a-\x{10ffff}`,
	's': `\x09-\x0d\x20`, 'S': `\x00-\x08\x0e-\x1f\x21-\x{10ffff}`,
	'w': `0-9A-Z_a-z`, 'W': `\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x{10ffff}`,
}

const asciiBoundary = `(?:(?<=[0-9A-Z_a-z])(?![0-9A-Z_a-z])|(?<![0-9A-Z_a-z])(?=[0-9A-Z_a-z]))`

func (t *translator) escape(inClass bool) error {
	if t.rest == "" {
		return errors.New(`it ends with \`)
	}
	switch r := t.next(); {
	case t.ascii && asciiClasses[r] != "" && inClass:
		t.out.WriteString(asciiClasses[r])
	case t.ascii && asciiClasses[r] != "":
		t.out.WriteString("[" + asciiClasses[r] + "]")
	case t.ascii && r == 'b' && !inClass:
		t.out.WriteString(asciiBoundary)
	case t.ascii && r == 'B' && !inClass:
		t.out.WriteString("(?!" + asciiBoundary + ")")
	case r == 'Z' && !inClass:
		t.out.WriteString(`\z`)
	case r == 'U':
		code, err := strconv.ParseUint(t.rest[:min(8, len(t.rest))], 16, 32)
		if err != nil || len(t.rest) < 8 || code > unicode.MaxRune {
			return errors.New(`\U needs the eight hexadecimal digits of a character`)
		}
		t.rest = t.rest[8:]
		fmt.Fprintf(&t.out, `\x{%x}`, code)
	case strings.ContainsRune("0123456789AbBdDsSwWafnrtvxu", r):
		t.out.WriteString(`\` + string(r))
	case r < utf8.RuneSelf && unicode.IsLetter(r):
		return errors.New(`\ comes before a letter that is not an escape`)
	default: // regexp2 refuses \_ and gives \< a meaning
		fmt.Fprintf(&t.out, `\x{%x}`, r)
	}
	return nil
}
