package zkstate

import (
	"context"
	"crypto/rand"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
)

// oddID holds what ZooKeeper refuses in a name, and what escaping could confuse.
const oddID = "größer 50%41 🌩-1-1"

// shortSession is for tests that wait for expiry. They must hold even if a loaded machine expires it at other times too.
var shortSession = config.Config{config.ZooKeeperSessionTimeout.Name: 1000}

var must = testenv.Must

// zooKeeper has the keys of the server that the tests share.
var zooKeeper config.Config

func TestMain(m *testing.M) { os.Exit(zktest.RunTests(m, &zooKeeper)) }

// startZooKeeper gives the test a root of its own that has to be created, parents and all.
func startZooKeeper(t *testing.T) config.Config {
	t.Helper()
	t.Parallel()
	return config.Merge(zooKeeper, config.Config{config.ZooKeeperRoot.Name: "/" + rand.Text() + "/storm/"})
}

func connect(t *testing.T, layers ...config.Config) *Client {
	t.Helper()
	c, err := Connect(t.Context(), config.Merge(layers...), testenv.Logger(t))
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func connectByProxy(t *testing.T, conf config.Config, layers ...config.Config) (*Client, *testenv.Proxy) {
	t.Helper()
	proxy := testenv.StartProxy(t, zktest.Address(conf))
	return connect(t, conf, zktest.Config(proxy.Port), config.Merge(layers...)), proxy
}

func linkOf(t *testing.T, c *Client) (l *link) {
	t.Helper()
	testenv.Eventually(t, "a connection", func() bool {
		l, _ = c.current()
		return l != nil
	})
	return l
}

func awaitCutOff(t *testing.T, c *Client) {
	t.Helper()
	testenv.Eventually(t, "the connection to break", func() bool {
		l, _ := c.current()
		return l == nil
	})
}

// background runs f until the test ends.
func background(t *testing.T, f func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { f(t.Context()) })
	t.Cleanup(running.Wait)
}

// A history collects what a callback is given.
type history[T any] struct{ testenv.List[T] }

// await returns the newest item, once it matches.
func (h *history[T]) await(t *testing.T, what string, matches func(T) bool) (newest T) {
	t.Helper()
	testenv.Eventually(t, what, func() bool {
		items := h.All()
		if len(items) == 0 {
			return false
		}
		newest = items[len(items)-1]
		return matches(newest)
	})
	return newest
}

type term struct {
	*Leader
	ended <-chan struct{}
}

func (m term) isOver() bool {
	select {
	case <-m.ended:
		return true
	default:
		return false
	}
}

func (m term) isOn() bool { return !m.isOver() }

func campaign(t *testing.T, c *Client, port int) *history[term] {
	terms := new(history[term])
	self := Nimbus{Host: "127.0.0.1", Port: port, Started: time.Now()}
	background(t, func(ctx context.Context) {
		err := c.Campaign(ctx, self, func(ctx context.Context, l *Leader) {
			terms.Add(term{l, ctx.Done()})
			<-ctx.Done()
		})
		if err != nil {
			t.Error(err)
		}
	})
	return terms
}

func lead(t *testing.T, conf config.Config) *Leader {
	t.Helper()
	return campaign(t, connect(t, conf), 1).await(t, "a term", term.isOn).Leader
}

// oneWorker is a topology whose only worker has the given tasks and generation.
func oneWorker(id string, tasks int, generation int64) TopologyState {
	return TopologyState{ID: id, Topology: Topology{Name: "name", Status: Active}, Assignment: Assignment{
		Generation: generation,
		Workers:    []Worker{{SupervisorID: "s", Port: 6700, Generation: generation, Executors: []graph.Range{{First: 1, Last: tasks}}}},
	}}
}
