package lifecycle

import (
	"reflect"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/zkstate"
)

func victim() (_ zkstate.TopologyState, stopped zkstate.Assignment) {
	t := zkstate.TopologyState{ID: "t-1"}
	t.Topology.Status, t.Topology.MessageTimeoutSecs = zkstate.Inactive, 30
	t.Assignment.Workers = []zkstate.Worker{{Host: "a", Port: 1}}
	return t, zkstate.Assignment{Generation: 1, EvictedBy: "urgent"}
}

func TestAnEvictionKeepsTheWorkersUntilTheyHaveDrainedAndCanBeCalledOff(t *testing.T) {
	before, stopped := victim()
	now := time.Now()
	draining := Rules{}.Evict(before, stopped, false, now)
	draining = Rules{}.Evict(draining, stopped, false, now)
	if draining.Topology.Status != zkstate.Rebalancing || len(draining.Assignment.Workers) != 1 || !draining.Topology.Pending.WhenDrained {
		t.Fatalf("it is not draining: %+v", draining)
	}
	if got := Reprieve(draining); !reflect.DeepEqual(got, before) {
		t.Errorf("after a reprieve it is %+v, want %+v", got, before)
	}
	got := Rules{}.Evict(draining, stopped, true, now)
	if !reflect.DeepEqual(got.Topology, before.Topology) || !reflect.DeepEqual(got.Assignment, stopped) {
		t.Errorf("after the drain it is %+v", got)
	}
}

func TestALongPauseOfAUsersChangeCannotHoldUpAnEviction(t *testing.T) {
	before, stopped := victim()
	now, proposal := time.Now(), Unchanged(before)
	proposal.Wait = new(time.Hour)
	pausing, err := Rules{}.Begin(before, proposal, now)
	testenv.Must(t, err)

	got := Rules{}.Evict(pausing, stopped, false, now)
	if pending := *got.Topology.Pending; !pending.WhenDrained || Remaining(pending, now) != 30*time.Second || got.Topology.IsBeingEvicted() {
		t.Errorf("it is %+v, with the wait %+v", got, pending)
	}
	if again := (Rules{}).Evict(got, stopped, false, now.Add(time.Second)); !reflect.DeepEqual(again, got) {
		t.Errorf("a later pass made it %+v", again)
	}
}
