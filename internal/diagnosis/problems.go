package diagnosis

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/galestream/gale/internal/stats"
)

// A Problem is something that an operator should know first. The UI, storm describe and Prometheus all show these.
type Problem struct {
	Kind     string   `json:"kind"`
	Severity Severity `json:"severity"`
	Text     string   `json:"text"`
	// Topology is set only where several topologies' problems are listed together.
	Topology  string `json:"topology,omitempty"`
	Component string `json:"component,omitempty"`
}

// A Severity says whether work is being lost or has stopped, which is Critical.
type Severity string

// The severities, as Prometheus's users name them.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
)

// The kinds of problem. They are labels of a metric, so they never change.
const (
	NoSupervisors       = "no_supervisors"
	SupervisorStopped   = "supervisor_stopped"
	SupervisorUnhealthy = "supervisor_unhealthy"
	DrainStuck          = "drain_stuck"
	NimbusStopped       = "nimbus_stopped"
	Unreadable          = "unreadable"

	Unscheduled     = "unscheduled"
	Unsupervised    = "unsupervised"
	WorkerDying     = "worker_dying"
	NotReporting    = "not_reporting"
	CannotStart     = "cannot_start"
	Stuck           = "stuck"
	Crashing        = "crashing"
	TuplesFailing   = "tuples_failing"
	Blocked         = "blocked"
	SinkFailing     = "sink_failing"
	Skewed          = "skewed"
	HeldUp          = "held_up"
	NotRunning      = "not_running"
	RollingBack     = "rolling_back"
	CheckpointSlow  = "checkpoint_slow"
	CheckpointFault = "checkpoint_fault"
)

// Surroundings are what is known of a topology beside its heartbeats.
type Surroundings struct {
	Now time.Time
	// Errors are by component.
	Errors map[string][]stats.ErrorReport
	// Shortfall says why the topology has less than it asks for.
	Shortfall string
	// Unsupervised are the addresses of the workers whose supervisors have stopped.
	Unsupervised []string
	// IsSettling says that it is new or is being changed, so that its workers may well be starting.
	IsSettling bool
}

const (
	// slowCheckpoint is the age from which an open checkpoint is a problem.
	slowCheckpoint = 30 * time.Second
	// failingShare of the spouts' tuples may fail before that is one.
	failingShare = 0.01
	// mostNamed is how many workers a text names.
	mostNamed = 3
)

// SortProblems puts the critical ones first, and otherwise keeps the order, in which causes come before their effects.
func SortProblems(problems []Problem) {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Severity, b.Severity) })
}

func problemsOf(t Topology, around Surroundings) []Problem {
	problems := workerProblems(t, around)
	for _, b := range t.Blockers {
		problems = append(problems, blockerProblem(b))
	}
	for _, c := range t.Components {
		problems = append(problems, componentProblems(c, around)...)
	}
	problems = append(problems, checkpointProblems(t.Checkpoints, around)...)
	if settled := t.Rate.Failed + t.Rate.Acked; t.Rate.Failed > failingShare*settled {
		text := fmt.Sprintf("%.0f%% of the spouts' tuples fail", 100*t.Rate.Failed/settled)
		if len(t.Failures) > 0 {
			text += ". The main cause: " + t.Failures[0].Cause
		}
		problems = append(problems, Problem{Kind: TuplesFailing, Severity: Warning, Text: text})
	}
	SortProblems(problems)
	if problems == nil {
		return []Problem{}
	}
	return problems
}

// componentProblems leaves out a failing sink's own warning, which says the same.
func componentProblems(c Component, around Surroundings) []Problem {
	problems := slices.Concat(taskProblems(c), errorProblems(c, around))
	if !slices.ContainsFunc(problems, func(p Problem) bool { return p.Kind == SinkFailing }) {
		return problems
	}
	return slices.DeleteFunc(problems, func(p Problem) bool { return p.Kind == HeldUp && strings.Contains(p.Text, stats.RowsAreUndelivered) })
}

// howOften says a count in words.
func howOften(count int64) string {
	if count == 1 {
		return "once"
	}
	return fmt.Sprint(count, " times")
}

// unlessSettling is the severity of what is to be expected while workers start.
func (s Surroundings) unlessSettling() Severity {
	if s.IsSettling {
		return Warning
	}
	return Critical
}

