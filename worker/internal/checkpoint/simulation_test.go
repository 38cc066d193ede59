package checkpoint

import (
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"
)

var (
	seeds     = flag.Int("seeds", 400, "how many simulations to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first simulation")
)

// A flaw is a mistake that a simulation makes on purpose, to show that its checks notice.
type flaw int

const (
	noFlaw flaw = iota
	unfencedCommits
	unalignedBarriers
	redialledLinks
	doubtMeansCommitted
	doubtMeansAborted
	lossKeptQuiet
	changesKeptQuiet
	changesWithoutEnd
	trialIgnored
	endedTooEarly
)

// What the checks can find.
var (
	errWrongState = errors.New("wrong state")
	errWrongAck   = errors.New("a tuple was acked that no checkpoint covers")
	errWrongFail  = errors.New("a tuple was failed that a checkpoint covers")
	errBadCommit  = errors.New("a commit that should not have happened")
	errStalled    = errors.New("no progress")
	errRestless   = errors.New("the topology never comes to rest")
)

// simulate runs one topology through its faults, and then in peace until nothing more happens.
func simulate(seed uint64, mistake flaw) (*world, error) {
	w := newWorld(seed, mistake)
	w.reshape(false)
	for range w.random.IntN(12) {
		w.after(w.upTo(stormLength), w.strike)
	}
	w.after(stormLength, w.calm)
	for w.violation == nil && w.step() {
		if w.now > stormLength+2*time.Minute {
			return w, errRestless
		}
	}
	if w.violation != nil {
		return w, w.violation
	}
	return w, w.checkOutcome()
}

// checkOutcome compares the last checkpoint with what the spouts had to emit.
func (w *world) checkOutcome() error {
	for id, count := range w.record.state.counts {
		switch {
		case w.orphaned[id]:
		case count != 1:
			return fmt.Errorf("%w: tuple %d is counted %d times in the end", errStalled, id, count)
		case !w.isPositioned(id/tuplesPerSpout) && !w.acked[id]:
			return fmt.Errorf("%w: tuple %d was never acked", errStalled, id)
		}
	}
	if w.spoutsEnd && !w.alive[w.assignment.workers[0]].coordinator.Status().IsFinished {
		return fmt.Errorf("%w: the spouts have ended, but the topology has not", errStalled)
	}
	return nil
}

// checkCommit makes sure that a checkpoint is the next one, and a consistent cut.
func (w *world) checkCommit(id ID, state snapshot) {
	if w.assignment.onTrial || id.Number != w.record.committed.Number+1 {
		w.violate("%w: %v after %v", errBadCommit, id, w.record.committed)
	}
	for tuple, count := range state.counts {
		spout := tuple / tuplesPerSpout
		wasRead := tuple%tuplesPerSpout < state.positions[spout]
		isOffPosition := w.isPositioned(spout) && wasRead != (count == 1)
		if count > 1 || count < w.record.state.counts[tuple] || isOffPosition {
			w.violate("%w: checkpoint %v counts tuple %d %d times", errWrongState, id, tuple, count)
		}
	}
}

func TestStateAndAcksAreExactUnderAnyFaults(t *testing.T) {
	var seen coverage
	for i := range uint64(*seeds) {
		w, err := simulate(*firstSeed+i, noFlaw)
		if err != nil {
			t.Fatalf("at %v with -seed %d -seeds 1: %v", w.now, *firstSeed+i, err)
		}
		for what, times := range w.seen {
			seen[what] += times
		}
	}
	for what, times := range seen {
		t.Logf("%d %s", times, rarities[what])
		if times == 0 && *seeds >= 400 {
			t.Errorf("the simulations had no %s", rarities[what])
		}
	}
}

func TestASeedAlwaysGivesTheSameHistory(t *testing.T) {
	for seed := range uint64(20) {
		first, _ := simulate(seed, noFlaw)
		second, _ := simulate(seed, noFlaw)
		if first.now != second.now || first.scheduled != second.scheduled || first.record != second.record {
			t.Errorf("seed %d gave two histories", seed)
		}
	}
}

func TestTheChecksNoticeABrokenProtocol(t *testing.T) {
	for name, test := range map[string]struct {
		mistake flaw
		want    error
	}{
		"a claim does not fence off older commits": {unfencedCommits, errBadCommit},
		"barriers are not aligned":                 {unalignedBarriers, errWrongState},
		"a broken data link is dialled again":      {redialledLinks, errWrongState},
		"a commit in doubt counts as made":         {doubtMeansCommitted, errWrongAck},
		"a commit in doubt counts as not made":     {doubtMeansAborted, errWrongFail},
		"a task's failure is not reported":         {lossKeptQuiet, errWrongState},
		"changes are not reported":                 {changesKeptQuiet, errStalled},
		"an idle topology takes checkpoints":       {changesWithoutEnd, errRestless},
		"a trial commits":                          {trialIgnored, errBadCommit},
		"a worker ends before its tasks":           {endedTooEarly, errWrongState},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(2000) {
				if _, err := simulate(seed, test.mistake); errors.Is(err, test.want) {
					return
				}
			}
			t.Errorf("no simulation found %q", test.want)
		})
	}
}
