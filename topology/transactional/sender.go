package transactional

import (
	"cmp"
	"context"
	"errors"

	"github.com/galestream/gale/topology"
)

// A sender is the part of an emitter or a stage that sends an attempt's tuples on.
type sender struct {
	*place
	task *topology.Task
	out  *topology.Collector
	// widths has the number of fields that the user has declared for each stream.
	widths map[string]int
}

func (s *sender) prepare(task *topology.Task, out *topology.Collector, streams []topology.Stream) {
	s.task, s.out, s.widths = task, out, map[string]int{}
	for _, stream := range streams {
		s.widths[cmp.Or(stream.ID, topology.DefaultStream)] = len(stream.Fields)
	}
}

func withProtocol(streams []topology.Stream) []topology.Stream {
	end := stream(endStream, "oldest", "count")
	end.Direct = true
	all := []topology.Stream{end}
	for _, s := range streams {
		s.Fields = stream(s.ID, s.Fields...).Fields
		all = append(all, s)
	}
	return all
}

// attemptOf reads the two fields that every tuple ends with.
func attemptOf(in *topology.Tuple) (txid, attempt int64) {
	fields := in.Len()
	return in.Int(fields - 2), in.Int(fields - 1)
}

var errBadEmit = errors.New("an emit was refused")

// call runs the user's code with its emits anchored to in, and reports its error.
func (s *sender) call(ctx context.Context, in *topology.Tuple, batch *Batch, code func() error) error {
	batch.sent.anchor = in
	err := code()
	if err != nil && ctx.Err() == nil {
		s.task.ReportError(err)
	} else if err == nil && in.Failed() {
		return errBadEmit // which has been reported
	}
	return err
}

// end tells each task downstream how many tuples it should have.
func (s *sender) end(anchor *topology.Tuple, batch *Batch, oldest int64) {
	ends, t := s.out.Stream(endStream), batch.sent
	for _, consumer := range s.consumers {
		for _, task := range s.task.TasksOf(consumer) {
			ends.To(task).Emit(anchor, oldest, t.counts[task], t.txid, t.attempt)
		}
	}
}
