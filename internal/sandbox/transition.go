package sandbox

import (
	"slices"
	"time"
)

// A row in transition holds in "_next" the changes that will end it. Nothing
// runs in the background: "_ends" says whether they are made after the next
// look at the row, or by the first call that comes after "_due".
const (
	afterLook = "look"
	whenDue   = "due"
)

// gone, as the end of a transition, deletes the row.
func gone() doc { return doc{"_gone": true} }

type ref struct{ table, id string }

type timer struct {
	ref
	due time.Time
}

// begin makes the changes in now, and those in next after a client has looked.
func (c *call) begin(table, id string, now, next doc) doc {
	if failed := c.collections[table].failed; c.doomed && failed != nil {
		next = failed(c)
	}
	return c.patch(table, id, doc{"_next": next, "_ends": afterLook, "_due": nil}.with(now))
}

// build is begin for work that takes the sandbox's build time.
func (c *call) build(table, id string, now, next doc) doc {
	if c.opts.BuildTime == 0 {
		return c.begin(table, id, now, next)
	}
	due := c.now.Add(c.opts.BuildTime)
	c.addTimer(timer{ref{table, id}, due})
	return c.begin(table, id, now.with(doc{"_ends": whenDue, "_due": due.Format(time.RFC3339Nano)}), next)
}

// look notes that the reply shows a row.
func (c *call) look(table, id string) {
	if c.get(table, id).str("_ends") == afterLook {
		c.seen = append(c.seen, ref{table, id})
	}
}

// lookAtAll counts a list as a look at the whole table, since a filter such
// as changes-since may show a row only once its transition is over.
func (c *call) lookAtAll(table string) {
	for _, row := range c.where(table, "_ends", afterLook) {
		c.look(table, row.id())
	}
}

func (c *call) settleSeen() {
	for _, r := range c.seen {
		c.settle(r.table, r.id)
	}
}

// settle ends a row's transition, if it is in one.
func (c *call) settle(table, id string) {
	next := c.get(table, id).sub("_next")
	if next == nil {
		return
	}
	row := c.patch(table, id, next.with(doc{"_next": nil, "_ends": nil, "_due": nil}))
	if next.flag("_gone") {
		c.drop(table, id)
	}
	if settled := c.collections[table].settled; settled != nil {
		settled(c, row)
	}
}

// finishDue ends the builds whose time has come, each as of that time.
func (c *call) finishDue() *refusal {
	done := 0
	r := c.atomically(func() {
		for _, t := range c.timers {
			if t.due.After(c.now) {
				break
			}
			done++
			if c.get(t.table, t.id).str("_due") == t.due.Format(time.RFC3339Nano) {
				then := *c
				then.now, then.doomed = t.due, false
				then.settle(t.table, t.id)
			}
		}
	})
	if r == nil {
		c.timers = c.timers[done:]
	}
	return r
}

func (s *Sandbox) addTimer(t timer) {
	i, _ := slices.BinarySearchFunc(s.timers, t, func(a, b timer) int { return a.due.Compare(b.due) })
	s.timers = slices.Insert(s.timers, i, t)
}

func (s *Sandbox) loadTimers() {
	for table := range s.collections {
		for _, row := range s.db.where(table, "_ends", whenDue) {
			due, _ := time.Parse(time.RFC3339Nano, row.str("_due"))
			s.addTimer(timer{ref{table, row.id()}, due})
		}
	}
}
