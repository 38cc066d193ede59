package flow

import (
	"testing"
	"time"
)

// fastAllowance has seen its task execute a million tuples in a second.
func fastAllowance() *allowance {
	w := newAllowance(time.Second, 1, Amount{1 << 17, maxQueuedBytes})
	w.observe(1_000_000, time.Second, 0)
	return &w
}

func TestARemoteShareGrowsWhileTheTaskRunsDryAndShrinksWhileAQueueStands(t *testing.T) {
	w := fastAllowance()
	batch := Amount{batchTuples, batchBytes}
	for range 1000 {
		w.adaptStretch(batch, Amount{})
	}
	if got := w.share(false); got != w.most {
		t.Errorf("a starved task grants %v, want %v", got, w.most)
	}
	if got := w.share(true); got != localShare {
		t.Errorf("a local sender gets %v, want %v", got, localShare)
	}
	for range 1000 {
		w.adaptStretch(batch, localShare.plus(batch))
	}
	if got := w.share(false); got != localShare {
		t.Errorf("a task with a standing queue grants %v, want %v", got, localShare)
	}
}

func TestOnlyAFastTaskIsDealtRuns(t *testing.T) {
	w := fastAllowance()
	if got := w.runLength(); got != 100 {
		t.Errorf("at a million tuples a second a run is %d, want 100", got)
	}
	w.observe(1000, time.Second, 0)
	if got := w.runLength(); got != 0 {
		t.Errorf("at a thousand tuples a second a run is %d, want none", got)
	}
}
