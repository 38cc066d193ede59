package nimbus_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// A cut is what becomes of one write, and of the nimbus that makes it.
type cut struct {
	applied, killed bool
}

// A cutter stands between nimbus and ZooKeeper, and breaks the connection at one write to a topology's znodes.
type cutter struct {
	cut
	port int
	// writes counts them, and the one that brings it to 0 is cut.
	writes atomic.Int64
	done   chan struct{}
}

const multiOpcode = 14

var topologyPath = regexp.MustCompile(`/(storms|assignments|workerbeats|errors)`)

func (c *cluster) cutter(how cut) *cutter {
	k := &cutter{cut: how, port: testenv.FreePort(c.t), done: make(chan struct{})}
	listener, err := network.Listen(c.t.Context(), nil, k.port)
	must(c.t, err)
	c.background(func(ctx context.Context) {
		var joined sync.WaitGroup
		defer joined.Wait()
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			joined.Go(func() { k.join(ctx, client, zktest.Address(c.conf)) })
		}
	})
	return k
}

func (k *cutter) hasCut() bool {
	select {
	case <-k.done:
		return true
	default:
		return false
	}
}

func (k *cutter) join(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := network.Dial(ctx, target)
	if err != nil {
		return
	}
	defer server.Close()
	if k.killed && k.hasCut() {
		return
	}
	// doomed is the xid of the write whose reply is to be lost.
	var doomed atomic.Pointer[[]byte]
	var directions errgroup.Group
	relay := func(from, to net.Conn, isLast func(frame []byte) bool) {
		directions.Go(func() error {
			defer client.Close()
			defer server.Close()
			return relayFrames(from, to, isLast, k.done)
		})
	}
	relay(client, server, func(frame []byte) bool {
		if len(frame) < 8 || binary.BigEndian.Uint32(frame[4:]) != multiOpcode || !topologyPath.Match(frame) || k.writes.Add(1) != 0 {
			return false
		}
		doomed.Store(new(frame[:4]))
		return !k.applied
	})
	relay(server, client, func(frame []byte) bool {
		xid := doomed.Load()
		return xid != nil && bytes.HasPrefix(frame, *xid)
	})
	_ = directions.Wait()
}

