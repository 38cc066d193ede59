//go:build linux && pipelines

package pipelines

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/txtest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// A redisNode is a real server, with a client of the test's own.
type redisNode struct {
	*goredis.Client
	t       *testing.T
	port    int
	args    []string
	process *testenv.Command
}

func startRedisNode(t *testing.T, args ...string) *redisNode {
	n := &redisNode{t: t, port: testenv.FreePort(t)}
	n.args = slices.Concat(args, []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(n.port), "--dir", t.TempDir()})
	n.Client = goredis.NewClient(&goredis.Options{Addr: n.address()})
	t.Cleanup(func() { _ = n.Close() })
	n.start()
	return n
}

func (n *redisNode) address() string { return loopback(n.port) }

func (n *redisNode) start() {
	process := testenv.StartCommand(n.t, exec.Command("redis-server", n.args...))
	n.process = process
	n.t.Cleanup(func() { process.Signal(os.Kill) })
	testenv.Eventually(n.t, "Redis", func() bool {
		err := n.Ping(n.t.Context()).Err()
		return err == nil || goredis.HasErrorPrefix(err, "NOAUTH")
	})
}

func (n *redisNode) crash() {
	n.process.Signal(os.Kill)
	n.process.Wait()
}

func connectRedis(t *testing.T, server redis.Server) *goredis.Client {
	client, err := server.Connect()
	testenv.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// countInRedis counts the numbers below limit into each store, as the manual shows. A batch has ten.
// The commits after the txid in gate, if there is one, wait until it is raised.
func countInRedis(t *testing.T, z *txtest.ZooKeeper, server redis.Server, limit int, gate *atomic.Int64, keys ...string) *txtest.Job {
	shared := server.Share()
	return z.Start(t, txtest.Numbers(limit, 10), func(tx *transactional.Builder) {
		tx.Committer("count", txtest.Gather(func(ctx context.Context, batch *transactional.Batch, values []string) error {
			if err := testenv.Poll(ctx, func() bool { return gate == nil || batch.TxID() <= gate.Load() }); err != nil {
				return err
			}
			client, err := shared.Get(ctx)
			if err != nil {
				return err
			}
			counts := map[string]int64{}
			for _, value := range values {
				counts[value]++
			}
			for _, key := range keys {
				if err := redis.NewStore(client, key).Add(ctx, batch.TxID(), counts); err != nil {
					return err
				}
			}
			return nil
		})).Parallelism(3).FieldsGrouping("source", "n")
	})
}

func expectEachCountedOnce(t *testing.T, client *goredis.Client, key string, limit int) {
	t.Helper()
	counts, err := client.HVals(t.Context(), key).Result()
	testenv.Must(t, err)
	if !slices.Equal(counts, slices.Repeat([]string{"1"}, limit)) {
		t.Errorf("%s has %d counts, of %v; want %d, of 1", key, len(counts), slices.Compact(counts), limit)
	}
}

// expectNoRepeat has a server stand still until a write has timed out, in each way that one can be sent.
func expectNoRepeat(t *testing.T, client *goredis.Client, node *redisNode, key string) {
	ctx := t.Context()
	increment := func(p goredis.Pipeliner) error { return p.Incr(ctx, key).Err() }
	for way, send := range map[string]func() error{
		"alone":            func() error { return client.Incr(ctx, key).Err() },
		"in a pipeline":    func() error { _, err := client.Pipelined(ctx, increment); return err },
		"in a transaction": func() error { _, err := client.TxPipelined(ctx, increment); return err },
	} {
		testenv.Must(t, send()) // so that it has a connection
		testenv.Must(t, node.Set(ctx, key, 0, 0).Err())
		// The server reads nothing for longer than the client waits for one answer, but not for two.
		paused := make(chan error, 1)
		pauser := goredis.NewClient(&goredis.Options{Addr: node.address(), ReadTimeout: testenv.Patience})
		testenv.Must(t, pauser.Ping(ctx).Err())
		go func() { paused <- pauser.Do(ctx, "debug", "sleep", "7").Err() }()
		testenv.Eventually(t, "the pause", func() bool { return !answersSoon(ctx, node) })
		err := send()
		testenv.Must(t, <-paused)
		testenv.Must(t, pauser.Close())
		if got := node.Get(ctx, key).Val(); got != "1" {
			t.Errorf("one increment %s gave %v, and added %s", way, err, got)
		}
	}
}

func answersSoon(ctx context.Context, node *redisNode) bool {
	client := goredis.NewClient(&goredis.Options{Addr: node.address(), ReadTimeout: 300 * time.Millisecond, MaxRetries: -1})
	defer client.Close()
	return client.Ping(ctx).Err() == nil
}

func TestRedisRunsAWriteOnceThoughItPauses(t *testing.T) {
	t.Parallel()
	node := startRedisNode(t, "--enable-debug-command", "yes")
	expectNoRepeat(t, connectRedis(t, redis.Server{Address: node.address()}), node, "n")
}

func TestRedisThatCrashesBackToASnapshotStopsTheCommits(t *testing.T) {
	t.Parallel()
	node, gate := startRedisNode(t), new(atomic.Int64)
	gate.Store(10)
	job := countInRedis(t, new(txtest.ZooKeeper), redis.Server{Address: node.address()}, 1100, gate, "counts")
	job.AwaitCommit(10)
	testenv.Must(t, node.Save(t.Context()).Err())
	gate.Store(100)
	job.AwaitCommit(100)
	node.crash()
	node.start()
	gate.Store(110)
	job.AwaitError("adding txid 101", "confirmed txid 100", "back at 10")
	expectEachCountedOnce(t, node.Client, "counts", 100)
}

func TestRedisStopsTheCommitsOfARecordThatWentBack(t *testing.T) {
	t.Parallel()
	node, z := startRedisNode(t), new(txtest.ZooKeeper)
	server := redis.Server{Address: node.address()}
	countUpTo := func(limit, txid int) {
		job := countInRedis(t, z, server, limit, nil, "counts")
		job.AwaitCommit(txid)
		job.Stop()
	}
	countUpTo(30, 3)
	restored := txtest.Restored(t, z.Backup(t))
	countUpTo(35, 4)
	countInRedis(t, restored, server, 60, nil, "counts").AwaitError("begun anew or gone back")
	expectEachCountedOnce(t, node.Client, "counts", 35)
}

// startRedisCluster returns two masters. The first has the lower half of the slots.
func startRedisCluster(t *testing.T) (low, high *redisNode) {
	ctx, busPorts := t.Context(), []int{testenv.FreePort(t), testenv.FreePort(t)}
	var nodes []*redisNode
	for i, busPort := range busPorts {
		node := startRedisNode(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(busPort), "--enable-debug-command", "yes")
		testenv.Must(t, node.ClusterAddSlotsRange(ctx, i*8192, i*8192+8191).Err())
		testenv.Must(t, node.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		nodes = append(nodes, node)
	}
	testenv.Must(t, nodes[0].Do(ctx, "cluster", "meet", "127.0.0.1", nodes[1].port, busPorts[1]).Err())
	for _, node := range nodes {
		testenv.Eventually(t, "the cluster", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	return nodes[0], nodes[1]
}

// moveRedisSlot returns the step that ends the move. Until then the slot's keys are asked for at their new node.
func moveRedisSlot(t *testing.T, key string, from, to *redisNode) (finish func()) {
	ctx := t.Context()
	slot, fromID, toID := from.ClusterKeySlot(ctx, key).Val(), from.ClusterMyID(ctx).Val(), to.ClusterMyID(ctx).Val()
	testenv.Must(t, to.Do(ctx, "cluster", "setslot", slot, "importing", fromID).Err())
	testenv.Must(t, from.Do(ctx, "cluster", "setslot", slot, "migrating", toID).Err())
	for _, moved := range from.ClusterGetKeysInSlot(ctx, int(slot), 100).Val() {
		testenv.Must(t, from.Migrate(ctx, "127.0.0.1", strconv.Itoa(to.port), moved, 0, testenv.Patience).Err())
	}
	return func() {
		for _, node := range []*redisNode{to, from} {
			testenv.Must(t, node.Do(ctx, "cluster", "setslot", slot, "node", toID).Err())
		}
	}
}

func TestRedisClusterKeepsStoresWithAnyKeyThroughAMove(t *testing.T) {
	t.Parallel()
	low, high := startRedisCluster(t)
	server, gate := redis.Server{Address: low.address()}, new(atomic.Int64)
	keys := []string{"a", "b", "{app}:counts", "{a}", "x{y", "x}y", "{}z"} // a is in a high slot, and b in a low one
	gate.Store(5)
	job := countInRedis(t, new(txtest.ZooKeeper), server, 100, gate, keys...)
	job.AwaitCommit(5)
	finish := moveRedisSlot(t, "b", low, high)
	client := connectRedis(t, server)
	expectEachCountedOnce(t, client, "b", 50)
	finish()
	gate.Store(10)
	job.AwaitCommit(10)
	for _, key := range keys {
		expectEachCountedOnce(t, client, key, 100)
	}
}

func TestRedisClusterIsFollowedWhenTheNodeThatWasGivenIsReplaced(t *testing.T) {
	t.Parallel()
	ctx, busPort := t.Context(), testenv.FreePort(t)
	low, high := startRedisCluster(t)
	replica := startRedisNode(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(busPort))
	testenv.Must(t, high.ConfigSet(ctx, "repl-diskless-sync-delay", "0").Err())
	for _, master := range []*redisNode{low, high} {
		testenv.Must(t, master.Do(ctx, "cluster", "meet", "127.0.0.1", replica.port, busPort).Err())
	}
	testenv.Eventually(t, "the replica to join", func() bool { return replica.ClusterReplicate(ctx, high.ClusterMyID(ctx).Val()).Err() == nil })
	for _, node := range []*redisNode{low, high, replica} {
		testenv.Eventually(t, "every node to know the others", func() bool {
			return strings.Contains(node.ClusterNodes(ctx).Val(), "slave") && strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok")
		})
	}

	server, gate := redis.Server{Address: high.address()}, new(atomic.Int64)
	gate.Store(5)
	job := countInRedis(t, new(txtest.ZooKeeper), server, 100, gate, "a")
	job.AwaitCommit(5)
	testenv.Must(t, high.Set(ctx, "{a}:copied", "", 0).Err())
	testenv.Eventually(t, "the copy", func() bool { return replica.DBSize(ctx).Val() == high.DBSize(ctx).Val() })
	high.crash()
	testenv.Must(t, replica.Do(ctx, "cluster", "failover", "takeover").Err())
	gate.Store(10)
	job.AwaitCommit(10)
	expectEachCountedOnce(t, replica.Client, "a", 100)
}

func TestRedisClusterServesThePlainClient(t *testing.T) {
	t.Parallel()
	low, high := startRedisCluster(t)
	ctx, client := t.Context(), connectRedis(t, redis.Server{Address: loopback(testenv.FreePort(t)) + "," + low.address()})
	var a, b *goredis.IntCmd
	_, err := client.Pipelined(ctx, func(p goredis.Pipeliner) error {
		a, b = p.IncrBy(ctx, "a", 1), p.IncrBy(ctx, "b", 2)
		return nil
	})
	testenv.Must(t, err)
	scanned := slices.Sorted(client.Scan(ctx, 0, "", 0).Iterator().Vals(ctx))
	got := fmt.Sprint([]any{
		a.Val(), b.Val(), client.MGet(ctx, "a", "b").Val(), client.DBSize(ctx).Val(), len(client.Keys(ctx, "*").Val()), scanned, client.Get(ctx, "c").Err(),
	})
	if want := "[1 2 [1 2] 2 2 [a b] redis: nil]"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
	if err := client.Watch(ctx, func(*goredis.Tx) error { return nil }, "a"); err == nil {
		t.Error("a watch was taken, which would have guarded nothing")
	}
	expectNoRepeat(t, client, high, "a")
}

func TestRedisSentinelIsFollowedToANewMaster(t *testing.T) {
	t.Parallel()
	ctx, master := t.Context(), startRedisNode(t, "--repl-diskless-sync-delay", "0")
	replica := startRedisNode(t, "--replicaof", "127.0.0.1", strconv.Itoa(master.port))
	awaitReplica := func() {
		want := strconv.FormatInt(master.Incr(ctx, "writes").Val(), 10)
		testenv.Eventually(t, "the replica", func() bool { return replica.Get(ctx, "writes").Val() == want })
	}
	awaitReplica()
	settings := filepath.Join(t.TempDir(), "sentinel.conf")
	testenv.Must(t, os.WriteFile(settings, fmt.Appendf(nil,
		"sentinel monitor main 127.0.0.1 %d 1\nsentinel down-after-milliseconds main 3000\nsentinel failover-timeout main 5000\nrequirepass watch\n", master.port), 0o600))
	sentinel := startRedisNode(t, settings, "--sentinel")
	sentinel.process.Await("+slave")

	password := filepath.Join(t.TempDir(), "password")
	testenv.Must(t, os.WriteFile(password, []byte("watch"), 0o600))
	server, gate := redis.Server{Address: sentinel.address(), Master: "main", SentinelPassword: topology.Secret("file:" + password)}, new(atomic.Int64)
	gate.Store(5)
	job := countInRedis(t, new(txtest.ZooKeeper), server, 100, gate, "counts")
	job.AwaitCommit(5)
	awaitReplica()
	master.crash()
	gate.Store(10)
	job.AwaitCommit(10)
	expectEachCountedOnce(t, replica.Client, "counts", 100)

	err := connectRedis(t, redis.Server{Address: server.Address, Password: server.SentinelPassword}).Get(ctx, "counts").Err()
	if err == nil || !strings.Contains(err.Error(), "is a sentinel") {
		t.Errorf("without a master's name, got %v", err)
	}
}
