package sink

import (
	"strings"
	"testing"
)

func TestOnlyACopyOfATopologyDeliversUnderOtherWriters(t *testing.T) {
	const writer = "out-1ca1d569237c242e1dbb-2of4"
	if got := writerName("lineage", "Out!", 1, 4); got != writer {
		t.Errorf("the writer is %s, want %s", got, writer)
	}
	for _, c := range []struct{ openedIn, current, want string }{
		{"", "", writer},
		{"copy", "copy", writer},
		{"", "copy", writer + "-6f5a6034e770acbf"},
		{"earlier", "copy", writer + "-6f5a6034e770acbf"},
	} {
		if got := inheritedWriter(writer, c.openedIn, c.current); got != c.want {
			t.Errorf("the copy %q delivers a batch of %q as %s, want %s", c.current, c.openedIn, got, c.want)
		}
	}
	longest := inheritedWriter(writerName("lineage", strings.Repeat("x", 200), 999_999, 1_000_000), "orders", "copy")
	if len(longest) > 100 {
		t.Errorf("%s is longer than a Batch promises", longest)
	}
}
