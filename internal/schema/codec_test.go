package schema

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/fxamacker/cbor/v2"

	"github.com/galestream/gale/internal/graph"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// roundTrip also has another library confirm that the bytes are CBOR, and checks that they can be shown as JSON.
func roundTrip[T any](t *testing.T, v T) (got T) {
	t.Helper()
	codec := must(For[T]())
	data := must(codec.Append(nil, &v))
	if _, err := cbor.Diagnose(data); err != nil {
		t.Errorf("%T is stored as %x, which is no CBOR: %v", v, data, err)
	}
	if shown, err := ValueJSON(graph.State{Schema: codec.Schema()}, data); err != nil || !json.Valid(shown) {
		t.Errorf("%T is shown as %s, %v", v, shown, err)
	}
	if err := codec.Decode(data, &got); err != nil {
		t.Fatal(err)
	}
	return got
}

func survives[T any](t *testing.T, values ...T) {
	t.Helper()
	for _, v := range values {
		if got := roundTrip(t, v); !reflect.DeepEqual(got, v) {
			t.Errorf("%#v came back as %#v", v, got)
		}
	}
}

type tree struct {
	label    string
	children []tree
	next     *tree
	byName   map[string]*tree
}

type stamped struct {
	time.Time
	count int
}

type ownTime time.Time

func TestValuesComeBackExactly(t *testing.T) {
	survives[int64](t, 0, 23, 24, -1, -25, 1<<16, 1<<32, math.MinInt64, math.MaxInt64)
	survives[uint64](t, 255, 256, math.MaxUint64)
	survives[int8](t, -128, 127)
	survives(t, "", "wind", "\xff\xfe", strings.Repeat("x", 70_000))
	survives(t, true, false)
	survives(t, complex(1.5, math.Inf(-1)))
	survives(t, complex64(complex(1, 2)))
	survives(t, []byte{0, 255}, nil)
	survives(t, [3]uint8{1, 2, 3})
	survives(t, []struct{}{{}, {}})
	survives(t, map[[2]int]string{{1, 2}: "a", {3, 4}: "\xff"}, map[[2]int]string{}, nil)
	survives(t, new(map[int]bool{1: true}), nil)
	survives(t, tree{"a", []tree{{label: "b"}}, &tree{label: "c"}, map[string]*tree{"d": {label: "d"}, "\xff": nil}})
	survives(t, time.Time{}, time.Date(-5000, 1, 1, 0, 0, 0, 1, time.UTC), time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC))
	survives(t, stamped{time.Unix(5, 6).UTC(), 7})
	survives(t, ownTime(time.Unix(5, 6).UTC()))
	survives(t, netip.MustParseAddr("fe80::1%eth0"), netip.Addr{})
	survives(t, *must(url.Parse("https://user@example.com/a?b=c")))
	survives(t, &netip.Addr{})
	if got := roundTrip(t, new(map[int]bool)); got == nil {
		t.Error("a pointer to a nil map came back as nil")
	}
}

func TestFloatsKeepTheirBits(t *testing.T) {
	for _, bits := range []uint64{0x7ff8000000000123, 0xfff0000000000001, 1 << 63, 1} {
		if got := math.Float64bits(roundTrip(t, math.Float64frombits(bits))); got != bits {
			t.Errorf("%#x came back as %#x", bits, got)
		}
	}
	if got := math.Float32bits(roundTrip(t, math.Float32frombits(0x7fc00123))); got != 0x7fc00123 {
		t.Errorf("a NaN came back as %#x", got)
	}
}

func TestBigNumbersComeBack(t *testing.T) {
	type numbers struct {
		whole big.Int
		ratio *big.Rat
	}
	huge := new(big.Int).Lsh(big.NewInt(3), 200)
	for _, n := range []*big.Int{big.NewInt(0), big.NewInt(-1), huge, new(big.Int).Neg(huge)} {
		got := roundTrip(t, numbers{*n, big.NewRat(1, 3)})
		if got.whole.Cmp(n) != 0 || got.ratio.String() != "1/3" {
			t.Errorf("%v and 1/3 came back as %v and %v", n, &got.whole, got.ratio)
		}
	}
}

func TestATimeKeepsItsLocation(t *testing.T) {
	for _, location := range []*time.Location{must(time.LoadLocation("America/New_York")), time.FixedZone("odd", 3601), time.FixedZone("UTC", 60), time.Local} {
		winter := time.Date(2020, 1, 1, 12, 0, 0, 5, location)
		if got, want := roundTrip(t, winter).AddDate(0, 6, 0), winter.AddDate(0, 6, 0); got.String() != want.String() {
			t.Errorf("six months later is %v; want %v", got, want)
		}
	}
}

func TestWhatCannotBeStoredIsRefusedByField(t *testing.T) {
	type inner struct{ wake chan int }
	type bad struct {
		Run     func()
		parts   []inner
		extra   map[string]any
		twice   **int
		allowed func() `cbor:"-"`
	}
	_ = bad{parts: []inner{{wake: nil}}, extra: nil, twice: nil, allowed: nil}
	_, err := For[bad]()
	for _, want := range []string{"field Run ", "field parts[].wake ", "field extra[] ", "field twice "} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
	if strings.Contains(fmt.Sprint(err), "allowed") {
		t.Errorf("a field that is left out is refused: %v", err)
	}
}

