package store

import "strings"

// where gathers the conditions of a query. Only constants reach its SQL.
type where struct {
	conditions []string
	args       []any
}

func (w *where) add(condition string, args ...any) {
	w.conditions, w.args = append(w.conditions, condition), append(w.args, args...)
}

// oneOf requires a column to have one of the values, if any are given.
func oneOf[T ~string](w *where, column string, values []T) {
	if len(values) == 0 {
		return
	}
	w.add(column + " IN (" + placeholders(len(values)) + ")")
	for _, v := range values {
		w.args = append(w.args, text(string(v)))
	}
}

func (w *where) String() string {
	if len(w.conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.conditions, " AND ")
}

func direction(descending bool) (order, beyond string) {
	if descending {
		return " DESC", " < "
	}
	return " ASC", " > "
}
