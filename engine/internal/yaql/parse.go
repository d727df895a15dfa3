package yaql

import (
	"strconv"
	"strings"
)

type nodeKind uint8

const (
	nodeLiteral  nodeKind = iota // value
	nodeWord                     // an unquoted string: name, and value too
	nodeVariable                 // $name, or the argument at position
	nodeCall                     // name(args)
	nodeList                     // [args]
	nodeMap                      // {args}
	nodeIndex                    // left[args]
	nodeUnary                    // name right
	nodeBinary                   // left name right
	nodeGroup                    // (right)
	nodePair                     // left => right, among args
	nodeOmitted                  // the gap in f(a, , c)
)

type node struct {
	kind        nodeKind
	at          int
	name        string
	position    int // from 1; 0 for a named variable
	value       any
	left, right *node
	args        []*node
}

// How tightly operators bind, from the loosest.
const (
	bindArrow = iota + 1
	bindOr
	bindAnd
	bindNot
	bindComparison
	bindSum
	bindProduct
	bindMatch
	bindSign
	bindIndex
	bindMember
)

// binding returns the strength of an operator that follows a value, or 0.
func binding(symbol string) int {
	switch symbol {
	case "->":
		return bindArrow
	case "or":
		return bindOr
	case "and":
		return bindAnd
	case "=", "!=", "<", "<=", ">", ">=", "in":
		return bindComparison
	case "+", "-":
		return bindSum
	case "*", "/", "mod":
		return bindProduct
	case "=~", "!~":
		return bindMatch
	case "[":
		return bindIndex
	case ".", "?.":
		return bindMember
	}
	return 0
}

type parser struct {
	lexer lexer
	next  token
	depth int
}

func parse(text string) *node {
	p := &parser{lexer: lexer{text: text}}
	p.advance()
	root := p.expression(bindArrow)
	if p.next.kind != tokenEnd {
		panic(p.expected("an operator"))
	}
	return root
}

func (p *parser) advance() token {
	current := p.next
	p.next = p.lexer.scan()
	return current
}

func (p *parser) sees(symbol string) bool { return p.next.kind == tokenSymbol && p.next.text == symbol }

func (p *parser) accept(symbol string) bool {
	found := p.sees(symbol)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expected(what string) failure {
	if p.next.kind == tokenFunction && binding(p.next.text) > 0 {
		return syntaxError(p.next.at, `%q needs a space before "("`, p.next.text)
	}
	return syntaxError(p.next.at, "expected %s, found %s", what, p.next)
}

// expression reads operators for as long as they bind at least as tightly as weakest.
func (p *parser) expression(weakest int) *node {
	if p.depth++; p.depth > maxNesting {
		panic(syntaxError(p.next.at, "an expression is limited to %d levels of nesting", maxNesting))
	}
	left := p.operand()
	for p.next.kind == tokenSymbol && binding(p.next.text) >= weakest {
		op := p.advance()
		left = &node{kind: nodeBinary, at: op.at, name: op.text, left: left}
		switch op.text {
		case "[":
			left.kind, left.args = nodeIndex, p.arguments("]")
		case "->":
			left.right = p.expression(bindArrow)
		default:
			left.right = p.expression(binding(op.text) + 1)
		}
	}
	p.depth--
	return left
}

func (p *parser) operand() *node {
	t := p.next
	n := &node{at: t.at, name: t.text}
	switch {
	case t.kind == tokenLiteral:
		n.kind, n.value = nodeLiteral, p.advance().value
	case t.kind == tokenWord:
		n.kind, n.value = nodeWord, p.advance().text
	case t.kind == tokenVariable:
		n.kind, n.position = nodeVariable, variablePosition(p.advance().text)
	case t.kind == tokenFunction:
		n.kind, n.name = nodeCall, strings.TrimRight(p.advance().text, "_")
		n.args = p.arguments(")")
	case p.accept("["):
		n.kind, n.args = nodeList, p.arguments("]")
	case p.accept("{"):
		n.kind, n.args = nodeMap, p.arguments("}")
	case p.accept("-"), p.accept("+"):
		n.kind, n.right = nodeUnary, p.expression(bindSign)
	case p.accept("not"):
		n.kind, n.right = nodeUnary, p.expression(bindNot)
	case p.accept("("):
		n.kind, n.right = nodeGroup, p.expression(bindArrow)
		if !p.accept(")") {
			panic(p.expected(`")"`))
		}
	default:
		panic(p.expected("a value"))
	}
	return n
}

func variablePosition(name string) int {
	if name == "" {
		return 1
	}
	position, _ := strconv.Atoi(name) // 0 for a name
	return position
}

// arguments reads values and then pairs, up to and including the closing symbol.
func (p *parser) arguments(closing string) (args []*node) {
	if p.accept(closing) {
		return nil
	}
	for {
		arg := p.argument()
		if len(args) > 0 && args[len(args)-1].kind == nodePair && arg.kind != nodePair {
			panic(syntaxError(arg.at, `a value without "=>" cannot follow one with it`))
		}
		args = append(args, arg)
		if p.accept(closing) {
			return args
		}
		if !p.accept(",") {
			panic(p.expected(`"," or "` + closing + `"`))
		}
	}
}

func (p *parser) argument() *node {
	if p.sees(",") {
		return &node{kind: nodeOmitted, at: p.next.at}
	}
	arg := p.expression(bindArrow)
	if at := p.next.at; p.accept("=>") {
		return &node{kind: nodePair, at: at, left: arg, right: p.expression(bindArrow)}
	}
	return arg
}
