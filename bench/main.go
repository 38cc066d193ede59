// Command bench measures Gale beside Apache Storm and Flink, how Gale's cost grows with its work, what state costs, or
// whether Gale leaks. Run it from the repository's root, through make bench, bench-scale, bench-state or soak.
// docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/galestream/gale/internal/testenv/cluster"
)

type options struct {
	Peers  []string      `help:"Systems to measure beside Gale." enum:"storm,flink," default:"storm,flink"`
	Scale  bool          `help:"Vary the shape of one job on Gale, instead of comparing systems."`
	State  bool          `help:"Measure checkpoints, recovery and large state on Gale, instead of comparing systems."`
	Sizes  stateOptions  `embed:"" prefix:"state-"`
	Soak   time.Duration `help:"Run one job on Gale for this long, and fail if anything leaks, instead of comparing systems."`
	Runs   int           `help:"Runs of each job." default:"3"`
	WarmUp time.Duration `help:"How long a JVM runs a job before it is measured." default:"45s"`
	Quick  bool          `help:"Measure Gale for a moment only, to see that everything works."`
	Only   string        `help:"Run only the jobs whose names hold this text. With --state, a list of: kill, rescale, replace, cost, cost-KEYS, large."`
	Chart  string        `help:"Write a chart of latency against rate to this SVG file." type:"path"`
}

// A bench is one invocation's folder and results.
type bench struct {
	options
	workspace *cluster.Workspace
	inputs    map[string]string
	results   results
	stateRows []stateRow
}

func main() {
	b := &bench{results: results{}}
	kong.Parse(&b.options, kong.Description("Measures Gale beside Apache Storm and Flink."))
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run() (err error) {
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
	if b.State {
		return b.state(ctx)
	}
	if b.Scale {
		return b.scale(ctx)
	}
	return b.compare(ctx)
}

func (b *bench) galeTiming() timing {
	if b.Quick {
		return timing{warmUp: 100 * time.Millisecond, settle: 0, measure: 400 * time.Millisecond}
	}
	return timing{warmUp: time.Second, settle: 300 * time.Millisecond, measure: 3 * time.Second}
}

// measure runs the jobs on s in turn, and all of them again for each further run. It then closes s.
func (b *bench) measure(ctx context.Context, name string, s system, t timing, jobs []job) (err error) {
	defer func() { err = errors.Join(err, s.close()) }()
	for run := 1; run <= b.Runs; run++ {
		for _, j := range jobs {
			if !strings.Contains(j.name, b.Only) {
				continue
			}
			var noted []string
			current := trial{timing: t, job: j, tracks: name != flink, mayFail: name == storm, note: func(metric string, figure float64) {
				b.results.add(key{name, j.name, metric}, figure)
				noted = append(noted, metric+" "+number(figure))
			}}
			if err := current.run(ctx, s, b.workspace.Dir); err != nil {
				return fmt.Errorf("%s, %s: %w", name, j.name, err)
			}
			log.Printf("%s, run %d, %s: %s", name, run, j.name, strings.Join(noted, ", "))
		}
		pids, err := s.daemons()
		if err != nil {
			return err
		}
		if _, megabytes, err := usage(pids); err != nil {
			return err
		} else if len(pids) > 0 {
			b.results.add(key{name, "", metricDaemons}, megabytes)
		}
	}
	return nil
}
