package yaql

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/value"
)

func sample() any {
	disk := func(name string, size int) any { return value.MapOf("name", name, "size", size) }
	return value.MapOf(
		"name", "vm-", "owner", nil, "tags", value.MapOf("zone", "west", "tier", "web"),
		"disks", []any{disk("root", 20), disk("logs", 5), disk("swap", 20)},
	)
}

func evaluate(text string, data any) (any, error) {
	expr, err := Parse(text)
	if err != nil {
		return nil, err
	}
	result, _, err := expr.Eval(data)
	return result, err
}

func TestSyntaxErrors(t *testing.T) {
	for text, want := range map[string]string{
		``:                                 "offset 0: expected a value, found the end",
		`$.a.where(`:                       "offset 10: expected a value",
		`'é' == 1`:                         `offset 4: equality is written "="`,
		`a + 'open`:                        "offset 4: the string that starts here is not closed",
		`[1, 2,]`:                          `offset 6: expected a value, found "]"`,
		`(1 2)`:                            `offset 3: expected ")"`,
		`1 and(2)`:                         `offset 2: "and" needs a space`,
		`f(a => 1, 2)`:                     "offset 10: a value without",
		`1e3`:                              "offset 0: a word that starts with a digit",
		`1 # note`:                         "offset 2: unexpected character '#'",
		`'\N{BULLET}'`:                     `\N{...} is not supported`,
		strings.Repeat("[", 10_000):        "limited to 200 levels",
		strings.Repeat("9", 2000):          "limited to 4096 bits",
		strings.Repeat("1+", 40_000) + "1": "limited to 65536 bytes",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %s", text, err, want)
		}
	}
}

func TestErrorsNameTheCauseAndNoData(t *testing.T) {
	const secret = "hunter2"
	for text, want := range map[string]string{
		`$.toUper()`:                         "offset 2: unknown function toUper(); did you mean toUpper()?",
		`toUpper($)`:                         "toUpper is a method",
		`$.int()`:                            "int is not a method",
		`$.take(1)`:                          "take(string, whole number) does not fit take(collection collection, count integer)",
		`$ + 1`:                              `offset 2: "+" cannot be applied to a string and a whole number`,
		`{$ => 1}.other`:                     `the map has no key "other"`,
		`{a => 1}[$]`:                        "no such key",
		`[$][1]`:                             "outside the list",
		`[$].select($)[0]`:                   "call toList() first",
		`[$, 1].orderBy($)`:                  "cannot be put in order",
		`[$].where(false).first()`:           "offset 17: the collection is empty",
		`[$, $].single()`:                    "exactly one",
		`len($) / 0`:                         "division by zero",
		`int($)`:                             "not a whole number",
		`float($)`:                           "not a number",
		`datetime($)`:                        "not a date",
		`datetime($, '%Y')`:                  "does not fit the format",
		`datetime(2023, 2, 29)`:              "no such date",
		`regex($ + '(')`:                     "invalid regular expression",
		`a.replace(regex(a), '\\g<'+$+'>')`:  "refers to a group",
		`('{' + $ + '}').format()`:           "no argument",
		`'{:d}'.format($)`:                   "does not suit a string",
		`'{:09,}'.format(1)`:                 "does not support padding with zeros",
		`call($, [], {})`:                    "unknown function",
		`call(len, [], {$ => $})`:            "does not fit",
		`1.assert(false, 'too small')`:       "assert() failed: too small",
		`1.assert(false, $1 + 'x')`:          "assert() failed",
		`call(assert, [false, $], {}, 1)`:    "assert() failed",
		`{a => $}.mergeWith({a => [1]})`:     "cannot merge a string with a list",
		`[[$]].groupBy(1, $, $.unheardOf())`: "unknown function unheardOf",
		`regex($)`:                           "the result holds a regex",
		`{[$] => 1}`:                         "a list as a key",
	} {
		_, err := evaluate(text, secret)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) || errors.Is(err, ErrLimit) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

var runaways = []struct{ expr, limit string }{
	{`sequence()`, "memory"},
	{`range(pow(10, 30)).sum()`, "steps"},
	{`[1].cycle().where(false)`, "steps"},
	{`a * 99999999999999999999`, "memory"},
	{`[1, 2] * 9223372036854775807`, "memory"},
	{`range(99).aggregate($1 + $1, a)`, "memory"},
	{`range(99).aggregate([$1, $1], a)`, "memory"},
	{`let(range(99).aggregate([$1, $1], a)) -> $ = $`, "steps"},
	{`(a * 1000000).repeat(1000)`, "memory"},
	{`(a * 100000).replace(a, a * 100000)`, "memory"},
	{`'{:99999999}'.format(1)`, "memory"},
	{`def(f, f($)) -> f(1)`, "recursion"},
	{`def(f, [1].select(f())) -> f()`, "recursion"},
	{`range(9999).aggregate([$1], 0)`, "recursion"},
	{`range(9999).aggregate($1.select($), [1])`, "recursion"},
	{strings.Repeat("1+", 9999) + "1", "recursion"},
	{`def(f, [1].groupBy($, $, f()).toList()) -> f()`, "recursion"},
	{`pow(9, pow(9, 9))`, "bits"},
	{`shiftBitsLeft(1, 99999999999)`, "bits"},
	{`(a * 99 + b).matches('^(a|aa)+$')`, "regular expression"},
}

func TestRunawaysAreStopped(t *testing.T) {
	for _, c := range runaways {
		if _, err := evaluate(c.expr, nil); !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), c.limit) {
			t.Errorf("%.50s: got %v, want the limit on %s", c.expr, err, c.limit)
		}
	}
}

