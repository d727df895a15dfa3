package yaql

import "slices"

// queryFunctions covers what turns one collection into another.
func queryFunctions() []builtin {
	where := func(c *call) any { return c.filtered(c.iter(0), func(item any) bool { return c.lambda(1).test(item) }) }
	project := func(c *call) any { return c.mapped(c.iter(0), c.lambda(1).apply) }
	take := func(c *call) any { return c.limited(c.iter(0), c.count(1)) }
	return []builtin{
		{asMethod, "where(collection collection, predicate lambda)", where},
		{asMethod, "filter(collection collection, predicate lambda)", where},
		{asMethod, "select(collection collection, selector lambda)", project},
		{asMethod, "map(collection collection, selector lambda)", project},
		{asMethod, "selectMany(collection collection, selector lambda)", func(c *call) any {
			return c.flattened(c.mapped(c.iter(0), c.lambda(1).apply), kindIterable)
		}},
		{asEither, "distinct(collection collection, keySelector lambda = none)", func(c *call) any {
			seen := c.newDict()
			return c.filtered(c.iter(0), func(item any) bool { return c.put(seen, c.lambda(1).apply(item), nil) })
		}},
		{asEither, "enumerate(collection collection, start integer = 0)", func(c *call) any {
			return c.zip([]any{c.counter(c.args[1], int64(1)), c.args[0]}, absent{})
		}},
		{asMethod, "take(collection collection, count integer)", take},
		{asMethod, "limit(collection collection, count integer)", take},
		{asMethod, "skip(collection collection, count integer)", func(c *call) any {
			left := c.count(1)
			return c.filtered(c.iter(0), func(any) bool { left--; return left < 0 })
		}},
		{asMethod, "takeWhile(collection collection, predicate lambda)", func(c *call) any {
			source := c.iter(0)
			return c.lazy(func() (any, bool) {
				item, ok := source.next()
				return item, ok && c.lambda(1).test(item)
			})
		}},
		{asMethod, "skipWhile(collection collection, predicate lambda)", func(c *call) any {
			skipping := true
			return c.filtered(c.iter(0), func(item any) bool {
				skipping = skipping && c.lambda(1).test(item)
				return !skipping
			})
		}},
		{asMethod, "zip(first collection, *others collection)", func(c *call) any {
			return c.zip(append(c.args, c.rest...), absent{})
		}},
		{asMethod, "zipLongest(first collection, *others collection, **default)", func(c *call) any {
			var filler any
			if c.named != nil {
				filler, _ = c.lookup(c.named, "default")
			}
			return c.zip(append(c.args, c.rest...), filler)
		}},
		{asMethod, "join(collection1 collection, collection2 collection, predicate lambda, selector lambda)", joinCollections},
		{
			asMethod, "groupBy(collection collection, keySelector lambda, valueSelector lambda = none, aggregator lambda = none)",
			groupBy,
		},
		{asMethod, "orderBy(collection collection, selector lambda)", orderBy(1)},
		{asMethod, "orderByDescending(collection collection, selector lambda)", orderBy(-1)},
		{asMethod, "thenBy(collection ordering, selector lambda)", thenBy(1)},
		{asMethod, "thenByDescending(collection ordering, selector lambda)", thenBy(-1)},
	}
}

// zip ends with the shortest collection, or with the longest if there is a filler.
func (m *machine) zip(collections []any, filler any) *iterator {
	m.allocateEach(len(collections), objectBytes)
	sources := make([]*iterator, len(collections))
	for i, collection := range collections {
		sources[i] = m.iterate(collection)
	}
	return m.lazy(func() (any, bool) {
		row, found := m.newList(len(sources)), false
		for _, source := range sources {
			item, ok := source.next()
			if !ok && filler == (absent{}) {
				return nil, false
			} else if !ok {
				item = filler
			}
			row, found = append(row, item), found || ok
		}
		return row, found
	})
}

