package value

import (
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func plainValues(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64Range(-1e30, 1e30).AsAny(),
		rapid.String().AsAny(), rapid.Just[any](BigInt("-123456789012345678901234567890")),
	}
	if depth > 0 {
		item := plainValues(depth - 1)
		choices = append(choices, rapid.SliceOfN(item, 0, 3).AsAny(), rapid.Map(rapid.MapOfN(rapid.String(), item, 0, 3), func(m map[string]any) any { return Of(m) }))
	}
	return rapid.OneOf(choices...)
}

func TestValuesSurviveJSONAndPacking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := plainValues(3).Draw(t, "v")
		if back, err := FromJSON(JSON(v)); err != nil || !Equal(back, v) {
			t.Fatalf("JSON gave %s, %v", JSON(back), err)
		}
		packed := Pack([]any{Hide(v), Unknown{}})
		back, err := Unpack(packed)
		if list, _ := back.([]any); err != nil || !HasSecret(list[0]) || !Equal(list[0], v) || list[1] != (Unknown{}) {
			t.Fatalf("packing gave %s, %v", JSON(back), err)
		}
		if _, err := Unpack(packed[:rapid.IntRange(0, len(packed)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut value was unpacked")
		}
	})
}

func TestMapKeepsOrderAtAnySize(t *testing.T) {
	for _, size := range []int{3, indexedFrom, 50} {
		m := &Map{}
		var want []string
		for i := size; i > 0; i-- {
			m.Set(strconv.Itoa(i), int64(i))
			want = append(want, strconv.Itoa(i))
		}
		clone := m.Clone()
		m.Set("3", "again")
		m.Delete("2")
		if !slices.Equal(m.Keys(), slices.Delete(want, size-2, size-1)) || m.Get("3") != "again" || m.Has("2") || m.Index("1") != size-2 {
			t.Errorf("size %d: %s", size, JSON(m))
		}
		if clone.Get("3") != int64(3) || !clone.Has("2") {
			t.Errorf("size %d: the clone changed: %s", size, JSON(clone))
		}
	}
}

func TestSecretsNeverPrint(t *testing.T) {
	v := MapOf("user", "ann", "keys", []any{Hide("sesame"), Hide(MapOf("pin", 4711))})
	marshalled, _ := json.Marshal(v)
	for _, text := range []string{string(marshalled), Quote(v), fmt.Sprintf("%v %#v", v.Get("keys"), v.Get("keys")), Scrub("sesame 4711", v), string(JSON(Mask(v)))} {
		if strings.Contains(text, "sesame") || strings.Contains(text, "4711") || !strings.Contains(text, Masked) {
			t.Errorf("got %s", text)
		}
	}
	if got := string(JSON(Reveal(v))); got != `{"user":"ann","keys":["sesame",{"pin":4711}]}` {
		t.Errorf("revealed %s", got)
	}
}

func TestToNumber(t *testing.T) {
	for text, want := range map[string]any{
		" 7 ": int64(7), "010": int64(10), "1_000": int64(1000), "1e3": 1000.0, ".5": 0.5, "-inf": math.Inf(-1),
		"99999999999999999999": BigInt("99999999999999999999"), "": nil, "0x10": nil, "1,5": nil, "_1": nil, "1__0": nil,
	} {
		if got, ok := ToNumber(text); ok != (want != nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("ToNumber(%q) = %#v, %v", text, got, ok)
		}
	}
}

func TestFloatsPrintAsInPython(t *testing.T) {
	for f, want := range map[float64]string{1: "1.0", 1e15: "1000000000000000.0", 1e16: "1e+16", 0.0001: "0.0001", 0.00001: "1e-05", math.Inf(1): "inf"} {
		if got := FormatFloat(f); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestClipKeepsCharactersWhole(t *testing.T) {
	if got := Clip("窯窯", 4); got != "窯..." {
		t.Errorf("got %q", got)
	}
}

func TestScrubKnowsASecretHoweverItIsWritten(t *testing.T) {
	secret := "it's \"open\"\n  sesame"
	long := strings.Repeat("sesame.", 100)
	for text, want := range map[string]string{
		"no " + Quote(secret):          `no "******"`,
		`no 'it\'s "open"\n  sesame'`:  "no '******'",
		`no it's "open" sesame here`:   "no ****** here",
		"/?" + url.QueryEscape(secret): "/?******",
		"no " + Quote(long):            `no "******..."`,
		"no " + long[:30] + "…":        "no ******…",
		"it's no sesame seed...":       "it's no sesame seed...",
	} {
		if got := Scrub(text, []any{Hide(secret), Hide(long)}); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
