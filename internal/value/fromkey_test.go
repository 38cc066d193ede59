package value

import (
	"bytes"
	"math"
	"reflect"
	"testing"
	"time"
)

func TestAKeyGivesItsValuesBack(t *testing.T) {
	instant := time.Unix(1e9, 7)
	zoned, minusZero := instant.In(time.FixedZone("", 3600)), math.Copysign(0, -1)
	type place struct{ At time.Time }
	given := []any{"a", int64(1), nil, zoned, minusZero, []any{zoned, map[string]any{"k": minusZero}}, EncodeObject(place{zoned}), 2.5}
	want := []any{"a", int64(1), nil, instant.UTC(), 0.0, []any{instant.UTC(), map[string]any{"k": 0.0}}, EncodeObject(place{instant.UTC()}), 2.5}
	var key, again []byte
	for _, v := range given {
		encoded, err := Append(nil, v)
		if err != nil {
			t.Fatal(err)
		}
		key = AppendKey(key, encoded)
	}
	if got := FromKey(key).All(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
	for v := FromKey(key); len(v) > 0; v = v.Next() {
		again = AppendKey(again, v)
	}
	if !bytes.Equal(again, key) {
		t.Errorf("the key %x became %x", key, again)
	}
}