func joinCollections(c *call) any {
	others := c.memorize(c.args[1])
	return c.flattened(c.mapped(c.iter(0), func(left any) any {
		matching := c.filtered(c.iterate(others), func(right any) bool { return c.lambda(2).test(left, right) })
		return c.mapped(matching, func(right any) any { return c.lambda(3).call(left, right) })
	}), kindIterable)
}

func groupBy(c *call) any {
	groups := c.newDict()
	for item := range c.iter(0).all {
		key := c.lambda(1).call(item)
		members, _ := c.lookup(groups, key)
		list, _ := members.([]any)
		c.put(groups, key, c.push(list, c.lambda(2).apply(item)))
	}
	rows := c.zip([]any{groups.keys, groups.values}, absent{})
	if aggregator := c.lambda(3); aggregator != nil {
		return c.mapped(rows, c.groupAggregator(aggregator))
	}
	return rows
}

// groupAggregator turns [key, values] into [key, aggregator(values)]. Older
// templates have an aggregator that takes and returns the whole row. Heat still
// runs those, by trying that reading when the current one fails.
func (m *machine) groupAggregator(aggregator *lambda) func(any) any {
	mayBeOld := true
	return func(row any) (result any) {
		key, values := row.([]any)[0], row.([]any)[1].([]any)
		failed := m.try(func() { result = aggregator.call(values) })
		if failed == nil {
			// An old aggregator can succeed by chance, on two values that it takes for a row.
			list, _ := result.([]any)
			mayBeOld = mayBeOld && len(values) == 2 && len(list) == 2 && m.equal(list[0], values[0])
			return m.listOf(key, result)
		}
		m.step(100) // unwinding is slow
		if mayBeOld && m.try(func() { result = aggregator.call(row) }) == nil {
			if list, _ := result.([]any); len(list) == 2 {
				return list
			}
		}
		panic(*failed)
	}
}

// ordering is a collection that is sorted when first read, so that thenBy can add keys.
type ordering struct {
	at     int
	source any
	keys   []sortKey
	sorted []any
}

type sortKey struct {
	selector  *lambda
	direction int
}

func orderBy(direction int) func(*call) any {
	return func(c *call) any {
		c.allocate(objectBytes)
		return &ordering{at: c.at, source: c.args[0], keys: []sortKey{{c.lambda(1), direction}}}
	}
}

func thenBy(direction int) func(*call) any {
	return func(c *call) any {
		o := c.args[0].(*ordering)
		c.allocate(objectBytes + itemBytes*len(o.keys))
		return &ordering{at: c.at, source: o.source, keys: append(slices.Clip(o.keys), sortKey{c.lambda(1), direction})}
	}
}

// sorted is stable. It computes a key only when a comparison needs it, since a
// later key may be meaningless for items that an earlier one tells apart.
func (m *machine) sorted(o *ordering) []any {
	if o.sorted != nil {
		return o.sorted
	}
	m.enter()
	defer m.leave()
	items := m.toList(o.source)
	m.at = o.at
	m.allocateEach(len(items), itemBytes*len(o.keys))
	keys := slices.Repeat([]any{absent{}}, len(items)*len(o.keys))
	key := func(item, level int) any {
		slot := &keys[item*len(o.keys)+level]
		if *slot == (absent{}) {
			*slot = o.keys[level].selector.call(items[item])
		}
		return *slot
	}
	positions := make([]int, len(items))
	for i := range positions {
		positions[i] = i
	}
	slices.SortFunc(positions, func(a, b int) int {
		for level, k := range o.keys {
			if order, ordered := m.compare(key(a, level), key(b, level)); ordered && order != 0 {
				return order * k.direction
			}
		}
		return a - b
	})
	sorted := m.newList(len(items))
	for _, i := range positions {
		sorted = append(sorted, items[i])
	}
	o.sorted = sorted
	return sorted
}
