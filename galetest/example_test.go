package galetest_test

import (
	"testing"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
)

func Example() {
	var t *testing.T // that of your test

	galetest.BasicBolt(topology.Func(split, "word"), "line").Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit(galetest.Input, "high wind")
		if words := run.Emitted(galetest.Subject); len(words) != 2 {
			t.Errorf("got %v", words)
		}
	})
}
