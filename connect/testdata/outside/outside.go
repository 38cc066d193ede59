// Package outside is a connector as somebody else would write it, in a module of their own.
package outside

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// A Lines spout emits each line until it is acked or fails permanently, and keeps its position in a journal.
type Lines struct {
	topology.BaseSpout
	Journal string
	Text    []string

	task     *topology.Task
	out      *topology.SpoutCollector
	journal  *topology.Journal
	next     int
	inFlight bool
}

func (*Lines) Outputs() []topology.Stream { return topology.Fields("line") }

func (s *Lines) Check(self topology.Node, _ map[string]topology.Node) (problems []string) {
	if self.Tasks != 1 {
		problems = append(problems, "must have one task")
	}
	return problems
}

func (s *Lines) Open(ctx context.Context, task *topology.Task, out *topology.SpoutCollector) error {
	journal, document, err := task.ClaimJournal(ctx, s.Journal)
	if err != nil {
		return err
	}
	s.task, s.out, s.journal = task, out, journal
	if document == nil {
		return nil
	}
	return json.Unmarshal(document, &s.next)
}

func (s *Lines) NextTuple(context.Context) error {
	if !s.inFlight && s.next < len(s.Text) {
		s.inFlight = true
		s.out.EmitTracked(s.next, s.Text[s.next])
	}
	return nil
}

func (s *Lines) Ack(ctx context.Context, _ any) {
	s.inFlight = false
	s.next++
	document, err := topology.ExactJSON(s.next)
	if err == nil {
		err = s.journal.Write(ctx, document)
	}
	if err != nil {
		s.task.ReportError(err)
	}
}

func (s *Lines) Fail(ctx context.Context, id any, cause error) {
	s.inFlight = false
	if failed, ok := cause.(*topology.ComponentError); ok && failed.Permanent {
		s.task.SetWarning("dropped", fmt.Sprintf("line %d was dropped: %s", id, failed.Message))
		s.Ack(ctx, id)
	}
}

// A Distinct bolt emits the number in each line that it has not had before.
type Distinct struct {
	topology.BaseBolt
	out  *topology.Collector
	seen map[string]bool
}

func (*Distinct) Outputs() []topology.Stream { return topology.Fields("n") }

func (*Distinct) Check(self topology.Node, graph map[string]topology.Node) (problems []string) {
	for _, in := range self.Inputs {
		stream, isDeclared := graph[in.Source].Outputs[in.Stream]
		if isDeclared && !slices.Contains(stream.Fields, "line") {
			problems = append(problems, fmt.Sprintf(`reads the field "line", which %q lacks`, in.Source))
		}
	}
	return problems
}

func (b *Distinct) Prepare(_ context.Context, _ *topology.Task, out *topology.Collector) error {
	b.out, b.seen = out, map[string]bool{}
	return nil
}

func (b *Distinct) Execute(_ context.Context, in *topology.Tuple) {
	line := in.Index("line")
	n, err := strconv.Atoi(in.String(line))
	if err != nil {
		b.out.Fail(in, topology.Permanent(err))
		return
	}
	key := string(in.AppendKey(nil, line))
	if !b.seen[key] {
		b.seen[key] = true
		b.out.Emit(in, n)
	}
	b.out.Ack(in)
}

// A Total is a store, for one committer's task, that takes each batch once and notices if it has lost one.
type Total struct {
	Sum, TxID int64
	Stamp     string
}

// Add needs the context of a committer's Finish.
func (t *Total) Add(ctx context.Context, amount int64) error {
	batch := transactional.Committing(ctx)
	confirmed, err := batch.Confirmed(ctx, "total", "")
	if err != nil {
		return err
	}
	if t.TxID < confirmed {
		return fmt.Errorf("the total has lost txid %d of %s", confirmed, batch.Record())
	}
	seen, err := batch.Seen(t.Stamp)
	if err != nil {
		return err
	}
	if !seen {
		*t = Total{Sum: t.Sum + amount, TxID: batch.TxID(), Stamp: batch.Stamp()}
	}
	return batch.Confirm(ctx, "total", "")
}
