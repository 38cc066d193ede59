package value

import (
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func encode(t *testing.T, v any) Value {
	t.Helper()
	encoded, err := Append(nil, v)
	if err != nil {
		t.Fatalf("%#v: %v", v, err)
	}
	return encoded
}

func TestValuesReadBackInTheirPlainTypes(t *testing.T) {
	type name string
	type row []any
	instant := time.Date(2040, 1, 2, 3, 4, 5, 6, time.FixedZone("", -3*3600))
	for _, c := range []struct{ in, want any }{
		{nil, nil}, {true, true}, {false, false}, {int8(-7), int64(-7)}, {uint32(7), int64(7)}, {time.Second, int64(1e9)},
		{uint64(math.MaxUint64), uint64(math.MaxUint64)}, {math.MinInt64, int64(math.MinInt64)},
		{float32(1.5), 1.5}, {math.Inf(1), math.Inf(1)}, {"", ""}, {"\xff é", "\xff é"}, {name("n"), "n"},
		{[]byte{0, 1}, []byte{0, 1}}, {[2]byte{0, 1}, []byte{0, 1}}, {instant, instant}, {time.Time{}, time.Time{}},
		{[]string(nil), []any{}}, {[]time.Time{instant}, []any{instant}},
		{row{1, row{instant, nil}, []float32{2}}, []any{int64(1), []any{instant, nil}, []any{2.0}}},
		{map[name]any{"b": instant, "a": map[string]int{"c": 1}}, map[string]any{"b": instant, "a": map[string]any{"c": int64(1)}}},
	} {
		if diff := cmp.Diff(c.want, encode(t, c.in).Any()); diff != "" {
			t.Errorf("%#v: %s", c.in, diff)
		}
	}
	if _, offset := encode(t, instant).Time().Zone(); offset != -3*3600 {
		t.Errorf("the offset became %d", offset)
	}
}

func TestOtherTypesAreRefusedByName(t *testing.T) {
	loop := []any{nil}
	loop[0] = loop
	for want, v := range map[string]any{
		"type struct {}": struct{}{}, "type *int": new(int), "type map[int]string": map[int]string{}, "type func()": []any{func() {}},
		"type complex128": map[string]any{"a": 1i}, "contain itself": loop,
	} {
		if _, err := Append(nil, v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// State kept by task depends on these numbers, so they hold for every release.
func TestHashesNeverChange(t *testing.T) {
	for want, v := range map[uint64]any{
		0xe948c66a0ba32b62: "word", 0x3d53a71f00d1885: 7, 0x34229e1b637d2bea: nil,
		0x2654a5d424a2f457: []any{true, 1.5, []byte("b")}, 0x720642f9d3c3d40d: map[string]any{"at": time.Unix(1, 2)},
	} {
		if got := Hash(0, encode(t, v)); got != want {
			t.Errorf("%v hashes to %#x, want %#x", v, got, want)
		}
	}
}

// A sender may hash a key before encoding it or after, and must pick the same task.
func TestAScalarHashesAlikeEncodedOrNot(t *testing.T) {
	for _, text := range []string{"", "word", strings.Repeat("long", 100)} {
		if got, want := HashString(text), Hash(0, encode(t, text)); got != want {
			t.Errorf("%q hashes to %#x as it is, and to %#x once encoded", text, got, want)
		}
	}
	for _, n := range []int64{0, -1, 7, math.MinInt64, math.MaxInt64} {
		if got, want := HashInt(n), Hash(0, encode(t, n)); got != want {
			t.Errorf("%d hashes to %#x as it is, and to %#x once encoded", n, got, want)
		}
	}
}

func TestSequentialKeysSpreadEvenly(t *testing.T) {
	var buckets [16]int
	for n := range 16_000 {
		buckets[Hash(0, encode(t, n))>>60]++
	}
	for _, n := range buckets {
		if n < 900 || n > 1100 {
			t.Fatalf("16,000 keys fell as %v", buckets)
		}
	}
}

type place struct{ City string }

type click struct {
	place
	User  string `json:"user"`
	At    time.Time
	From  netip.Addr
	Tags  map[string][]int
	Next  *click
	Cache func() `cbor:"-"`
}

func TestAnObjectReadsBackWhole(t *testing.T) {
	want := click{place{"Oslo"}, "\xffu", time.Unix(5, 6), netip.MustParseAddr("::1"), map[string][]int{"a": {1}}, &click{User: "next"}, nil}
	emittedAgain := encode(t, encode(t, EncodeObject(want)).Any())
	var got click
	if err := Decode(emittedAgain, &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(click{}), cmp.Comparer(func(a, b netip.Addr) bool { return a == b })); diff != "" {
		t.Error(diff)
	}
	if err := Decode(emittedAgain, new(place)); err == nil {
		t.Error("it was read into a type that lacks its fields")
	}
}

func TestAnObjectThatWouldLoseFieldsIsRefused(t *testing.T) {
	type private struct{ n int }
	for want, v := range map[string]any{
		"field Items: field n: it would be lost": struct{ Items []*private }{[]*private{{n: 1}}},
		"field Token: it would be lost": struct {
			Token string `json:"-"`
		}{},
		"would lose the type": struct{ Any any }{},
		"chan int cannot":     struct{ C chan int }{},
		"also encoded as": struct {
			place
			City string
		}{},
		"embeds time.Time": struct {
			time.Time
			N int
		}{},
	} {
		if _, err := Append(nil, EncodeObject(v)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPlainValuesConvertOnlyWithoutLoss(t *testing.T) {
	var words []string
	if err := Decode(encode(t, []any{"a", "b"}), &words); err != nil || len(words) != 2 || words[1] != "b" {
		t.Errorf("got %q, %v", words, err)
	}
	var places map[string]place
	if err := Decode(encode(t, map[string]any{"a": EncodeObject(place{"Oslo"})}), &places); err != nil || places["a"].City != "Oslo" {
		t.Errorf("got %v, %v", places, err)
	}
	for _, v := range []any{300, 1.5, "7"} {
		if err := Decode(encode(t, v), new(int8)); err == nil {
			t.Errorf("%#v was read as an int8", v)
		}
	}
}