func workerProblems(t Topology, around Surroundings) (problems []Problem) {
	var tasks, silentTasks int
	var silentWorkers []string
	for _, c := range t.Components {
		tasks, silentTasks = tasks+c.TaskCount, silentTasks+c.SilentTasks
		for _, task := range c.Tasks {
			if task.Silent {
				silentWorkers = append(silentWorkers, net.JoinHostPort(task.Host, strconv.Itoa(task.Port)))
			}
		}
	}
	if around.Shortfall != "" && tasks == 0 {
		problems = append(problems, Problem{Kind: Unscheduled, Severity: Critical, Text: around.Shortfall})
	} else if around.Shortfall != "" {
		problems = append(problems, Problem{Kind: Unscheduled, Severity: Warning, Text: around.Shortfall})
	}
	if len(around.Unsupervised) > 0 {
		text := "No supervisor is running for " + nameWorkers(around.Unsupervised) + ". Start it: until then no log can be read there, and nothing is restarted"
		problems = append(problems, Problem{Kind: Unsupervised, Severity: Critical, Text: text})
	}
	problems = append(problems, deathProblems(around)...)
	if silentTasks > 0 {
		text := fmt.Sprintf("%d of %d tasks are not reporting, and are missing from the figures. Starting, down or cut off: %s",
			silentTasks, tasks, nameWorkers(silentWorkers))
		problems = append(problems, Problem{Kind: NotReporting, Severity: around.unlessSettling(), Text: text})
	}
	return problems
}

func nameWorkers(addresses []string) string {
	addresses = slices.Compact(slices.Sorted(slices.Values(addresses)))
	switch more := len(addresses) - mostNamed; {
	case len(addresses) == 1:
		return "the worker at " + addresses[0]
	case more > 0:
		return fmt.Sprintf("the workers at %s and %d more", strings.Join(addresses[:mostNamed], ", "), more)
	}
	return "the workers at " + strings.Join(addresses, ", ")
}

func blockerProblem(b Blocker) Problem {
	cost := stats.TriedForEver
	if b.RollsBack {
		cost = "rolls the topology back each time"
	}
	advice := "That looks like an outage. If the tuple can never succeed, mend the bolt, or mark the error topology.Permanent and give the bolt FailuresTo"
	if b.Poison {
		advice = "It is poison: mend the bolt, or give it FailuresTo"
	}
	line, _, _ := strings.Cut(b.Error, "\n")
	text := fmt.Sprintf("Task %d of %s cannot get past a tuple from %s, which has failed %s and %s: %s. %s",
		b.Task, b.Component, b.Source, howOften(int64(b.Failures)), cost, line, advice)
	return Problem{Kind: Blocked, Severity: Critical, Component: b.Component, Text: text}
}

func checkpointProblems(c *stats.Checkpoints, around Surroundings) (problems []Problem) {
	if c == nil {
		return nil
	}
	var times []time.Time
	for _, rollback := range c.RecentRollbacks {
		times = append(times, rollback.Time)
	}
	// One lost worker can end two runs, so it takes three to make a habit.
	if len(times) >= 3 && keepsHappening(times[1:], around.Now) {
		text := fmt.Sprintf("The topology keeps rolling back, %d times so far. The latest cause: %s", c.Rollbacks, c.LastCause)
		problems = append(problems, Problem{Kind: RollingBack, Severity: Critical, Text: text})
	}
	if len(c.Starting) > 0 {
		text := "No tuples flow until the next run starts, which waits for " + c.Starting[0]
		problems = append(problems, Problem{Kind: NotRunning, Severity: around.unlessSettling(), Text: text})
	}
	if age := time.Duration(c.OpenAgeMillis) * time.Millisecond; age >= slowCheckpoint {
		text := fmt.Sprintf("Checkpoint %d has been open for %v, and sinks wait for it", c.Open, age.Round(time.Second))
		if len(c.WaitingFor) > 0 {
			text += ". It waits for: " + c.WaitingFor[0]
		}
		problems = append(problems, Problem{Kind: CheckpointSlow, Severity: Critical, Text: text})
	}
	for _, text := range c.Problems {
		problems = append(problems, Problem{Kind: CheckpointFault, Severity: Warning, Text: text})
	}
	return problems
}
