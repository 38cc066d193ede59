package galetest

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// batchPoll is the longest that an idle coordinator goes without asking for a plan.
const batchPoll = 10 * time.Millisecond

// A BatchRun is a transactional topology under test, whose batches the test makes.
type BatchRun struct {
	*Run
	spout string
	feed  *batchFeed
}

// TestBatches is [Setup.Test] for a topology of package transactional. The test takes the place of the transactional
// spout with that id, which is never opened. Its coordinator and emitters run as they do on a cluster.
func (s Setup) TestBatches(t *testing.T, spout string, test func(t *testing.T, run *BatchRun)) {
	t.Helper()
	feed := new(batchFeed)
	defined := s
	substituted := program.Define("galetest", reflect.TypeFor[struct{}](), func(plan *program.Plan, _ any) error {
		original, err := defined.definedPlan()
		if err != nil {
			return err
		}
		*plan = *original
		return feed.replace(plan, spout)
	})
	s.topology, s.alone = (*topology.Topology)(program.Bind(substituted, &struct{}{})), nil
	s.Test(t, func(t *testing.T, run *Run) {
		t.Helper()
		test(t, &BatchRun{Run: run, spout: spout, feed: feed})
	})
}

// EmitBatch has the spout emit one batch, with those tuples on its default stream, and returns the batch's txid. It
// lets 10 ms pass, in which the batch is committed unless something holds it up.
func (r *BatchRun) EmitBatch(tuples ...[]any) (txid int64) {
	r.t.Helper()
	return r.EmitBatchOn(map[string][][]any{topology.DefaultStream: tuples})
}

// EmitBatchOn is [BatchRun.EmitBatch] with the tuples of each stream.
func (r *BatchRun) EmitBatchOn(streams map[string][][]any) (txid int64) {
	r.t.Helper()
	var batch []inputTuple
	for stream, tuples := range streams {
		fields := r.stream(r.spout, stream).Fields
		fields = fields[:len(fields)-protocolFields]
		for _, values := range tuples {
			if len(values) != len(fields) {
				r.t.Fatalf("got %d values, but the fields of stream %q of %q are %q", len(values), stream, r.spout, fields)
			}
			batch = append(batch, inputTuple{stream: stream, values: slices.Clone(values)})
		}
	}
	txid = r.feed.add(batch)
	r.Advance(batchPoll)
	return txid
}

// Committed returns the txid of the last batch that was committed, or 0.
func (r *BatchRun) Committed() int64 {
	r.t.Helper()
	return int64(r.Metric(coordinatorOf(r.spout), "transaction.committed"))
}

// Batch returns the values that a component has emitted on its default stream in its latest attempt at a batch, without
// the txid and the attempt. [Run.Emitted] has those of all the attempts.
func (r *BatchRun) Batch(component string, txid int64) (values [][]any) {
	r.t.Helper()
	fields := r.stream(component, topology.DefaultStream).Fields
	width := len(fields) - protocolFields
	if width < 0 || fields[width] != "_txid" {
		r.t.Fatalf("%q is no part of a transactional topology, so its tuples are in no batch", component)
	}
	// A task ends each attempt towards its consumers, even one in which it has emitted nothing.
	tuples := r.Tuples(component, topology.DefaultStream)
	var latest int64
	for _, tuple := range slices.Concat(tuples, r.Tuples(component, endStream)) {
		if tuple.Int(tuple.Len()-protocolFields) == txid {
			latest = max(latest, tuple.Int(tuple.Len()-1))
		}
	}
	for _, tuple := range tuples {
		if tuple.Int(width) == txid && tuple.Int(width+1) == latest {
			values = append(values, tuple.Values()[:width])
		}
	}
	return values
}

// RepeatNextCommit loses the news of the next commit, as a crash just after it would. That batch is then processed and
// committed again, which a correct committer does not count twice.
func (r *BatchRun) RepeatNextCommit() { r.feed.losesCommit.Store(true) }
