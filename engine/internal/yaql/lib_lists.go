package yaql

import "slices"

// listFunctions covers making sequences, and editing and cutting them by position.
func listFunctions() []builtin {
	return []builtin{
		{asFunction, "list(*values)", func(c *call) any { return c.toList(c.deeplyFlattened(c.rest, kindIterator)) }},
		{asMethod, "toList(collection collection)", func(c *call) any { return c.list(0) }},
		{asMethod, "memorize(collection collection)", func(c *call) any { return c.memorize(c.args[0]) }},
		{asMethod, "flatten(collection collection)", func(c *call) any { return c.deeplyFlattened(c.args[0], kindIterable) }},
		{asMethod, "reverse(collection collection)", func(c *call) any {
			items := c.listOf(c.list(0)...)
			slices.Reverse(items)
			return c.iterate(items)
		}},
		{asMethod, "defaultIfEmpty(collection collection, default collection)", func(c *call) any {
			items := c.memorize(c.args[0])
			if _, ok := c.iterate(items).next(); !ok {
				return c.args[1]
			}
			return items
		}},

		{asFunction, "range(stop integer)", func(c *call) any { return c.numbers(int64(0), c.args[0], int64(1)) }},
		{asFunction, "range(start integer, stop integer, step integer = 1)", func(c *call) any {
			return c.numbers(c.args[0], c.args[1], c.args[2])
		}},
		{asFunction, "sequence(start integer = 0, step integer = 1)", func(c *call) any { return c.counter(c.args[0], c.args[1]) }},
		{asMethod, "repeat(value, times integer = -1)", func(c *call) any {
			endless := c.lazy(func() (any, bool) { return c.args[0], true })
			if c.int(1) < 0 {
				return endless
			}
			return c.limited(endless, c.int(1))
		}},
		{asMethod, "cycle(collection collection)", cycle},
		{asFunction, "generate(initial, predicate lambda, producer lambda, selector lambda = none, decycle boolean = false)", generate},
		{
			asFunction, "generateMany(initial, producer lambda, selector lambda = none, decycle boolean = false, depthFirst boolean = false)",
			generateMany,
		},

		{asEither, "append(collection collection, *values)", func(c *call) any { return c.chained(c.args[0], c.rest) }},
		{asEither, "concat(first collection, *others collection)", func(c *call) any {
			return c.chained(append(c.args, c.rest...)...)
		}},
		{asMethod, "insert(collection list, position integer, value)", func(c *call) any {
			items := c.listOf(c.list(0)...)
			return slices.Insert(items, sliceBound(c.int(1), len(items)), c.args[2])
		}},
		{asMethod, "insert(collection collection, position integer, value)", func(c *call) any {
			if c.int(1) < 0 { // Heat inserts nothing here, unlike in a list
				return c.iter(0)
			}
			return c.inserted(c.iter(0), c.int(1), c.args[2:])
		}},
		{asMethod, "insertMany(collection collection, position integer, values collection)", func(c *call) any {
			return c.inserted(c.iter(0), c.int(1), c.args[2])
		}},
		{asMethod, "delete(collection collection, position integer, count integer = 1)", func(c *call) any {
			return c.replaced(c.iter(0), c.int(1), c.int(2), []any{})
		}},
		{asMethod, "replace(collection collection, position integer, value, count integer = 1)", func(c *call) any {
			return c.replaced(c.iter(0), c.int(1), c.int(3), c.args[2:3])
		}},
		{asMethod, "replaceMany(collection collection, position integer, values collection, count integer = 1)", func(c *call) any {
			return c.replaced(c.iter(0), c.int(1), c.int(3), c.args[2])
		}},

		{asMethod, "slice(collection collection, length integer)", func(c *call) any {
			source, length := c.iter(0), c.count(1)
			return c.lazy(func() (any, bool) {
				items := c.toList(c.limited(source, length))
				return items, len(items) > 0
			})
		}},
		{asMethod, "splitAt(collection collection, index integer)", func(c *call) any {
			items := c.list(0)
			i := sliceBound(c.int(1), len(items))
			return c.listOf(items[:i], items[i:])
		}},
		{asMethod, "splitWhere(collection collection, predicate lambda)", splitWhere},
		{asMethod, "sliceWhere(collection collection, predicate lambda)", sliceWhere},
	}
}

// sliceBound reads a position as Python's slices do: from the end if negative, and never outside.
func sliceBound(position, length int) int {
	if position < 0 {
		position += length
	}
	return max(0, min(position, length))
}

