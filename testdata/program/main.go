// Program is a topology's program for the tests of package gale and of the storm command.
// Its components note what happens to them as files in a folder. With "own" for its first argument, it has its own main.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
)

type parameters struct {
	Journal string          `help:"Folder for the notes." required:""`
	Offset  int             `help:"Any number." default:"7"`
	Key     topology.Secret `help:"Any secret."`
	Failing bool            `help:"Fail every tuple."`
}

func (p parameters) note(name, text string) error {
	path := filepath.Join(p.Journal, name)
	return errors.Join(os.WriteFile(path+".new", []byte(text), 0o644), os.Rename(path+".new", path))
}

var (
	journal = topology.Define("journal", build)
	other   = topology.Define("other", build)
)

func build(b *topology.Builder, p parameters) error {
	for _, key := range []string{"from.definition", "from.program", "from.option"} {
		b.Set(key, "definition")
	}
	b.Spout("source", func() topology.Spout { return &source{parameters: p} })
	b.BasicBolt("sink", func() topology.BasicBolt { return &sink{parameters: p} }).Parallelism(1).ShuffleGrouping("source")
	return nil
}

// A source emits one tuple.
type source struct {
	topology.BaseSpout
	parameters
	out     *topology.SpoutCollector
	emitted bool
}

func (*source) Outputs() []topology.Stream { return topology.Fields("n") }

func (s *source) Open(_ context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	s.out = out
	conf, err := json.Marshal(task.Config())
	return errors.Join(err, s.note("conf", string(conf)), s.note("offset", strconv.Itoa(s.Offset)), s.note("pid", strconv.Itoa(os.Getpid())))
}

func (s *source) NextTuple(context.Context) error {
	if !s.emitted {
		s.emitted = true
		s.out.EmitTracked(1, 1)
	}
	return nil
}

func (s *source) Ack(context.Context, any)    { _ = s.note("acked", "") }
func (s *source) Close(context.Context) error { return s.note("closed", "") }

type sink struct {
	topology.BaseBasicBolt
	parameters
}

func (s *sink) Execute(context.Context, *topology.Tuple, *topology.BasicCollector) error {
	if s.Failing {
		panic("<failing> on purpose")
	}
	return nil
}

func (s *sink) Cleanup(context.Context) error { return s.note("cleaned", "") }

func main() {
	if len(os.Args) == 4 && os.Args[1] == "own" {
		if err := ownMain(os.Args[2], parameters{Journal: os.Args[3]}); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(42)
		}
		return
	}
	gale.Main(journal, other)
}

func ownMain(scenario string, p parameters) error {
	ctx := context.Background()
	conf := topology.Config{"from.program": "program", "from.option": "program"}
	switch scenario {
	case "submit":
		gale.Init(journal)
	case "without-init":
	case "other-definition":
		gale.Init(other)
	case "same-name":
		gale.Init(journal, topology.Define("journal", build))
	case "ignoring-signals":
		if err := gale.NewLocalCluster().Submit(ctx, "own", journal.With(p), conf); err != nil {
			return err
		}
		time.Sleep(time.Hour)
	case "handling-signals":
		interrupted, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		cluster := gale.NewLocalCluster()
		err := cluster.Submit(ctx, "own", journal.With(p), conf)
		<-interrupted.Done()
		return errors.Join(err, cluster.Close(), p.note("finished", ""))
	}
	return gale.Submit(ctx, "own", journal.With(p), conf)
}
