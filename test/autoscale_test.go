//go:build linux && autoscale

package test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// sized is the command that submits one of testdata/sized's definitions as "t".
func (o *operator) sized(definition string, args ...string) *exec.Cmd {
	o.Helper()
	return o.storm("jar", append([]string{o.build("test/testdata/sized"), definition, "t"}, args...)...)
}

// sizing returns what the autoscaler says of "t", and the tasks that each component has. Both are empty while no nimbus leads.
func (o *operator) sizing() (scaling.Report, map[string]int) {
	info, err := o.nimbus.TopologyInfoByName(o.Context(), "t")
	if err != nil {
		return scaling.Report{}, nil
	}
	tasks := map[string]int{}
	for _, e := range info.Executors {
		tasks[e.Component] += e.Tasks.Len()
	}
	return *info.Scaling, tasks
}

// logSizing shows the decisions, with -v or after a failure.
func (o *operator) logSizing() {
	described, _ := o.storm("describe", "t").CombinedOutput()
	o.Log(string(described))
}

// keepsUp reports whether the spout of "t" has its 200 tuples a second acked, and is not held back.
func (o *operator) keepsUp() bool {
	o.Helper()
	info := o.info("t")
	graph, _, err := o.nimbus.Stored(o.Context(), info.ID)
	o.check(err)
	view := info.Diagnose(graph)
	spout := view.Components[slices.IndexFunc(view.Components, func(c diagnosis.Component) bool { return c.Spout })]
	const tuplesInFlight = 50
	return spout.Total.Acked > 600 && spout.Rate.Acked > 150 && spout.Blocked < 0.05 && spout.Pending < tuplesInFlight
}

func TestAutoscaleKeepsUpWithinAMinute(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"Go": nil, "Go with a backlog": {"--backlog"}, "shell": {"--shell"}} {
		t.Run(name, func(t *testing.T) {
			o := startConfigured(t, config.Config{config.TaskHeartbeatInterval.Name: config.Default(config.TaskHeartbeatInterval.Name)}, 1)
			submitted := o.succeeds(o.sized("slow", append(flags, "-c", "gale.autoscale=true")...))
			defer o.logSizing()
			o.mentions(submitted, "only in memory")

			o.eventually("the bolt to keep up", o.keepsUp) // whose patience is the minute
			report, tasks := o.sizing()
			if tasks["work"] < 5 || len(report.Decisions) > 3 {
				t.Errorf("it has %d tasks after %d steps", tasks["work"], len(report.Decisions))
			}
			o.mentions(o.succeeds(o.storm("describe", "t")), "Autoscaling is on", "grow: work 1 -> ", "source is held back")
		})
	}
}

// hasty makes the policy's times short.
var hasty = []string{"-c", "gale.autoscale.grow.secs=3", "-c", "gale.autoscale.shrink.secs=5"}

func TestAutoscaleAdviceWorksWhenPasted(t *testing.T) {
	o := startCluster(t, 1)
	const bolt = `it's $HOME; a=b`
	o.succeeds(o.sized("slow", "--bolt", bolt, "-c", "gale.autoscale.grow.secs=3"))
	defer o.logSizing()
	page := o.startUI() + "/api/gale/topologies/" + o.info("t").ID
	o.eventually("the advice in REST", func() bool {
		var answer struct{ Insight diagnosis.Topology }
		o.check(json.Unmarshal([]byte(o.get(page)), &answer))
		advice := answer.Insight.Scaling.Advice
		return advice != nil && strings.HasPrefix(advice.Command, "storm rebalance t --tasks ")
	})
	var arguments []string
	o.eventually("the advice in storm describe", func() bool {
		arguments = regexp.MustCompile(`(?m)^ +storm rebalance (.*)$`).FindStringSubmatch(o.succeeds(o.storm("describe", "t")))
		return arguments != nil
	})
	report, tasks := o.sizing()
	if tasks[bolt] != 1 || len(report.Decisions) > 0 {
		t.Fatalf("with autoscaling off, it has %d tasks after %+v", tasks[bolt], report.Decisions)
	}

	o.succeeds(exec.CommandContext(o.deadline(), "sh", append([]string{"-c", `"$@" ` + arguments[1], "sh"}, o.storm("rebalance").Args...)...))
	o.eventually("the bolt to keep up", o.keepsUp)
	if report, _ := o.sizing(); report.Advice != nil {
		t.Errorf("it is still advised to run %s", report.Advice.Command)
	}
}

func TestAutoscaleTakesBackAStepThatDidNotHelpAndTheNextLeaderKnows(t *testing.T) {
	o := startWith(t, cluster.Options{Slots: []int{1}, Standbys: 1})
	o.succeeds(o.sized("slow", "--locked", "-c", "gale.autoscale=true", "-c", "gale.autoscale.grow.secs=3"))
	defer o.logSizing()
	o.eventually("a step", func() bool {
		_, tasks := o.sizing()
		return tasks["work"] > 1
	})

	// The next leader must judge a step that it did not take.
	o.check(o.Nimbus.Stop(o.deadline(), syscall.SIGTERM))
	o.awaitLeader(o.Standbys[0])
	o.eventually("the step to be taken back, and the bolt held", func() bool {
		report, tasks := o.sizing()
		return tasks["work"] == 1 && len(report.Holds) == 1 && report.Holds[0].Cause == scaling.DidNotHelp
	})
	report, _ := o.sizing()
	var history []string
	for _, d := range report.Decisions {
		history = append(history, fmt.Sprint(d.Kind, " ", d.Outcome))
	}
	o.equal("decisions", history, []string{"undo kept", "grow taken back"})
}

