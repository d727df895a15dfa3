package yaql

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/value"
)

// results pairs expressions over [sample] with their results in JSON.
var results = []struct{ expr, want string }{
	// Syntax.
	{`[1, 2.50, true, null, word, 'a b', "it's"]`, `[1,2.5,true,null,"word","a b","it's"]`},
	{"['\\t\\x41\\u00e9\\101\\q\\'', `\\d\\``]", "[\"\\tAéA\\\\q'\",\"\\\\d`\"]"},
	{`[2 + 3 * 4, (2 + 3) * 4, 10 - 2 - 3, -[2][0], not 1 = 2, 1 or 0 and 0]`, `[14,20,5,-2,true,1]`},
	{`[0 and 1 / 0, [] or x, 1 in [1], ol in cold]`, `[0,"x",true,true]`},
	{`[$.disks[-1].size, $.tags[tier], $.tags[none, 0], $.owner?.name, $unset]`, `[20,"web",0,null,null]`},
	{`$.disks.size`, `[20,5,20]`},
	{`['a b c'.split(, 1), 'a b c'.split(maxSplits => 1)]`, `[["a","b c"],["a","b c"]]`},
	{`{1 => a, null => b, 1.0 => c}`, `{"1":"c","null":"b"}`},

	// Scopes and branching.
	{`let(7, n => 2) -> with($ * $n) -> [$1, $n]`, `[14,2]`},
	{`let(all => $) -> $.disks.select($all.name + $.name)`, `["vm-root","vm-logs","vm-swap"]`},
	{`[[3, 4].unpack() -> $2, [3, 4].unpack(x, y) -> $x]`, `[4,3]`},
	{`def(fact, switch($ < 2 => 1, true => $ * fact($ - 1))) -> fact(25)`, `15511210043330985984000000`},
	{`[call(len, [abc], {}), call(split, [], {separator => b}, abc), call('#operator_+', [1, 2], {})]`, `[3,["a","c"],3]`},
	{
		`[switch(false => 1 / 0), selectCase(0, 1), selectAllCases(1, 0, 1), examine(0, a), 5.switchCase(a, b), coalesce(null, 0, 1 / 0)]`,
		`[null,1,[0,2],[false,true],"b",0]`,
	},
	{`range(3).assert($.len() = 3)`, `[0,1,2]`},
	{
		`[bool(''), isBoolean(0), isInteger(true), isNumber(1.5), isString(a), isList(range(1)), isIterable(range(1))]`,
		`[false,false,false,true,true,false,true]`,
	},
	{
		`[isDict({}), isSet({}.keys()), isRegex(regex(a)), isDatetime(now()), isTimespan(localtz())]`,
		`[true,true,true,true,true]`,
	},

	// Numbers.
	{`[-7 / 2, 7 / 2.0, -7 mod 3, 7.5 mod -2, 9223372036854775807 + 1]`, `[-4,3.5,2,-0.5,9223372036854775808]`},
	{
		`[1 = 1.0, true = 1, 9007199254740993 = 9007199254740992.0, null < -1, a <= b, [1] != [1.0]]`,
		`[true,true,false,true,true,false]`,
	},
	{`[abs(-2), sign(-0.5), max(a, b), min(null, 1), pow(2, -1), pow(3, -1, 7), hex(-255)]`, `[2,-1,"b",null,0.5,5,"-0xff"]`},
	{`[round(0.5), round(1.5), round(2.675, 2), round(250, -2)]`, `[0.0,2.0,2.67,200]`},
	{`[int(' 1_0 '), int(-1.9), int(null), float('1e3'), float(true)]`, `[10,-1,0,1000.0,1.0]`},
	{
		`[bitwiseAnd(5, 3), bitwiseOr(5, 3), bitwiseXor(5, 3), bitwiseNot(5), shiftBitsLeft(1, 64), shiftBitsRight(-5, 1)]`,
		`[1,7,6,-6,18446744073709551616,-3]`,
	},
	{`[random(4, 4), random() < 1]`, `[4,true]`},

	// Strings.
	{`[concat(a, b), 2 * ab, [1, null, 0.5].join('/'), '-'.join([a, b]), len('né')]`, `["ab","abab","1/null/0.5","a-b",2]`},
	{
		`['straße'.toUpper(), 'ΟΔΟΣ'.toLower(), 'né'.toCharArray(), characters(octdigits => true).orderBy($).join('')]`,
		`["STRASSE","οδος",["n","é"],"01234567"]`,
	},
	{
		`[' a '.trim(), xxax.trimLeft(x), xxax.trimRight(x), norm(' '), isEmpty(null), ' '.isEmpty(false)]`,
		`["a","ax","xxa",null,true,false]`,
	},
	{
		`['a,,b'.split(','), ' a  b c '.split(null, 1), ' a  b c '.rightSplit(null, 1), aaa.rightSplit(aa)]`,
		`[["a","","b"],["a","b c "],[" a  b","c"],["a",""]]`,
	},
	{
		`['éabéab'.substring(-3, 2), 'éabéab'.indexOf(b, 3), 'éabéab'.lastIndexOf(a, 0, 3), abc.startsWith(x, a), abc.endsWith(b)]`,
		`["éa",5,1,true,false]`,
	},
	{`[aaa.replace(a, b, 2), abc.replace({a => b, b => 1})]`, `["bba","11c"]`},
	{
		`'{0}:{0!r}:{1:03d}:{x:>6.2f}:{2[k]}:{1:#b}:{{}}'.format(a, 5, {k => null}, x => 1.005)`,
		`"a:'a':005:  1.00:None:0b101:{}"`,
	},
	{
		`['{:,}'.format(1234567), '{:.3g}'.format(1234.5), '{:*^{}}'.format(a, 4), format('{:.0%}', 0.5)]`,
		`["1,234,567","1.23e+03","*a**","50%"]`,
	},

	// Regular expressions.
	{
		`[abc =~ b, abc !~ '^b', abc.matches(c), regex(B, ignoreCase => true).matches(abc), escapeRegex('a.b_c')]`,
		`[true,true,true,true,"a\\.b_c"]`,
	},
	{
		"[regex(`\\d+`).search(a12b3), regex(x).search(a), regex(`\\d+`).searchAll(a12b3, $.start), regex('(a)(x)?').search('éa', $3)]",
		`["12",null,[1,4],{"value":null,"start":-1,"end":-1}]`,
	},
	{"[regex('(,)|;').split('a,b;c'), a1b2c.split(regex(`\\d`), 1)]", `[["a",",","b",null,"c"],["a","b2c"]]`},
	{
		"[regex(`(?P<k>\\w)=(\\d)`).replace('a=1 b=2', `\\2\\g<k>\\n`), axb.replace(regex('x*'), '-'), a1b2.replaceBy(regex(`\\d`), $.value * 2, 1)]",
		`["1a\n 2b\n","-a--b-","a11b2"]`,
	},

	// Maps and sets.
	{
		`[dict(a => 1), dict([[a, 1]]), $.disks.toDict($.name, $.size), {a => 1} + {a => 2, b => 3}]`,
		`[{"a":1},{"a":1},{"root":20,"logs":5,"swap":20},{"a":2,"b":3}]`,
	},
	{
		`[$.tags.values(), $.tags.get(x, 0), $.tags.containsKey(tier), $.tags.containsValue(tier), dict($.tags.items())]`,
		`[["west","web"],0,true,false,{"zone":"west","tier":"web"}]`,
	},
	{
		`[{a => 1}.set(b, 2), {a => 1}.set(a => 2), {a => 1}.set({c => 3}), $.tags.delete(tier), $.tags.deleteAll([zone, x])]`,
		`[{"a":1,"b":2},{"a":2},{"a":1,"c":3},{"zone":"west"},{"tier":"web"}]`,
	},
	{
		`{l => [1, 2], m => {a => 1}, n => 1}.mergeWith({l => [2, 3], m => {b => 2}, n => 2})`,
		`{"l":[1,2,3],"m":{"a":1,"b":2},"n":2}`,
	},
	{`{l => [1], m => {l => [1]}}.mergeWith({l => [1], m => {l => [2]}}, $1 + $2, $1, 2)`, `{"l":[1,1],"m":{"l":[1]}}`},
	{
		`[set(3, 1, 1.0), [2, 2].toSet().add(1), set(1, 2).remove(1), set(1) < set(1, 2), set(1) >= set(2), set(1, 2) - set(2)]`,
		`[[1,3],[1,2],[2],true,false,[1]]`,
	},
	{
		`let(a => set(1, 2), b => set(2, 3)) -> [$a.union($b), $a.intersect($b), $a.difference($b), $a.symmetricDifference($b)]`,
		`[[1,2,3],[2],[1],[1,3]]`,
	},
	{`range(20).select([$ mod 10, {k => $ mod 5 * 1.0}]).distinct().len()`, `10`},
	{`range(9).append(pow(2, 70), pow(2, 70) + 1, pow(2.0, 70), -0.0, true).distinct().len()`, `11`},

	// Collections.
	{
		`[list(1, [2], range(2)), [1, [2, [3]]].flatten(), range(5, 0, -2).toList(), [1, 2].reverse(), [].defaultIfEmpty([0]), [1] * 2]`,
		`[[1,[2],0,1],[1,2,3],[5,3,1],[2,1],[0],[1,1]]`,
	},
	{
		`[sequence(5, 5).take(2), a.repeat(2), [1, 2].cycle().limit(3), [1].append(2).concat([3])]`,
		`[[5,10],["a","a"],[1,2,1],[1,2,3]]`,
	},
	{`[generate(1, $ < 9, $ * 2, -$), generate(0, true, 1 - $, decycle => true)]`, `[[-1,-2,-4,-8],[0,1]]`},
	{
		`def(kids, [$ * 2, $ * 2 + 1].where($ < 6)) -> [generateMany(1, kids($)), generateMany(1, kids($), depthFirst => true)]`,
		`[[1,2,3,4,5],[1,2,4,5,3]]`,
	},
	{
		`let(l => [a, b, c]) -> [$l.insert(-1, x), $l.insertMany(1, [x, y]), $l.delete(1, -1), $l.replace(0, x, 2), $l.replaceMany(2, [x, y])]`,
		`[["a","b","x","c"],["a","x","y","b","c"],["a"],["x","c"],["a","b","x","y"]]`,
	},
	{
		`let(l => [1, 0, 0, 2]) -> [$l.slice(3), $l.splitAt(-1), $l.splitWhere($ = 0), $l.sliceWhere($ = 0)]`,
		`[[[1,0,0],[2]],[[1,0,0],[2]],[[1],[],[2]],[[1],[0,0],[2]]]`,
	},
	{
		`[range(5).where($ > 1).map($ * 2).filter($ < 8), [1, 2].selectMany([$, $]), [a, b].enumerate(1)]`,
		`[[4,6],[1,1,2,2],[[1,"a"],[2,"b"]]]`,
	},
	{
		`let(l => [1, 5, 2]) -> [$l.skip(2), $l.takeWhile($ < 3), $l.skipWhile($ < 3), $l.zip([a]), $l.zipLongest([a], default => z)]`,
		`[[2],[1],[5,2],[[1,"a"]],[[1,"a"],[5,"z"],[2,"z"]]]`,
	},
	{`[1, 2].join(range(3), $1 > $2, [$1, $2])`, `[[1,0],[2,0],[2,1]]`},
	{
		`[$.disks.groupBy($.size, $.name), $.disks.groupBy($.size, $.name, $.len())]`,
		`[[[20,["root","swap"]],[5,["logs"]]],[[20,2],[5,1]]]`,
	},
	{
		`[$.disks.orderBy($.size).thenByDescending($.name).name, $.disks.orderByDescending($.size).thenBy($.name).name]`,
		`[["logs","swap","root"],["root","swap","logs"]]`,
	},
	{
		`let(l => [2, 3, 2]) -> [$l.sum(), $l.max(9), $l.min(), $l.aggregate($1 * $2), $l.reduce($1 - $2, 0), $l.accumulate($1 + $2, 1), $l.count()]`,
		`[7,9,2,12,-7,[1,3,6,8],3]`,
	},
	{
		`let(l => [2, 3, 2]) -> [$l.indexOf(2), $l.lastIndexOf(2), $l.indexWhere($ > 5), $l.lastIndexWhere($ > 2), $l.contains(3)]`,
		`[0,2,-1,1,true]`,
	},
	{
		`[[0].any(), [0].any($), [0].all(), [].first(a), [1, 2].last(), [1].single(), [1, 0].select(1 / $).first()]`,
		`[true,false,false,"a",2,1,1]`,
	},

	// Dates and times.
	{
		`let(datetime(2024, 2, 28, 23) + timespan(hours => 2)) -> [$.year, $.month, $.day, $.hour, $.weekday, $.time.minutes, $.timestamp]`,
		`[2024,2,29,1,3,60.0,1709168400.0]`,
	},
	{
		`[str(datetime(86400.5, timespan(hours => -1))), str(datetime(2024, 1, 31).replace(month => 3).date), utctz().hours]`,
		`["1970-01-01 23:00:00.500000-01:00","2024-03-31 00:00:00+00:00",0.0]`,
	},
	{
		`[datetime('2024-03-01T10:00:00+02:00').utc.hour, datetime('Fri, 01 Mar 2024 10:00:00 GMT').day, datetime('13/02/2024').month]`,
		`[8,1,2]`,
	},
	{`str(datetime('1 mar 24, 2:05 pm .25 +0100', '%d %b %y, %I:%M %p .%f %z'))`, `"2024-03-01 14:05:00.250000+01:00"`},
	{
		`datetime(2021, 1, 3, 15).format('%F %T %Z, %a %-d %B, week %V of %G, 100%%')`,
		`"2021-01-03 15:00:00 UTC, Sun 3 January, week 53 of 2020, 100%"`,
	},
	{
		`[(datetime(2024, 3, 1) - datetime(2024, 2, 1)).days, str(-timespan(hours => 22) * 1.5), timespan(1) / timespan(hours => 6)]`,
		`[29.0,"-2 days, 15:00:00",4.0]`,
	},

	// Oddities of Heat that are kept on purpose.
	{`let(range(4)) -> [$.sum(), $.len()]`, `[6,0]`},
	{`let(range(4).memorize()) -> [$.sum(), $.len()]`, `[6,4]`},
	{`[bool([].select($)), [1].select($) = [1]]`, `[true,false]`},
	{`str([[1], {a => "it's"}, null, true])`, `"((1,), {'a': \"it's\"}, None, True)"`},
	{`$.disks.groupBy($.size, $.name, [$[0], $[1].join('+')])`, `[[20,"root+swap"],[5,"logs"]]`},
	{`range(2).insert(-1, x)`, `[0,1]`},

	// Where Heat fails or is wrong.
	{`[$.tags.keys(), $.tags.items(), $.tags.values().len()]`, `[["zone","tier"],[["zone","west"],["tier","web"]],2]`},
	{`regex('(?P<n>a)(b)').search(ab, $n.value + $3.value)`, `"ab"`},
	{`datetime(1970, 1, 1, 2, offset => timespan(hours => 2)).timestamp`, `0.0`},
}

