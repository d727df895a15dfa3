package pyregexp

import (
	"errors"
	"strings"
	"testing"
)

func TestPythonSyntax(t *testing.T) {
	const none = "no match"
	for _, c := range []struct{ pattern, text, want string }{
		{`(?P<c>\w)(?P=c)`, "abccd", "cc"},
		{`(?P<first>a)(b)\2\1`, "abba", "abba"},
		{`a{,2}`, "aaa", "aa"},
		{`a{,}`, "aaa", "aaa"},
		{`a{,x}`, "a{,x}", "a{,x}"},
		{`[{,2}]+`, "0{,2}", "{,2}"},
		{`a\Z`, "a\n", none},
		{`a$`, "a\n", "a"},
		{`\\Z`, `\Z`, `\Z`},
		{`\w+\d`, "été٣", "été٣"},
		{`(?a)\w+`, "été", "t"},
		{`(?a)[\W]+`, "téé", "éé"},
		{`(?a)\bt\b`, "été", "t"},
		{`(?u)(?i)ab`, "AB", "AB"},
		{"(?x) a # not [ a class\n b", "ab", "ab"},
		{`a(?#[)b`, "ab", "ab"},
		{`[]a]+`, "a]", "a]"},
		{`[a-c-[b]+`, "a-[b", "a-[b"},
		{`[\w\-.]+`, "a-b.c", "a-b.c"},
		{`[\+\-\.]+`, ",+-.", "+-."},
		{`\_\<a\>\é`, "_<a>é", "_<a>é"},
		{`\U0001F525+`, "🔥🔥", "🔥🔥"},
		{`(?<=a)b(?!c)`, "abd", "b"},
		{`a*+a`, "aaa", none},
		{`(a)?(?(1)b|c)`, "c", "c"},
	} {
		re, err := Compile(c.pattern)
		if err != nil {
			t.Errorf("%s: %v", c.pattern, err)
			continue
		}
		got := none
		if m, _ := re.FindStringMatch(c.text); m != nil {
			got = m.String()
		}
		if got != c.want {
			t.Errorf("%s in %q: got %q, want %q", c.pattern, c.text, got, c.want)
		}
	}
}

func TestInvalidPatternsAreNotQuoted(t *testing.T) {
	for _, tail := range []string{
		`(`, `)`, `[`, `\`, `\q`, `\U1`, `(?<n>a)`, `(?P=hunter2)`, `(?P=x`, `[z-a]`, `(?a:b)`,
		strings.Repeat("(", 200) + strings.Repeat(")", 200), strings.Repeat("a", MaxLength),
	} {
		if _, err := Compile("hunter2" + tail); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20s: got %v", tail, err)
		}
	}
}

func TestBacktrackingIsStopped(t *testing.T) {
	re, err := Compile(`^(a|aa)+$`)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := re.MatchString(strings.Repeat("a", 90) + "b"); !errors.Is(MatchError(err), ErrTooCostly) {
		t.Errorf("got %v", err)
	}
}
