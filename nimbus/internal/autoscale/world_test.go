package autoscale

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/scaling"
	"github.com/galestream/gale/internal/stats"
)

// The ways in which a source can fall behind.
type sourceKind string

const (
	// A paced source sleeps between tuples, and never makes up for lost time.
	paced sourceKind = "paced"
	// A hidden source has a backlog that it does not report, and a reporting one has Kafka's lag.
	hidden    sourceKind = "hidden"
	reporting sourceKind = "reporting"
)

// A bolt is the truth about one, of which the policy sees only heartbeats.
type bolt struct {
	id, source string
	// cost is the seconds that a tuple takes, and yield the tuples that come of it.
	cost, yield float64
	// keys are the shares of the tuples by key. Without them it is shuffled.
	keys []float64
	// storeLimit is the most tuples in a second that all its tasks can get through, or 0.
	storeLimit float64
	// computes says that its time is a processor's.
	computes bool
	conf     config.Config
}

const (
	beat        = 3500 * time.Millisecond
	restart     = 5 * time.Second
	growAfter   = 10 * time.Second
	shrinkAfter = 2 * time.Minute
	coresEach   = 4
)

// A world runs a topology as a fluid with back-pressure, and has the real meter and policy size it.
type world struct {
	random *rand.Rand
	kind   sourceKind
	// offered is the source's rate. noise is how far that, and each cost, strays in a beat.
	offered, noise float64
	// spoutCost is the seconds that the spout's own work on a tuple takes.
	spoutCost float64
	// bolts come after their sources.
	bolts    []*bolt
	conf     config.Config
	machines int
	// othersCores is what other programs use on each machine.
	othersCores float64

	now        time.Time
	tasks      map[string]int
	workers    int
	generation int64
	backlog    float64
	flow       float64
	counts     map[int]*counts
	meter      Meter
	record     scaling.Record
	verdict    Verdict
	steps      []scaling.Step
}

// counts are one task's since its worker started.
type counts struct{ secs, tuples, busy, held, used, idle float64 }

func newWorld(seed uint64, kind sourceKind, offered float64, bolts ...*bolt) *world {
	w := &world{
		random: rand.New(rand.NewPCG(seed, 0)), kind: kind, offered: offered, bolts: bolts, conf: config.Config{}, spoutCost: 1e-7,
		machines: 1, workers: 1, now: time.Unix(1e9, 0), tasks: map[string]int{"source": 1}, counts: map[int]*counts{},
	}
	for _, b := range bolts {
		w.tasks[b.id] = 1
	}
	return w
}

func (w *world) graph() *graph.Topology {
	spout := graph.Component{ID: "source", Spout: true, Parallelism: w.tasks["source"]}
	if w.kind == reporting {
		spout.States = []graph.State{{Name: "offsets", Kind: graph.TableState}}
	}
	t := &graph.Topology{Components: []graph.Component{spout}}
	for _, b := range w.bolts {
		in := graph.Input{Source: b.source, Stream: graph.DefaultStream, Grouping: graph.Shuffle}
		if b.keys != nil {
			in.Grouping = graph.Fields
		}
		t.Components = append(t.Components, graph.Component{ID: b.id, Parallelism: w.tasks[b.id], Inputs: []graph.Input{in}, Config: b.conf})
	}
	return t
}

// shares divides a bolt's tuples among its tasks.
func (w *world) shares(b *bolt) []float64 {
	tasks := w.tasks[b.id]
	if b.keys == nil {
		return slices.Repeat([]float64{1 / float64(tasks)}, tasks)
	}
	shares, hashes := make([]float64, tasks), rand.New(rand.NewPCG(1, 2))
	for _, share := range b.keys {
		shares[int(hashes.Float64()*float64(tasks))] += share
	}
	return shares
}

func (w *world) stray() float64 { return 1 + w.noise*(2*w.random.Float64()-1) }

// run lets time pass, and returns the steps that were taken in it.
func (w *world) run(length time.Duration) []scaling.Step {
	before := len(w.steps)
	for end := w.now.Add(length); w.now.Before(end); {
		t := w.graph()
		w.now = w.now.Add(beat)
		w.meter.Observe(t, w.generation, w.advance(t), w.now, HistoryLength(growAfter, shrinkAfter))
		w.verdict = Decide(Situation{
			Now: w.now, GrowAfter: growAfter, ShrinkAfter: shrinkAfter, Components: Components(t, w.conf), SpareTasks: 1000,
			Workers: Workers{
				Count: w.workers, Min: config.AutoscaleMinWorkers.Get(w.conf), Max: config.AutoscaleMaxWorkers.Get(w.conf),
				TasksEach: config.AutoscaleTasksPerWorker.Get(w.conf), FreeSlots: w.machines - w.workers, FreeMachines: w.machines - w.workers,
			},
			History: w.meter.History, Record: w.record,
		})
		w.record = w.verdict.Record
		if w.verdict.Step != nil {
			w.take(*w.verdict.Step)
		}
	}
	return w.steps[before:]
}

