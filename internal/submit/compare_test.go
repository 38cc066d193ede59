package submit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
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
