package resource

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/galestream/gale/internal/config"
)

func parse(t *testing.T, text string) (conf config.Config) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &conf); err != nil {
		t.Fatal(err)
	}
	return conf
}

func TestAComponentBeatsItsTopologyAndAMapBeatsTheKeys(t *testing.T) {
	topology := parse(t, `{"topology.component.cpu.pcore.percent": 5, "topology.component.resources.offheap.memory.mb": 7,
		"topology.component.resources.map": {"onheap.memory.mb": 64, "gpu.count": 1}}`)
	// Storm's Java client writes the long keys inside the map too.
	component := parse(t, `{"topology.component.cpu.pcore.percent": 20, "topology.component.resources.onheap.memory.mb": 256,
		"topology.component.resources.map": {"topology.component.cpu.pcore.percent": 30, "gpu.count": 0}}`)
	want := Map{CPU: 30, OnHeap: 256, OffHeap: 7, "gpu.count": 0}
	got := Requested(topology, component)
	if !maps.Equal(got, want) || got.Amounts().String() != "30% CPU, 263 MB of memory" {
		t.Errorf("got %v, which is %v; want %v", got, got.Amounts(), want)
	}
}

func TestASupervisorsMapBeatsItsKeys(t *testing.T) {
	got := Declared(parse(t, `{"supervisor.cpu.capacity": 400, "supervisor.memory.capacity.mb": 1,
		"supervisor.resources.map": {"supervisor.memory.capacity.mb": 2048, "gpu.count": 2}}`))
	if want := (Map{CPU: 400, Memory: 2048, "gpu.count": 2}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRoundingDoesNotKeepTheLastFractionOut(t *testing.T) {
	tenth, room := Map{"gpu.count": 0.1}.Amounts(), Map{"gpu.count": 0.3}.Amounts()
	if !tenth.Plus(tenth).Plus(tenth).FitsIn(room) || tenth.Times(4).FitsIn(room) {
		t.Error("three tenths should fit, and four should not")
	}
}
