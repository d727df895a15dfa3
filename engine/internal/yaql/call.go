package yaql

import (
	"maps"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine/internal/diag"
)

// call is what a builtin is given: arguments that fit its signature.
type call struct {
	*machine
	scope *scope
	args  []any // one for each parameter
	rest  []any
	named *dict
}

// pair is an unevaluated "key => value".
type pair struct{ key, value *lambda }

func (c *call) given(i int) bool     { return c.args[i] != absent{} }
func (c *call) flag(i int) bool      { return truth(c.args[i]) }
func (c *call) int(i int) int        { return toIndex(c.args[i]) }
func (c *call) text(i int) string    { return c.args[i].(string) }
func (c *call) dict(i int) *dict     { return c.args[i].(*dict) }
func (c *call) iter(i int) *iterator { return c.iterate(c.args[i]) }
func (c *call) list(i int) []any     { return c.toList(c.args[i]) }

// lambda returns nil for one that was omitted.
func (c *call) lambda(i int) *lambda {
	l, _ := c.args[i].(*lambda)
	return l
}

// count returns an argument that must not be negative.
func (c *call) count(i int) int {
	if c.int(i) < 0 {
		panic(c.errorf("the count must not be negative"))
	}
	return c.int(i)
}

// argument is evaluated at most once, however many overloads look at it.
type argument struct {
	node      *node
	value     any
	evaluated bool
}

// invoke calls the function that n names. A method's receiver is the first of nodes.
func (m *machine) invoke(n *node, how form, nodes []*node, s *scope) any {
	m.step(2 + len(nodes))
	args := make([]argument, len(nodes))
	for i, arg := range nodes {
		args[i].node = arg
	}
	if function := m.defined(n.name, how, s); function != nil {
		c := m.bind(&overload{rest: kindAny, takesNamed: true}, args, s)
		if c == nil {
			m.at = n.at
			panic(m.errorf("the arguments of %s() must be values, or values with a word as their name", n.name))
		}
		return function.callWith(c.rest, c.named)
	}
	for _, o := range library()[n.name] {
		if o.form&how == 0 {
			continue
		}
		if c := m.bind(o, args, s); c != nil {
			m.at = n.at
			return o.run(c)
		}
	}
	m.at = n.at
	panic(m.mismatch(n.name, how, args))
}

// defined finds a function made by def.
func (m *machine) defined(name string, how form, s *scope) *lambda {
	for ; s != nil && how == asFunction; s = m.outer(s) {
		if s.function != nil && s.defines == name {
			return s.function
		}
	}
	return nil
}

// Where an argument goes, when not to the parameter of that index.
const (
	toRest = -1 - iota
	toNamed
	toNowhere
)

// place assigns arguments to parameters without evaluating any, and reports whether they fit.
func (o *overload) place(args []argument) (places []int, fits bool) {
	places = make([]int, len(args))
	var filled uint64
	for i, arg := range args {
		switch n := arg.node; {
		case n.kind == nodePair && o.rest != kindPair:
			places[i] = slices.IndexFunc(o.params, func(p parameter) bool { return p.name == n.left.name })
			if n.left.kind != nodeWord || places[i] < 0 && !o.takesNamed {
				return nil, false
			} else if places[i] < 0 {
				places[i] = toNamed
			}
		case i < len(o.params) && n.kind == nodeOmitted:
			places[i] = toNowhere
		case i < len(o.params):
			places[i] = i
		case o.rest == 0 || (o.rest == kindPair) != (n.kind == nodePair):
			return nil, false
		default:
			places[i] = toRest
		}
		if places[i] >= 0 {
			if filled&(1<<places[i]) != 0 {
				return nil, false
			}
			filled |= 1 << places[i]
		}
	}
	for i, p := range o.params {
		if !p.optional && filled&(1<<i) == 0 {
			return nil, false
		}
	}
	return places, true
}

// bind evaluates the arguments for an overload, or returns nil if they do not suit it.
func (m *machine) bind(o *overload, args []argument, s *scope) *call {
	m.step(1)
	places, fits := o.place(args)
	if !fits {
		return nil
	}
	c := &call{machine: m, scope: s, args: make([]any, len(o.params))}
	for i, p := range o.params {
		c.args[i] = p.fallback
	}
	for i, place := range places {
		switch arg := &args[i]; place {
		case toNowhere:
		case toNamed:
			if c.named == nil {
				c.named = m.newDict()
			}
			v, _ := c.take(arg, kindAny)
			m.put(c.named, arg.node.left.name, v)
		case toRest:
			var v any
			v, fits = c.take(arg, o.rest)
			c.rest = m.push(c.rest, v)
		default:
			c.args[place], fits = c.take(arg, o.params[place].kinds)
		}
		if !fits {
			return nil
		}
	}
	return c
}

// take returns an argument's value, and whether it is of one of the kinds.
func (c *call) take(arg *argument, kinds kind) (any, bool) {
	n := arg.node
	if kinds == kindPair {
		return pair{&lambda{c.machine, n.left, c.scope}, &lambda{c.machine, n.right, c.scope}}, true
	}
	if n.kind == nodePair {
		n = n.right
	}
	if kinds == kindLambda {
		return &lambda{c.machine, n, c.scope}, true
	}
	if !arg.evaluated {
		arg.value, arg.evaluated = c.eval(n, c.scope), true
		if text, ok := arg.value.(string); ok {
			c.read(text) // on behalf of every function that passes over a string once
		}
	}
	return arg.value, kindOf(arg.value)&kinds != 0
}

// mismatch explains why no overload took a call.
func (m *machine) mismatch(name string, how form, args []argument) failure {
	m.step(5000) // looking for a near name is slow, and groupBy may fail many times
	var signatures, given []string
	for _, o := range library()[name] {
		if o.form&how != 0 {
			signatures = append(signatures, o.signature)
		}
	}
	switch {
	case name == "not":
		return m.errorf(`"not" needs a space before "("`)
	case library()[name] == nil:
		if near := diag.Nearest(name, slices.Sorted(maps.Keys(library()))); near != "" {
			return m.errorf("unknown function %s(); did you mean %s()?", name, near)
		}
		return m.errorf("unknown function %s()", name)
	case signatures == nil && how == asMethod:
		return m.errorf("%s is not a method; write %[1]s(x)", name)
	case signatures == nil:
		return m.errorf("%s is a method; write x.%[1]s()", name)
	}
	for _, arg := range args[:min(len(args), 10)] {
		switch {
		case arg.evaluated:
			given = append(given, kindOf(arg.value).String())
		case arg.node.kind == nodeLiteral || arg.node.kind == nodeWord:
			given = append(given, kindOf(arg.node.value).String())
		default:
			given = append(given, "...")
		}
	}
	return m.errorf("%s(%s) does not fit %s", name, strings.Join(given, ", "), strings.Join(signatures, " or "))
}
