package value

import (
	"encoding/json"
	"math"
	"testing"
	"time"
)

func TestAKeyIsDescribedWithoutItsProgram(t *testing.T) {
	noon := time.Date(2026, 1, 2, 13, 0, 0, 5, time.FixedZone("", 3600))
	var key []byte
	for _, field := range []any{"a", -7, true, nil, 0.0, 1.5, math.NaN(), noon, "\xff", []any{1, "b"}, map[string]any{"c": 2}} {
		encoded, err := Append(nil, field)
		if err != nil {
			t.Fatal(err)
		}
		key = AppendKey(key, encoded)
	}
	fields, err := DescribeKey(key)
	got, _ := json.Marshal(fields)
	want := `["a",-7,true,null,0,1.5,"NaN","2026-01-02T12:00:00.000000005Z","/w==",[1,"b"],{"c":2}]`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if _, err := DescribeKey(key[:len(key)-1]); err == nil {
		t.Error("a key that was cut was accepted")
	}
}
