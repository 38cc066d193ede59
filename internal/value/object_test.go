package value

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

type link struct{ Next *link }

func chainOf(length int) (first *link) {
	for range length {
		first = &link{first}
	}
	return first
}

type stamped struct{ At time.Time }

// A date is encoded by the method that it inherits from its time.
type date struct{ time.Time }

func TestAnObjectThatCouldNotBeReadBackIsABadEmit(t *testing.T) {
	for name, c := range map[string]struct {
		object any
		want   string
	}{
		"too deep":          {chainOf(maxDepth + 1), "nested more than 100 deep"},
		"a late year":       {stamped{time.Unix(1798675200000, 0).UTC()}, "the year 58967"},
		"an early year":     {[]*stamped{{time.Date(-1, 1, 1, 0, 0, 0, 0, time.UTC)}}, "the year -1"},
		"a late key":        {map[time.Time]int{time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC): 1}, "the year 10000"},
		"seconds of offset": {stamped{time.Date(1930, 1, 1, 0, 0, 0, 0, time.FixedZone("", 19*60+32))}, "call its UTC method"},
		"a day of offset":   {stamped{time.Unix(0, 0).In(time.FixedZone("", 25*3600))}, "call its UTC method"},
	} {
		_, err := Append(nil, EncodeObject(c.object))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

func TestAnObjectThatContainsItselfIsABadEmit(t *testing.T) {
	type tree map[string]tree
	type list []list
	ring, branches, items := new(link), tree{}, list{nil}
	ring.Next, branches["left"], branches["right"], items[0] = ring, branches, branches, items
	for _, object := range []any{ring, branches, items} {
		_, err := Append(nil, EncodeObject(object))
		if err == nil || !strings.Contains(err.Error(), "contain itself") {
			t.Errorf("%T gave %v", object, err)
		}
	}
}

func TestAFieldThatIsLeftOutMayPointBack(t *testing.T) {
	type node struct {
		Child  *node
		Parent *node `cbor:"-"`
	}
	root := new(node)
	root.Child = &node{Parent: root}
	expectRead(t, EncodeObject(root), node{Child: new(node)})
}

func TestTheDeepestObjectIsReadEvenFromAList(t *testing.T) {
	deepest := chainOf(maxDepth)
	expectRead(t, EncodeObject(deepest), deepest)
	expectRead(t, []any{EncodeObject(deepest)}, []*link{deepest})
}

func expectRead[T any](t *testing.T, emitted any, want T) {
	t.Helper()
	var got T
	err := Decode(encode(t, emitted), &got)
	if err != nil {
		t.Errorf("%v as %T: %v", emitted, got, err)
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAReadThatWouldCutOrRoundIsAnError(t *testing.T) {
	const odd = 1<<53 + 1
	type exact struct {
		ID    int64
		Items []int
	}
	type roundsID struct {
		ID    float64 `json:"id"`
		Items []int
	}
	type cutsItems struct {
		ID    int64
		Items *[1]int
	}
	type omitted struct {
		A [2]int  `json:",omitzero"`
		F float32 `json:"f,omitempty"`
	}
	type embeds struct{ omitted }
	type numbered struct {
		F float32 `cbor:"1,keyasint"`
	}
	type listed struct {
		_ struct{} `cbor:",toarray"`
		S string
		F float32
	}
	object := EncodeObject(exact{odd, []int{1, 2}})
	for name, c := range map[string]struct{ emitted, target any }{
		"a list":                  {[]int{1, 2, 3, 4, 5}, new([3]int)},
		"a list, as bytes":        {[]int{1, 2, 3}, new([2]byte)},
		"bytes":                   {[]byte("abc"), new([2]byte)},
		"an integer":              {odd, new(float64)},
		"a negative integer":      {-odd, new(float64)},
		"the largest integer":     {uint64(math.MaxUint64), new(float64)},
		"a float":                 {0.1, new(float32)},
		"a tiny float":            {1e-60, new(float32)},
		"a map's value":           {map[string]any{"a": []int{1 << 24, 1<<24 + 1}}, new(map[string][]float32)},
		"a map's key":             {EncodeObject(map[int64]bool{odd: true}), new(map[float64]bool)},
		"an array as a key":       {EncodeObject(map[[3]int]int{{1, 2, 3}: 1}), new(map[[2]int]int)},
		"a struct as a key":       {EncodeObject(map[struct{ F float64 }]int{{0.1}: 1}), new(map[struct{ F float32 }]int)},
		"an array cut to zero":    {EncodeObject(struct{ A []int }{[]int{0, 0, 7}}), new(omitted)},
		"a float rounded to zero": {map[string]any{"F": 1e-60}, new(omitted)},
		"an embedded field":       {map[string]any{"f": 0.1}, new(embeds)},
		"a numbered field":        {EncodeObject(map[int]float64{1: 0.1}), new(numbered)},
		"a field by its place":    {[]any{"a", 0.1}, new(listed)},
		"an object's number":      {object, new(roundsID)},
		"an object's list":        {object, new(cutsItems)},
		"an object in a list":     {[]any{object}, new([]roundsID)},
		"two keys for one field":  {map[string]any{"city": "Oslo", "City": "Bern"}, new(place)},
		"a time's offset":         {[]time.Time{time.Unix(0, 0).In(time.FixedZone("", 32))}, new([]time.Time)},
	} {
		if Decode(encode(t, c.emitted), c.target) == nil {
			t.Errorf("%s was read as %T", name, c.target)
		}
	}
}

func TestAReadThatLosesNothingConverts(t *testing.T) {
	type reading struct {
		Level float64 `json:"level,omitempty"`
		Spare float64
	}
	expectRead(t, 1<<53, float64(1<<53))
	expectRead(t, math.MinInt64, float32(math.MinInt64))
	expectRead(t, float32(0.1), float32(0.1))
	expectRead(t, math.Inf(-1), float32(math.Inf(-1)))
	expectRead(t, []int{1, 2}, [2]float32{1, 2})
	expectRead(t, []int{1, 2}, [3]int{1, 2, 0})
	expectRead(t, map[string]int{"Level": 7}, reading{Level: 7})
	expectRead(t, map[string]int{"level": 0}, reading{})
	expectRead(t, EncodeObject(map[int]int{3: 4}), map[float64]float64{3: 4})
	expectRead(t, EncodeObject(map[[2]int]int{{1, 2}: 3}), map[[3]float32]int{{1, 2}: 3})
	var nan float32
	if err := Decode(encode(t, math.NaN()), &nan); err != nil || !math.IsNaN(float64(nan)) {
		t.Errorf("NaN was read as %v, %v", nan, err)
	}
}

type visit struct {
	Level  float64
	Small  float32
	At     []time.Time
	Day    *date
	Counts map[time.Time]int
	Note   string
}

// visitIn has the same instants whatever the zones. The last one changes the order in which the keys are written.
func visitIn(zone, lastZone *time.Location, zero float64) Encoded {
	at := time.Date(2030, 1, 1, 23, 0, 0, 500, time.UTC)
	return EncodeObject(visit{
		Level: zero, Small: float32(zero), At: []time.Time{at, at.In(zone), {}}, Day: &date{at.In(zone)},
		Counts: map[time.Time]int{at.In(zone): 1, at.Add(time.Minute).In(lastZone): 2}, Note: "2030-01-02T01:00:00+02:00",
	})
}

var (
	east, west   = time.FixedZone("", 2*3600), time.FixedZone("", -5*3600-1800)
	negativeZero = math.Copysign(0, -1)
)

// The hashes are those of the first form of each key in the first release.
func TestEqualKeysHaveOneHash(t *testing.T) {
	instant := time.Unix(1, 2)
	otherNaN := math.Float64frombits(0xfff8000000000000)
	for want, forms := range map[uint64][]any{
		0xf0abd5579071bedd: {math.NaN(), otherNaN, float32(math.NaN())},
		0xa1bc6150554856b0: {[]float64{math.NaN(), 0}, []float64{otherNaN, negativeZero}},
		0x8e47df1deac1c134: {EncodeObject(0.0), EncodeObject(negativeZero)},
		0xf15ca2b31e97a936: {EncodeObject(math.NaN()), EncodeObject(otherNaN)},
		0x212fe9588c102ab8: {EncodeObject(stamped{instant.UTC()}), EncodeObject(&stamped{instant.In(east)}), EncodeObject(EncodeObject(stamped{instant.In(west)}))},
		0xd21821757eb16a31: {
			EncodeObject(date{instant.UTC()}), EncodeObject(date{instant.In(east)}), EncodeObject(date{instant.In(time.FixedZone("", 0))}),
			EncodeObject(struct{ time.Time }{instant.In(west)}), EncodeObject(EncodeObject(date{instant.In(west)})),
		},
		0xc30501b199964063: {visitIn(time.UTC, time.UTC, 0), visitIn(time.UTC, time.UTC, negativeZero), visitIn(east, west, 0), visitIn(west, east, negativeZero)},
		0x2e476f18113b939d: {[]any{1, visitIn(time.UTC, time.UTC, 0)}, []any{1, visitIn(east, east, 0)}},
		0x2223576036f02efa: {EncodeObject(place{"1970-01-01T02:00:01+02:00"})},
	} {
		for i, form := range forms {
			if got := Hash(0, encode(t, form)); got != want {
				t.Errorf("form %d, %v, hashes to %#x, want %#x", i, form, got, want)
			}
			if !bytes.Equal(AppendKey(nil, encode(t, form)), AppendKey(nil, encode(t, forms[0]))) {
				t.Errorf("%v and %v are different keys", form, forms[0])
			}
		}
	}
}

func TestAnObjectKeepsItsOffsetsAndSigns(t *testing.T) {
	emittedAgain := encode(t, encode(t, visitIn(east, west, negativeZero)).Any())
	var got visit
	if err := Decode(emittedAgain, &got); err != nil {
		t.Fatal(err)
	}
	const want = "2030-01-02T01:00:00.0000005+02:00"
	if got.At[1].Format(time.RFC3339Nano) != want || got.Day.Format(time.RFC3339Nano) != want || !math.Signbit(got.Level) {
		t.Errorf("got %+v", got)
	}
	zoned := EncodeObject(stamped{got.At[1]})
	expectRead(t, zoned, map[string]any{"At": want})
	expectRead(t, zoned, struct{ At string }{want})
	expectRead(t, []any{zoned}, []stamped{{got.At[1]}})
}

func TestAWrappedTimeIsReadIntoAnInterfaceAsATime(t *testing.T) {
	for _, zone := range []*time.Location{time.UTC, east} {
		at := time.Unix(1, 2).In(zone)
		expectRead(t, EncodeObject(date{at}), any(at))
		expectRead(t, EncodeObject(struct{ time.Time }{at}), date{at})
		expectRead(t, []any{EncodeObject(date{at})}, []*date{{at}})
		days := EncodeObject(struct{ Days []date }{[]date{{at}}})
		expectRead(t, days, any(map[any]any{"Days": []any{at}}))
		expectRead(t, days, struct{ Days []any }{[]any{at}})
	}
	at := time.Unix(1, 2).UTC()
	expectRead(t, EncodeObject(map[date]bool{{at}: true}), map[any]bool{at: true})
}