// memo is a lazy sequence that keeps what it has read, so that it can be read again.
type memo struct {
	source *iterator
	items  []any
}

func (m *machine) memorize(collection any) any {
	if it, ok := collection.(*iterator); ok {
		return &memo{source: it}
	}
	return collection
}

func (m *machine) replay(memory *memo) *iterator {
	position := 0
	return m.lazy(func() (any, bool) {
		if position == len(memory.items) {
			item, ok := memory.source.next()
			if !ok {
				return nil, false
			}
			memory.items = m.push(memory.items, item)
		}
		position++
		return memory.items[position-1], true
	})
}

func (m *machine) counter(start, step any) *iterator {
	current, step := boolToInt(start), boolToInt(step)
	return m.lazy(func() (any, bool) {
		item := current
		current = m.arithmetic("+", current, step)
		return item, true
	})
}

func (m *machine) numbers(start, stop, step any) *iterator {
	direction := widen(step).Sign()
	if direction == 0 {
		panic(m.errorf("the step of range() must not be 0"))
	}
	source := m.counter(start, step)
	return m.lazy(func() (any, bool) {
		item, _ := source.produce()
		order, _ := compareNumbers(boolToInt(stop), item)
		return item, order == direction
	})
}

func cycle(c *call) any {
	items := c.memorize(c.args[0])
	round := c.iterate(items)
	return c.lazy(func() (any, bool) {
		if item, ok := round.next(); ok {
			return item, true
		}
		round = c.iterate(items)
		return round.next()
	})
}

func generate(c *call) any {
	current, started, seen := c.args[0], false, c.newDict()
	return c.lazy(func() (any, bool) {
		if started {
			current = c.lambda(2).call(current)
		}
		started = true
		if !c.lambda(1).test(current) || c.flag(4) && !c.put(seen, current, nil) {
			return nil, false
		}
		return c.lambda(3).apply(current), true
	})
}

// generateMany walks a tree, asking for a node's children only once the node has been read.
func generateMany(c *call) any {
	decycle, depthFirst := c.flag(3), c.flag(4)
	pending, seen := c.listOf(c.args[0]), c.newDict()
	var last any = absent{}
	return c.lazy(func() (any, bool) {
		if last != (absent{}) {
			children := c.lambda(1).call(last)
			if !isIterable(children) {
				panic(c.errorf("the producer of generateMany() must give a collection, not a %s", kindOf(children)))
			}
			items := c.listOf(c.toList(children)...)
			if depthFirst {
				slices.Reverse(items)
			}
			pending = append(pending, items...)
		}
		for len(pending) > 0 {
			if depthFirst {
				last, pending = pending[len(pending)-1], pending[:len(pending)-1]
			} else {
				last, pending = pending[0], pending[1:]
			}
			if !decycle || c.put(seen, last, nil) {
				return c.lambda(2).apply(last), true
			}
		}
		return nil, false
	})
}

func (m *machine) inserted(source *iterator, position int, values any) *iterator {
	return m.chained(m.limited(source, position), values, source)
}

// replaced puts values in the place of count items, or of all the rest for a
// negative count. If there are no such items, values are left out too.
func (m *machine) replaced(source *iterator, position, count int, values any) *iterator {
	i := -1
	return m.flattened(m.mapped(source, func(item any) any {
		if i++; i < position || count >= 0 && i >= position+count {
			return []any{item}
		}
		once := values
		values = []any{}
		return once
	}), kindIterable)
}

// splitWhere cuts at the items that pass the test, and drops them.
func splitWhere(c *call) any {
	source := c.iter(0)
	return c.lazy(func() (any, bool) {
		part := c.newList(0)
		for item := range source.all {
			if c.lambda(1).test(item) {
				return part, true
			}
			part = c.push(part, item)
		}
		return part, len(part) > 0
	})
}

// sliceWhere cuts wherever the predicate's result changes.
func sliceWhere(c *call) any {
	source := c.iter(0)
	var part []any
	var previous any
	return c.lazy(func() (any, bool) {
		for item := range source.all {
			result := c.lambda(1).call(item)
			changed := part != nil && !c.equal(result, previous)
			previous = result
			if changed {
				finished := part
				part = c.listOf(item)
				return finished, true
			}
			part = c.push(part, item)
		}
		finished := part
		part = nil
		return finished, finished != nil
	})
}
