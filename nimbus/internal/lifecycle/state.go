package lifecycle

import "github.com/galestream/gale/zkstate"

// StateEdit returns what must happen to the record of a topology's state, in the write that takes it from before to next.
// It is nil if nothing must. So new code never runs without a pin on what the former code left, and the former code
// never returns to anything else.
func StateEdit(before, next zkstate.TopologyState) func(*zkstate.StateRecord) error {
	change := before.Topology.Change
	if change == nil || before.Topology.Origin == nil && change.Alternate.Origin == nil && !change.Fresh {
		return nil
	}
	swapped := before.Assignment.Revision != next.Assignment.Revision
	wasOnTrial, isOnTrial := before.Topology.OnTrial(), next.Topology.OnTrial()
	if !swapped && wasOnTrial == isOnTrial {
		return nil
	}
	return func(r *zkstate.StateRecord) error {
		if swapped && wasOnTrial {
			r.FailTrial()
			return nil
		}
		if swapped && change.Replace && !change.DiscardsRows {
			// Only now is it known what the drain has left, and this write keeps the former code from committing more.
			if err := r.Committed.CheckRowsKept(change.Heirs...); err != nil {
				return err
			}
		}
		if swapped {
			beginTrial(r, change.Fresh)
		}
		if !isOnTrial {
			r.MarkDropped(change.Forgotten...)
			passTrial(r, next.Topology)
		}
		return nil
	}
}

func beginTrial(r *zkstate.StateRecord, fresh bool) {
	r.Trial = &zkstate.Trial{Lineage: r.Lineage, Fresh: r.Fresh, Committed: r.Committed}
	if fresh {
		r.StartFrom(nil)
		r.Fresh = true
	}
}

func passTrial(r *zkstate.StateRecord, t zkstate.Topology) {
	r.Trial = nil
	if t.Origin == nil { // a tracked topology commits nothing, so no sweep would ever remove the files
		StartFresh(r)
	}
}

// StartFresh gives up the committed checkpoint of a state that no worker is using. Its files go at once, unless
// savepoints share their folder.
func StartFresh(r *zkstate.StateRecord) {
	if len(r.Savepoints) == 0 {
		r.Drop()
		return
	}
	r.StartFrom(nil)
}