func TestResults(t *testing.T) {
	for _, c := range results {
		got, err := evaluate(c.expr, sample())
		if err != nil {
			t.Errorf("%s: %v", c.expr, err)
		} else if text := string(value.JSON(got)); text != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.expr, text, c.want)
		}
	}
}

func TestEveryFunctionHasAnExample(t *testing.T) {
	for name := range library() {
		if !slices.ContainsFunc(results, func(c struct{ expr, want string }) bool { return strings.Contains(c.expr, name+"(") }) {
			t.Errorf("no expression calls %s", name)
		}
	}
}

// A builtin trusts its signature, so this looks for one that promises too much.
func TestAwkwardArgumentsGiveOrdinaryErrors(t *testing.T) {
	awkward := []string{
		`null`, `true`, `0`, `-3`, `2`, `-pow(2, 70)`, `0.5`, `float(nan)`, `float(inf)`, `''`, `'é{0}%'`, `'(a)|\\'`,
		`[]`, `[null, [1, 2], a]`, `{}`, `{a => [1], 2 => null}`, `set(1, a)`, `range(2)`, `range(2).memorize()`,
		`{a => 1}.values()`, `[2, 1].orderBy($)`, `regex('(a)?')`, `datetime(9999, 12, 31)`, `timespan(-1)`, `let(1)`,
	}
	ofKinds := func(kinds kind) []string {
		return slices.DeleteFunc(slices.Clone(awkward), func(text string) bool {
			return kinds != kindLambda && kindOf((&machine{}).eval(parse(text), &scope{}))&kinds == 0
		})
	}
	choices := map[kind][]string{kindPair: {`a => 1`, `[] => null`}}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(kinds kind) string {
		if choices[kinds] == nil {
			choices[kinds] = ofKinds(kinds)
		}
		return choices[kinds][random.IntN(len(choices[kinds]))]
	}
	for _, name := range slices.Sorted(maps.Keys(library())) {
		for _, o := range library()[name] {
			for range 40 {
				var args []string
				for _, p := range o.params {
					args = append(args, pick(p.kinds))
				}
				if o.rest != 0 {
					args = append(args, pick(o.rest))
				}
				text := name + "(" + strings.Join(args, ", ") + ")"
				if o.form == asMethod {
					text = "(" + args[0] + ")." + name + "(" + strings.Join(args[1:], ", ") + ")"
				}
				text = "let(" + text + ") -> switch(isIterable($) => $.take(5), true => $)"
				if _, err := evaluate(text, nil); errors.Is(err, errInternal) {
					t.Errorf("%s: %v", text, err)
				}
			}
		}
	}
}
