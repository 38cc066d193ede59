package submit

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

func TestDifferencesAreBoundedAndCannotSteerATerminal(t *testing.T) {
	before := map[string]string{"setting a\x1b[2J": "1", "setting long": strings.Repeat("é", 500), "setting same": "1"}
	after := map[string]string{"setting same": "1"}
	for i := range 60 {
		after[fmt.Sprint("executors of c", i)] = "1"
	}
	lines := differences(before, after)
	want := []string{"setting a\ufffd[2J: 1 -> unset", "setting long: " + strings.Repeat("é", 80) + "… -> unset", "executors of c0: unset -> 1"}
	if len(lines) != 51 || !slices.Equal(lines[:3], want) || lines[50] != "12 more" {
		t.Errorf("got %q", lines)
	}
}

func TestDifferencesShowDurationsAsTypedAndNoDerivedSettings(t *testing.T) {
	type Embedded struct{ Grace time.Duration }
	type parameters struct {
		Embedded
		Window time.Duration `json:"window,omitempty"`
		Count  int64
		Retry  *struct{ Pauses []time.Duration }
	}
	facts := func(text string, settings config.Config) map[string]string {
		topology := &graph.Topology{Parameters: []byte(text), Components: []graph.Component{{ID: "sum", Config: settings}}}
		return factsOf(topology, nil, reflect.TypeFor[parameters]())
	}
	before := facts(`{"Grace": 0, "window": 60000000000, "Count": 1, "Retry": null}`, nil)
	after := facts(`{"Grace": 1500000000, "window": "*****", "Count": 60000000000, "Retry": {"Pauses": [1000000]}}`,
		config.Config{config.KeyType.Name: "string", "topology.debug": true})
	want := []string{
		`setting topology.debug of sum: unset -> true`,
		`parameter Count: 1 -> 60000000000`,
		`parameter Grace: "0s" -> "1.5s"`,
		`parameter Retry: unset -> {"Pauses":["1ms"]}`,
		`parameter window: "1m0s" -> "*****"`,
	}
	if got := differences(before, after); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheCommandForgetsWhatItsProgramHasCompared(t *testing.T) {
	path := filepath.Join(t.TempDir(), "compared")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	Snapshots{"a-1": {}}.noteIn(path)
	Snapshots{"b c-2": {}}.noteIn(path)
	command := Snapshots{"a-1": {}, "b c-2": {}, "old-3": {}}
	command.Forget(path)
	if _, isKept := command["old-3"]; !isKept || len(command) != 1 {
		t.Errorf("got %v", command)
	}
}
