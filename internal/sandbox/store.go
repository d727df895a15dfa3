package sandbox

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kiln-project/kiln/internal/slicex"
)

// store holds tables of rows by id. Writes take effect at once, and are
// journalled by commit or undone by rollback.
type store struct {
	tables  map[string]*table
	journal *journal // nil when nothing is kept
	rows    int
	serial  int
	written []write
}

type table struct {
	rows map[string]doc
	// indexes map a field, then a value, to ids. Each is built on first use.
	indexes map[string]map[string]map[string]bool
}

type write struct {
	change
	previous doc
}

// change is one write as the journal holds it. A nil row is a delete.
type change struct {
	Table string `json:"table"`
	ID    string `json:"id"`
	Row   doc    `json:"row"`
}

func openStore(path string) (*store, error) {
	db := &store{tables: map[string]*table{}}
	if path == "" {
		return db, nil
	}
	var err error
	db.journal, err = openJournal(path, func(ch change) {
		db.apply(ch)
		db.serial = max(db.serial, ch.Row.num("_serial"))
	})
	return db, err
}

func (db *store) close() error {
	if db.journal == nil {
		return nil
	}
	return db.journal.close()
}

func (db *store) table(name string) *table {
	t := db.tables[name]
	if t == nil {
		t = &table{rows: map[string]doc{}, indexes: map[string]map[string]map[string]bool{}}
		db.tables[name] = t
	}
	return t
}

// get returns nil if there is no such row.
func (db *store) get(name, id string) doc { return db.table(name).rows[id] }

// all returns a table's rows, oldest first.
func (db *store) all(name string) []doc { return db.scan(name, func(doc) bool { return true }) }

// scan returns the rows that keep accepts, oldest first.
func (db *store) scan(name string, keep func(doc) bool) []doc {
	return oldestFirst(filter(slices.Collect(maps.Values(db.table(name).rows)), keep))
}

// where returns the rows whose field is value, or is a list that holds it, oldest first.
func (db *store) where(name, field, value string) []doc {
	t := db.table(name)
	rows := []doc{}
	for id := range t.index(field)[value] {
		rows = append(rows, t.rows[id])
	}
	return oldestFirst(rows)
}

func (db *store) count(name, field, value string) int {
	return len(db.table(name).index(field)[value])
}

// first returns the oldest row that where would, or nil.
func (db *store) first(name, field, value string) doc {
	if rows := db.where(name, field, value); len(rows) > 0 {
		return rows[0]
	}
	return nil
}

func oldestFirst(rows []doc) []doc {
	slices.SortFunc(rows, func(a, b doc) int { return cmp.Compare(serial(a), serial(b)) })
	return rows
}

func serial(row doc) float64 {
	n, _ := row["_serial"].(float64)
	return n
}

// put stores row under its id, and returns it as a restart would read it.
func (db *store) put(name string, row doc) doc {
	row = decode(encode(row))
	previous := db.get(name, row.id())
	if previous == nil {
		db.serial++
		row["_serial"] = float64(db.serial)
	} else {
		row["_serial"] = previous["_serial"]
	}
	db.write(change{name, row.id(), row}, previous)
	return row
}

func (db *store) drop(name, id string) {
	if previous := db.get(name, id); previous != nil {
		db.write(change{name, id, nil}, previous)
	}
}

func (db *store) dropWhere(name, field, value string) {
	for _, row := range db.where(name, field, value) {
		db.drop(name, row.id())
	}
}

func (db *store) write(ch change, previous doc) {
	db.written = append(db.written, write{ch, previous})
	db.apply(ch)
}

func (db *store) apply(ch change) {
	t := db.table(ch.Table)
	if old := t.rows[ch.ID]; old != nil {
		for field, index := range t.indexes {
			for _, value := range values(old[field]) {
				delete(index[value], ch.ID)
				if len(index[value]) == 0 {
					delete(index, value)
				}
			}
		}
		delete(t.rows, ch.ID)
		db.rows--
	}
	if ch.Row != nil {
		t.rows[ch.ID] = ch.Row
		db.rows++
		for field := range t.indexes {
			t.enter(field, ch.Row)
		}
	}
}

func (db *store) commit() error {
	if db.journal != nil && len(db.written) > 0 {
		if err := db.journal.append(slicex.Map(db.written, func(w write) change { return w.change })); err != nil {
			db.rollback()
			return err
		}
		db.journal.compact(db)
	}
	db.written = nil
	return nil
}

func (db *store) rollback() {
	for _, w := range slices.Backward(db.written) {
		db.apply(change{w.Table, w.ID, w.previous})
	}
	db.written = nil
}

func (t *table) index(field string) map[string]map[string]bool {
	if t.indexes[field] == nil {
		t.indexes[field] = map[string]map[string]bool{}
		for _, row := range t.rows {
			t.enter(field, row)
		}
	}
	return t.indexes[field]
}

func (t *table) enter(field string, row doc) {
	index := t.indexes[field]
	for _, value := range values(row[field]) {
		if index[value] == nil {
			index[value] = map[string]bool{}
		}
		index[value][row.id()] = true
	}
}

// values spells out a scalar, or each item of a list.
func values(v any) []string {
	switch v.(type) {
	case nil:
		return nil
	case []any, []string:
		return items(v, text)
	}
	return []string{text(v)}
}
