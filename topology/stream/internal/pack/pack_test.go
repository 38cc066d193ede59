package pack

import (
	"bytes"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/value"
)

type tree struct {
	Name     string
	Children []tree
}

type everything struct {
	flag           bool
	small          int8
	Large          uint64
	ratio          float32
	Text, Empty    string
	Raw, None, Nil []byte
	Words          []string
	Grid           [2][3]int16
	Pair           [2]string
	Many           [100]string
	Some, Absent   *tree
	Counts         map[string]int
	Times          []time.Time
	Address        netip.Addr
	Big            *big.Int
	Nothing        []struct{}
	Skipped        int `cbor:"-"`
}

func codecFor[T any](t testing.TB) *Codec[T] {
	t.Helper()
	codec, err := For[T]()
	if err != nil {
		t.Fatal(err)
	}
	return codec
}

func TestARecordComesBackWholeAndSharesNothing(t *testing.T) {
	for _, text := range []string{"short\xff", strings.Repeat("long", maxShared)} {
		sent := everything{
			flag: true, small: -3, Large: math.MaxUint64, ratio: 0.5, Text: text, Raw: []byte{1, 2}, None: []byte{},
			Words: []string{"a", "", "c"}, Grid: [2][3]int16{{1}, {2, 3, -4}}, Pair: [2]string{"l", "r"}, Many: [100]string{99: "last"},
			Some: &tree{"root", []tree{{Name: "leaf"}}}, Counts: map[string]int{"x": 1, "y": 2},
			Times:   []time.Time{{}, time.Unix(5, 6), time.Unix(-5, 6).UTC(), time.Unix(7, 0).In(time.FixedZone("odd", 1234))},
			Address: netip.MustParseAddr("192.0.2.1"), Big: big.NewInt(-9), Nothing: make([]struct{}, 2),
		}
		codec := codecFor[everything](t)
		encoded, err := codec.Append(nil, &sent, 42)
		if err != nil {
			t.Fatal(err)
		}
		if _, hash := value.Value(encoded).Record(); hash != 42 {
			t.Errorf("the hash is %d", hash)
		}
		got, stored := everything{Skipped: 1, Absent: new(tree)}, everything{}
		if err := codec.Decode(value.Unpacked(encoded), &stored); err != nil || codec.Show(&stored) != codec.Show(&sent) {
			t.Errorf("the stored form gave %s, %v", codec.Show(&stored), err)
		}
		err = codec.Decode(encoded, &got)
		clear(encoded)
		if err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, sent)
		}
	}
}

type payment struct {
	ID, Card, Merchant string
	Cents              int64
	At                 time.Time
}

func TestARecordIsShownAsJSON(t *testing.T) {
	encoded, _ := codecFor[payment](t).Append(nil, &payment{ID: "p1", Cents: 5, At: time.Unix(0, 0).UTC()}, 0)
	const want = `{"At":"1970-01-01T00:00:00Z","Card":"","Cents":5,"ID":"p1","Merchant":""}`
	if got := value.Value(encoded).Any(); got != value.JSON(want) {
		t.Errorf("got %v", got)
	}
}

func TestAllOfARecordsStringsCostOneAllocation(t *testing.T) {
	codec, record, encoded := codecFor[payment](t), &payment{"p1", "card", "shop", 5, time.Now()}, make([]byte, 0, 200)
	allocations := testing.AllocsPerRun(100, func() {
		encoded, _ = codec.Append(encoded[:0], record, 0)
		_ = codec.Decode(encoded, record)
	})
	if allocations != 1 {
		t.Errorf("a round trip made %v allocations", allocations)
	}
}

// checkKey compares a key's stored bytes with those of a tuple's value, whose form is fixed.
func checkKey[K comparable](t *testing.T, key K, asValue any) {
	t.Helper()
	codec, err := ForKey[K]()
	if err != nil {
		t.Fatal(err)
	}
	encoded := codec.Append(nil, &key)
	stateKey := value.AppendKey(nil, encoded)
	if want, _ := value.Append(nil, asValue); !bytes.Equal(encoded, want) {
		t.Errorf("%v is encoded as %x, want %x", key, encoded, want)
	}
	if codec.IsOwnStateKey() != bytes.Equal(stateKey, encoded) {
		t.Errorf("%v is wrong about being its own key in state", key)
	}
	var decoded K
	codec.Decode(stateKey, &decoded)
	if decoded != key {
		t.Errorf("%v came back as %v", key, decoded)
	}
}

func TestKeysAreThoseOfTuples(t *testing.T) {
	type compound struct {
		Z  int8
		a  string
		On [2]bool
		At time.Time
	}
	moment := time.Unix(1e9, 5).UTC()
	checkKey(t, "wind", "wind")
	checkKey(t, int32(-7), -7)
	checkKey(t, uint16(65535), 65535)
	checkKey(t, uint64(math.MaxUint64), uint64(math.MaxUint64))
	checkKey(t, [3]byte{1, 2, 3}, []byte{1, 2, 3})
	checkKey(t, struct{}{}, []any{})
	checkKey(t, compound{-1, "x", [2]bool{true}, moment}, []any{moment, []bool{true, false}, -1, "x"})
}
