package yaql

import "unicode/utf8"

// aggregateFunctions covers what turns a collection into one value.
func aggregateFunctions() []builtin {
	reduce := func(c *call) any {
		return c.fold(c.args[2], func(a, b any) any { return c.lambda(1).call(a, b) })
	}
	equal := func(c *call, item any) bool { return c.equal(item, c.args[1]) }
	passes := func(c *call, item any) bool { return c.lambda(1).test(item) }
	return []builtin{
		{asEither, "len(string string)", length},
		{asEither, "len(sequence list)", length},
		{asEither, "len(dict map)", length},
		{asEither, "len(set set)", length},
		{asEither, "len(collection collection)", length},
		{asMethod, "count(collection collection)", length},

		{asMethod, "aggregate(collection collection, selector lambda, seed = none)", reduce},
		{asMethod, "reduce(collection collection, selector lambda, seed = none)", reduce},
		{asMethod, "accumulate(collection collection, selector lambda, seed = none)", accumulate},
		{asMethod, "sum(collection collection, initial = none)", func(c *call) any {
			return c.fold(c.args[1], func(a, b any) any { return c.binary("+", a, b) })
		}},
		{asMethod, "max(collection collection, initial = none)", func(c *call) any { return c.fold(c.args[1], c.larger) }},
		{asMethod, "min(collection collection, initial = none)", func(c *call) any { return c.fold(c.args[1], c.smaller) }},

		{asEither, "any(collection collection, predicate lambda = none)", func(c *call) any {
			return c.firstIndex(func(c *call, item any) bool { return !c.given(1) || passes(c, item) }) >= 0
		}},
		{asEither, "all(collection collection, predicate lambda = none)", func(c *call) any {
			return c.firstIndex(func(c *call, item any) bool { return !truth(c.lambda(1).apply(item)) }) < 0
		}},
		{asMethod, "contains(collection collection, value)", func(c *call) any { return c.contains(c.args[0], c.args[1]) }},
		{asMethod, "indexOf(collection collection, item)", func(c *call) any { return c.firstIndex(equal) }},
		{asMethod, "lastIndexOf(collection collection, item)", func(c *call) any { return c.lastIndex(equal) }},
		{asMethod, "indexWhere(collection collection, predicate lambda)", func(c *call) any { return c.firstIndex(passes) }},
		{asMethod, "lastIndexWhere(collection collection, predicate lambda)", func(c *call) any { return c.lastIndex(passes) }},

		{asMethod, "first(collection collection, default = none)", func(c *call) any {
			if item, ok := c.iter(0).next(); ok {
				return item
			}
			return c.orEmpty(c.args[1])
		}},
		{asMethod, "last(collection collection, default = none)", func(c *call) any {
			return c.fold(c.args[1], func(_, item any) any { return item })
		}},
		{asMethod, "single(collection collection)", func(c *call) any {
			items := c.toList(c.limited(c.iter(0), 2))
			if len(items) != 1 {
				panic(c.errorf("single() needs a collection of exactly one item"))
			}
			return items[0]
		}},
	}
}

func length(c *call) any {
	switch v := c.args[0].(type) {
	case string:
		return int64(utf8.RuneCountInString(v))
	case []any:
		return int64(len(v))
	case *dict:
		return int64(len(v.keys))
	case *set:
		return int64(len(v.keys))
	}
	var count int64
	for range c.iter(0).all {
		count++
	}
	return count
}

// orEmpty returns what stands in for an empty collection, if anything does.
func (c *call) orEmpty(fallback any) any {
	if fallback == (absent{}) {
		panic(c.errorf("the collection is empty, and no default or initial value is given"))
	}
	return fallback
}

// fold combines the items of the receiver, starting from seed unless that is absent.
func (c *call) fold(seed any, combine func(a, b any) any) any {
	for item := range c.iter(0).all {
		if seed != (absent{}) {
			item = combine(seed, item)
		}
		seed = item
	}
	return c.orEmpty(seed)
}

func accumulate(c *call) any {
	source := c.iter(0)
	if c.given(2) {
		source = c.chained(c.args[2:], source)
	}
	var total any = absent{}
	return c.lazy(func() (any, bool) {
		item, ok := source.next()
		if !ok {
			return c.orEmpty(total), false
		}
		if total != (absent{}) {
			item = c.lambda(1).call(total, item)
		}
		total = item
		return total, true
	})
}

func (c *call) firstIndex(test func(*call, any) bool) int64 {
	var i int64
	for item := range c.iter(0).all {
		if test(c, item) {
			return i
		}
		i++
	}
	return -1
}

func (c *call) lastIndex(test func(*call, any) bool) int64 {
	var i, last int64 = 0, -1
	for item := range c.iter(0).all {
		if test(c, item) {
			last = i
		}
		i++
	}
	return last
}
