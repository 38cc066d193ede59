package redis_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	goredis "github.com/redis/go-redis/v9"

	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/txtest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// A site is a Redis with the store "counts", in which each of two tasks counts its tuples under its index.
type site struct {
	t      *testing.T
	server *miniredis.Miniredis
	client *goredis.Client
	// writes picks when a task calls Add, if not always.
	writes func(task int, txid int64) bool
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, server: miniredis.RunT(t)}
	client, err := redis.Server{Address: s.server.Addr()}.Connect()
	testenv.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	s.client = client
	return s
}

func (s *site) start(z *txtest.ZooKeeper, limit, size int) *txtest.Job {
	return z.Start(s.t, txtest.Numbers(limit, size), func(tx *transactional.Builder) {
		tx.Committer("count", txtest.Gather(func(ctx context.Context, batch *transactional.Batch, values []string) error {
			task := topology.TaskFrom(ctx).Index()
			if s.writes != nil && !s.writes(task, batch.TxID()) {
				return nil
			}
			return redis.NewStore(s.client, "counts").Add(ctx, batch.TxID(), map[string]int64{strconv.Itoa(task): int64(len(values))})
		})).Parallelism(2).AllGrouping("source")
	})
}

func (s *site) countUpTo(z *txtest.ZooKeeper, limit int) {
	s.t.Helper()
	job := s.start(z, limit, 10)
	job.AwaitCommit(limit / 10)
	job.Stop()
	if errors := job.Errors(); len(errors) > 0 {
		s.t.Fatal(errors[0])
	}
}

func (s *site) expect(want string) {
	s.t.Helper()
	if got := fmt.Sprint(s.client.HGetAll(s.t.Context(), "counts").Val()); got != want {
		s.t.Errorf("got %s; want %s", got, want)
	}
}

// snapshot returns a function that takes Redis back to now, as a crash does.
func (s *site) snapshot() (crash func()) {
	ctx, keys := s.t.Context(), s.server.Keys()
	for _, key := range keys {
		testenv.Must(s.t, s.client.Copy(ctx, key, key, 1, true).Err())
	}
	return func() {
		s.server.DB(0).FlushDB()
		s.server.SwapDB(0, 1)
	}
}

// accept runs the command that an error advises.
func (s *site) accept(advice string) {
	s.t.Helper()
	words := regexp.MustCompile("`HSET \"(.+)\" accept (\\S+)`").FindStringSubmatch(advice)
	testenv.Must(s.t, s.client.HSet(s.t.Context(), words[1], "accept", words[2]).Err())
}

func TestAStoreStopsAtARecordThatWentBackByOneBatch(t *testing.T) {
	s, z := newSite(t), new(txtest.ZooKeeper)
	s.countUpTo(z, 30)
	restored := txtest.Restored(t, z.Backup(t))
	s.countUpTo(z, 40)

	job := s.start(restored, 37, 7)
	advice := job.AwaitError("begun anew or gone back", "storm transactions reset state")
	s.expect("map[0:40 1:40]")
	s.accept(advice)
	job.AwaitCommit(4)
	s.expect("map[0:47 1:47]")
}

func TestAStoreThatIsWrittenNowAndThenStopsAtARecordThatBeganAnew(t *testing.T) {
	s := newSite(t)
	s.countUpTo(new(txtest.ZooKeeper), 30)
	s.writes = func(_ int, txid int64) bool { return txid == 5 }
	s.start(new(txtest.ZooKeeper), 50, 10).AwaitError("begun anew or gone back")
	s.expect("map[0:30 1:30]")
}

func TestAStoreThatLostBatchesStopsThoughTheWorkersRestartedToo(t *testing.T) {
	s, z := newSite(t), new(txtest.ZooKeeper)
	s.countUpTo(z, 20)
	crash := s.snapshot()
	s.countUpTo(z, 50)
	crash()

	job := s.start(z, 70, 10)
	advice := job.AwaitError("confirmed txid 5", "back at 2")
	s.expect("map[0:20 1:20]")
	s.accept(advice)
	job.AwaitCommit(7)
	s.expect("map[0:40 1:40]")
}

