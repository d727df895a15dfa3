package resource

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kiln-project/kiln/engine/internal/constraint"
	"github.com/kiln-project/kiln/engine/internal/value"
)

var sample = Schema{
	"text":       {Kind: String},
	"count":      {Kind: Integer, Constraints: []constraint.Constraint{constraint.Range(0, 99)}},
	"ratio":      {Kind: Number},
	"flag":       {Kind: Boolean},
	"password":   {Kind: String, Secret: true, Constraints: []constraint.Constraint{constraint.MinLength(8)}},
	"network":    {Kind: String, Constraints: []constraint.Constraint{constraint.Custom("neutron.network")}},
	"network_id": {Kind: String, RenamedTo: "network"},
	"colour":     {Kind: String, Refused: "everything is grey"},
	"disks": {Kind: List, Items: &Property{Kind: Map, Fields: Schema{
		"size": {Kind: Integer, Required: true},
		"bus":  {Kind: String, Default: "scsi"},
	}}},
}

func object(t testing.TB, text string) *value.Map {
	t.Helper()
	v, err := value.FromJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v.(*value.Map)
}

func problemText(c Coerced) string {
	var lines []string
	for _, p := range c.Problems {
		line := fmt.Sprint(p.Path, " ", p.Message)
		if p.Suggestion != "" {
			line += " ~" + p.Suggestion
		}
		if p.Warning {
			line = "warning " + line
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestCoerceConverts(t *testing.T) {
	for given, want := range map[string]string{
		`{"text":16,"count":" 7 ","ratio":"1.5","flag":"FALSE"}`: `{"text":"16","count":7,"ratio":1.5,"flag":false}`,
		`{"text":true,"count":7.9,"ratio":true}`:                 `{"text":"True","count":7,"ratio":1}`,
		`{"text":null,"colour":""}`:                              `{"colour":""}`,
		`{"network":null,"network_id":"n"}`:                      `{"network":"n"}`,
		`{"disks":[{"size":"1","bus":null}]}`:                    `{"disks":[{"size":1,"bus":"scsi"}]}`,
	} {
		c := sample.Coerce(object(t, given), false)
		if got := string(value.JSON(c.Values)); got != want || len(c.Problems) > 0 {
			t.Errorf("%s gave %s, want %s\n%s", given, got, want, problemText(c))
		}
	}
}

func TestCoerceReportsEveryProblem(t *testing.T) {
	c := sample.Coerce(object(t, `{"text":1.5,"count":"8.5","flag":"yes","ratoi":1,"colour":"red",
		"network":"a","network_id":"b","disks":[{"size":1},{"sise":1},"big",{"size":null}]}`), false)
	want := `[text] must be a string, but 1.5 is a number
[count] must be an integer, but "8.5" is a string
[flag] must be true or false, but "yes" is a string
[ratoi] unknown property "ratoi" ~ratio
[colour] is not supported: everything is grey
[network_id] network_id is an old name of network; give only one of them
[disks 1 sise] unknown property "sise" ~size
[disks 1] the required property size is missing
[disks 2] must be a map, but "big" is a string
warning [disks 3 size] the required property size is null, and counts as 0`
	if got := problemText(c); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestCoerceKeepsSecrets(t *testing.T) {
	disks := value.Hide([]any{value.MapOf("size", "3")})
	c := sample.Coerce(value.MapOf("password", "hunter2hunter2", "count", value.Hide("42"), "disks", disks), false)
	if got := string(value.JSON(c.Values)); got != `{"password":"******","count":"******","disks":"******"}` {
		t.Errorf("marks were lost: %s", got)
	}
	if got := string(value.JSON(value.Reveal(c.Values))); got != `{"password":"hunter2hunter2","count":42,"disks":[{"size":3,"bus":"scsi"}]}` {
		t.Errorf("secrets were not converted: %s", got)
	}

	disks = value.Hide([]any{value.MapOf("size", "hunter2", "hunter2", 1)})
	c = sample.Coerce(value.MapOf("password", "hunter2", "text", []any{value.Hide("hunter2")}, "disks", disks), false)
	if got := problemText(c); len(c.Problems) != 4 || strings.Contains(got, "hunter2") {
		t.Errorf("want 4 problems that show no secret, got\n%s", got)
	}
}

func TestCoercePassesUnknownsAndListsRemoteChecks(t *testing.T) {
	unknown := value.Unknown{}
	c := sample.Coerce(value.MapOf("count", unknown, "network", unknown, "disks", []any{unknown, value.MapOf("size", unknown)}), false)
	if len(c.Problems)+len(c.Remote) > 0 || c.Values.Get("count") != unknown {
		t.Errorf("unknown values must pass as they are: %+v", c)
	}
	c = sample.Coerce(value.MapOf("network_id", "blue", "extra", 1.5), true)
	if got := fmt.Sprint(c.Remote); got != "[{[network_id] neutron.network blue}]" || c.Values.Get("extra") != 1.5 {
		t.Errorf("got %s and %s", got, value.JSON(c.Values))
	}
}

func TestCoerceNamesDeepPaths(t *testing.T) {
	p, v := Property{Kind: Integer}, any("x")
	for range 10 {
		inner := p
		p, v = Property{Kind: List, Items: &inner}, []any{v}
	}
	got := problemText(Schema{"deep": p}.Coerce(value.MapOf("deep", v), false))
	if !strings.HasPrefix(got, "[deep 0 0 0 0 0 0 0 0 0 0] must be") {
		t.Error(got)
	}
}

func BenchmarkCoerce(b *testing.B) {
	given := object(b, `{"text":"a","count":3,"flag":true,"disks":[{"size":1}]}`)
	for b.Loop() {
		sample.Coerce(given, false)
	}
}
