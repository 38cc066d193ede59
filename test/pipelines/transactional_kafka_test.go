//go:build linux && pipelines

package pipelines

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/txtest"
)

// A batchTopic has one partition, which a transactional topology copies to a list.
type batchTopic struct {
	servers *servers
	t       *testing.T
	name    string
	zk      txtest.ZooKeeper
	list    txtest.List
}

func newBatchTopic(t *testing.T, s *servers, name string, settings map[string]*string) *batchTopic {
	b := &batchTopic{servers: s, t: t, name: name}
	b.create(settings)
	return b
}

func (b *batchTopic) create(settings map[string]*string) {
	testenv.Eventually(b.t, "the topic "+b.name, func() bool {
		_, err := b.servers.admin.CreateTopic(b.t.Context(), 1, 1, settings, b.name)
		return err == nil
	})
}

func (b *batchTopic) makeAnew() {
	_, err := b.servers.admin.DeleteTopic(b.t.Context(), b.name)
	testenv.Must(b.t, err)
	b.create(nil)
}

func (b *batchTopic) start() *txtest.Job {
	return b.zk.Start(b.t, txtest.Values(b.servers.address, b.name, 0), b.list.Build)
}

func (b *batchTopic) write(prefix string, count int) []string {
	values := txtest.Named(prefix, count)
	txtest.Write(b.t, b.servers.address, b.name, values...)
	return values
}

// markEnd returns a function that cuts the log back to its present end. The broker must be down by then.
func (b *batchTopic) markEnd() (cut func()) {
	segment := filepath.Join(b.servers.broker.Dir, "data", b.name+"-0", fmt.Sprintf("%020d.log", 0))
	info, err := os.Stat(segment)
	testenv.Must(b.t, err)
	return func() { testenv.Must(b.t, os.Truncate(segment, info.Size())) }
}

func testBatchesOfANewTopic(t *testing.T, s *servers) {
	b := newBatchTopic(t, s, "anew", nil)
	first := b.write("a", 10)
	job := b.start()
	b.list.Await(job, first)

	job.Stop()
	b.makeAnew()
	second := b.write("b", 15)
	job = b.start()
	b.list.Await(job, first, second)

	b.makeAnew()
	b.list.Await(job, first, second, b.write("c", 20))
}

func testBatchThatIsCompacted(t *testing.T, s *servers) {
	altered, err := s.admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: "log.cleaner.backoff.ms", Value: new("200")}})
	testenv.Must(t, err)
	testenv.Must(t, altered[0].Err)
	b := newBatchTopic(t, s, "compacted", map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("100"), "min.cleanable.dirty.ratio": new("0"),
	})
	b.list.SetDown(true)
	first := b.write("a", 5)
	job := b.start()
	job.AwaitError("compacted/0: offsets 0 to 4", "the list is down")
	testenv.Eventually(t, "the lag", func() bool { return job.Metric("kafka.lag") == 5 })

	testenv.Eventually(t, "the batch to change", func() bool {
		b.write("later", 1) // a segment is compacted only once another follows it
		isRefusal := func(text string) bool { return strings.Contains(text, "cannot be repeated exactly") }
		isOther := func(values []string) bool { return !slices.Equal(values, first) }
		if offered := b.list.Offered(); slices.ContainsFunc(offered, isOther) {
			t.Fatalf("txid 1 had %v", slices.CompactFunc(offered, slices.Equal))
		}
		return slices.ContainsFunc(job.Errors(), isRefusal)
	})
}

// The broker loses the ends of three logs in one crash, and a fourth is whole.
func testBatchesOfCutLogs(t *testing.T, s *servers) {
	running, stopped := newBatchTopic(t, s, "running", nil), newBatchTopic(t, s, "stopped", nil)
	open, whole := newBatchTopic(t, s, "open", nil), newBatchTopic(t, s, "whole", nil)
	kept, lost, fresh := txtest.Named("kept", 5), txtest.Named("lost", 5), txtest.Named("fresh", 8)
	jobs, cuts := map[*batchTopic]*txtest.Job{}, map[*batchTopic]func(){}
	for _, b := range []*batchTopic{running, stopped, open, whole} {
		b.write("kept", 5)
		cuts[b] = b.markEnd()
		jobs[b] = b.start()
		b.list.Await(jobs[b], kept)
		b.list.SetDown(b == open)
		b.write("lost", 5)
		if b == open {
			jobs[b].AwaitError("the list is down")
		} else {
			b.list.Await(jobs[b], kept, lost)
		}
	}
	jobs[stopped].Stop()
	jobs[open].Stop()
	offeredBefore := len(open.list.Offered())

	s.broker.Crash()
	cuts[running]()
	cuts[stopped]()
	cuts[open]()
	s.broker.Start()
	for _, b := range []*batchTopic{running, stopped, open, whole} {
		b.write("fresh", 8)
	}

	running.list.Await(jobs[running], kept, lost, fresh)
	jobs[running].AwaitError("was cut back", "going on from 5")
	stopped.list.Await(stopped.start(), kept, lost, fresh)
	whole.list.Await(jobs[whole], kept, lost, fresh)
	open.start().AwaitError("finds 0 records", "--missing")
	if offered := open.list.Offered()[offeredBefore:]; len(offered) > 0 {
		t.Errorf("the open batch was repeated with %v", offered)
	}
}
