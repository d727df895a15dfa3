package constraint

import (
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/kiln-project/kiln/engine/internal/pyregexp"
	"github.com/kiln-project/kiln/engine/internal/value"
)

type pattern struct {
	source   string
	compiled func() (*regexp2.Regexp, error)
}

func newPattern(source string) pattern {
	return pattern{source, sync.OnceValues(func() (*regexp2.Regexp, error) { return pyregexp.Compile(source) })}
}

// check wants the first match to cover the text. So "a|ab" refuses "ab", as it does in Heat.
func (p pattern) check(v any) error {
	text, ok := v.(string)
	if !ok {
		return errors.New("must be a string")
	}
	re, err := p.compiled()
	if err != nil {
		return fmt.Errorf("cannot be checked: %w", err)
	}
	match, err := re.FindStringMatch(text)
	if err != nil {
		return fmt.Errorf("cannot be checked: %w", pyregexp.MatchError(err))
	}
	if match == nil || match.RuneLength != utf8.RuneCountInString(text) {
		return fmt.Errorf("does not match the pattern %s", value.Clip(p.source, 200))
	}
	return nil
}

func (p pattern) describe() (string, any) { return "allowed_pattern", p.source }

// Err reports a constraint that nothing can meet: a pattern that does not
// compile, or a custom constraint that does not exist.
func (c Constraint) Err() error {
	switch rule := c.rule.(type) {
	case pattern:
		_, err := rule.compiled()
		return err
	case custom:
		return rule.err()
	}
	return nil
}