// moveTo has the site's next jobs use another address.
func (s *site) moveTo(address string) {
	client, err := redis.Server{Address: address}.Connect()
	testenv.Must(s.t, err)
	s.t.Cleanup(func() { _ = client.Close() })
	s.client = client
}

func TestALossIsNoticedAtAnotherAddress(t *testing.T) {
	s, z := newSite(t), new(txtest.ZooKeeper)
	s.countUpTo(z, 20)
	s.moveTo("localhost:" + s.server.Port())
	s.countUpTo(z, 30) // the same data

	s.moveTo(miniredis.RunT(t).Addr())
	job := s.start(z, 50, 10)
	advice := job.AwaitError("confirmed txid 3", "back at 0")
	s.expect("map[]")
	s.accept(advice)
	job.AwaitCommit(5)
	job.Stop()

	s.moveTo(s.server.Addr())
	s.start(z, 60, 10).AwaitError("confirmed txid 5", "back at 3")
	s.expect("map[0:30 1:30]")
}

func TestOneKeyOnTwoServersIsTwoStores(t *testing.T) {
	s, z := newSite(t), new(txtest.ZooKeeper)
	first := s.client
	s.moveTo(miniredis.RunT(t).Addr())
	shards := []*goredis.Client{first, s.client}
	for _, limit := range []int{3, 6, 9} {
		job := z.Start(t, txtest.Numbers(limit, 1), func(tx *transactional.Builder) {
			tx.Committer("count", txtest.Gather(func(ctx context.Context, batch *transactional.Batch, _ []string) error {
				return redis.NewStore(shards[batch.TxID()%2], "counts").Add(ctx, batch.TxID(), map[string]int64{"a": 1})
			})).GlobalGrouping("source")
		})
		job.AwaitCommit(limit)
		job.Stop()
	}
	s.expect("map[a:5]")
}

func TestAStoreOfTheFirstReleaseStopsAtARecordThatBeganAnew(t *testing.T) {
	for _, nextWrite := range []int64{3, 4} {
		t.Run(fmt.Sprint(nextWrite), func(t *testing.T) {
			s := newSite(t)
			s.server.HSet("counts", "0", "30", "1", "30")
			testenv.Must(t, s.client.SAdd(t.Context(), "{counts}:applied", "0", "1").Err())
			testenv.Must(t, s.server.Set("{counts}:txid", "3"))
			s.writes = func(_ int, txid int64) bool { return txid >= nextWrite }
			s.start(new(txtest.ZooKeeper), 50, 10).AwaitError("begun anew or gone back")
			s.expect("map[0:30 1:30]")
		})
	}
}

func TestAStoreGoesOnFromAddsWithAnotherContext(t *testing.T) {
	s := newSite(t)
	job := new(txtest.ZooKeeper).Start(t, txtest.Numbers(4, 1), func(tx *transactional.Builder) {
		tx.Committer("count", txtest.Gather(func(ctx context.Context, batch *transactional.Batch, _ []string) error {
			if batch.TxID()%2 == 1 {
				ctx = t.Context()
			}
			return redis.NewStore(s.client, "counts").Add(ctx, batch.TxID(), map[string]int64{"a": 1})
		})).GlobalGrouping("source")
	})
	job.AwaitCommit(4)
	s.expect("map[a:4]")
}

func TestATaskThatLostNothingDoesNotHideAnothersLoss(t *testing.T) {
	s, z := newSite(t), new(txtest.ZooKeeper)
	s.writes = func(task int, txid int64) bool { return txid == 1 || task == 0 && txid != 3 || task == 1 && txid == 3 }
	s.countUpTo(z, 10)
	crash := s.snapshot()
	s.countUpTo(z, 20)
	crash()
	s.countUpTo(z, 30) // task 1 takes the store past the txid that task 0 lost
	s.start(z, 40, 10).AwaitError("confirmed txid 2", "back at 1")
}

func TestTasksMayEachWriteAStoreNowAndThen(t *testing.T) {
	s, z := newSite(t), new(txtest.ZooKeeper)
	s.writes = func(task int, txid int64) bool { return txid%int64(3+4*task) == 0 }
	for _, limit := range []int{50, 110, 300} {
		s.countUpTo(z, limit)
	}
	s.expect("map[0:100 1:40]")
}

