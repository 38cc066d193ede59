package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/drain"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/flow/track"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/worker/internal/engine"
	"github.com/galestream/gale/worker/internal/runner"
	"github.com/galestream/gale/zkstate"
)

// drainPoll is how often local mode looks whether a topology has drained.
const drainPoll = 5 * time.Millisecond

// Local is a whole topology running in this process.
type Local struct {
	name   string
	grace  time.Duration
	quiet  time.Duration
	engine *engine.Engine
	// runner and storage are nil for a tracked topology.
	runner  *runner.Runner
	storage *localStorage
	// server is nil without [LocalOptions.HTTPAddress].
	server *localServer
	// calls reaches the functions that the topology's DRPC spouts serve.
	calls     *calls.Local
	functions []string
	// blobs is nil for a topology that uses none.
	blobs *localBlobs

	// hopeless holds the first error of a component that trying again cannot mend.
	hopeless chan error

	stopOnce  sync.Once
	stopError error
}

// LocalOptions are the flags of local mode. Most are for a checkpointed topology.
type LocalOptions struct {
	// HTTPAddress, unless "", is the HOST:PORT at which to serve the topology's health, metrics and page.
	HTTPAddress string
	// StateDir keeps the state from one start to the next. Without it, the state is in a temporary folder until the stop.
	StateDir string
	// Resume accepts the state of other parameters, and DropState lets go of state that is no longer declared.
	Resume, DropState bool
	// BlobsAreStill says that the blobs' files need no watching, as [Local.ReloadBlob] is called when one changes.
	BlobsAreStill bool
}

// StartLocal is [OpenLocal] for a test that keeps no state. It panics if no temporary folder can be written.
func StartLocal(name string, plan *program.Plan, conf config.Config, log *slog.Logger) *Local {
	l, err := OpenLocal(name, plan, conf, log, LocalOptions{})
	if err != nil {
		panic(err)
	}
	return l
}

// OpenLocal starts every task of a validated plan, and activates them. It names the topology as nimbus would. It fails
// if the topology's state cannot be restored.
func OpenLocal(name string, plan *program.Plan, conf config.Config, log *slog.Logger, options LocalOptions) (l *Local, err error) {
	conf = config.Merge(conf, config.Config{
		config.TopologyName.Name: name, config.TopologyID.Name: fmt.Sprintf("%s-1-%d", name, time.Now().Unix()),
	})
	l = &Local{name: name, grace: config.ShutdownGrace.Get(conf), quiet: drain.QuietPeriod(plan.Graph, conf), hopeless: make(chan error, 1)}
	l.blobs, err = openLocalBlobs(plan, conf, log)
	if err != nil {
		return nil, err
	}
	if plan.Graph.Checkpointed() {
		l.storage, err = openLocalStorage(plan.Graph, conf, options, log)
	} else if options.StateDir != "" {
		err = fmt.Errorf("there is no state to keep in %s: %w", options.StateDir, errTracked)
	}
	if err != nil {
		return nil, errors.Join(err, l.blobs.close())
	}
	if l.blobs != nil && !options.BlobsAreStill {
		l.blobs.watch()
	}
	if options.HTTPAddress != "" {
		l.server, err = listenLocally(options.HTTPAddress, conf, log)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("--gale-http %s: %w", options.HTTPAddress, err), l.storage.close(), l.blobs.close())
		}
	}
	l.expectCalls(plan)
	self := zkstate.Worker{Executors: plan.Graph.Executors(conf)}
	l.engine = engine.New(engine.Setup{
		Plan: plan, Graph: plan.Graph, Config: conf, Node: conf, Executors: self.Executors, Grace: l.grace,
		Log: log, Publish: plan.Probe.Reported, Remote: alone{}, GiveUp: l.giveUp, Claim: cmp.Or(plan.Journals, new(program.MemoryJournals)).Claim,
		Count: l.server.counter(),
	})
	l.engine.Start()
	l.engine.SetActive(true)
	if l.storage != nil {
		l.runner = runner.Start(runner.Setup{
			Engine: l.engine, Plan: plan, Graph: plan.Graph, Config: conf, Node: conf, Storage: l.storage,
			Self: self, MayDropState: options.DropState, Log: log,
		})
		l.runner.Follow([]zkstate.Worker{self}, false)
	}
	if l.server != nil {
		l.server.start(l, plan.Graph, conf)
	}
	if l.runner != nil && l.runner.AwaitRunning(context.Background()) != nil {
		return nil, l.Abort()
	}
	return l, nil
}

