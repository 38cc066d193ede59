package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

// A choosySink refuses the first row of every batch until it is mended.
type choosySink struct{ isMended atomic.Bool }

func (s *choosySink) Write(_ context.Context, batch *sink.Batch[string]) error {
	if !s.isMended.Load() {
		batch.Refuse(0, errors.New("it breaks a constraint"))
	}
	return nil
}

func TestARefusedRowIsShownOnlyAmongTheValuesForAdmins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const row = "confidential"
		store := new(choosySink)
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 1, isEndless: true}).addPositioned(b, "numbers")
			toRow := func(*topology.Tuple) (string, error) { return row, nil }
			b.Bolt("out", sink.Bolt(func() sink.Sink[string] { return store }, toRow)).ShuffleGrouping("numbers")
		})
		time.Sleep(10 * time.Second)
		forReaders := fmt.Sprint(r.errors.All(), r.log.All(), r.Stats())
		if strings.Contains(forReaders, row) || !strings.Contains(forReaders, "it breaks a constraint") {
			t.Errorf("readers should see the cause and not the row: %s", forReaders)
		}
		if forAdmins := fmt.Sprint(r.engine.Values()); !strings.Contains(forAdmins, row) {
			t.Errorf("admins do not see the row: %s", forAdmins)
		}

		store.isMended.Store(true)
		time.Sleep(10 * time.Second)
		if forAdmins := fmt.Sprint(r.engine.Values()); strings.Contains(forAdmins, row) {
			t.Errorf("the row is still shown once it has been written: %s", forAdmins)
		}
	})
}