// relayFrames closes cut in place of passing on the last frame.
func relayFrames(from io.Reader, to io.Writer, isLast func(frame []byte) bool, cut chan struct{}) error {
	for {
		var size uint32
		if err := binary.Read(from, binary.BigEndian, &size); err != nil {
			return err
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(from, frame); err != nil {
			return err
		}
		if isLast(frame) {
			close(cut)
			return nil
		}
		if _, err := to.Write(append(binary.BigEndian.AppendUint32(nil, size), frame...)); err != nil {
			return err
		}
	}
}

// An operation is a command, and what it leaves of an inactive topology t with one worker, 5 tasks and generation 1.
type operation struct {
	do func(d *daemon) error
	// fresh starts without t. broken makes a trial fail, which the command then reports.
	fresh, broken bool
	// isTimed says that its pause may be over before nimbus first looks at it, which saves a write.
	isTimed bool
	want    outcome
}

// An outcome is zero if t does not exist.
type outcome struct {
	Status                  zkstate.Status
	Generation              int64
	Workers, Tasks, Folders int
	Revised                 bool
}

var untouched = outcome{zkstate.Inactive, 1, 1, 5, 1, false}

func submitInactive(d *daemon) error {
	s := d.submission("t", 1)
	s.Inactive = true
	return d.Submit(d.t.Context(), s)
}

func replace(d *daemon) error { return d.Submit(d.t.Context(), d.replacement()) }

var operations = map[string]operation{
	"submit": {do: submitInactive, fresh: true, want: untouched},
	"kill":   {do: func(d *daemon) error { return d.Kill(d.t.Context(), "t", new(time.Second)) }},
	"rebalance": {isTimed: true, want: outcome{zkstate.Inactive, 2, 2, 5, 1, false}, do: func(d *daemon) error {
		return d.Rebalance(d.t.Context(), "t", thriftapi.Rebalancing{Workers: 2, Wait: new(time.Second)})
	}},
	"reconfigure": {want: outcome{zkstate.Inactive, 2, 1, 5, 1, true}, do: func(d *daemon) error {
		return d.Rebalance(d.t.Context(), "t", thriftapi.Rebalancing{Config: config.Config{"own": 1}})
	}},
	"replace":  {do: replace, want: outcome{zkstate.Inactive, 2, 2, 7, 1, true}},
	"rollback": {do: replace, broken: true, want: outcome{zkstate.Inactive, 3, 1, 5, 1, false}},
}

// settle waits until nothing is under way, and nothing is left over.
func (c *cluster) settle(d *daemon) (got outcome) {
	c.t.Helper()
	testenv.Eventually(c.t, "the cluster to settle", func() bool {
		got = outcome{Folders: len(d.files("stormdist"))}
		t := c.read().ByName("t")
		if t == nil {
			return got.Folders == 0 && len(c.topologyZnodes()) == 0
		}
		a := t.Assignment
		got = outcome{t.Topology.Status, a.Generation, len(a.Workers), a.Tasks(), got.Folders, a.Revision != 0}
		return t.Topology.Pending == nil && a.Alternate == nil && got.Folders == 1 && d.files("stormdist")[0].Name() == t.Dists()[0].ID
	})
	return got
}

func (d *daemon) awaitTerm() {
	d.t.Helper()
	testenv.Eventually(d.t, "a leader", func() bool { return errors.Is(d.Kill(d.t.Context(), "none", nil), thriftapi.ErrNotAlive) })
}

// run cuts the operation at its nth write, or at none if n is 0, and returns how many writes were made.
func (op operation) run(t *testing.T, how cut, n int64) (writes int64) {
	c := &cluster{t: t, conf: config.Merge(zooKeeper, config.Config{config.ZooKeeperRoot.Name: "/" + rand.Text()})}
	c.state = c.connect()
	crew, cutter, before := new(crew), c.cutter(how), outcome{}
	crew.broken.Store(op.broken)
	c.employ(crew, "a", 1, 2)
	d := c.nimbus(zktest.Config(cutter.port), hasty)
	d.awaitTerm() // whose own writes are not the operation's
	if !op.fresh {
		must(t, submitInactive(d))
		before = untouched
	}
	cutter.writes.Store(-n)

	first := d
	if how.killed {
		c.background(func(ctx context.Context) {
			select {
			case <-cutter.done:
				first.stop()
			case <-ctx.Done():
			}
		})
	}
	err := op.do(d)
	if n > 0 {
		testenv.Eventually(t, "the write", func() bool {
			return cutter.hasCut() || op.isTimed && c.topology("t").Assignment.Generation == op.want.Generation
		})
	}
	if how.killed {
		d.stop()
		d = c.nimbus(d.conf, zooKeeper)
	}
	got := c.settle(d)
	if err != nil && got == before { // it left nothing, so it can be repeated
		d.awaitTerm()
		if err := op.do(d); (err != nil) != op.broken {
			t.Errorf("repeating it gave %v", err)
		}
		got = c.settle(d)
	}
	if got != op.want || op.broken && err == nil {
		t.Errorf("it gave %v and left %+v, want %+v", err, got, op.want)
	}
	return cutter.writes.Load()
}

func TestACommandCutAtAnyWriteCompletesOnceOrLeavesNothing(t *testing.T) {
	t.Parallel()
	// Most of a case is waiting, so more run at once than parallel tests would.
	var cases, counting errgroup.Group
	cases.SetLimit(16)
	for name, op := range operations {
		counting.Go(func() error {
			var writes int64
			t.Run(name, func(t *testing.T) {
				if writes = op.run(t, cut{}, 0); writes < 2 {
					t.Errorf("only %d writes were seen", writes)
				}
			})
			for n := range writes {
				for _, how := range []cut{{false, false}, {true, false}, {false, true}, {true, true}} {
					cases.Go(func() error {
						t.Run(fmt.Sprintf("%s at %d %+v", name, n+1, how), func(t *testing.T) { op.run(t, how, n+1) })
						return nil
					})
				}
			}
			return nil
		})
	}
	_, _ = counting.Wait(), cases.Wait()
}
