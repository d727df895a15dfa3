package yaql

import "strings"

// controlFunctions covers scopes, branching and tests of type.
func controlFunctions() []builtin {
	is := func(kinds kind) func(*call) any {
		return func(c *call) any { return kindOf(c.args[0])&kinds != 0 }
	}
	return []builtin{
		{asFunction, "let(*values, **named)", func(c *call) any { return c.newScope(c.rest, c.named) }},
		{asFunction, "with(*values)", func(c *call) any { return c.newScope(c.rest, nil) }},
		{asMethod, "unpack(sequence collection, *names string)", unpack},
		{asFunction, "def(name string, func lambda)", func(c *call) any {
			s := c.newScope(nil, nil)
			s.defines, s.function = strings.TrimRight(c.text(0), "_"), &lambda{c.machine, c.lambda(1).body, s}
			return s
		}},
		{asFunction, "call(name string, args list, kwargs map, receiver = none)", callByName},
		{asMethod, "assert(obj, condition lambda, message lambda = none)", assert},

		{asFunction, "switch(*cases pair)", func(c *call) any {
			for _, arg := range c.rest {
				if p := arg.(pair); p.key.test() {
					return p.value.call()
				}
			}
			return nil
		}},
		{asFunction, "selectCase(*conditions lambda)", func(c *call) any {
			for i, condition := range c.rest {
				if condition.(*lambda).test() {
					return int64(i)
				}
			}
			return int64(len(c.rest))
		}},
		{asFunction, "selectAllCases(*conditions lambda)", func(c *call) any {
			return c.filtered(c.limited(c.counter(int64(0), int64(1)), len(c.rest)), func(i any) bool {
				return c.rest[i.(int64)].(*lambda).test()
			})
		}},
		{asFunction, "examine(*conditions lambda)", func(c *call) any {
			return c.mapped(c.iterate(c.rest), func(condition any) any { return condition.(*lambda).test() })
		}},
		{asMethod, "switchCase(case integer, *results lambda)", func(c *call) any {
			i := c.int(0)
			if len(c.rest) == 0 {
				return nil
			} else if i < 0 || i >= len(c.rest) {
				i = len(c.rest) - 1
			}
			return c.rest[i].(*lambda).call()
		}},
		{asFunction, "coalesce(*values lambda)", func(c *call) any {
			for _, arg := range c.rest {
				if v := arg.(*lambda).call(); v != nil {
					return v
				}
			}
			return nil
		}},

		{asFunction, "bool(value)", func(c *call) any { return c.flag(0) }},
		{asFunction, "isBoolean(value)", is(kindBool)},
		{asFunction, "isInteger(value)", is(kindInt)},
		{asFunction, "isNumber(value)", is(kindNumber)},
		{asFunction, "isString(arg)", is(kindString)},
		{asFunction, "isList(arg)", is(kindList)},
		{asFunction, "isDict(arg)", is(kindMap)},
		{asFunction, "isSet(arg)", is(kindSet)},
		{asFunction, "isIterable(value)", is(kindIterable)},
		{asFunction, "isRegex(value)", is(kindRegex)},
		{asFunction, "isDatetime(value)", is(kindDatetime)},
		{asFunction, "isTimespan(value)", is(kindTimespan)},
	}
}

func (c *call) newScope(positional []any, named *dict) *scope {
	c.allocate(objectBytes)
	return &scope{parent: c.scope, positional: positional, named: named}
}

func unpack(c *call) any {
	items := c.list(0)
	if len(c.rest) == 0 {
		return c.newScope(items, nil)
	}
	if len(items) != len(c.rest) {
		panic(c.errorf("unpack() needs as many items as it has names, which is %d", len(c.rest)))
	}
	named := c.newDict()
	for i, name := range c.rest {
		c.put(named, name, items[i])
	}
	return c.newScope(nil, named)
}

func callByName(c *call) any {
	name, positional, named := strings.TrimRight(c.text(0), "_"), c.list(1), c.dict(2)
	if op, ok := strings.CutPrefix(name, "#operator_"); ok && binding(op) > 0 && len(positional) == 2 {
		return c.binary(op, positional[0], positional[1])
	}
	c.allocateEach(1+len(positional)+3*len(named.keys), objectBytes)
	how, args := asFunction, []*node(nil)
	if c.given(3) {
		how, args = asMethod, append(args, &node{at: c.at, value: c.args[3]})
	}
	if library()[name] == nil && c.defined(name, how, c.scope) == nil {
		panic(c.errorf("call() was given the name of an unknown function")) // the name may be data
	}
	for _, v := range positional {
		args = append(args, &node{at: c.at, value: v})
	}
	for i, key := range named.keys {
		word := &node{kind: nodeWord, at: c.at, name: c.str(key), value: key}
		args = append(args, &node{kind: nodePair, at: c.at, left: word, right: &node{at: c.at, value: named.values[i]}})
	}
	c.enter()
	defer c.leave()
	return c.invoke(&node{at: c.at, name: name}, how, args, c.scope)
}

// assert shows its message only if the expression spells it out: a computed one may hold a secret.
func assert(c *call) any {
	subject := c.args[0]
	if it, ok := subject.(*iterator); ok {
		subject = c.toList(it)
	}
	if c.lambda(1).test(subject) {
		return subject
	}
	// A literal made by call() holds data, and has the offset of the call itself.
	if message := c.lambda(2); message != nil && message.body.at != c.at {
		if text, ok := message.body.value.(string); ok {
			panic(c.errorf("assert() failed: %s", text))
		}
	}
	panic(c.errorf("assert() failed"))
}
