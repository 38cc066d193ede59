package autoscale

import (
	"fmt"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/scaling"
)

const (
	// hot is the share of the busiest task's work that no other could take over, from which more tasks are not worth it.
	hot = 0.625
	// slowdown is how many times longer than it used to a tuple must take, for the fault to lie with what the bolt calls.
	slowdown = 2.5
	// failing is the share of failed tuples that says the same.
	failing = 0.25
	// measurable is the least work from which the time for a tuple can be told.
	measurable = 0.02
)

// obstacle says why c is to get no more tasks, or returns nil if it may.
func obstacle(s Situation, now assessment, c Component) *scaling.Hold {
	hold := func(cause scaling.Cause, format string, args ...any) *scaling.Hold {
		return &scaling.Hold{Component: c.ID, Cause: cause, Reason: fmt.Sprintf(format, args...)}
	}
	load, ban := now.Loads[c.ID], s.ban(c.ID, scaling.Grow)
	slowness := signOfSlowStore(s, now, c)
	switch {
	case slowness != "":
		return hold(scaling.SlowStore, "%s More tasks would only add to the load on what it calls.", slowness)
	case c.Fixed != "":
		return hold(scaling.FixedTasks, "Its tasks stay at %d, since %s.", c.Tasks, c.Fixed)
	case c.Spout && (load.Backlog == nil || c.MayDuplicate && !load.Backlog.IsPartitioned):
		return hold(scaling.FixedTasks, "More tasks might each read the whole source. If they divide it, give it two, or set %s to true on the spout.",
			config.Autoscale.Name)
	case c.hasHotKey(load):
		return hold(scaling.HotKey, "One task keeps about %.0f%% of the work however many there are, since a key or a partition cannot be divided. "+
			"Group by a finer key, or add up before the grouping.", 100*c.indivisible(load))
	case ban != nil:
		return hold(scaling.DidNotHelp, "%s The next try is after %s.", ban.Reason, ban.Until.UTC().Format(time.DateTime+" MST"))
	case c.Tasks >= c.Max:
		return hold(scaling.Bound, "It has the %d tasks that it may have: raise %s.", c.Tasks, config.AutoscaleMaxTasks.Name)
	case s.SpareTasks <= 0:
		return hold(scaling.Bound, "The topology has as many tasks as this cluster allows one, or has the resources for.")
	}
	return nil
}

func (c Component) hasHotKey(load Load) bool {
	return load.Work > 0 && c.indivisible(load)*load.Work >= hot*c.busiestWith(c.Tasks, load)
}

// signOfSlowStore returns a sentence if a bolt is slow because of something that it calls, and otherwise "".
func signOfSlowStore(s Situation, now assessment, c Component) string {
	load := now.Loads[c.ID]
	switch {
	case waitsForStore(c, load):
		return fmt.Sprintf("%.0f rows wait for its store.", load.Undelivered)
	case c.Spout || !now.saturated[c.ID]:
		return ""
	case load.Stuck:
		return "A task is stuck in one call."
	case load.Rate == 0:
		return "It is busy, but finishes no tuples."
	case load.Failed >= failing*load.Rate:
		return fmt.Sprintf("It fails %.0f%% of its tuples.", 100*min(1, load.Failed/load.Rate))
	}
	cost, usual := load.Work/load.Rate, usualCost(s.History, c.ID)
	if usual > 0 && cost >= slowdown*usual && !now.Cores.areWorkedBy(load) {
		return fmt.Sprintf("A tuple takes %.3g ms, and took %.3g ms while the bolt kept up, though it computes little.", 1000*cost, 1000*usual)
	}
	return ""
}

func waitsForStore(c Component, load Load) bool { return c.Sink && load.Undelivered > 0 }

// usualCost is the median seconds that a tuple took while a bolt kept up, or 0 if the history has no such time. So a
// slowdown that outlasts the history is taken for the way things are.
func usualCost(h History, id string) float64 {
	var costs []float64
	for _, s := range h.Samples {
		if load := s.Loads[id]; load.Rate > 0 && load.Work >= measurable && load.Busiest < saturated {
			costs = append(costs, load.Work/load.Rate)
		}
	}
	if len(costs) == 0 {
		return 0
	}
	slices.Sort(costs)
	return costs[len(costs)/2]
}

// computing is the share of the cores, or of a bolt's busy time, from which the processors matter to its speed. Below it
// the bolt mostly waits, and more tasks help even on a full machine.
const computing = 0.25

func (c Cores) areWorkedBy(load Load) bool {
	return c.All > 0 && c.Used > 0 && c.Used >= computing*min(c.All, load.Work)
}

// headroom is how many times its present load the machines could carry, if a topology computes.
func (c Cores) headroom() float64 { return (c.Used + c.Spare) / c.Used }
