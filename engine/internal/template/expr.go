package template

import (
	"fmt"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/template/tree"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// Expr is a value that may hold function calls.
type Expr interface{ expr() }

// constant is a value with no call in it. Evaluation shares it with the document.
type constant struct{ value any }

// composite is a list or map with calls somewhere in it.
type composite struct {
	written any
	holes   []hole
}

// hole is the place of a child that has to be computed.
type hole struct {
	index int
	expr  Expr
}

// call is a use of a function.
type call struct {
	function *function
	args     Expr
	// node holds the arguments as they were written, under the function's name.
	node  tree.Node
	where *trail
	area  area
	// mistake is what is wrong with the call whatever its arguments compute to.
	// It counts only if the call is reached: not in the branch that an if leaves out.
	mistake error
	// prepared is whatever the function's own check made, for its evaluation to use.
	prepared any
}

func (constant) expr()   {}
func (*composite) expr() {}
func (*call) expr()      {}

// area is the part of a template that a call is in, which decides what its failure means.
type area uint8

const (
	inProperties area = iota
	inMetadata
	inPolicy
	inOutput
	inCondition
)

// lateMistake is one that Heat overlooks in a resource that it does not validate.
type lateMistake struct{ error }

func (e lateMistake) Unwrap() error { return e.error }

func (c *call) diagnose(err error) diag.Diagnostic { return diagnose(err, c.node.KeyPos(), c.where) }

// compiler finds the calls in a value.
type compiler struct {
	format format
	area   area
}

func (p *parser) expression(n tree.Node, where *trail, area area) Expr {
	return compiler{p.format, area}.expression(n, where)
}

func (c compiler) expression(n tree.Node, where *trail) Expr {
	if e := c.calls(n, where); e != nil {
		return e
	}
	return constant{n.Value}
}

// calls returns nil for a value with no call in it.
func (c compiler) calls(n tree.Node, where *trail) Expr {
	if fn := c.functionIn(n.Value); fn != nil {
		return c.call(fn, n.Get(fn.name), where.to(fn.name))
	}
	var holes []hole
	for i, item := range n.Items() {
		if !isCollection(item.Value) {
			continue
		}
		if e := c.calls(item, where.at(i)); e != nil {
			holes = append(holes, hole{i, e})
		}
	}
	for key, entry := range n.Entries() {
		if !isCollection(entry.Value) {
			continue
		}
		if e := c.calls(entry, where.to(key)); e != nil {
			holes = append(holes, hole{n.Map().Index(key), e})
		}
	}
	if holes == nil {
		return nil
	}
	return &composite{n.Value, holes}
}

func isCollection(v any) bool {
	switch v.(type) {
	case []any, *value.Map:
		return true
	}
	return false
}

// functionIn returns the function that v calls. A name that the version does
// not have yet is plain data, and so is a condition function outside a condition.
func (c compiler) functionIn(v any) *function {
	m := asMap(v)
	if m.Len() != 1 {
		return nil
	}
	fn := functionByName[m.Keys()[0]]
	if fn == nil || fn.in.has(c.format) || fn.retiredFrom(c.format) || c.area == inCondition && fn.inConditions.has(c.format) {
		return fn
	}
	return nil
}

func (c compiler) isCall(v any) bool { return c.functionIn(v) != nil }

func (c compiler) call(fn *function, args tree.Node, where *trail) *call {
	result := &call{function: fn, node: args, where: where, area: c.area}
	switch {
	case fn.retiredFrom(c.format):
		result.mistake = lateMistake{fmt.Errorf("%s is not supported in %s %s; %s", fn.name, hotHeader, spellings[c.format].date, fn.successor)}
	case c.area == inCondition && !fn.inConditions.has(c.format):
		result.mistake = fmt.Errorf("%s cannot be used in a condition", fn.name)
	case fn.check != nil:
		result.mistake = fn.check(c, result)
	}
	if result.args == nil && fn.lazy == nil {
		result.args = c.expression(args, where)
	}
	return result
}

// eachCall visits the outermost calls in e.
func eachCall(e Expr, visit func(*call)) {
	switch e := e.(type) {
	case *call:
		visit(e)
	case *composite:
		for _, h := range e.holes {
			eachCall(h.expr, visit)
		}
	}
}

// eachOperand visits the outermost calls in the arguments of c, in every branch.
func (c *call) eachOperand(visit func(*call)) {
	eachCall(c.args, visit)
	switch prepared := c.prepared.(type) {
	case *choice:
		eachCall(prepared.condition.expr, visit)
		eachCall(prepared.then, visit)
		eachCall(prepared.otherwise, visit)
	case []*condition:
		for _, operand := range prepared {
			eachCall(operand.expr, visit)
		}
	}
}
