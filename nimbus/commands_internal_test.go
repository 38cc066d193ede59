package nimbus

import (
	"context"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/zkstate"
)

// The stall is too short to break the connection, and nothing changes after it, so ZooKeeper has no news to wake the wait.
func TestAWaitForAChangeOutlivesAStallOfZooKeeper(t *testing.T) {
	t.Parallel()
	proxy := testenv.StartProxy(t, zktest.Address(zktest.Start(t)))
	state, err := zkstate.Connect(t.Context(), zktest.Config(proxy.Port), testenv.Logger(t))
	testenv.Must(t, err)
	defer state.Close()
	d := &daemon{state: state}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	await := func() error {
		return d.await(ctx, "t", context.DeadlineExceeded, func(*zkstate.TopologyState) (bool, error) { return true, nil })
	}
	testenv.Must(t, await()) // the first read creates folders, which is a change

	proxy.Freeze()
	defer time.AfterFunc(patience+patience/10, proxy.Restore).Stop()
	if err := await(); err != nil {
		t.Errorf("the wait never saw its end: %v", err)
	}
}
