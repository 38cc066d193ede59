package program

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/flow"
)

// This file has what typed streams share with the builder, the engine and tests.

// A Chain is a basic bolt that runs a typed stream's operators. It may also be a topology.CheckpointBolt.
type Chain interface {
	// Attach is called before Prepare.
	Attach(out *flow.Collector)
	// KeepsNoTuples reports whether nothing can refer to a tuple, or to its values, once Execute has returned.
	KeepsNoTuples() bool
	// Advance is told every change of the task's watermark, idleness too. It may emit, and returns the watermark to send on.
	Advance(heard flow.Watermark) flow.Watermark
	// BeforeEnd is called once the task's senders have all ended, before that rings any timer.
	BeforeEnd() error
}

// IsProfiling is set while the process takes a CPU profile, so that operators label their calls only then.
var IsProfiling atomic.Bool

// A Compiler adds components to a topology's builder once the definition has returned.
type Compiler interface {
	Compile(plan *Plan) (problems []error)
}

// A CompilerSlot is embedded in a topology's builder, to hide its [Compiler] from users.
type CompilerSlot struct{ compiler Compiler }

func (s *CompilerSlot) slot() *Compiler { return &s.compiler }

// CompilerOf returns where a builder keeps its compiler, which is nil until the first stream.
func CompilerOf(builder interface{ slot() *Compiler }) *Compiler { return builder.slot() }

// Ports let a test take the place of typed sources and sinks, and leave the operators beside them as they are. They are by id.
type Ports struct {
	Sources map[string]SourcePort
	Sinks   map[string]SinkPort
}

// A SourcePort is a typed source of records of one type.
type SourcePort struct {
	Type reflect.Type
	// Replace returns a factory for the source's spout, which reads from the stand-in.
	Replace func(StandIn) any
}

// A StandIn gives a test's records to a typed source's spout. It keeps its position in state.
type StandIn interface {
	// Rewind is called by each new instance.
	Rewind(ctx context.Context)
	Next(ctx context.Context) (record any, ok bool)
	// Watermark is the least that the spout's own should be.
	Watermark(ctx context.Context) (watermark time.Time, idle bool)
}

// A SinkPort is a typed sink of rows of one type.
type SinkPort struct {
	Type reflect.Type
	// Replace returns a factory for the sink's bolt, which gives each batch to write.
	Replace func(write func(writer string, number int64, rows []any)) any
}