func TestAutoscaleLetsCommandsFollowAStep(t *testing.T) {
	o := startCluster(t, 2)
	o.succeeds(o.sized("slow", "-c", "gale.autoscale=true", "-c", "gale.autoscale.grow.secs=3"))
	defer o.logSizing()
	o.eventually("a step to begin", func() bool {
		report, _ := o.sizing()
		return len(report.Decisions) > 0
	})
	o.check(o.nimbus.SetActive(o.Context(), "t", false))
	o.succeeds(o.storm("rebalance", "t", "-n", "2"))
	o.eventually("the step and both commands to have had their effect", func() bool {
		_, tasks := o.sizing()
		info := o.info("t")
		return tasks["work"] > 1 && info.Status == "INACTIVE" && len(info.Workers("")) == 2
	})
}

func TestAutoscaleAddsNoTasksForAHotKey(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.sized("slow", "--hot", "-c", "gale.autoscale=true"))
	defer o.logSizing()
	o.eventually("a verdict", func() bool {
		report, _ := o.sizing()
		return len(report.Holds)+len(report.Decisions) > 0
	})
	o.mentions(o.succeeds(o.storm("describe", "t")), "No more tasks for work (hot key)", "More tasks would be no use")
	report, _ := o.sizing()
	o.equal("decisions", report.Decisions, []scaling.Decision{})
	if p := o.info("t").Executors[0].Stats[1].Processors; p == nil || p.Cores == 0 || p.UsedMillis == 0 {
		t.Errorf("the worker reports its processors as %+v, so a full machine could not be told", p)
	}
}

func TestAutoscaleTakesOnlyTheResourcesThatAreFree(t *testing.T) {
	o := startConfigured(t, config.Config{"supervisor.cpu.capacity": 100}, 1)
	o.succeeds(o.sized("slow", "-c", "gale.autoscale=true", "-c", "gale.autoscale.grow.secs=3", "-c", "topology.component.cpu.pcore.percent=25"))
	defer o.logSizing()
	o.eventually("it to use all the room", func() bool {
		report, tasks := o.sizing()
		return tasks["work"] == 3 && len(report.Holds) == 1 && report.Holds[0].Cause == scaling.Bound
	})
}

// A till appends payments to a file at a rate, and works out by itself every balance that they lead to.
type till struct {
	user
	file     *os.File
	random   *rand.Rand
	balances map[int]int
	want     []string
	// paidUntil is the time up to which payments have been made.
	paidUntil time.Time
}

// payUntil makes payments at a rate until a condition holds.
func (l *till) payUntil(perSecond int, what string, holds func() bool) {
	l.Helper()
	l.eventually(what, func() bool {
		for ; l.paidUntil.Before(time.Now()); l.paidUntil = l.paidUntil.Add(time.Second / time.Duration(perSecond)) {
			account, amount := l.random.IntN(2000), 1+l.random.IntN(9999)
			_, err := fmt.Fprintf(l.file, "%04d %04d\n", account, amount)
			l.check(err)
			l.balances[account] += amount
			l.want = append(l.want, fmt.Sprintln(account, l.balances[account]))
		}
		return holds()
	})
}

func (u user) linesOfFiles(pattern string) (lines []string) {
	u.Helper()
	paths, err := filepath.Glob(pattern)
	u.check(err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		u.check(err)
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	return lines
}

func TestAutoscaleFollowsATenfoldLoadAndStaysExact(t *testing.T) {
	o := startCluster(t, 2, 2)
	file, err := os.Create(filepath.Join(o.Dir, "payments"))
	o.check(err)
	defer file.Close()
	balances := t.TempDir()
	written := func() []string { return o.linesOfFiles(filepath.Join(balances, "*.txt")) }
	args := slices.Concat([]string{"--payments", file.Name(), "--balances", balances}, hasty,
		[]string{"-c", "gale.autoscale=true", "-c", "gale.autoscale.tasks.per.worker=4", "-c", "gale.autoscale.workers.max=2"})
	o.succeeds(o.sized("ledger", args...))
	defer o.logSizing()
	l := &till{user: o.user, file: file, random: rand.New(rand.NewPCG(1, 2)), balances: map[int]int{}, paidUntil: time.Now()}
	const low, high = 30, 300
	size := func() (tasks, workers int) {
		_, all := o.sizing()
		return all["book"], len(o.info("t").Workers(""))
	}

	l.payUntil(low, "the first balances", func() bool { return len(written()) >= 4*low })
	if tasks, workers := size(); tasks != 1 || workers != 1 {
		t.Fatalf("under the low load it has %d tasks on %d workers", tasks, workers)
	}
	l.payUntil(high, "it to grow and catch up", func() bool {
		tasks, workers := size()
		return tasks >= 4 && workers == 2 && len(l.want)-len(written()) < 2*high
	})

	grown, _ := size()
	o.succeeds(o.sized("ledger", append(args, "--replace")...))
	if tasks, _ := size(); tasks < grown {
		t.Errorf("a replace left %d of %d tasks", tasks, grown)
	}
	before := len(written())
	l.payUntil(low, "the new code to write", func() bool { return len(written()) > before })
	o.check(syscall.Kill(o.workers()[0].PID, syscall.SIGKILL))

	l.payUntil(low, "it to shrink", func() bool {
		tasks, workers := size()
		return tasks == 1 && workers == 1
	})
	before = len(l.want)
	l.payUntil(low, "more payments", func() bool { return len(l.want) > before+low })
	o.eventually("the last balances", func() bool { return len(written()) >= len(l.want) })
	o.equal("balances", slices.Sorted(slices.Values(written())), slices.Sorted(slices.Values(l.want)))
}