// Run tells the user that this is local mode, and waits until ctx ends or the topology has finished, or for lifetime
// unless that is 0. Then it gives the tuples a worker's grace to finish, and closes l.
func (l *Local) Run(ctx context.Context, lifetime time.Duration) error {
	var timeUp <-chan time.Time
	if lifetime > 0 {
		fmt.Fprintf(os.Stderr, "Running %s in local mode for %v.\n", l.name, lifetime)
		timeUp = time.After(lifetime)
	} else {
		fmt.Fprintf(os.Stderr, "Running %s in local mode, not on a cluster. Press Ctrl-C to stop.\n", l.name)
	}
	var failed <-chan struct{}
	if l.runner != nil {
		failed = l.runner.Failed()
	}
	select {
	case <-ctx.Done():
	case <-timeUp:
	case <-l.Finished():
	case err := <-l.hopeless:
		return errors.Join(err, l.Abort())
	case <-failed:
		return l.Abort()
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.grace)
	defer cancel()
	if l.Drain(grace) != nil {
		fmt.Fprintln(os.Stderr, "warning: stopping with tuples that are neither acked nor failed")
	}
	return l.Close()
}

func (l *Local) giveUp(err error) {
	select {
	case l.hopeless <- err:
	default:
	}
}

// SetActive starts or stops the calls of NextTuple.
func (l *Local) SetActive(active bool) {
	if !active {
		l.stopExpectingCalls()
	}
	l.engine.SetActive(active)
}

// Stats sends every batch that is waiting to fill, and returns each task's figures by component.
func (l *Local) Stats() map[string][]stats.Task {
	figures := map[string][]stats.Task{}
	for id, task := range l.figures() {
		component := l.engine.Exchange().Layout.ComponentOf(id).ID
		figures[component] = append(figures[component], task)
	}
	return figures
}

func (l *Local) figures() map[int]stats.Task {
	if l.runner != nil {
		return l.runner.Stats()
	}
	return l.engine.Stats()
}

// Drain deactivates the spouts, and waits as nimbus does: until no tuple is queued or pending. It fails if they have
// stopped moving before that, or if ctx ends.
func (l *Local) Drain(ctx context.Context) error {
	began, watch := time.Now(), drain.Watch{}
	return l.awaitIdle(ctx, func(figures map[int]stats.Task) bool {
		if now := time.Since(began); watch.Due(now, l.quiet) {
			watch = watch.With(now, figures)
		}
		return watch.IsQuiet(l.quiet)
	})
}

// AwaitIdle is [Local.Drain] for a test, which wants every tuple finished however long a bolt holds it.
func (l *Local) AwaitIdle(ctx context.Context) error {
	return l.awaitIdle(ctx, func(map[int]stats.Task) bool { return false })
}

func (l *Local) awaitIdle(ctx context.Context, isQuiet func(map[int]stats.Task) bool) error {
	l.engine.SetActive(false)
	for before := l.engine.Stats(); wait.For(ctx, drainPoll) == nil; {
		now := l.engine.Stats()
		if maps.EqualFunc(before, now, func(a, b stats.Task) bool { return a.Idle && b.Idle && a.Progress == b.Progress }) {
			return nil
		}
		if isQuiet(now) {
			return errors.New("tuples are held that no longer move")
		}
		before = now
	}
	return ctx.Err()
}

// Close stops the tasks, after a last checkpoint if the state is to be kept. It returns the errors of their Close and
// Cleanup methods, and names those that hang.
func (l *Local) Close() error {
	l.stopOnce.Do(func() { l.stopError = errors.Join(l.takeLastCheckpoint(), l.stop()) })
	return l.stopError
}

// Abort is [Local.Close] without the last checkpoint, so it leaves the state as a crash would.
func (l *Local) Abort() error {
	l.stopOnce.Do(func() { l.stopError = l.stop() })
	return l.stopError
}

func (l *Local) stop() error {
	l.server.close()
	defer l.stopExpectingCalls()
	if l.runner == nil {
		return errors.Join(l.engine.Stop(), l.blobs.close())
	}
	return errors.Join(l.runner.Err(), l.runner.Stop(), l.storage.close(), l.blobs.close())
}

// alone is the remote of an engine that has every task, or whose topology is checkpointed and so has no trees or cycles.
type alone struct{}

func (alone) Reply(*track.Reply)                {}
func (alone) Pressure(flow.CyclePressure, bool) {}

func (alone) Reached() <-chan struct{} {
	reached := make(chan struct{})
	close(reached)
	return reached
}
