package multilang

import (
	"reflect"
	"testing"

	"github.com/galestream/gale/internal/graph"
)

func TestTheInputFieldsOfACallAreNamesThatPythonTakes(t *testing.T) {
	source := &graph.Component{Streams: []graph.Stream{{ID: "default", Fields: []string{"args", "return-info"}}}}
	want := object{"default": []string{"args", "return_info"}}
	if got := inputFieldsByStream(source); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if declared := source.Streams[0].Fields[1]; declared != "return-info" {
		t.Errorf("the graph's field became %q", declared)
	}
}