func TestLimitsLeaveRoomForRealUse(t *testing.T) {
	servers := make([]any, 10_000)
	for i := range servers {
		servers[i] = value.MapOf("id", i, "rack", i*7%100, "name", "server")
	}
	got, err := evaluate(`$.where($.name.startsWith(s)).orderBy($.rack).groupBy($.rack, $.id).toDict($[0], $[1]).len()`, servers)
	if got != int64(100) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestValuesThatCrossTheBoundary(t *testing.T) {
	if got, err := evaluate(`$ + 1`, value.BigInt("99999999999999999999")); got != value.BigInt("100000000000000000000") {
		t.Errorf("a large integer: got %v, %v", got, err)
	}
	if got, err := evaluate(`datetime(2024, 5, 6)`, nil); got != "2024-05-06T00:00:00.000000" {
		t.Errorf("a datetime: got %v, %v", got, err)
	}
	if got, err := evaluate(`$`, []any{value.Secret{Value: "x"}}); err == nil {
		t.Errorf("a secret: got %v", got)
	}
}

func TestExpressionAndDataCanBeShared(t *testing.T) {
	expr, err := Parse(`$.disks.reverse().insert(0, {size => 1}).orderBy($.size).select($.set(size, $.size + 1)).size.sum()`)
	if err != nil {
		t.Fatal(err)
	}
	data := sample()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if got, _, err := expr.Eval(data); got != int64(50) {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
	group.Wait()
	if !value.Equal(data, sample()) {
		t.Error("the data was changed")
	}
}

func FuzzEval(f *testing.F) {
	for _, c := range results {
		f.Add(c.expr)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := evaluate(text, sample())
		if errors.Is(err, errInternal) {
			t.Fatal(err)
		}
		// Reading the result back shows that it holds only template values.
		if _, err := evaluate(`null`, got); err != nil && !errors.Is(err, ErrLimit) {
			t.Fatal(err)
		}
	})
}

func BenchmarkQuery(b *testing.B) {
	expr, err := Parse(`$.disks.where($.size > 10).orderBy($.name).select($.name.toUpper()).join(',')`)
	if err != nil {
		b.Fatal(err)
	}
	data := sample()
	for b.Loop() {
		if _, _, err := expr.Eval(data); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkRunaway(b *testing.B) {
	for _, c := range runaways {
		b.Run(c.expr[:min(len(c.expr), 40)], func(b *testing.B) {
			for b.Loop() {
				if _, err := evaluate(c.expr, nil); !errors.Is(err, ErrLimit) {
					b.Fatal(err)
				}
			}
		})
	}
}
