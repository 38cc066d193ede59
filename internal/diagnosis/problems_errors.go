package diagnosis

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/galestream/gale/internal/stats"
)

const (
	// systemComponent has the errors of whole workers.
	systemComponent = "__system"
	// news is for how long something that has happened once is a problem.
	news = time.Minute
	// longestPeriod is the most time between two occurrences that are taken for a series.
	longestPeriod = 10 * time.Minute
)

// keepsHappening takes the times of something, and reports whether it has repeated and there is no sign yet that it has
// stopped. That sign is a pause of three times the last one.
func keepsHappening(times []time.Time, now time.Time) bool {
	if len(times) < 2 {
		return false
	}
	times = slices.SortedFunc(slices.Values(times), func(a, b time.Time) int { return b.Compare(a) })
	period := times[0].Sub(times[1])
	return period <= longestPeriod && now.Sub(times[0]) <= max(news, 3*period)
}

// A series is some of a component's errors, taken together.
type series struct {
	latest stats.ErrorReport
	count  int64
	// times has the last two of each error.
	times []time.Time
}

func seriesOf(reports []stats.ErrorReport, belongs func(stats.ErrorReport) bool) (s series) {
	for _, report := range reports {
		report = report.Completed()
		if !belongs(report) {
			continue
		}
		s.count += report.Count
		s.times = append(s.times, report.Time, report.Previous)
		if report.Time.After(s.latest.Time) {
			s.latest = report
		}
	}
	return s
}

func (s series) isNews(now time.Time) bool { return s.count > 0 && now.Sub(s.latest.Time) <= news }

func (s series) ago(now time.Time) time.Duration {
	return max(0, now.Sub(s.latest.Time)).Round(time.Second)
}

func deathProblems(around Surroundings) []Problem {
	deaths := seriesOf(around.Errors[systemComponent], func(e stats.ErrorReport) bool { return strings.HasPrefix(e.Text, stats.WorkerDeath) })
	slot := net.JoinHostPort(deaths.latest.Host, strconv.Itoa(deaths.latest.Port))
	latest := fmt.Sprintf("%v ago at %s: %.200s", deaths.ago(around.Now), slot, deaths.latest.Summary())
	switch {
	case keepsHappening(deaths.times, around.Now):
		return []Problem{{Kind: WorkerDying, Severity: Critical, Text: fmt.Sprintf("Workers keep dying, %d times so far. The latest was %s", deaths.count, latest)}}
	case deaths.isNews(around.Now):
		return []Problem{{Kind: WorkerDying, Severity: Warning, Text: "A worker died " + latest}}
	}
	return nil
}

func errorProblems(c Component, around Surroundings) (problems []Problem) {
	reports := around.Errors[c.ID]
	// A stuck task's stack is no crash, and is a problem of its own.
	crashes := seriesOf(reports, func(e stats.ErrorReport) bool { return e.Crash && !strings.Contains(e.Summary(), stats.StuckInOneCall) })
	if crashes.isNews(around.Now) || keepsHappening(crashes.times, around.Now) {
		what := "crashed"
		if crashes.latest.Caught {
			what = "had a function panic"
		}
		text := fmt.Sprintf("%s has %s %s, last %v ago: %.200s", c.ID, what, howOften(crashes.count), crashes.ago(around.Now), crashes.latest.Summary())
		problems = append(problems, Problem{Kind: Crashing, Severity: Warning, Component: c.ID, Text: text})
	}
	failures := seriesOf(reports, func(e stats.ErrorReport) bool { return strings.HasPrefix(e.Text, stats.CannotWriteBatch) })
	if c.Undelivered != nil && *c.Undelivered > 0 && slices.ContainsFunc(c.Tasks, hasStuckBatch) && keepsHappening(failures.times, around.Now) {
		text := fmt.Sprintf("%s has %.0f undelivered rows: %.500s", c.ID, *c.Undelivered, failures.latest.Summary())
		problems = append(problems, Problem{Kind: SinkFailing, Severity: Critical, Component: c.ID, Text: text})
	}
	return problems
}

// hasStuckBatch is true of a sink's task from a write that fails until one that succeeds. Its errors stay for longer.
func hasStuckBatch(t Task) bool {
	return slices.ContainsFunc(t.Stats.Warnings, func(text string) bool { return strings.Contains(text, stats.BatchIsStuck) })
}
