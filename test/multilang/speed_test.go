//go:build linux && clients

package multilang

import (
	"context"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

type lines struct {
	topology.BaseSpout
	out *topology.SpoutCollector
}

func (*lines) Outputs() []topology.Stream { return topology.Fields("line") }

func (s *lines) Open(_ context.Context, _ *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	return nil
}

func (s *lines) NextTuple(context.Context) error {
	s.out.EmitTracked(0, "the wind rose in the night and the rain came")
	return nil
}

func processorTime(b *testing.B, who int) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(who, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkChild sends acked tuples through one child that does nothing else, and shows who spends the time.
// Gale's share includes the Go components around the child. Give -benchtime 200000x, so that Python's start is lost in it.
func BenchmarkChild(b *testing.B) {
	script, err := filepath.Abs("testdata/speed/children.py")
	check(b, err)
	path := pystorm(b) + ":" + filepath.Join(stormsLibraries(b), "resources")
	for _, name := range []string{"pystorm-bolt", "pystorm-spout", "storm.py-bolt"} {
		command := shell.Command{Args: []string{"python3", script, name}, Outputs: topology.Fields("line"), Env: map[string]string{"PYTHONPATH": path}}
		b.Run(name, func(b *testing.B) {
			arrived, started, finished := 0, make(chan struct{}), make(chan struct{})
			count := topology.Func(func(context.Context, *topology.Tuple, *topology.BasicCollector) error {
				if arrived++; arrived == 1 {
					close(started)
				} else if arrived == b.N+1 {
					close(finished)
				}
				return nil
			})
			definition := topology.Define("speed", func(t *topology.Builder, _ struct{}) error {
				if strings.HasSuffix(name, "spout") {
					t.Spout("child", shell.Spout(command))
				} else {
					t.Spout("lines", func() topology.Spout { return new(lines) })
					t.Bolt("child", shell.Bolt(command)).ShuffleGrouping("lines")
				}
				t.BasicBolt("count", count).ShuffleGrouping("child")
				return nil
			})
			local, python := gale.NewLocalCluster(), processorTime(b, syscall.RUSAGE_CHILDREN)
			check(b, local.Submit(b.Context(), "speed", definition.With(struct{}{}), topology.Config{"pystorm.log.level": "error"}))
			<-started
			own := processorTime(b, syscall.RUSAGE_SELF)
			b.ResetTimer()
			<-finished
			b.StopTimer()
			own = processorTime(b, syscall.RUSAGE_SELF) - own
			check(b, local.Close())
			python = processorTime(b, syscall.RUSAGE_CHILDREN) - python
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tuples/s")
			b.ReportMetric(float64(own.Microseconds())/float64(b.N), "gale-µs/tuple")
			b.ReportMetric(float64(python.Microseconds())/float64(b.N), "python-µs/tuple")
		})
	}
}