func TestAStoreCanBeEmptiedWithItsTxid(t *testing.T) {
	s, z := newSite(t), new(txtest.ZooKeeper)
	s.countUpTo(z, 20)
	testenv.Must(t, s.client.Del(t.Context(), "counts", "{counts}:txid", "{counts}:applied").Err())
	s.countUpTo(z, 50)
	s.expect("map[0:30 1:30]")
}

func TestTheLossOfABatchThatIsReplayedIsNoError(t *testing.T) {
	s, z := newSite(t), new(txtest.ZooKeeper)
	s.countUpTo(z, 20)
	crash := s.snapshot()
	var crashed atomic.Bool
	job := z.Start(t, txtest.Numbers(40, 10), func(tx *transactional.Builder) {
		tx.Committer("count", txtest.Gather(func(ctx context.Context, batch *transactional.Batch, values []string) error {
			err := redis.NewStore(s.client, "counts").Add(ctx, batch.TxID(), map[string]int64{"0": int64(len(values))})
			if !crashed.Swap(true) {
				crash()
				return fmt.Errorf("crashed after Add gave %v", err) //nolint:errorlint // it may be nil
			}
			return err
		})).GlobalGrouping("source")
	})
	job.AwaitCommit(4)
	s.expect("map[0:40 1:20]")
}

func TestAStoreOfTheFirstReleaseGoesOnInTheMiddleOfABatch(t *testing.T) {
	s := newSite(t)
	s.server.HSet("counts", "0", "50", "1", "40")
	testenv.Must(t, s.client.SAdd(t.Context(), "{counts}:applied", "0").Err())
	testenv.Must(t, s.server.Set("{counts}:txid", "5"))
	s.countUpTo(txtest.Restored(t, []byte(`{"epoch":3,"committed":4,"last":[30,40],"open":[[40,50]]}`)), 70)
	s.expect("map[0:70 1:70]")
}

func TestTwoTasksThatAddToOneFieldAreTold(t *testing.T) {
	s := newSite(t)
	job := new(txtest.ZooKeeper).Start(t, txtest.Numbers(10, 10), func(tx *transactional.Builder) {
		tx.Committer("count", txtest.Gather(func(ctx context.Context, batch *transactional.Batch, values []string) error {
			return redis.NewStore(s.client, "counts").Add(ctx, batch.TxID(), map[string]int64{"all": int64(len(values))})
		})).Parallelism(2).ShuffleGrouping("source")
	})
	job.AwaitError("keeps failing", `add to the field "all"`, "use a fields grouping")
}

func TestAStoreOutsideATopologyRemembersWhatItWasConfirmed(t *testing.T) {
	s := newSite(t)
	store, one := redis.NewStore(s.client, "counts"), map[string]int64{"a": 1}
	testenv.Must(t, store.Add(t.Context(), 10, one))
	crash := s.snapshot()
	testenv.Must(t, store.Add(t.Context(), 100, one))
	crash()
	if err := store.Add(t.Context(), 101, one); err == nil {
		t.Error("the store went on")
	}
	s.expect("map[a:1]")
}

func TestAKeyWithBracesKeepsItsNamesOutsideACluster(t *testing.T) {
	s := newSite(t)
	testenv.Must(t, redis.NewStore(s.client, "{app}:counts").Add(t.Context(), 1, map[string]int64{"a": 1}))
	if keys := s.server.Keys(); !slices.Contains(keys, "{{app}:counts}:txid") || !slices.Contains(keys, "{{app}:counts}:applied") {
		t.Errorf("got %q", keys)
	}
}

func TestACommandWhoseAnswerIsLostIsNotSentAgain(t *testing.T) {
	s := newSite(t)
	var sent atomic.Int64
	s.server.Server().SetPreHook(func(peer *server.Peer, command string, _ ...string) bool {
		if command != "INCRBY" {
			return false
		}
		sent.Add(1)
		peer.Close()
		return true
	})
	err := s.client.IncrBy(t.Context(), "n", 1).Err()
	if err == nil || sent.Load() != 1 {
		t.Errorf("it was sent %d times, and gave %v", sent.Load(), err)
	}
	testenv.Must(t, s.client.Ping(t.Context()).Err())
}
