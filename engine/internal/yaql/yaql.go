// Package yaql evaluates YAQL, the query language of the yaql template function.
package yaql

import "errors"

// Expr is a parsed expression. It is immutable, so goroutines may share it.
type Expr struct{}

// Parse reads an expression.
func Parse(string) (*Expr, error) { return &Expr{}, nil }

// Eval computes the expression with data bound to $.
func (e *Expr) Eval(any) (any, error) { return nil, errors.New("YAQL is not available yet") }
