//go:build linux && pipelines

package pipelines

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/wait"
)

// Two topologies read the same clicks, and suffer the same faults. Then one of them is stopped and started in each way.
func testResultsAreExactThroughFaults(t *testing.T, s *servers) {
	s.createTopics("clicks", "clicks.dead", "rows", "refused")
	c := workspace.StartForTest(t, cluster.Options{Slots: []int{3, 3}})
	clicks := newFeed(s)
	clicks.writeBacklog(*backlog)
	sinks, example := startEverySink(t, s, c), startClickstream(t, s, c)

	f := startFaults(t, clicks, sinks.job, example.job)
	f.killWorkers(4)
	f.inflict("a crash of PostgreSQL", sinks.postgres.Crash, sinks.postgres.Start)
	f.killWorkers(3)
	f.inflict("a rescale", sinks.rescale, example.rescale)
	f.killWorkers(4)
	f.inflict("a crash of the broker", s.broker.Crash, s.broker.Start)
	f.killWorkers(3)
	f.inflict("a replace of clickstream", example.replace)
	f.awaitFlow()
	t.Logf("the replace paused clickstream for %v", example.longestPause().Round(time.Millisecond))
	f.inflict("a replace of everysink", sinks.replace)
	f.killWorkers(3)
	f.inflict("a crash of MariaDB", sinks.mariaDB.Crash, sinks.mariaDB.Start)
	f.killWorkers(3)
	f.inflict("a crash of Redis", s.crashRedis, s.startRedis)
	f.end()

	clicks.endWindows()
	example.expectExact(clicks.written)
	sinks.expectMore("after the faults", rowsOf(clicks.written))
	expectRestartsToBeExact(sinks, clicks)
}

const workersPerJob = 2

// A job is a topology on the cluster.
type job struct {
	t       *testing.T
	servers *servers
	cluster *cluster.Cluster
	// name is that of the definition too.
	name, program string
	flags         []string
	// scalable are the components that a rescale gives more tasks.
	scalable []string
	// storedMinutes tells how many minutes have results in the job's stores, or 0 while one is down.
	storedMinutes func(context.Context) int64
}

func (j *job) storm(command string, args ...string) {
	j.t.Helper()
	testenv.StartCommand(j.t, j.cluster.Storm(j.t.Context(), command, args...)).Expect(0)
}

func (j *job) submit(options ...string) *testenv.Command {
	j.t.Helper()
	settings := []string{"-c", fmt.Sprint("topology.workers=", workersPerJob), "-c", "topology.state.checkpoint.interval.ms=200"}
	return j.servers.submit(j.cluster, j.program, slices.Concat([]string{j.name, j.name}, j.flags, settings, options)...)
}

func (j *job) rescale() {
	args := []string{j.name}
	for _, component := range j.scalable {
		args = append(args, "-e", component+"=3")
	}
	j.storm("rebalance", args...)
}

// replace returns to the definition's numbers of tasks, and so shows that the rescale had changed them.
func (j *job) replace() {
	j.t.Helper()
	replaced := j.submit("--replace")
	for _, component := range j.scalable {
		replaced.Expect(0, "tasks of "+component+": 3 ->")
	}
}

func (j *job) kill(options ...string) {
	j.t.Helper()
	j.storm("kill", append([]string{j.name}, options...)...)
	j.awaitWorkers(0)
}

// awaitWorkers returns the job's workers by port, once there are that many.
func (j *job) awaitWorkers(count int) (workers []cluster.Worker) {
	j.t.Helper()
	await(j.t, fmt.Sprint(count, " workers of ", j.name), func() bool {
		all, err := j.cluster.Workers()
		workers = slices.DeleteFunc(all, func(w cluster.Worker) bool { return !strings.HasPrefix(w.TopologyID, j.name+"-") })
		return err == nil && len(workers) == count
	})
	slices.SortFunc(workers, func(a, b cluster.Worker) int { return a.Port - b.Port })
	return workers
}

// logTrouble says what Gale knows of a job, if the test has failed. It is for Cleanup.
func (j *job) logTrouble() {
	if j.t.Failed() {
		described, _ := j.cluster.Storm(context.WithoutCancel(j.t.Context()), "describe", j.name).CombinedOutput()
		j.t.Logf("%s", described)
	}
}

// faults break jobs while clicks flow through them.
type faults struct {
	t      *testing.T
	clicks *feed
	jobs   []*job
	random *rand.Rand
	// finished is how many clicks have their results stored by every job.
	finished atomic.Int64
	// writtenBefore is how many clicks there were when the last fault ended.
	writtenBefore int64
	last          string
	kills         int
	began         time.Time
	stopFeed      func()
	stopWatching  func()
}

func startFaults(t *testing.T, clicks *feed, jobs ...*job) *faults {
	f := &faults{t: t, clicks: clicks, jobs: jobs, random: rand.New(rand.NewPCG(3, 4)), last: "the start", began: time.Now()}
	f.stopWatching = repeat(t, 50*time.Millisecond, func(ctx context.Context) {
		minutes := int64(math.MaxInt64)
		for _, j := range jobs {
			minutes = min(minutes, j.storedMinutes(ctx))
		}
		f.finished.Store(max(f.finished.Load(), minutes*clicksPerMinute))
	})
	f.stopFeed = clicks.goLive(f.finished.Load)
	return f
}

// awaitFlow waits for the results of clicks that were written after the last fault, and for newer clicks to be under way.
// So each fault hits topologies that have recovered from the one before, and have work to lose.
func (f *faults) awaitFlow() {
	f.t.Helper()
	await(f.t, "clicks to flow after "+f.last, func() bool {
		finished := f.finished.Load()
		return finished > f.writtenBefore && f.clicks.nextID.Load() > finished
	})
}

func (f *faults) inflict(what string, steps ...func()) {
	f.t.Helper()
	f.awaitFlow()
	time.Sleep(time.Duration(f.random.IntN(200)) * time.Millisecond) // to hit any phase of a checkpoint
	f.t.Logf("%5.1f s: %s, with %d of %d clicks finished", time.Since(f.began).Seconds(), what, f.finished.Load(), f.clicks.nextID.Load())
	for _, step := range steps {
		step()
	}
	f.last, f.writtenBefore = what, f.clicks.nextID.Load()
}

// killWorkers kills that many of each job's workers, one after another. They take turns, since one that keeps dying is
// restarted ever more slowly, until a rescale or a replace.
func (f *faults) killWorkers(count int) {
	f.t.Helper()
	for range count {
		f.kills++
		f.inflict(fmt.Sprint("kill ", f.kills), func() {
			for _, j := range f.jobs {
				victim := j.awaitWorkers(workersPerJob)[f.kills%workersPerJob]
				testenv.Must(f.t, victim.Signal(syscall.SIGKILL))
			}
		})
	}
}

func (f *faults) end() {
	f.t.Helper()
	f.awaitFlow()
	f.stopFeed()
	f.stopWatching()
}

// repeat calls a function again and again on another goroutine, until stop is called or the test ends.
func repeat(t *testing.T, pause time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for wait.For(ctx, pause) == nil {
			do(ctx)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
