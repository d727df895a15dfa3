package yaql

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd      tokenKind = iota
	tokenLiteral            // a number, a quoted string, true, false or null
	tokenWord               // an unquoted string
	tokenFunction           // a word with "(" right after it
	tokenVariable
	tokenSymbol // punctuation and operators, and those that are words
)

type token struct {
	kind  tokenKind
	at    int
	text  string // of all but literals
	value any    // of literals
}

func (t token) String() string {
	switch t.kind {
	case tokenEnd:
		return "the end of the expression"
	case tokenLiteral:
		return "a " + kindOf(t.value).String()
	case tokenVariable:
		return `"$` + t.text + `"`
	case tokenFunction:
		return `"` + t.text + `("`
	}
	return `"` + t.text + `"`
}

// symbols has the longer ones first.
var symbols = []string{
	"=>", "=~", "!~", "!=", "<=", ">=", "->", "?.",
	".", ",", "(", ")", "[", "]", "{", "}", "+", "-", "*", "/", "<", ">", "=",
}

type lexer struct {
	text string
	at   int
}

func syntaxError(at int, format string, args ...any) failure {
	return failure{at: at, message: fmt.Sprintf(format, args...)}
}

func isDigit(r rune) bool    { return '0' <= r && r <= '9' }
func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) }

// prefixWhile returns the longest prefix of text whose characters all pass the test.
func prefixWhile(text string, test func(rune) bool) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, test))]
}

func (l *lexer) takeWhile(test func(rune) bool) string {
	taken := prefixWhile(l.text[l.at:], test)
	l.at += len(taken)
	return taken
}

func (l *lexer) take(prefix string) bool {
	found := strings.HasPrefix(l.text[l.at:], prefix)
	if found {
		l.at += len(prefix)
	}
	return found
}

func (l *lexer) scan() token {
	l.takeWhile(unicode.IsSpace)
	at := l.at
	first, size := utf8.DecodeRuneInString(l.text[at:])
	switch {
	case size == 0:
		return token{kind: tokenEnd, at: at}
	case isDigit(first):
		return token{kind: tokenLiteral, at: at, value: l.number()}
	case first == '\'' || first == '"' || first == '`':
		return token{kind: tokenLiteral, at: at, value: l.quoted()}
	case isWordRune(first):
		return l.word()
	case l.take("$"):
		return token{kind: tokenVariable, at: at, text: l.takeWhile(isWordRune)}
	case l.take("=="):
		panic(syntaxError(at, `equality is written "=", not "=="`))
	}
	for _, symbol := range symbols {
		if l.take(symbol) {
			return token{kind: tokenSymbol, at: at, text: symbol}
		}
	}
	panic(syntaxError(at, "unexpected character %q", first))
}

func (l *lexer) word() token {
	t := token{kind: tokenWord, at: l.at}
	t.text = l.takeWhile(isWordRune)
	if l.take("(") {
		t.kind = tokenFunction
		return t
	}
	switch t.text {
	case "true", "false":
		t.kind, t.value = tokenLiteral, t.text == "true"
	case "null":
		t.kind = tokenLiteral
	case "and", "or", "not", "in", "mod":
		t.kind = tokenSymbol
	}
	if strings.HasPrefix(t.text, "__") {
		panic(syntaxError(t.at, "a word that starts with two underscores needs quotes"))
	}
	return t
}

func (l *lexer) number() any {
	start := l.at
	l.takeWhile(isDigit)
	fraction := l.at+1 < len(l.text) && isDigit(rune(l.text[l.at+1])) && l.take(".")
	l.takeWhile(isDigit)
	digits := l.text[start:l.at]
	if l.takeWhile(isWordRune) != "" {
		panic(syntaxError(start, "a word that starts with a digit needs quotes"))
	}
	if fraction {
		f, _ := strconv.ParseFloat(digits, 64) // out of range gives infinity, as in Python
		return f
	}
	n, _ := new(big.Int).SetString(digits, 10)
	if n.BitLen() > maxIntBits {
		panic(syntaxError(start, "an integer is limited to %d bits", maxIntBits))
	}
	return narrow(n)
}

func (l *lexer) quoted() string {
	start, quote := l.at, l.text[l.at]
	for l.at++; l.at < len(l.text); l.at++ {
		switch l.text[l.at] {
		case '\\':
			l.at++
		case quote:
			body := l.text[start+1 : l.at]
			l.at++
			if quote == '`' {
				return strings.ReplaceAll(body, "\\`", "`")
			}
			return unescape(body, start)
		}
	}
	panic(syntaxError(start, "the string that starts here is not closed"))
}

// unescape decodes Python's escapes. A backslash that starts none stays.
func unescape(body string, at int) string {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(body, `\`)
		out.WriteString(plain)
		if !found {
			return out.String()
		}
		if strings.HasPrefix(rest, "N{") {
			panic(syntaxError(at, `\N{...} is not supported; write the character or its \u code`))
		}
		var r rune
		if octal := prefixWhile(rest[:min(3, len(rest))], isOctal); octal != "" {
			code, _ := strconv.ParseInt(octal, 8, 32)
			r, body = rune(code), rest[len(octal):]
		} else if code, _, tail, err := strconv.UnquoteChar(body[len(plain):], rest[0]); err == nil {
			r, body = code, tail
		} else {
			r, body = '\\', rest
		}
		out.WriteRune(r)
	}
}

func isOctal(r rune) bool { return '0' <= r && r <= '7' }
