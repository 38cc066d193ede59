package thriftapi

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/galestream/gale/internal/graph"
)

func TestOnlyACheckpointedTopologyHasTheSecondFormat(t *testing.T) {
	bolt := graph.Component{ID: "count", Code: graph.Code{Language: graph.Go}, Parallelism: 1}
	stateful := bolt
	stateful.FailuresTo = "bad"
	stateful.States = []graph.State{{Name: "n", Kind: graph.ValueState, Schema: json.RawMessage(`{"a":1}`), Upgrades: []json.RawMessage{[]byte(`{}`)}}}
	for _, c := range []struct {
		topology graph.Topology
		version  int32
	}{
		{graph.Topology{Components: []graph.Component{bolt}}, 1},
		{graph.Topology{Components: []graph.Component{bolt}, Checkpoints: true}, 2},
		{graph.Topology{Components: []graph.Component{stateful}}, 2},
	} {
		encoded, err := encodeTopology(&c.topology)
		if err != nil || encoded.GetFormatVersion() != c.version {
			t.Fatalf("%+v has version %d, %v", c.topology, encoded.GetFormatVersion(), err)
		}
		common := encoded.Bolts["count"].Common
		if c.version == 1 && (encoded.IsSetCheckpoints() || common.IsSetJSONStates() || common.IsSetFailuresTo()) {
			t.Error("a tracked topology has fields that the first release lacks")
		}
		stored, err := EncodeCode(&c.topology)
		if err != nil {
			t.Fatal(err)
		}
		decoded, err := DecodeCode(stored)
		if err != nil || !reflect.DeepEqual(*decoded, c.topology) {
			t.Errorf("%+v came back as %+v, %v", c.topology, decoded, err)
		}
	}
}
