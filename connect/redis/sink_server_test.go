//go:build pipelines

package redis_test

import (
	"fmt"
	"maps"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/internal/testenv"
)

func startRedis(t *testing.T, args ...string) redis.Server {
	port := strconv.Itoa(testenv.FreePort(t))
	args = append(args, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
	testenv.StartCommand(t, exec.Command("redis-server", args...)).Await("Ready to accept connections")
	return redis.Server{Address: "127.0.0.1:" + port}
}

func runSinkCases(t *testing.T, server redis.Server) {
	cases := map[string]func(*testing.T, *sinkRig){"an overflow is refused": testOverflow}
	maps.Copy(cases, sinkCases)
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			r := newSinkRig(t, server)
			testenv.Must(t, r.FlushAll(t.Context()).Err())
			test(t, r)
		})
	}
}

func TestSinkOnARealServer(t *testing.T) { runSinkCases(t, startRedis(t)) }

// One node that has every slot refuses a script which spans slots, as any cluster does.
func TestSinkOnARealCluster(t *testing.T) {
	server := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(testenv.FreePort(t)), "--cluster-announce-ip", "127.0.0.1")
	node := goredis.NewClient(&goredis.Options{Addr: server.Address})
	defer node.Close()
	testenv.Must(t, node.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	testenv.Eventually(t, "the cluster", func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	runSinkCases(t, server)

	t.Run("a batch that has reached some slots is finished", func(t *testing.T) {
		r := newSinkRig(t, server)
		var rows []step
		for i := range 50 {
			rows = append(rows, func(c *redis.Commands) { c.IncrBy(fmt.Sprint("part}", i), 1) })
		}
		r.write(100, rows[:20])
		r.write(100, rows)
		for i := range rows {
			r.expect("1", "get", fmt.Sprint("part}", i))
		}
	})
}

func testOverflow(_ *testing.T, r *sinkRig) {
	add := func(amount int64) step { return func(c *redis.Commands) { c.HIncrBy("h", "n", amount) } }
	r.write(1, []step{add(math.MaxInt64 - 1), add(1), add(1), add(-1), add(2)}, 2, 4)
}

func TestSinkOnARealServerThatForbidsOrIsFull(t *testing.T) {
	server := startRedis(t)
	admin := newSinkRig(t, server)
	admin.expect("OK", "acl", "setuser", "clerk", "on", ">force-8", "~*", "+@all", "-rpush")
	t.Setenv("PASSWORD", "force-8")
	server.User, server.Password = "clerk", "env:PASSWORD"
	r := newSinkRig(t, server)
	row := func(c *redis.Commands) { c.IncrBy("n", 1); c.RPush("l", 1) }
	r.expectFailure("The user needs", row)
	admin.expect("OK", "acl", "setuser", "clerk", "+rpush")
	admin.expect("OK", "config", "set", "maxmemory", "1")
	r.expectFailure("OOM", row)
	admin.expect("0", "dbsize")
	admin.expect("OK", "config", "set", "maxmemory", "0")
	r.write(1, []step{row})
	r.expect("1", "get", "n")
}
