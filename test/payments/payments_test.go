//go:build linux && pipelines

package payments

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/paymodel"
)

var events = flag.Int("events", 100_000, "how many records of payments to write; at least 50,000")

var workspace *cluster.Workspace

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m, &workspace)) }

// A job is the example on a cluster, under the name "shop".
type job struct {
	*servers
	cluster *cluster.Cluster
	bundle  string
}

func (j *job) storm(subcommand string, args ...string) string {
	j.t.Helper()
	return testenv.StartCommand(j.t, j.cluster.Storm(j.t.Context(), subcommand, args...)).Expect(0).Stdout()
}

func (j *job) submit(args ...string) {
	j.t.Helper()
	j.storm("jar", append([]string{j.bundle, "payments", "shop", "--brokers", j.broker.Address, "--dsn", string(j.postgres.DSN), "--out", j.out}, args...)...)
}

func (j *job) workers() []cluster.Worker {
	workers, err := j.cluster.Workers()
	testenv.Must(j.t, err)
	slices.SortFunc(workers, func(a, b cluster.Worker) int { return a.Port - b.Port })
	return workers
}

var listedTasks = regexp.MustCompile(`(?m)^shop +\S+ +(\d+)`)

func (j *job) tasks() string {
	list := j.storm("list")
	match := listedTasks.FindStringSubmatch(list)
	if match == nil {
		j.t.Fatalf("the job is not listed:\n%s", list)
	}
	return match[1]
}

// awaitSuccessors waits until that many workers run, and none of the former ones.
func (j *job) awaitSuccessors(former []cluster.Worker, count int) {
	j.t.Helper()
	isFormer := func(w cluster.Worker) bool {
		return slices.ContainsFunc(former, func(f cluster.Worker) bool { return f.PID == w.PID })
	}
	await(j.t, fmt.Sprint(count, " workers"), func() bool {
		workers := j.workers()
		return len(workers) == count && !slices.ContainsFunc(workers, isFormer)
	})
}

func (j *job) kill(index int) {
	workers := j.workers()
	testenv.Must(j.t, workers[index].Signal(syscall.SIGKILL))
	j.awaitSuccessors(workers[index:index+1], len(workers))
}

// change runs a command that restarts all the workers, and ends with four.
func (j *job) change(command func()) {
	former := j.workers()
	command()
	j.awaitSuccessors(former, 4)
}

// catchUp waits until a checkpoint covers all that has been written by now.
func (j *job) catchUp() {
	j.t.Helper()
	ends := j.ends("payments")
	await(j.t, "the job to catch up", func() bool { return j.behind(ends) == 0 })
}

func TestAllThreeOutputsAreExactThroughKillsAndChanges(t *testing.T) {
	bundle, err := workspace.Build(t.Context(), "examples/payments")
	testenv.Must(t, err)
	j := &job{startServers(t), workspace.StartForTest(t, cluster.Options{Slots: []int{2, 2}}), bundle}
	input := newHistory(*events)
	want := paymodel.Compute(input.payments, input.countries)
	testenv.Must(t, j.write(t.Context(), input.customerRecords...))
	feed := j.startFeed(input.paymentRecords)
	await(t, "the first payment", func() bool { return feed.written.Load() > 0 })
	j.submit("-c", "topology.workers=2")

	faults := []struct {
		name         string
		changesTasks bool
		cause        func()
	}{
		{"a kill of one of two workers", false, func() { j.kill(0) }},
		{"a kill of the other", false, func() { j.kill(1) }},
		{"a rebalance to four workers", false, func() { j.change(func() { j.storm("rebalance", "shop", "-n", "4") }) }},
		{"a rescale with no drain", true, func() {
			j.change(func() {
				j.storm("rebalance", strings.Fields("shop -w 0 -e payments=3 -e unique=5 -e enrich=3 -e bursts=4 -e visits=1 -e hourly=3 "+
					"-e alerts=1 -e sessions=3 -e revenue=1")...)
			})
		}},
		{"a replace", true, func() { j.change(func() { j.submit("--replace", "--tasks", "4") }) }},
		{"a kill of one of four workers", false, func() { j.kill(2) }},
	}
	total, began := int64(*events), time.Now()
	share := total / int64(len(faults)+1)
	for i, fault := range faults {
		j.catchUp()
		tasks, goal := j.tasks(), share*int64(i+1)
		feed.goal.Store(goal)
		await(t, "the feed", func() bool { return feed.written.Load() >= goal-share/2 })

		before, uncovered := feed.written.Load(), j.behind(j.ends("payments"))
		fault.cause()
		after := feed.written.Load()
		t.Logf("%v: %s, from record %d to %d, with %d offsets in no checkpoint", time.Since(began).Round(time.Second), fault.name, before, after, uncovered)
		if after == total {
			t.Fatalf("the input ran out during %s", fault.name)
		}
		if fault.changesTasks && j.tasks() == tasks {
			t.Fatalf("%s left the number of tasks at %s", fault.name, tasks)
		}
	}
	feed.goal.Store(total + share)
	await(t, "the rest of the feed", func() bool { return feed.written.Load() == total })
	testenv.Must(t, j.write(t.Context(), closingRecord()))
	j.catchUp()

	// The last hour's revenue shows that the closing record has moved the watermark. The drain then writes the last files.
	await(t, "the last hour's revenue", func() bool { return len(j.revenue()) >= len(want.Revenue) })
	j.storm("kill", "shop")
	j.awaitSuccessors(nil, 0)

	expectSame(t, "alerts", j.alerts(), want.Alerts)
	expectSame(t, "sessions", readFiles[paymodel.Session](j.servers, "sessions/date=*/*.jsonl"), want.Sessions)
	expectSame(t, "rows of revenue", j.revenue(), want.Revenue)
	type failure struct{ Operator, Record string }
	expectSame(t, "rejected records", readFiles[failure](j.servers, "rejected/*.jsonl"),
		slices.Repeat([]failure{{"payments", `{"ID": "p`}}, input.unreadable))
}

// expectSame compares rows in any order, and counts repeats.
func expectSame[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	surplus := map[T]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range want {
		surplus[row]--
	}
	var differences []string
	for row, count := range surplus {
		if count != 0 {
			differences = append(differences, fmt.Sprintf("%+v: %+d", row, count))
		}
	}
	if len(differences) > 0 || len(want) == 0 {
		slices.Sort(differences)
		t.Errorf("there are %d %s, and the model has %d; %d differ:\n%.3000s", len(got), what, len(want), len(differences), strings.Join(differences, "\n"))
		return
	}
	t.Logf("all %d %s equal the model's", len(want), what)
}
