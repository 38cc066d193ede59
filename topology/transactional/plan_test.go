package transactional_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/txtest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

type filePlan struct {
	File   string
	offset int
}

// A fixedPlanner plans the same for every batch.
type fixedPlanner struct {
	t     *testing.T
	plans map[string]filePlan
}

func (fixedPlanner) Outputs() []topology.Stream                 { return topology.Fields("line") }
func (fixedPlanner) Open(context.Context, *topology.Task) error { return nil }
func (fixedPlanner) Close(context.Context) error                { return nil }

func (s fixedPlanner) Plan(_ context.Context, txid int64, _ map[string]filePlan) (map[string]filePlan, bool, error) {
	return s.plans, txid == 1, nil
}

func (s fixedPlanner) Emit(_ context.Context, partition string, plan filePlan, _ *transactional.Batch) error {
	s.t.Errorf("%#v was planned, and %q has %#v", s.plans, partition, plan)
	return nil
}

func TestAPlanThatJSONWouldChangeIsRefused(t *testing.T) {
	for want, plans := range map[string]map[string]filePlan{
		"offset: JSON leaves out unexported fields": {"logs": {File: "a.log", offset: 7}},
		`File: "caf\xe9.log" is not UTF-8`:          {"logs": {File: "caf\xe9.log"}},
		`"caf\xe9" is not UTF-8`:                    {"caf\xe9": {File: "a.log"}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			source := transactional.FromPartitioned(func() transactional.PartitionedSpout[filePlan] { return fixedPlanner{t, plans} })
			new(txtest.ZooKeeper).Start(t, source, func(*transactional.Builder) {}).AwaitError("the plan of txid 1", want)
		})
	}
}

// A widePlanner always has another plan, of 300 kB.
type widePlanner struct{ fixedPlanner }

func (widePlanner) Plan(context.Context, int64, map[string]filePlan) (map[string]filePlan, bool, error) {
	return map[string]filePlan{"logs": {File: strings.Repeat("a", 300_000)}}, true, nil
}

func (widePlanner) Emit(context.Context, string, filePlan, *transactional.Batch) error { return nil }

func TestLargePlansKeepTheRecordWithinAJournalsLimit(t *testing.T) {
	z := new(txtest.ZooKeeper)
	source := transactional.FromPartitioned(func() transactional.PartitionedSpout[filePlan] { return widePlanner{} })
	job := z.Start(t, source, func(tx *transactional.Builder) {
		tx.Committer("stuck", txtest.Gather(func(context.Context, *transactional.Batch, []string) error {
			return errors.New("down")
		})).GlobalGrouping("source")
	})
	testenv.Eventually(t, "replays", func() bool { return job.Metric("transaction.replays") >= 4 })
	job.Stop()
	if size := len(z.Backup(t)); size < 600_000 || size >= 1_000_000 {
		t.Errorf("the record has %d bytes", size)
	}
}
