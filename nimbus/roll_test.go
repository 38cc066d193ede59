package nimbus_test

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestTheNextNimbusMissesStoppedSupervisorsUntilTheyAreDrained(t *testing.T) {
	c := newCluster(t)
	stopEarly, stopUnseen := c.supervisor("early", 1), c.supervisor("unseen", 1)
	c.supervisor("running", 1)
	first, state := c.nimbus(), c.connect()
	awaitStored := func(stopped int) {
		testenv.Eventually(t, "the roll to be stored", func() bool {
			known, err := state.Roll(t.Context())
			must(t, err)
			count := 0
			for _, s := range known {
				if !s.Left.IsZero() {
					count++
				}
			}
			return len(known) == 3 && count == stopped
		})
	}
	awaitStored(0)
	stopEarly()
	awaitStored(1)
	first.stop()
	stopUnseen()

	next := c.nimbus()
	awaitMissed := func(want string) {
		testenv.Eventually(t, "nimbus to miss "+want, func() bool {
			cluster, err := next.Cluster(t.Context())
			must(t, err)
			var missed strings.Builder
			for _, d := range cluster.Stopped {
				missed.WriteString(d.Host + " ")
			}
			return missed.String() == want
		})
	}
	awaitMissed("unseen early ")
	_, err := next.SetDrained(t.Context(), "early", true)
	must(t, err)
	awaitMissed("unseen ")
}
