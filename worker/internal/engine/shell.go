package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/worker/internal/multilang"
)

// A shellParent is what the adapters of shell spouts and shell bolts share: a child, and the ways to obey it.
type shellParent struct {
	*instance
	child      *multilang.Child
	goroutines sync.WaitGroup

	// message has just been received, by the one goroutine that reads. receivers are the tasks that its emit went to.
	message   multilang.Message
	receivers []int
	// childError is the last that the child has reported since it settled a tuple, if it serves calls.
	childError atomic.Pointer[string]
}

func (s *shellParent) startChild(ctx context.Context) (err error) {
	conf, code := s.component.Config, s.component.Declared.Code
	arguments, replaced := config.ShellArguments.Lookup(conf)
	if !replaced {
		arguments = []string{code.Script}
	}
	command := multilang.Command{
		Args: append([]string{code.Command}, arguments...), Env: s.environment(),
		Timeout: s.silenceTimeout(), Log: s.log, Report: s.reportForChild,
	}
	if command.Dir, err = filepath.Abs(s.folder()); err != nil {
		return err
	}
	setup := multilang.Setup{Task: s.id, Graph: s.engine.setup.Graph, Layout: s.layout, Node: s.engine.setup.Node}
	s.child, err = multilang.Start(ctx, command, setup)
	return err
}

// folder is where the child runs.
func (s *shellParent) folder() string {
	if !config.ShellInResources.Get(s.component.Config) {
		return "."
	}
	return ResourcesOf(s.engine.setup.Plan)
}

// ResourcesOf returns the folder of a plan's resources. A program in local mode may have been told of none. They are then
// those beside its executable, where storm local puts them, or in the working folder, as under go test.
func ResourcesOf(plan *program.Plan) string {
	executable, _ := os.Executable() // without one, it is the working folder twice
	return cmp.Or(plan.Resources, bundle.Source{Dir: filepath.Dir(executable)}.Resources(), bundle.Source{Dir: "."}.Resources(), ".")
}

// silenceTimeout falls back on the node's timeout for workers, as Storm's does.
func (s *shellParent) silenceTimeout() time.Duration {
	if timeout, set := config.SubprocessTimeout.Lookup(s.component.Config); set {
		return timeout
	}
	return max(config.SubprocessTimeout.Get(nil), config.WorkerTimeout.Get(s.engine.setup.Node))
}

// environment is this process's, then the topology's, which local mode has yet to apply, and then the component's.
func (s *shellParent) environment() []string {
	env, path := config.WithoutVariables(os.Environ()), os.Getenv("PATH")
	for name, value := range config.Environment.Get(s.engine.setup.Config) {
		env = append(env, name+"="+value)
		if name == "PATH" {
			path = value
		}
	}
	for name, value := range config.Environment.Get(s.component.Declared.Config) {
		if name == "PATH" {
			value = path + string(os.PathListSeparator) + value
		}
		env = append(env, name+"="+value)
	}
	return env
}

// messageCollector returns the collector for the emit that has just been received.
func (s *shellParent) messageCollector() flow.Collector {
	out := s.out.OnStream(cmp.Or(s.message.Stream, graph.DefaultStream))
	if s.message.Task != 0 {
		out = out.ToTask(s.message.Task)
	}
	return out
}

// emit obeys the emit that has just been received. The id is a spout's, or nil.
func (s *shellParent) emit(anchors []*flow.Tuple, id any) error {
	out, values := s.messageCollector(), s.message.Values
	switch {
	case s.message.NeedTaskIDs && id != nil:
		s.receivers = out.EmitListed(s.receivers[:0], nil, &id, values)
	case s.message.NeedTaskIDs:
		s.receivers = out.EmitListed(s.receivers[:0], anchors, nil, values)
	case id != nil:
		out.EmitTracked(id, values)
	default:
		out.Emit(anchors, values)
	}
	return s.answerEmit(s.receivers)
}

// answerEmit tells the child which tasks its emit went to, if it has asked.
func (s *shellParent) answerEmit(tasks []int) error {
	if !s.message.NeedTaskIDs {
		return nil
	}
	return s.child.Answer(tasks)
}

// updateMetric obeys the metrics message that has just been received.
func (s *shellParent) updateMetric() {
	name := strings.Clone(s.message.Name)
	if name == "" {
		s.report(fmt.Errorf("the child %q sent a metric with no name", s.child.Args))
		return
	}
	switch params := s.message.Params.(type) {
	case nil:
		s.handle.Metric(name).Add(1)
	case int64:
		s.handle.Metric(name).Add(params)
	case float64:
		s.handle.Metric(name).Set(params)
	default:
		s.report(fmt.Errorf("metric %.200q is not kept: its params must be an integer to add, a float to set, or null to add 1", name))
	}
}

// endLoopWithChild ends the instance's loop when the child exits, or when readEnded is closed.
func (s *shellParent) endLoopWithChild(ctx context.Context, readEnded <-chan struct{}) {
	s.goroutines.Go(func() {
		select {
		case <-s.child.Exited():
		case <-readEnded:
		case <-ctx.Done():
		}
		s.endLoop()
	})
}

// lose stops a child that has died, hung or broken the protocol, and returns the error that restarts its task.
func (s *shellParent) lose(cause error) error {
	summary, stderr, _ := strings.Cut(s.child.Fail(cause).Error(), "\n\n")
	return &crashError{summary, stderr}
}

// close gives the child a third of the grace between SIGTERM and SIGKILL.
func (s *shellParent) close(context.Context) error { //nolint:unparam // it is the adapters' method
	s.child.Stop(s.engine.setup.Grace / 3)
	s.goroutines.Wait()
	return nil
}
