package config

import (
	"encoding/json"
	"testing"
	"time"
)

func TestAKeyReadsEveryFormOfItsValue(t *testing.T) {
	for _, value := range []any{3, int64(3), uint8(3), 3.0, "3", " 3 ", json.Number("3")} {
		if got := Workers.Get(Config{Workers.Name: value}); got != 3 {
			t.Errorf("%#v: got %d", value, got)
		}
	}
	if got := MessageTimeout.Get(Config{MessageTimeout.Name: 0.25}); got != 250*time.Millisecond {
		t.Errorf("a quarter of a second: got %v", got)
	}
	for _, conf := range []Config{nil, {Workers.Name: nil}} {
		if _, set := Workers.Lookup(conf); set || Workers.Get(conf) != 1 {
			t.Errorf("%v: got %d, set %t; want the default", conf, Workers.Get(conf), set)
		}
	}
}

func TestNormalizeNamesEveryBadValue(t *testing.T) {
	bad := Config{
		Workers.Name:          0,
		NimbusPort.Name:       65536,
		Debug.Name:            1,
		MessageTimeout.Name:   time.Second,
		TickInterval.Name:     "NaN",
		LocalDir.Name:         []string{"a"},
		ZooKeeperServers.Name: []any{nil},
		Environment.Name:      "A=b",
	}
	_, err := Normalize(bad)
	for name := range bad {
		wantError(t, err, name+" is ")
	}
}

func TestLargeIntegersSurviveJSON(t *testing.T) {
	const text = `{"id":9007199254740993}`
	var conf Config
	if err := json.Unmarshal([]byte(text), &conf); err != nil || asJSON(t, conf) != text {
		t.Errorf("got %v, %v", conf, err)
	}
}

func TestMergeLeavesItsLayersAlone(t *testing.T) {
	base := Config{"a": 1, "b": 1}
	if got := asJSON(t, Merge(base, nil, Config{"b": nil})); got != `{"a":1,"b":null}` || base["b"] != 1 {
		t.Errorf("got %s from %v", got, base)
	}
}
