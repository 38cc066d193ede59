// Command bench measures Gale beside Apache Storm and Flink, how Gale's cost grows with its work, what state costs, or
// whether Gale leaks. Run it from the repository's root, through make bench, bench-scale, bench-state or soak.
// docs/performance.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/galestream/gale/internal/testenv/cluster"
)

type options struct {
	Peers     []string `help:"Systems to measure beside Gale." enum:"storm,flink," default:"storm,flink"`
	Backends  []string `help:"Flink's back ends for the jobs with state. The table takes the faster." enum:"heap,rocksdb" default:"heap,rocksdb"`
	PeersOnly bool     `help:"Leave Gale out."`

	Scale bool          `help:"Vary the shape of one job on Gale, instead of comparing systems."`
	State bool          `help:"Measure checkpoints, recovery and large state on Gale, instead of comparing systems."`
	Sizes stateOptions  `embed:"" prefix:"state-"`
	DRPC  bool          `help:"Measure the latency of DRPC calls on an idle cluster, instead of comparing systems." name:"drpc"`
	Blobs bool          `help:"Measure how long a blob's update takes to reach the bolts, instead of comparing systems."`
	Query bool          `help:"Measure the latency of queries of state on an idle cluster, instead of comparing systems."`
	Soak  time.Duration `help:"Run two jobs on Gale for this long, and fail if anything leaks, instead of comparing systems."`

	SoakRate int `help:"Purchases a second in the soak. Its word count takes a line for every 20." default:"2000"`

	Only      string        `help:"Rows to run, with commas: ${rows}. With --scale, a text that the names hold. With --state: kill, rescale, replace, cost, cost-KEYS, large."`
	Runs      int           `help:"Runs of each job." default:"3"`
	WarmUp    time.Duration `help:"How long each system runs a job before it is measured: 45s, or with --scale 1s."`
	Measure   time.Duration `help:"How long it is then measured: 30s, or with --scale 3s."`
	Quick     bool          `help:"Run Gale alone, once and for a moment, to see that the jobs work and that their results are right."`
	LargeMB   int           `help:"The worker's memory in the row large, whose state is five times that." name:"large-mb" default:"768"`
	KafkaRate int64         `help:"The highest rate for which the row kafka has enough input." default:"1200000"`

	Results      string `help:"Add each run to this file as a line of JSON. The table and the checks include the runs that it already has." type:"path"`
	Table        bool   `help:"Run nothing, and print the table of --results."`
	Chart        string `help:"Write a chart of the table's ratios to this SVG file." type:"path"`
	LatencyChart string `help:"Write a chart of latency against rate, from the row curve, to this SVG file." type:"path"`
	Profiles     string `help:"Save the CPU profile of Gale's workers to ROW.pprof in this folder." type:"path"`
}

// A bench is one invocation's folder and results.
type bench struct {
	options
	workspace *cluster.Workspace
	inputs    map[string]string
	outcomes  []outcome
	results   results
	stateRows []stateRow
}

func main() {
	b := &bench{results: results{}}
	kong.Parse(&b.options, kong.Description("Measures Gale beside Apache Storm and Flink."), kong.Vars{"rows": rowNames()})
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run() (err error) {
	if err := b.completeOptions(); err != nil {
		return err
	}
	if err := b.loadOutcomes(); err != nil {
		return err
	}
	if b.Table {
		return b.report()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.workspace, err = cluster.NewWorkspace(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.workspace.Close()) }()
	if b.inputs, err = writeInputs(b.workspace.Dir); err != nil {
		return err
	}
	if b.Soak > 0 {
		return b.soak(ctx)
	}
	if b.Query {
		return b.query(ctx)
	}
	if b.DRPC {
		return b.drpc(ctx)
	}
	if b.Blobs {
		return b.blobs(ctx)
	}
	if b.State {
		return b.state(ctx)
	}
	if b.Scale {
		return b.scale(ctx)
	}
	return b.compare(ctx)
}

func (b *bench) completeOptions() error {
	warmUp, measure := 45*time.Second, 30*time.Second
	switch {
	case b.Quick:
		warmUp, measure = 0, 200*time.Millisecond
		b.Runs, b.Peers = 1, nil
	case b.Scale:
		warmUp, measure = time.Second, 3*time.Second
	}
	b.WarmUp, b.Measure = cmp.Or(b.WarmUp, warmUp), cmp.Or(b.Measure, measure)
	if b.WarmUp < 0 || b.Measure < 0 || b.Runs < 1 || b.LargeMB < 1 || b.KafkaRate < 1 {
		return errors.New("--warm-up, --measure, --runs, --large-mb and --kafka-rate must be above 0")
	}
	if b.Table && b.Results == "" {
		return errors.New("--table needs --results FILE")
	}
	if b.Profiles == "" {
		return nil
	}
	return os.MkdirAll(b.Profiles, 0o750)
}

// measure runs a job once, checks its results against all others of that job, and records it.
func (b *bench) measure(ctx context.Context, name string, s system, j job, run int) error {
	log.Printf("%s, run %d, %s", name, run, j.name)
	t := trial{
		timing: timing{warmUp: b.WarmUp, settle: min(b.WarmUp, time.Second), measure: b.Measure},
		bench:  b, system: s, job: j, run: run, tracks: name == gale || name == storm, mayFail: name == storm,
		outcome: b.newOutcome(name, j),
	}
	err := t.perform(ctx)
	if err == nil {
		err = t.noteDaemons()
	}
	if err == nil {
		err = b.record(t.outcome)
	}
	if err != nil {
		return fmt.Errorf("%s, %s: %w", name, j.name, err)
	}
	return nil
}