func (w *world) take(step scaling.Step) {
	w.record, w.steps = Taken(w.verdict, w.now), append(w.steps, step)
	for _, c := range step.Changes {
		w.tasks[c.Component] = c.To
	}
	w.workers, w.generation, w.counts = step.ToWorkers, w.generation+1, map[int]*counts{}
	w.now = w.now.Add(restart)
	if w.kind != paced {
		w.backlog += w.offered * restart.Seconds()
	}
}

// advance runs one beat, and returns the heartbeats at its end.
func (w *world) advance(t *graph.Topology) map[int]Reading {
	// Everything here is for one tuple of the source.
	inputs, outputs, costs, limits := map[string]float64{}, map[string]float64{"source": 1}, map[string]float64{}, map[string]float64{}
	var computing float64
	for _, b := range w.bolts {
		inputs[b.id], outputs[b.id], costs[b.id] = outputs[b.source], outputs[b.source]*b.yield, b.cost*w.stray()
		if b.computes {
			computing += inputs[b.id] * costs[b.id]
		}
	}
	cores := float64(w.workers) * (coresEach - w.othersCores)
	spoutsLimit := float64(w.tasks["source"]) / w.spoutCost
	capacity := spoutsLimit
	for _, b := range w.bolts {
		limit := 1 / (inputs[b.id] * costs[b.id] * slices.Max(w.shares(b)))
		if b.storeLimit > 0 {
			limit = min(limit, b.storeLimit/inputs[b.id])
		}
		if b.computes {
			limit = min(limit, cores/computing)
		}
		limits[b.id], capacity = limit, min(capacity, limit)
	}
	secs, offered := beat.Seconds(), w.offered*w.stray()
	wanted := offered + w.backlog/secs
	w.flow = min(wanted, capacity)
	held := 1 - w.flow/max(wanted, 1e-9)
	if w.kind != paced {
		w.backlog, held = (wanted-w.flow)*secs, 0
		if wanted > capacity {
			held = 1 - w.flow/spoutsLimit
		}
	}

	ids, readings := t.Tasks(nil), map[int]Reading{}
	for id := range ids["source"].All() {
		c, share := w.count(id, secs), 1/float64(w.tasks["source"])
		c.tuples, c.held, c.busy = c.tuples+w.flow*share*secs, c.held+held*secs, c.busy+w.flow/spoutsLimit*secs
		figures := c.figures()
		figures.Outputs = []stats.Output{{Stream: graph.DefaultStream, Emitted: int64(c.tuples)}}
		if w.kind == reporting {
			figures.Metrics = map[string]float64{stats.KafkaLag: w.backlog * share}
		}
		readings[id] = Reading{Component: "source", Stats: figures}
	}
	for _, b := range w.bolts {
		shares := w.shares(b)
		for i, share := range shares {
			id, rate := ids[b.id].First+i, w.flow*inputs[b.id]*share
			busy := rate * costs[b.id]
			if w.flow == limits[b.id] { // waiting for a store or a processor looks like work
				busy = share / slices.Max(shares)
			}
			c := w.count(id, secs)
			c.tuples, c.busy = c.tuples+rate*secs, c.busy+busy*secs
			figures := c.figures()
			figures.Inputs = []stats.Input{{Source: b.source, Stream: graph.DefaultStream, Executed: int64(c.tuples)}}
			readings[id] = Reading{Component: b.id, Stats: figures}
		}
	}
	for id := 1; id <= min(w.workers, len(readings)); id++ {
		c, r, used := w.counts[id], readings[id], w.flow*computing/float64(w.workers)
		c.used, c.idle = c.used+(used+0.01)*secs, c.idle+max(0, coresEach-w.othersCores-used)*secs
		r.Host, r.Stats.Processors = fmt.Sprint(id), &stats.Processors{Cores: coresEach, UsedMillis: millis(c.used), IdleMillis: millis(c.idle)}
		readings[id] = r
	}
	return readings
}

func (w *world) count(task int, secs float64) *counts {
	if w.counts[task] == nil {
		w.counts[task] = &counts{}
	}
	w.counts[task].secs += secs
	return w.counts[task]
}

func (c *counts) figures() stats.Task {
	return stats.Task{Started: true, Millis: millis(c.secs), Load: stats.Load{BusyMillis: millis(c.busy), BlockedMillis: millis(c.held)}}
}

func millis(secs float64) int64 { return int64(math.Round(1000 * secs)) }

// busyShares returns how busy each bolt's busiest task would be at the offered rate, without noise.
func (w *world) busyShares() map[string]float64 {
	outputs, busy := map[string]float64{"source": w.offered}, map[string]float64{}
	for _, b := range w.bolts {
		outputs[b.id] = outputs[b.source] * b.yield
		busy[b.id] = outputs[b.source] * b.cost * slices.Max(w.shares(b))
	}
	return busy
}

func (w *world) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\ntasks %v, %d workers, flow %.0f of %.0f, holds %v", w.tasks, w.workers, w.flow, w.offered, w.verdict.Holds)
	for _, step := range w.steps {
		fmt.Fprintf(&text, "\n%s %s: %s", step.Kind, step.Summary(), step.Reason)
	}
	return text.String()
}

// evenKeys returns the shares of a thousand keys, the first of which has a share of its own besides.
func evenKeys(hottest float64) []float64 {
	keys := slices.Repeat([]float64{(1 - hottest) / 1000}, 1000)
	keys[0] += hottest
	return keys
}
