package rest_test

import (
	"testing"

	"github.com/kiln-project/kiln/engine/internal/types/rest"
	"github.com/kiln-project/kiln/engine/internal/value"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		want, got      string
		ordered, match bool
	}{
		{`"7101"`, `7101`, false, true},
		{`"02-00-00-00-BB-BB"`, `"02:00:00:00:bb:bb"`, false, true},
		{`"2001:DB8:0::1/64"`, `"2001:db8::/64"`, false, true},
		{`"10.0.0.1"`, `"10.0.0.2"`, false, false},
		{`[]`, `null`, false, true},
		{`[]`, `["a"]`, false, false},
		{`false`, `null`, false, false},
		{`["a", "b"]`, `["b", "a"]`, false, true},
		{`["a", "b"]`, `["b", "a"]`, true, false},
		{`["a"]`, `["a", "b"]`, false, false},
		{`[{"a": 1}]`, `[{"a": 1, "added": 2}]`, false, true},
		{`{"a": 1}`, `{"b": 1}`, false, false},
		{`{"a": 1}`, `"text"`, false, false},
	} {
		want, _ := value.FromJSON([]byte(c.want))
		got, _ := value.FromJSON([]byte(c.got))
		if rest.Matches(want, got, c.ordered) != c.match {
			t.Errorf("Matches(%s, %s, %t) is not %t", c.want, c.got, c.ordered, c.match)
		}
	}
}
