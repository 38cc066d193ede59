package transactional

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/topology"
)

// A Spout is a source of batches. A plan, of type P, says which tuples are in one. It is stored in ZooKeeper as JSON
// before any is emitted, so it should be small, such as a range of offsets. If P is a [fmt.Stringer], that names the
// batch in errors. A plan that JSON would change is refused, as by [topology.ExactJSON].
//
// The coordinator has an instance, on which it calls Plan, and each emitter has one, on which it calls Emit.
// A spout may also be a [topology.Checker], whose node is that of the emitters, and a [LagKeeper].
type Spout[P any] interface {
	// Outputs, Open and Close are as in a [topology.Spout].
	Outputs() []topology.Stream
	Open(ctx context.Context, task *topology.Task) error
	// Plan returns the plan that follows previous, which is zero before the first. If it is not ready, or fails, it
	// is asked again after a pause.
	Plan(ctx context.Context, txid int64, previous P) (plan P, ready bool, err error)
	// Emit emits this task's share of a batch. Every attempt at a plan must emit the same tuples.
	Emit(ctx context.Context, plan P, batch *Batch) error
	Close(ctx context.Context) error
}

// A PartitionedSpout is a [Spout] with a plan for each partition. The partitions are dealt to the emitters, in order
// of name, and can change from one batch to the next.
type PartitionedSpout[P any] interface {
	Outputs() []topology.Stream
	Open(ctx context.Context, task *topology.Task) error
	// Plan is given the plans that it returned last. A partition that it leaves out is forgotten.
	Plan(ctx context.Context, txid int64, previous map[string]P) (plans map[string]P, ready bool, err error)
	// Emit emits one partition's part of a batch, the same in every attempt.
	Emit(ctx context.Context, partition string, plan P, batch *Batch) error
	Close(ctx context.Context) error
}

// A LagKeeper is a spout that keeps a metric of how far the commits are behind its source. For a [PartitionedSpout], P
// is the map of plans.
type LagKeeper[P any] interface {
	// KeepLag is called on the coordinator's instance about once a second, even while no batch can be planned. Commits
	// wait for it. Plan is that of the oldest open batch; or if none is open, that of the last, which is zero before the first.
	KeepLag(ctx context.Context, plan P, isOpen bool)
}

// A Source is a spout for [Builder.Spout].
type Source struct {
	newSpout func() encodedSpout
}

// From makes a source of a [Spout].
func From[P any](newSpout func() Spout[P]) Source {
	return Source{newSpout: func() encodedSpout { return encoding[P]{newSpout()} }}
}

// FromPartitioned makes a source of a [PartitionedSpout].
func FromPartitioned[P any](newSpout func() PartitionedSpout[P]) Source {
	return From(func() Spout[map[string]P] { return dealing[P]{newSpout()} })
}

// An encodedSpout takes and gives plans as they are stored.
type encodedSpout interface {
	Spout[json.RawMessage]
	LagKeeper[json.RawMessage]
	topology.Checker
	describe(plan json.RawMessage) string
}

type encoding[P any] struct{ Spout[P] }

func (e encoding[P]) Plan(ctx context.Context, txid int64, stored json.RawMessage) (json.RawMessage, bool, error) {
	previous, err := decode[P](stored)
	if err != nil {
		return nil, false, err
	}
	plan, ready, err := e.Spout.Plan(ctx, txid, previous)
	if err != nil || !ready {
		return nil, false, err
	}
	encoded, err := topology.ExactJSON(plan)
	if err != nil {
		return nil, false, fmt.Errorf("the plan of txid %d cannot be stored as JSON: %w", txid, err)
	}
	return encoded, true, nil
}

func (e encoding[P]) Check(self topology.Node, graph map[string]topology.Node) []string {
	return check(e.Spout, self, graph)
}

// check calls the spout's own Check, if it has one.
func check(spout any, self topology.Node, graph map[string]topology.Node) []string {
	if checker, ok := spout.(topology.Checker); ok {
		return checker.Check(self, graph)
	}
	return nil
}

func (e encoding[P]) Emit(ctx context.Context, stored json.RawMessage, batch *Batch) error {
	plan, err := decode[P](stored)
	if err != nil {
		return err
	}
	return e.Spout.Emit(ctx, plan, batch)
}

func (e encoding[P]) KeepLag(ctx context.Context, stored json.RawMessage, isOpen bool) {
	plan, err := decode[P](stored)
	if keeper, ok := e.Spout.(LagKeeper[P]); ok && err == nil {
		keeper.KeepLag(ctx, plan, isOpen)
	}
}

func (e encoding[P]) describe(stored json.RawMessage) string {
	plan, err := decode[P](stored)
	if err != nil {
		return string(stored)
	}
	if partitioned, ok := e.Spout.(interface{ describe(plan P) string }); ok {
		return partitioned.describe(plan)
	}
	return inWords(plan)
}

func decode[P any](stored json.RawMessage) (plan P, err error) {
	if stored == nil {
		return plan, nil
	}
	if err := json.Unmarshal(stored, &plan); err != nil {
		return plan, fmt.Errorf("a stored plan is no %T; if the spout has changed, start over with `storm transactions reset`: %w", plan, err)
	}
	return plan, nil
}

type dealing[P any] struct{ PartitionedSpout[P] }

func (d dealing[P]) Emit(ctx context.Context, plans map[string]P, batch *Batch) error {
	task, partitions := topology.TaskFrom(ctx), slices.Sorted(maps.Keys(plans))
	emitters := len(task.TasksOf(task.Component()))
	for i := task.Index(); i < len(partitions); i += emitters {
		if err := d.PartitionedSpout.Emit(ctx, partitions[i], plans[partitions[i]], batch); err != nil {
			return err
		}
	}
	return nil
}

func (d dealing[P]) Check(self topology.Node, graph map[string]topology.Node) []string {
	return check(d.PartitionedSpout, self, graph)
}

func (d dealing[P]) KeepLag(ctx context.Context, plans map[string]P, isOpen bool) {
	if keeper, ok := d.PartitionedSpout.(LagKeeper[map[string]P]); ok {
		keeper.KeepLag(ctx, plans, isOpen)
	}
}

// describe leaves out the partitions whose plans describe themselves as "".
func (dealing[P]) describe(plans map[string]P) string {
	var parts []string
	for _, partition := range slices.Sorted(maps.Keys(plans)) {
		if text := inWords(plans[partition]); text != "" {
			parts = append(parts, partition+": "+text)
		}
	}
	return strings.Join(parts, "; ")
}

func inWords(plan any) string {
	if stringer, ok := plan.(fmt.Stringer); ok {
		return stringer.String()
	}
	encoded, _ := json.Marshal(plan) // it has been stored as JSON
	return string(encoded)
}
