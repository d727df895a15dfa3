package template

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/diag"
	"github.com/kiln-project/kiln/engine/internal/template/tree"
	"github.com/kiln-project/kiln/engine/internal/value"
)

// longestChain bounds conditions that are defined by way of one another.
const longestChain = 200

// truth is the outcome of a condition. It is never secret: it decides which
// resources exist, and anyone who can list those can see it.
type truth uint8

const (
	undecided truth = iota
	holds
	fails
	// deciding marks a named condition that is being evaluated, so that a cycle shows.
	deciding
)

func truthOf(b bool) truth {
	if b {
		return holds
	}
	return fails
}

func (t truth) value() any {
	if t == undecided {
		return value.Unknown{}
	}
	return t == holds
}

// condition is an expression that gives a boolean or the name of a condition.
type condition struct {
	expr  Expr
	node  tree.Node
	where *trail
}

// choice is the arguments of an if.
type choice struct {
	condition *condition
	// otherwise is nil if the if has only two arguments.
	then, otherwise Expr
}

func (p *parser) condition(n tree.Node, where *trail) *condition {
	return compiler{format: p.format}.condition(n, where)
}

func (c compiler) condition(n tree.Node, where *trail) *condition {
	c.area = inCondition
	return &condition{c.expression(n, where), n, where}
}

func (p *parser) readConditions() {
	conditions, conditionsAt := p.mapSection("conditions")
	p.conditions = make(map[string]*condition, conditions.Map().Len())
	for name, n := range conditions.Entries() {
		c := p.condition(n, conditionsAt.to(name))
		p.conditions[name] = c
		before := p.errors
		_, computed := c.expr.(*call)
		if _, literal := n.Value.(bool); !computed && !literal {
			d := p.fail("", n.Pos(), c.where, "must be a boolean or a call of a condition function, not %s", value.Kind(n.Value))
			if n.Map().Len() == 1 {
				d.Suggestion = p.nearest(n.Map().Keys()[0], conditionFunctionNames(p.format))
			}
		}
		eachCall(c.expr, p.reportMistakes)
		if p.errors > before {
			c.expr = constant{value.Unknown{}}
		}
	}
}

func (r *report) reportMistakes(c *call) {
	if c.mistake != nil {
		r.add(c.diagnose(c.mistake))
		return
	}
	c.eachOperand(r.reportMistakes)
}

func conditionFunctionNames(f format) []string {
	var names []string
	for _, fn := range functions {
		if fn.inConditions.has(f) {
			names = append(names, fn.name)
		}
	}
	return names
}

// reject records a failure at a condition, which need not be a call.
func (e *evaluator) reject(c *condition, err error) truth {
	e.fail(&call{node: c.node, where: c.where, area: inCondition}, err)
	return undecided
}

func (e *evaluator) decide(c *condition) truth {
	v := e.result(c.expr)
	switch plain := value.Reveal(v).(type) {
	case value.Unknown:
		return undecided
	case nil: // Heat reads null as no condition at all
		return holds
	case bool:
		return truthOf(plain)
	case string:
		if _, defined := e.Template.conditions[plain]; defined {
			return e.named(plain)
		}
		missing := diag.Diagnostic{Message: "there is no condition " + value.Quote(v)}
		if e.binder != nil && !isSecret(v) && len(e.binder.list) < mostSuggestions {
			missing.Suggestion = diag.Nearest(plain, slices.Sorted(maps.Keys(e.Template.conditions)))
		}
		return e.reject(c, missing)
	}
	return e.reject(c, mustBe("a condition", "a boolean or the name of a condition", v))
}

// named decides a condition the first time that Bind needs it. Evaluation
// takes the same branches as Bind did, so it finds all that it needs decided.
func (e *evaluator) named(name string) truth {
	t, known := e.truths[name]
	c := e.Template.conditions[name]
	switch {
	case t == deciding:
		return e.reject(c, errors.New("the condition depends on itself"))
	case known || e.binder == nil:
		return t
	case e.binder.chain >= longestChain:
		return e.reject(c, fmt.Errorf("more than %d conditions are defined by way of one another, which is the limit", longestChain))
	}
	if e.truths == nil {
		e.truths = map[string]truth{}
	}
	e.truths[name] = deciding
	e.binder.chain++
	v := value.Reveal(e.result(c.expr))
	e.binder.chain--
	if b, ok := v.(bool); ok {
		t = truthOf(b)
	} else if !isUnknown(v) {
		e.reject(c, mustBe("a condition's value", "a boolean", v))
	}
	e.truths[name] = t
	return t
}

func checkIf(c compiler, use *call) error {
	n := use.node
	switch count := len(n.List()); {
	case count == 2 && c.format >= wallaby, count == 3:
	case count == 2 && c.format.isHOT():
		return fmt.Errorf("an if with two arguments needs %s %s or later", hotHeader, spellings[wallaby].date)
	default:
		return use.usage()
	}
	branches := &choice{condition: c.condition(n.Item(0), use.where.at(0)), then: c.expression(n.Item(1), use.where.at(1))}
	if otherwise := n.Item(2); otherwise.Present() {
		branches.otherwise = c.expression(otherwise, use.where.at(2))
	}
	use.prepared = branches
	return nil
}

func evalIf(e *evaluator, c *call) any {
	branches := c.prepared.(*choice)
	switch t := e.decide(branches.condition); {
	case t == undecided:
		return value.Unknown{}
	case t == holds:
		return e.eval(branches.then)
	case branches.otherwise == nil:
		return omitted{}
	}
	return e.eval(branches.otherwise)
}

// checkOperands prepares the conditions in a list of least to most of them.
func checkOperands(least, most int) func(compiler, *call) error {
	return func(c compiler, use *call) error {
		if count := len(use.node.List()); count < least || count > most {
			return use.usage()
		}
		var operands []*condition
		for i, item := range use.node.Items() {
			operands = append(operands, c.condition(item, use.where.at(i)))
		}
		use.prepared = operands
		return nil
	}
}

// checkOperand prepares the one condition that is the whole argument.
func checkOperand(c compiler, use *call) error {
	if use.node.Value == nil {
		return use.usage()
	}
	use.prepared = []*condition{c.condition(use.node, use.where)}
	return nil
}

func evalNot(e *evaluator, c *call) any {
	if t := e.decide(c.prepared.([]*condition)[0]); t != undecided {
		return t == fails
	}
	return value.Unknown{}
}

// stopAt makes and, or: the first operand with the decisive outcome settles the result.
func stopAt(decisive truth) func(*evaluator, *call) any {
	return func(e *evaluator, c *call) any {
		result := truthOf(decisive != holds)
		for _, operand := range c.prepared.([]*condition) {
			switch e.decide(operand) {
			case decisive:
				return decisive.value()
			case undecided:
				result = undecided
			}
		}
		return result.value()
	}
}

func applyEquals(_ *evaluator, _ *call, args any) (any, error) {
	pair := asList(args)
	return identity(pair[0]) == identity(pair[1]), nil
}
