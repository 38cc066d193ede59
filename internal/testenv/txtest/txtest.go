// Package txtest runs transactional topologies for tests, in this process, on journals that outlive them.
package txtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
	"github.com/galestream/gale/worker"
)

// name is that of every job's record.
const name = "state"

// A ZooKeeper stands in for the real one. Its zero value is one that has been wiped.
type ZooKeeper struct{ journals program.MemoryJournals }

// Backup returns the coordinator's record. No job may be running.
func (z *ZooKeeper) Backup(t *testing.T) []byte {
	_, document, err := z.journals.Claim(t.Context(), name)
	testenv.Must(t, err)
	return document
}

// Edit changes the coordinator's record, and leaves the journals beside it. No job may be running.
func (z *ZooKeeper) Edit(t *testing.T, change func(record []byte) []byte) {
	journal, document, err := z.journals.Claim(t.Context(), name)
	testenv.Must(t, err)
	testenv.Must(t, journal.Write(t.Context(), change(document)))
}

// Restored returns a ZooKeeper that has only this record.
func Restored(t *testing.T, backup []byte) *ZooKeeper {
	z := new(ZooKeeper)
	journal, _, err := z.journals.Claim(t.Context(), name)
	testenv.Must(t, errors.Join(err, journal.Write(t.Context(), backup)))
	return z
}

// A Job is a running topology.
type Job struct {
	t     *testing.T
	local *worker.Local

	errors testenv.List[string]
}

// Start runs source, as the component "source", with the bolts that build adds.
func (z *ZooKeeper) Start(t *testing.T, source transactional.Source, build func(tx *transactional.Builder)) *Job {
	t.Helper()
	definition := topology.Define("test", func(b *topology.Builder, _ struct{}) error {
		b.Set(config.ErrorsPerInterval.Name, 1000)
		tx := transactional.New(b, name)
		tx.Spout("source", source)
		build(tx)
		return nil
	})
	plan, err := (*program.Bound)(definition.With(struct{}{})).Plan()
	testenv.Must(t, err)
	j := &Job{t: t}
	plan.Journals = &z.journals
	plan.Probe.Reported = func(_, text string) {
		j.errors.Add(text)
	}
	j.local = worker.StartLocal("job", plan, plan.Defaults, testenv.Logger(t))
	t.Cleanup(j.Stop)
	return j
}

// Stop ends the job, if it still runs.
func (j *Job) Stop() {
	if j.local != nil {
		_ = j.local.Close()
		j.local = nil
	}
}

// Errors returns what the components have reported.
func (j *Job) Errors() []string {
	return j.errors.All()
}

// AwaitError waits for an error that has all the parts, and returns it.
func (j *Job) AwaitError(parts ...string) (found string) {
	j.t.Helper()
	testenv.Eventually(j.t, fmt.Sprintf("an error with %q", parts), func() bool {
		return slices.ContainsFunc(j.Errors(), func(text string) bool {
			found = text
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
		})
	})
	return found
}

// Metric returns one of the coordinator's.
func (j *Job) Metric(name string) (figure float64) {
	for _, task := range j.local.Stats()["source-coordinator"] {
		figure += task.Metrics[name]
	}
	return figure
}

// AwaitCommit waits until the record has txid as committed.
func (j *Job) AwaitCommit(txid int) {
	j.t.Helper()
	testenv.Eventually(j.t, fmt.Sprint("the commit of txid ", txid), func() bool { return j.Metric("transaction.committed") >= float64(txid) })
}

// Numbers is a source of the numbers from 0 to below limit, size to a batch, in the field "n".
func Numbers(limit, size int) transactional.Source {
	return transactional.From(func() transactional.Spout[[2]int] { return numbers{limit, size} })
}

type numbers struct{ limit, size int }

func (numbers) Outputs() []topology.Stream                 { return topology.Fields("n") }
func (numbers) Open(context.Context, *topology.Task) error { return nil }
func (numbers) Close(context.Context) error                { return nil }

func (s numbers) Plan(_ context.Context, _ int64, previous [2]int) ([2]int, bool, error) {
	from := previous[1]
	return [2]int{from, min(from+s.size, s.limit)}, from < s.limit, nil
}

func (numbers) Emit(_ context.Context, plan [2]int, batch *transactional.Batch) error {
	for n := plan[0]; n < plan[1]; n++ {
		batch.Emit(n)
	}
	return nil
}

// Gather makes a bolt that gives finish the first value of each of its tuples in a batch, as text.
func Gather(finish func(ctx context.Context, batch *transactional.Batch, values []string) error) func() transactional.Bolt {
	return func() transactional.Bolt { return &gatherer{finish: finish} }
}

type gatherer struct {
	finish func(context.Context, *transactional.Batch, []string) error
	values []string
}

func (*gatherer) Outputs() []topology.Stream { return nil }

func (g *gatherer) Execute(_ context.Context, in *topology.Tuple, _ *transactional.Batch) error {
	g.values = append(g.values, fmt.Sprint(in.Value(0)))
	return nil
}

func (g *gatherer) Finish(ctx context.Context, batch *transactional.Batch) error {
	return g.finish(ctx, batch, g.values)
}
