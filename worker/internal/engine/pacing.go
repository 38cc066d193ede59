package engine

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
)

// This file holds a spout back for the sake of its peers, which are the spouts that feed the same state: while one of them
// is loading, or while its own watermark is far ahead of theirs. It decides by the standings that come with each commit.

// heldWarning names the task's warning that it is held back.
const heldWarning = "gale.held"

// A pacing is what a spout's task has.
type pacing struct {
	isHeld atomic.Bool
	// loadedIn is the run in which a LoadingSpout said that it was done, or 0.
	loadedIn atomic.Int64
	// endedIn is the run in which the spout ended, and unneededIn that in which a table's last reader did, or 0.
	endedIn, unneededIn atomic.Int64

	// The rest belongs to the goroutine that drives the runs.
	peers []*flow.Component
	// wasLoading and watermark are as of the latest checkpoint.
	wasLoading bool
	watermark  int64
	trail      trail
}

// A trail is where a spout's task stood at its latest checkpoints, the oldest first.
type trail []footprint

type footprint struct{ watermark, sentBytes int64 }

// leastLeadCheckpoints is how many checkpoints ahead any task may be. What it hears of its peers is a checkpoint old, so
// with less, fast tasks that are nearly level would keep stopping for one another.
const leastLeadCheckpoints = 4

// add notes where the task stands. Older footprints that are close together are thinned out, which bounds their number.
func (t trail) add(at footprint, limit int64) trail {
	if len(t) > 0 && t[len(t)-1].sentBytes == at.sentBytes {
		return t
	}
	const finest = 64
	if i := len(t) - leastLeadCheckpoints - 1; i > 0 && t[i].sentBytes-t[i-1].sentBytes < limit/finest {
		t[i-1].watermark = t[i].watermark
		t = slices.Delete(t, i, i+1)
	}
	return append(t, at)
}

// beyond drops the footprints that a watermark has reached.
func (t trail) beyond(watermark int64) trail {
	return slices.DeleteFunc(t, func(at footprint) bool { return at.watermark <= watermark })
}

// isLongerThan reports whether more than limit bytes have been sent along t.
func (t trail) isLongerThan(limit int64) bool {
	return len(t) > leastLeadCheckpoints && t[len(t)-1].sentBytes-t[0].sentBytes > limit
}

// peersOf returns the spouts, itself included, that feed a bolt with state which this one feeds too. A sink does not
// count, since its rows wait for no other spout.
func peersOf(layout *flow.Layout, spout *flow.Component) (peers []*flow.Component) {
	gathersNothing := func(id string, _ bool) bool {
		declared := layout.Component(id).Declared
		return len(graph.WithoutSinkStates(declared.States)) == 0
	}
	fed := layout.Paths.Downstream(spout.ID)
	maps.DeleteFunc(fed, gathersNothing)
	feeders := layout.Paths.Upstream(slices.Collect(maps.Keys(fed))...)
	for _, c := range layout.Components {
		if c.Spout && (feeders[c.ID] || c == spout) {
			peers = append(peers, c)
		}
	}
	return peers
}

func loads(c *flow.Component) bool { return config.Loads.Get(c.Config) }

// resetPacing is for a new run, in which every LoadingSpout starts as loading.
func (e *Engine) resetPacing() {
	peers := map[*flow.Component][]*flow.Component{}
	for _, t := range e.tasks {
		if !t.component.Spout {
			continue
		}
		p := &t.pacing
		if p.peers == nil { // they follow from the graph, so the first run finds them for all
			if peers[t.component] == nil {
				peers[t.component] = peersOf(e.layout, t.component)
			}
			p.peers = peers[t.component]
		}
		p.trail = nil
		p.isHeld.Store(!t.loads && slices.ContainsFunc(p.peers, loads))
		t.handle.SetWarning(heldWarning, "")
	}
}

func (t *task) isLoadingIn(run int) bool { return t.loads && t.pacing.loadedIn.Load() != int64(run) }

func (t *task) noteLoaded(run int) {
	t.pacing.loadedIn.Store(int64(run))
	t.wantCheckpoint()
}

// noteLoading comes before a barrier, so that a spout which has loaded by now has done so before that.
func (e *Engine) noteLoading() {
	for _, t := range e.tasks {
		if t.loads {
			t.pacing.wasLoading = t.isLoadingIn(t.flow.Run())
		}
	}
}

