package yaql

func mapFunctions() []builtin {
	return []builtin{
		{asFunction, "dict(*entries pair)", func(c *call) any { return c.putPairs(c.newDict()) }},
		{asFunction, "dict(items collection)", dictOfItems},
		{asMethod, "toDict(collection collection, keySelector lambda, valueSelector lambda = none)", func(c *call) any {
			d := c.newDict()
			for item := range c.iter(0).all {
				c.put(d, c.lambda(1).call(item), c.lambda(2).apply(item))
			}
			return d
		}},
		{asMethod, "get(dict map, key, default = null)", func(c *call) any {
			if v, ok := c.lookup(c.dict(0), c.args[1]); ok {
				return v
			}
			return c.args[2]
		}},
		{asMethod, "keys(dict map)", func(c *call) any { return c.setOfDistinct(c.dict(0).keys) }},
		{asMethod, "values(dict map)", func(c *call) any { return &view{c.dict(0).values} }},
		{asMethod, "items(dict map)", func(c *call) any {
			d := c.dict(0)
			items := c.newList(len(d.keys))
			for i, key := range d.keys {
				items = append(items, c.listOf(key, d.values[i]))
			}
			return c.setOfDistinct(items)
		}},
		{asMethod, "containsKey(dict map, key)", func(c *call) any { return c.has(c.dict(0), c.args[1]) }},
		{asMethod, "containsValue(dict map, value)", func(c *call) any { return c.contains(c.dict(0).values, c.args[1]) }},
		{asMethod, "set(dict map, *entries pair)", func(c *call) any { return c.putPairs(c.cloneDict(c.dict(0))) }},
		{asMethod, "set(dict map, replacements map)", func(c *call) any { return c.updated(c.dict(0), c.dict(1)) }},
		{asMethod, "set(dict map, key, value)", func(c *call) any {
			d := c.cloneDict(c.dict(0))
			c.put(d, c.args[1], c.args[2])
			return d
		}},
		{asMethod, "delete(dict map, *keys)", func(c *call) any { return c.without(c.dict(0), c.toSet(c.rest)) }},
		{asMethod, "deleteAll(dict map, keys collection)", func(c *call) any { return c.without(c.dict(0), c.toSet(c.args[1])) }},
		{
			asMethod, "mergeWith(dict map, another map, listMerger lambda = none, itemMerger lambda = none, maxLevels integer = 0)",
			func(c *call) any { return c.merge(c.dict(0), c.dict(1), c.lambda(2), c.lambda(3), c.int(4)) },
		},
	}
}

func setFunctions() []builtin {
	binary := func(f func(c *call, a, b *set) *set) func(*call) any {
		return func(c *call) any { return f(c, c.args[0].(*set), c.args[1].(*set)) }
	}
	return []builtin{
		{asFunction, "set(*values)", func(c *call) any { return c.toSet(c.deeplyFlattened(c.rest, kindIterator)) }},
		{asMethod, "toSet(collection collection)", func(c *call) any { return c.toSet(c.args[0]) }},
		{asMethod, "add(set set, *values)", func(c *call) any { return c.toSet(c.chained(c.args[0], c.rest)) }},
		{asMethod, "remove(set set, *values)", func(c *call) any { return c.difference(c.args[0].(*set), c.toSet(c.rest)) }},
		{asMethod, "union(left set, right set)", binary(func(c *call, a, b *set) *set { return c.toSet(c.chained(a, b)) })},
		{asMethod, "difference(left set, right set)", binary((*call).difference)},
		{asMethod, "intersect(left set, right set)", binary(func(c *call, a, b *set) *set {
			return c.difference(a, c.difference(a, b))
		})},
		{asMethod, "symmetricDifference(left set, right set)", binary(func(c *call, a, b *set) *set {
			return c.toSet(c.chained(c.difference(a, b), c.difference(b, a)))
		})},
	}
}

// setOfDistinct makes a set without hashing anything.
func (m *machine) setOfDistinct(members []any) *set {
	m.allocate(objectBytes)
	return &set{dict{keys: members, values: members}}
}

func (m *machine) toSet(collection any) *set {
	d := m.newDict()
	for item := range m.iterate(collection).all {
		m.put(d, item, nil)
	}
	return &set{*d}
}

func (m *machine) difference(a, b *set) *set { return &set{*m.without(&a.dict, b)} }

func (m *machine) without(d *dict, keys *set) *dict {
	m.step(len(d.keys))
	kept := m.newDict()
	for i, key := range d.keys {
		if !m.has(&keys.dict, key) {
			kept.keys, kept.values = m.push(kept.keys, key), m.push(kept.values, d.values[i])
		}
	}
	return kept
}

func (m *machine) updated(d, changes *dict) *dict {
	d = m.cloneDict(d)
	for i, key := range changes.keys {
		m.put(d, key, changes.values[i])
	}
	return d
}

func (c *call) putPairs(d *dict) *dict {
	for _, arg := range c.rest {
		p := arg.(pair)
		c.put(d, p.key.call(), p.value.call())
	}
	return d
}

func dictOfItems(c *call) any {
	d := c.newDict()
	for item := range c.iter(0).all {
		var entry []any
		if text, ok := item.(string); ok {
			entry = c.characters(text)
		} else if isIterable(item) {
			entry = c.toList(item)
		}
		if len(entry) < 2 {
			panic(c.errorf("dict() needs each item to be a list of a key and a value"))
		}
		c.put(d, entry[0], entry[1])
	}
	return d
}

// merge merges maps down to the given number of levels, or all of them for 0.
func (m *machine) merge(left, right *dict, lists, items *lambda, levels int) *dict {
	m.enter()
	defer m.leave()
	merged := m.cloneDict(left)
	for i, key := range right.keys {
		v := right.values[i]
		old, both := m.lookup(left, key)
		switch nested := levels != 1 && kindOf(v)&(kindMap|kindList) != 0; {
		case !both:
		case nested && kindOf(old) != kindOf(v):
			panic(m.errorf("mergeWith() cannot merge a %s with a %s", kindOf(old), kindOf(v)))
		case nested && kindOf(v) == kindMap:
			v = m.merge(old.(*dict), v.(*dict), lists, items, max(levels-1, 0))
		case nested && lists != nil:
			v = lists.call(old, v)
		case nested:
			v = m.toSet(m.chained(old, v)).keys
		case items != nil:
			v = items.call(old, v)
		}
		m.put(merged, key, v)
	}
	return merged
}
