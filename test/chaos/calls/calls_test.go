//go:build linux && chaos

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/thriftapi/drpcapi"
	"github.com/galestream/gale/topology/query"
)

const (
	// hang is five times the topologies' message timeout. The servers' own timeout is far longer, and hides nothing.
	hang = 50 * time.Second
	// calm is how many answers in a row show that a caller has got over a fault.
	calm = 10
)

var workspace *cluster.Workspace

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m, &workspace)) }

// A caller calls one function over and over, with arguments that no other call has.
type caller struct {
	function string
	// streak counts its answers since its last error, or since the last fault.
	streak atomic.Int64
	// ticks is the latest count that a caller of ticksFunction has got.
	ticks int
}

// ticksFunction is the query of a state that only grows.
const ticksFunction = "checkpointed:count:ticks"

// call makes one call. It returns what is wrong with the answer, if there is one.
func (c *caller) call(ctx context.Context, client *drpcapi.Client, n int) (wrong string, _ error) {
	if c.function == ticksFunction {
		return c.query(ctx, client)
	}
	want := fmt.Sprint(n, "!")
	if strings.HasSuffix(c.function, "sum") {
		want = strconv.Itoa(terms*n + terms*(terms-1)/2)
	}
	got, err := client.Call(ctx, c.function, strconv.Itoa(n))
	if err == nil && got != want {
		wrong = fmt.Sprintf("gave %q, which is not its own answer %q", got, want)
	}
	return wrong, err
}

func (c *caller) query(ctx context.Context, client *drpcapi.Client) (wrong string, _ error) {
	count, _, err := query.Get[int](ctx, client.Call, ticksFunction, struct{}{})
	if err != nil {
		return "", err
	}
	if count < c.ticks {
		wrong = fmt.Sprintf("went back from %d to %d", c.ticks, count)
	}
	c.ticks = count
	_ = wait.For(ctx, 5*time.Millisecond) // to leave the processor to the others
	return wrong, nil
}

// A load is all the callers.
type load struct {
	t                *testing.T
	client           *drpcapi.Client
	callers          []*caller
	last             atomic.Int64
	answered, failed atomic.Int64
	lastError        atomic.Pointer[error]
}

func (l *load) run(ctx context.Context, c *caller) {
	for ctx.Err() == nil {
		n := int(l.last.Add(1))
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), hang)
		wrong, err := c.call(patience, l.client, n)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			l.t.Errorf("%s(%d) hung", c.function, n)
		case err != nil:
			l.lastError.Store(&err)
			l.failed.Add(1)
			c.streak.Store(0)
			_ = wait.For(ctx, 20*time.Millisecond)
		case wrong != "":
			l.t.Errorf("%s(%d) %s", c.function, n, wrong)
		default:
			l.answered.Add(1)
			c.streak.Add(1)
		}
	}
}

func (l *load) recoverFrom(fault string, inject func()) {
	l.t.Helper()
	began, failed := time.Now(), l.failed.Load()
	inject()
	for _, c := range l.callers {
		c.streak.Store(0)
	}
	for _, c := range l.callers {
		testenv.Eventually(l.t, c.function+" to answer after "+fault, func() bool { return c.streak.Load() >= calm })
	}
	l.t.Logf("%s: %d errors, calm after %v", fault, l.failed.Load()-failed, time.Since(began).Round(time.Millisecond))
}

func TestEachCallerGetsItsOwnAnswerOrAnError(t *testing.T) {
	bundle, err := workspace.Build(t.Context(), "test/chaos/calls")
	testenv.Must(t, err)
	conf := config.Config{config.TaskHeartbeatInterval.Name: 0.2}
	c := workspace.StartForTest(t, cluster.Options{Slots: []int{2, 2}, DRPC: 2, Config: conf})
	storm := func(command string, args ...string) {
		if output, err := c.Storm(t.Context(), command, args...).CombinedOutput(); err != nil {
			t.Fatalf("storm %s: %v\n%s", command, err, output)
		}
	}
	starts := filepath.Join(c.Dir, "starts")
	storm("jar", bundle, "functions", "tracked", "--prefix", "tracked-")
	storm("jar", bundle, "functions", "checkpointed", "--prefix", "checkpointed-", "--starts", starts)

	l := &load{t: t, client: drpcapi.NewClient(c.Config)}
	defer l.client.Close()
	var calling sync.WaitGroup
	defer calling.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for _, function := range []string{"tracked-echo", "tracked-sum", "checkpointed-echo", "checkpointed-sum", ticksFunction} {
		for range 3 {
			one := &caller{function: function}
			l.callers = append(l.callers, one)
			calling.Go(func() { l.run(ctx, one) })
		}
	}
	l.recoverFrom("the start", func() {})
	failedBefore := l.failed.Load()

	startsBefore := testenv.AwaitFile(t, c.Dir, "starts")
	l.recoverFrom("requests that panic", func() {
		for range 4 {
			if _, err := l.client.Call(ctx, "checkpointed-echo", "panic"); err == nil || !strings.Contains(err.Error(), "as asked") {
				t.Errorf("the call ended with %v", err)
			}
		}
	})
	if now := testenv.AwaitFile(t, c.Dir, "starts"); now != startsBefore {
		t.Errorf("the requests cost %d rollbacks", len(now)-len(startsBefore))
	}

	l.recoverFrom("a server's death", func() { testenv.Must(t, c.DRPC[0].Stop(ctx, syscall.SIGKILL)) })
	l.recoverFrom("the other's restart", func() { testenv.Must(t, c.DRPC[1].Restart(ctx, syscall.SIGKILL)) })
	testenv.Must(t, c.DRPC[0].Start())
	for _, node := range c.Supervisors {
		l.recoverFrom("the death of the workers on "+node.Host, func() {
			workers, err := node.Workers()
			testenv.Must(t, err)
			if len(workers) == 0 {
				t.Fatal("there is no worker to kill")
			}
			for _, worker := range workers {
				testenv.Must(t, worker.Signal(syscall.SIGKILL))
			}
		})
	}
	if l.failed.Load() == failedBefore {
		t.Error("no fault has hit a call")
	}

	failedBefore = l.failed.Load()
	l.recoverFrom("a rebalance and a replace", func() {
		storm("rebalance", "checkpointed", "-n", "1", "-e", "partial=3")
		storm("jar", "--replace", bundle, "functions", "tracked", "--prefix", "tracked-")
	})
	if l.failed.Load() != failedBefore {
		t.Errorf("the changes cost calls, the last with: %v", *l.lastError.Load())
	}
	stop()
	calling.Wait()
	if last := l.callers[len(l.callers)-1]; last.ticks == 0 {
		t.Error("no query has found a count")
	}
	t.Logf("%d calls got their own answer, and %d an error", l.answered.Load(), l.failed.Load())
}