func TestAValueThatContainsItselfIsMeasuredButNotStored(t *testing.T) {
	loop := &tree{}
	loop.next, loop.byName = loop, map[string]*tree{"a": loop, "b": loop}
	codec := must(For[tree]())
	if size, _ := codec.Measure(loop); size == 0 {
		t.Error("it has no size")
	}
	if _, err := codec.Append(nil, loop); !strings.Contains(fmt.Sprint(err), "contains itself") {
		t.Errorf("got %v", err)
	}
}

type sample struct {
	Name   string
	raw    string
	count  int
	Ratio  float64
	At     time.Time
	Big    *big.Int
	Tags   map[string][]uint16
	Places map[[2]int8]bool
	Addr   netip.Addr
	Data   []byte
	Next   *sample
}

var theSample = sample{
	Name: "wind", raw: "\xff", count: -300, Ratio: math.Inf(1), At: time.Unix(1e9, 5).UTC(), Big: new(big.Int).Lsh(big.NewInt(1), 70),
	Tags: map[string][]uint16{"b": {1, 500}, "a": nil}, Places: map[[2]int8]bool{{1, -1}: true},
	Addr: netip.MustParseAddr("10.0.0.1"), Data: []byte{1, 2}, Next: &sample{Name: "rain"},
}

func TestTheStoredSampleIsStillReadAndWritten(t *testing.T) {
	lines := strings.Split(string(must(os.ReadFile("testdata/sample.txt"))), "\n")
	schema, data, shown := lines[0], must(hex.DecodeString(lines[1])), lines[2]
	codec := must(For[sample]())
	if got := string(codec.Schema()); got != schema {
		t.Errorf("the description is\n%s", got)
	}
	if got := must(codec.Append(nil, &theSample)); !bytes.Equal(got, data) {
		t.Errorf("the encoding is\n%x", got)
	}
	var got sample
	if err := codec.Decode(data, &got); err != nil || !reflect.DeepEqual(got, theSample) {
		t.Errorf("read %+v, %v", got, err)
	}
	if got := string(must(ValueJSON(graph.State{Schema: []byte(schema)}, data))); got != shown {
		t.Errorf("the JSON is\n%s", got)
	}
}

func TestDamagedValuesGiveErrors(t *testing.T) {
	codec := must(For[sample]())
	state, data := graph.State{Schema: codec.Schema()}, must(codec.Append(nil, &theSample))
	for i := range data {
		if codec.Decode(data[:i], new(sample)) == nil {
			t.Errorf("a value that is cut at %d was read", i)
		}
		for _, b := range []byte{0x00, 0x1b, 0x5b, 0x9b, 0xbb, 0xff} {
			damaged := slices.Clone(data)
			damaged[i] = b
			_ = codec.Decode(damaged, new(sample)) // it may well be another value, but must not panic
			if shown, err := ValueJSON(state, damaged); err == nil && !json.Valid(shown) {
				t.Errorf("%x is shown as %s", damaged, shown)
			}
		}
	}
	if err := must(For[int8]()).Decode([]byte{0x18, 200}, new(int8)); err == nil {
		t.Error("200 was read as an int8")
	}
}

func keysSort[K comparable](t *testing.T, ascending ...K) {
	t.Helper()
	codec := must(ForKey[K]())
	state := graph.State{Kind: graph.MapState, Schema: codec.MapSchema(must(For[int]()).Schema())}
	var last []byte
	for i, key := range ascending {
		data := must(codec.Append(nil, key))
		if got := must(codec.Decode(data)); got != key || i > 0 && bytes.Compare(last, data) >= 0 {
			t.Errorf("%v is stored as %x, after %x, and comes back as %v", key, data, last, got)
		}
		if got, want := must(SubkeyJSON(state, data)), must(json.Marshal(key)); !bytes.Equal(got, want) {
			t.Errorf("%s is shown as %s", want, got)
		}
		last = data
	}
}

func TestMapKeysSortAsTheirBytes(t *testing.T) {
	keysSort(t, "", "a", "aa", "b")
	keysSort(t, math.MinInt64, -300, -1, 0, 300)
	keysSort[uint8](t, 0, 24, 255)
	keysSort[int16](t, math.MinInt16, -1, 0, math.MaxInt16)
	keysSort[int32](t, -1, 1)
	keysSort(t, time.Time{}, time.Unix(-1, 0).UTC(), time.Unix(0, 0).UTC(), time.Unix(0, 1).UTC())
	keysSort(t, struct{ A, B int }{1, 2})
	for _, err := range []error{second(ForKey[float64]()), second(ForKey[*int]()), second(ForKey[stamped]())} {
		if err == nil {
			t.Error("a key whose equal values can differ was allowed")
		}
	}
}

func second[T any](_ T, err error) error { return err }

func heapBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMeasuringIsNearTheHeapsOwnFigure(t *testing.T) {
	codec := must(For[[]sample]())
	data := must(codec.Append(nil, new(slices.Repeat([]sample{theSample}, 5000))))
	var values []sample
	before := heapBytes()
	if err := codec.Decode(data, &values); err != nil {
		t.Fatal(err)
	}
	used := heapBytes() - before
	if got, _ := codec.Measure(&values); got < used*3/4 || got > used*3/2 {
		t.Errorf("measured %d bytes of %d", got, used)
	}
	runtime.KeepAlive(data)
}
