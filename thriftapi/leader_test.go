package thriftapi

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

func seeds(fakes ...*fakeNimbus) config.Config {
	return config.Config{"nimbus.seeds": convert(fakes, (*fakeNimbus).address)}
}

// silent accepts connections on fake's port, as the kernel does for a frozen process, and never answers.
func silent(t *testing.T) *fakeNimbus {
	fake := newFake(t)
	listener, err := network.Listen(t.Context(), nil, fake.port)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return fake
}

func TestFollowsAStandbyToTheLeaderPastDeadSeeds(t *testing.T) {
	leader, standby := newFake(t), newFake(t)
	var asked atomic.Int32
	standby.leader = func() (int, error) {
		if asked.Add(1) < 3 {
			return 0, errors.New("no nimbus leads")
		}
		return leader.port, nil
	}
	leader.start(t)
	standby.start(t)
	must(t, dial(t, seeds(newFake(t), silent(t), standby)).Kill(t.Context(), "wc", new(3*time.Second)))
	changes, _, _ := leader.seen()
	equal(t, changes, []string{"kill wc after 3s"})
}

func TestAFailedSearchNamesEachAddressAndTheFix(t *testing.T) {
	t.Parallel() // it waits out the search
	dead, frozen, leaderless, misled := newFake(t), silent(t), newFake(t), newFake(t)
	leaderless.leader = func() (int, error) { return 0, errors.New("no nimbus leads") }
	misled.leader = func() (int, error) { return dead.port, nil }
	leaderless.start(t)
	misled.start(t)
	conf := seeds(dead, frozen, leaderless, misled)
	conf[config.ZooKeeperSessionTimeout.Name] = 1
	_, err := Dial(t.Context(), conf)
	expectError(t, err,
		dead.address()+": connect: connection refused", frozen.address()+": no answer in 5s", leaderless.address()+": no nimbus leads",
		misled.address()+": it says that the leader is "+dead.address(), "storm dev", "nimbus.seeds")
}

func TestASearchCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(10*time.Millisecond, cancel).Stop()
	if _, err := Dial(ctx, seeds(silent(t))); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestASilentSeedIsNotWaitedFor(t *testing.T) {
	leader := newFake(t)
	leader.start(t)
	ctx, cancel := context.WithTimeout(t.Context(), searchTimeout-time.Second)
	defer cancel()
	client, err := Dial(ctx, seeds(silent(t), leader))
	must(t, errors.Join(err, ctx.Err()))
	must(t, client.Close())
}

func TestWaitsWhileAStandbyStillNamesALostLeader(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string]*fakeNimbus{"dead": newFake(t), "frozen": silent(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			standby := newFake(t)
			sessionEnds := time.Now().Add(searchTimeout + 2*confirmTimeout)
			standby.leader = func() (int, error) {
				if time.Now().Before(sessionEnds) {
					return lost.port, nil
				}
				return standby.port, nil
			}
			standby.start(t)
			must(t, dial(t, seeds(lost, standby)).Kill(t.Context(), "wc", nil))
			changes, _, _ := standby.seen()
			equal(t, changes, []string{"kill wc"})
		})
	}
}

// A handover is two nimbus daemons, and a client of the old leader.
type handover struct {
	old, next *fakeNimbus
	client    *Client
	stopOld   func()
	passed    atomic.Bool
}

// newHandover lets duringChange decide the result of each change that reaches the old leader.
func newHandover(t *testing.T, duringChange func(*handover) error) *handover {
	h := &handover{old: newFake(t), next: newFake(t)}
	h.old.leader = func() (int, error) {
		if h.passed.Load() {
			return h.next.port, nil
		}
		return h.old.port, nil
	}
	h.next.leader = h.old.leader
	h.old.onChange = func(context.Context) error { return duringChange(h) }
	h.stopOld = h.old.start(t)
	h.next.start(t)
	h.client = dial(t, seeds(h.old, h.next))
	return h
}

func (h *handover) depose() error {
	h.passed.Store(true)
	return errors.New("not the leader")
}

func TestACallAfterAHandoverGoesToTheNewLeader(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		h := newHandover(t, (*handover).depose)
		if h.passed.Store(true); stopped {
			h.stopOld()
		}
		must(t, h.client.Rebalance(t.Context(), "wc", Rebalancing{Workers: 2}))
		old, _, _ := h.old.seen()
		next, _, _ := h.next.seen()
		equal(t, []int{len(old), len(next)}, []int{0, 1})
	}
}

func TestACallThatAHandoverCutsIsRepeatedOnlyIfThatIsHarmless(t *testing.T) {
	ctx := t.Context()
	for name, c := range map[string]struct {
		call    func(*Client) error
		repeats int
	}{
		"kill":       {func(c *Client) error { return c.Kill(ctx, "wc", nil) }, 1},
		"deactivate": {func(c *Client) error { return c.SetActive(ctx, "wc", false) }, 1},
		"submit":     {func(c *Client) error { return c.Submit(ctx, Submission{Topology: everyFeature()}) }, 1},
		"replace":    {func(c *Client) error { return c.Submit(ctx, Submission{Topology: everyFeature(), Replace: true}) }, 0},
		"rebalance":  {func(c *Client) error { return c.Rebalance(ctx, "wc", Rebalancing{}) }, 0},
	} {
		h := newHandover(t, (*handover).depose)
		err := c.call(h.client)
		if changes, _, _ := h.next.seen(); len(changes) != c.repeats || (err == nil) != (c.repeats == 1) {
			t.Errorf("%s gave %v, and the new leader saw %q", name, err, changes)
		}
	}
}

func TestAFailureOfALeaderThatStaysIsNotRepeated(t *testing.T) {
	h := newHandover(t, func(*handover) error { return errors.New("the disk is full") })
	expectError(t, h.client.Kill(t.Context(), "wc", nil), "the disk is full")
	changes, _, _ := h.old.seen()
	equal(t, changes, []string{"kill wc"})
}

func TestARefusalOfARepeatedCallAdmitsTheDoubt(t *testing.T) {
	h := newHandover(t, func(h *handover) error {
		h.next.mu.Lock()
		defer h.next.mu.Unlock()
		h.next.onChange = func(context.Context) error { return ErrAlreadyAlive }
		return h.depose()
	})
	expectError(t, h.client.Submit(t.Context(), Submission{Topology: everyFeature()}), "already alive", "the former one may have carried it out")
}

func TestAnUploadFollowsTheLeader(t *testing.T) {
	data := bytes.Repeat([]byte("gale!"), stormChunkBytes/2)
	for name, handOverAt := range map[string]int64{"midway": stormChunkBytes, "before the submit": -1} {
		h := newHandover(t, func(*handover) error { return nil })
		handOver := func() {
			h.passed.Store(true)
			h.stopOld()
		}
		path := filepath.Join(t.TempDir(), "bundle")
		must(t, os.WriteFile(path, data, 0o600))
		location, err := h.client.Upload(t.Context(), path, func(sent, _ int64) {
			if sent == handOverAt {
				handOver()
			}
		})
		must(t, errors.Join(err, os.Remove(path)))
		handOver()
		must(t, h.client.Submit(t.Context(), Submission{Name: "wc", Location: location, Topology: everyFeature()}))
		changes, _, uploaded := h.next.seen()
		equal(t, changes, []string{"finish inbox/one", "submit wc"})
		if !bytes.Equal(uploaded, data) {
			t.Errorf("%s: the new leader got %d bytes of %d, or some changed", name, len(uploaded), len(data))
		}
	}
}
