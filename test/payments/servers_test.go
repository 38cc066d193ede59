//go:build linux && pipelines

package payments

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/dbtest"
	"github.com/galestream/gale/internal/testenv/kafkatest"
	"github.com/galestream/gale/internal/testenv/paymodel"
	"github.com/galestream/gale/internal/wait"
)

// patience allows for a machine that is far overloaded.
const patience = 5 * testenv.Patience

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if testenv.Poll(ctx, holds) != nil {
		t.Fatalf("gave up after %v waiting for %s", patience, what)
	}
}

// servers are what the job reads from and writes to.
type servers struct {
	t        *testing.T
	broker   *kafkatest.Broker
	producer *kgo.Client
	admin    *kadm.Client
	postgres *dbtest.Server
	out      string
}

func startServers(t *testing.T) *servers {
	s := &servers{t: t, broker: kafkatest.Start(t, kafkatest.Options{}), postgres: dbtest.StartPostgres(t), out: t.TempDir()}
	s.producer = s.connect(kgo.TransactionalID("test"), kgo.TransactionTimeout(patience), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	s.admin = kadm.NewClient(s.connect())
	created, err := s.admin.CreateTopics(t.Context(), partitions, 1, nil, "payments", "alerts")
	testenv.Must(t, errors.Join(err, created.Error()))
	_, err = s.admin.CreateTopic(t.Context(), partitions, 1, map[string]*string{"cleanup.policy": new("compact")}, "customers")
	testenv.Must(t, err)
	table, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "payments", "revenue.sql"))
	testenv.Must(t, err)
	s.postgres.Exec(string(table))
	return s
}

func (s *servers) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.broker.Address), kgo.MetadataMinAge(100*time.Millisecond))...)
	testenv.Must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

// write uses a transaction. Without one, a partition could get its records before another gets far older ones, which
// would be more disorder than the job allows.
func (s *servers) write(ctx context.Context, records ...*kgo.Record) error {
	if err := s.producer.BeginTransaction(); err != nil {
		return err
	}
	if err := s.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	return s.producer.EndTransaction(ctx, kgo.TryCommit)
}

// A feed writes records without a break. It is fast while it is far from its goal, and never slower than a trickle.
type feed struct{ goal, written atomic.Int64 }

func (s *servers) startFeed(records []*kgo.Record) *feed {
	const pause, stepsToGoal = 50 * time.Millisecond, 20
	f, ctx, total := new(feed), s.t.Context(), int64(len(records))
	var writer sync.WaitGroup
	s.t.Cleanup(writer.Wait)
	writer.Go(func() {
		for from := int64(0); from < total && wait.For(ctx, pause) == nil; from = f.written.Load() {
			to := min(total, from+max(1, (f.goal.Load()-from)/stepsToGoal))
			if err := s.write(ctx, records[from:to]...); err != nil {
				s.t.Errorf("writing payments: %v", err)
				return
			}
			f.written.Store(to)
		}
	})
	return f
}

// ends returns the offsets at which a topic's partitions end.
func (s *servers) ends(topic string) map[int32]int64 {
	listed, err := s.admin.ListEndOffsets(s.t.Context(), topic)
	testenv.Must(s.t, errors.Join(err, listed.Error()))
	ends := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
	return ends
}

// behind counts the offsets before ends that no committed checkpoint of the job covers.
func (s *servers) behind(ends map[int32]int64) (offsets int64) {
	committed, _ := s.admin.FetchOffsets(s.t.Context(), "payments") // a group that is not there yet has covered nothing
	for partition, end := range ends {
		offsets += max(0, end-max(0, committed["payments"][partition].At))
	}
	return offsets
}

// alerts reads the topic to its end, so that a repeat cannot hide there.
func (s *servers) alerts() (alerts []paymodel.Alert) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	unread := s.ends("alerts")
	client := s.connect(kgo.ConsumeTopics("alerts"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		testenv.Must(s.t, fetches.Err())
		for _, record := range fetches.Records() {
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
			if !record.Attrs.IsControl() {
				alerts = append(alerts, decode[paymodel.Alert](s.t, record.Value))
			}
		}
	}
	return alerts
}

func (s *servers) revenue() (revenue []paymodel.Revenue) {
	rows, err := s.postgres.DB.QueryContext(s.t.Context(), "SELECT merchant, hour, cents FROM revenue")
	testenv.Must(s.t, err)
	defer rows.Close()
	for rows.Next() {
		var r paymodel.Revenue
		testenv.Must(s.t, rows.Scan(&r.Merchant, &r.Hour, &r.Cents))
		r.Hour = r.Hour.UTC()
		revenue = append(revenue, r)
	}
	testenv.Must(s.t, rows.Err())
	return revenue
}

// readFiles reads the JSON Lines that match a pattern below the job's folder.
func readFiles[T any](s *servers, pattern string) (rows []T) {
	names, err := filepath.Glob(filepath.Join(s.out, pattern))
	testenv.Must(s.t, err)
	for _, name := range names {
		text, err := os.ReadFile(name)
		testenv.Must(s.t, err)
		for line := range bytes.Lines(text) {
			rows = append(rows, decode[T](s.t, line))
		}
	}
	return rows
}

func decode[T any](t *testing.T, text []byte) (row T) {
	testenv.Must(t, json.Unmarshal(text, &row))
	return row
}
