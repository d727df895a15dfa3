package yaql

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// form says how a function may be called: f(x), x.f() or both.
type form uint8

const (
	asFunction form = 1 << iota
	asMethod
	asEither = asFunction | asMethod
)

// builtin is one overload of a standard function. Its signature reads
//
//	name(a, b kind, c kind|kind = default, *rest kind, **named)
//
// where a parameter without a kind takes anything, and a method's receiver is
// the first. An omitted parameter whose default is "none" holds [absent].
type builtin struct {
	form      form
	signature string
	run       func(c *call) any
}

// absent marks an omitted argument where null would be a value like any other.
type absent struct{}

type parameter struct {
	name     string
	kinds    kind
	optional bool
	fallback any
}

type overload struct {
	builtin
	params     []parameter
	rest       kind // 0 if it takes no further values
	takesNamed bool
}

// library holds the overloads of each name, in the order in which they are tried.
var library func() map[string][]*overload

func init() { // not an initialiser, since call() refers back to the library
	library = sync.OnceValue(func() map[string][]*overload {
		byName := map[string][]*overload{}
		for _, b := range slices.Concat(
			controlFunctions(), mathFunctions(), stringFunctions(), regexFunctions(), dateFunctions(),
			mapFunctions(), setFunctions(), listFunctions(), queryFunctions(), aggregateFunctions(),
		) {
			name, params, _ := strings.Cut(strings.TrimSuffix(b.signature, ")"), "(")
			byName[name] = append(byName[name], newOverload(b, params))
		}
		return byName
	})
}

func newOverload(b builtin, params string) *overload {
	o := &overload{builtin: b}
	for text := range strings.SplitSeq(params, ", ") {
		text, fallback, optional := strings.Cut(text, " = ")
		name, kinds, _ := strings.Cut(text, " ")
		switch {
		case name == "":
		case strings.HasPrefix(name, "**"):
			o.takesNamed = true
		case strings.HasPrefix(name, "*"):
			o.rest = parseKinds(kinds)
		default:
			o.params = append(o.params, parameter{name, parseKinds(kinds), optional, parseDefault(fallback)})
		}
	}
	return o
}

var kindsByName = map[string]kind{
	"": kindAny, "null": kindNull, "boolean": kindBool, "integer": kindIndex, "number": kindNumber,
	"string": kindString, "list": kindList, "map": kindMap, "set": kindSet, "collection": kindIterable,
	"ordering": kindOrdering, "regex": kindRegex, "datetime": kindDatetime, "timespan": kindTimespan,
	"lambda": kindLambda, "pair": kindPair,
}

func parseKinds(text string) (kinds kind) {
	for name := range strings.SplitSeq(text, "|") {
		if kindsByName[name] == 0 {
			panic("yaql: a signature names the unknown kind " + name)
		}
		kinds |= kindsByName[name]
	}
	return kinds
}

func parseDefault(text string) any {
	switch text {
	case "", "none":
		return absent{}
	case "null":
		return nil
	case "true", "false":
		return text == "true"
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		panic("yaql: a signature has the unknown default " + text)
	}
	return n
}