// Standings returns those of the local tasks, all of which must have passed the latest barrier.
func (e *Engine) Standings() manifest.Standings {
	all := manifest.Standings{}
	for _, t := range e.tasks {
		if sealed := t.sealed.Load(); sealed != nil {
			all.Add(t.component.ID, *sealed)
		}
		if t.component.Spout {
			all.Add(t.component.ID, t.spoutStanding())
		}
	}
	return all
}

func (t *task) spoutStanding() manifest.Standing {
	p := &t.pacing
	standing := manifest.Standing{IsLoading: p.wasLoading}
	if p.endedIn.Load() == int64(t.flow.Run()) {
		standing.EndedTasks = 1
	}
	watermark, sentBytes := t.flow.Output.Reached()
	if !t.component.Timed || watermark.Idle {
		p.trail = nil
		return standing
	}
	standing.HoldsTime, standing.Watermark, standing.Highest = true, watermark.Micros, watermark.Micros
	p.watermark = watermark.Micros
	p.trail = p.trail.add(footprint{watermark.Micros, sentBytes}, t.leadLimit())
	return standing
}

// leadingWatermark is the task's [program.Surroundings.LeadingWatermark].
func (t *task) leadingWatermark() flow.Watermark {
	r := t.engine.run.Load()
	if r == nil || r.committed.Load() == 0 {
		return flow.Watermark{} // no task need have got as far again as the restored standings say
	}
	return t.storedWatermark()
}

// storedWatermark is the task's [program.Surroundings.StoredWatermark].
func (t *task) storedWatermark() flow.Watermark {
	r := t.engine.run.Load()
	if r == nil {
		return flow.Watermark{}
	}
	return flow.Watermark{Micros: (*r.standings.Load())[t.component.ID].Highest}
}

func (t *task) leadLimit() int64 {
	return int64(config.SpoutLeadMB.Get(t.component.Config) * (1 << 20))
}

// HearStandings gives the engine those of all the topology's tasks. It comes before their checkpoint's [Engine.Committed].
func (e *Engine) HearStandings(all manifest.Standings) {
	r := e.run.Load()
	r.standings.Store(&all)
	sourcesHaveEnded := haveSourcesEnded(e.layout, all)
	for _, t := range e.tasks {
		if sourcesHaveEnded && fillsTable(t.component) {
			t.pacing.unneededIn.Store(int64(t.flow.Run()))
			nudge(t.statusChanged)
		}
		if !t.component.Spout || t.loads {
			continue
		}
		reason := t.whyHeld(all)
		t.handle.SetWarning(heldWarning, reason)
		t.pacing.isHeld.Store(reason != "")
		nudge(t.statusChanged)
		if reason != "" {
			r.Events.Changed() // only another commit can set it free
		}
	}
}

// fillsTable reports whether c is the source of a typed stream's table. Its tuples make no result by themselves.
func fillsTable(c *flow.Component) bool {
	return c.Spout && loads(c) && len(c.Declared.Operators()) > 0
}

// haveSourcesEnded reports whether there are spouts other than those of tables, and all their tasks have ended.
func haveSourcesEnded(layout *flow.Layout, all manifest.Standings) bool {
	hasSource := false
	for _, c := range layout.Components {
		if !c.Spout || fillsTable(c) {
			continue
		}
		if all[c.ID].EndedTasks < c.Tasks.Len() {
			return false
		}
		hasSource = true
	}
	return hasSource
}

// whyHeld returns "" if the spout's task may go on.
func (t *task) whyHeld(all manifest.Standings) string {
	p := &t.pacing
	slowest := t.component.ID
	for _, peer := range p.peers {
		standing := all[peer.ID]
		if standing.IsLoading {
			return fmt.Sprintf("waits for %s to finish loading", peer.ID)
		}
		if standing.HoldsTime && standing.Watermark < all[slowest].Watermark {
			slowest = peer.ID
		}
	}
	floor := all[slowest].Watermark
	p.trail = p.trail.beyond(floor)
	if p.watermark <= floor || !p.trail.isLongerThan(t.leadLimit()) {
		return ""
	}
	behind := "has no watermark yet"
	if floor > 0 {
		behind = "is at " + flow.Watermark{Micros: floor}.Time().Format(time.RFC3339)
	}
	return fmt.Sprintf("has read more than %s ahead, and waits for a task of %s that %s", config.SpoutLeadMB.Name, slowest, behind)
}
