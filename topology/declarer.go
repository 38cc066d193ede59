package topology

import (
	"fmt"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// A SpoutDeclarer shapes a spout. Each method returns its receiver.
type SpoutDeclarer struct{ c *component }

// Parallelism sets the number of executors, which are what nimbus spreads over the workers. It is 1 unless set.
func (d *SpoutDeclarer) Parallelism(n int) *SpoutDeclarer {
	d.c.Parallelism = n
	return d
}

// Tasks sets the number of instances, each with its own goroutine. It equals the parallelism unless set.
func (d *SpoutDeclarer) Tasks(n int) *SpoutDeclarer { return d.Set(config.Tasks.Name, n) }

// MaxPending stops calls of NextTuple while a task has n trees pending: topology.max.spout.pending.
// Flow control does not need it; it is for bolts that hold tuples, and for sources with a limit of their own.
func (d *SpoutDeclarer) MaxPending(n int) *SpoutDeclarer {
	return d.Set(config.MaxSpoutPending.Name, n)
}

// Set overrides a key of the topology's configuration for this spout.
func (d *SpoutDeclarer) Set(key string, value any) *SpoutDeclarer {
	d.c.Config[key] = value
	return d
}

// A BoltDeclarer shapes a bolt and subscribes it to streams. Each method returns its receiver.
type BoltDeclarer struct{ c *component }

// Parallelism sets the number of executors, which are what nimbus spreads over the workers. It is 1 unless set.
func (d *BoltDeclarer) Parallelism(n int) *BoltDeclarer {
	d.c.Parallelism = n
	return d
}

// Tasks sets the number of instances, each with its own goroutine. It equals the parallelism unless set.
func (d *BoltDeclarer) Tasks(n int) *BoltDeclarer { return d.Set(config.Tasks.Name, n) }

// TickEvery sends each task a tick tuple at that interval: topology.tick.tuple.freq.secs. See [Tuple.IsTick].
func (d *BoltDeclarer) TickEvery(interval time.Duration) *BoltDeclarer {
	return d.Set(config.TickInterval.Name, d.c.builder.seconds("TickEvery", interval))
}

// Set overrides a key of the topology's configuration for this bolt.
func (d *BoltDeclarer) Set(key string, value any) *BoltDeclarer {
	d.c.Config[key] = value
	return d
}

// Emits declares streams beside those in the bolt's Outputs, for a bolt made by [Func].
func (d *BoltDeclarer) Emits(streams ...Stream) *BoltDeclarer {
	d.c.declare(streams)
	return d
}

// FailuresTo declares a stream for the tuples that the bolt keeps failing, in a checkpointed topology. Such a tuple is
// called poison. Without this stream it is tried for ever, and holds the topology up.
//
// The stream's fields are "error", the "source" and "stream" that the tuple came from, and its "values" as a list.
func (d *BoltDeclarer) FailuresTo(stream string) *BoltDeclarer {
	d.c.FailuresTo = stream
	return d.Emits(Stream{ID: stream, Fields: graph.FailureFields})
}

const maxConcurrency = 10_000

// Concurrency lets each task of a basic bolt run up to n calls of Execute at once, at most 10,000, for slow I/O.
// The bolt must then be safe for concurrent use, and its output is in no particular order.
func (d *BoltDeclarer) Concurrency(n int) *BoltDeclarer {
	plan := d.c.builder.plan
	if _, basic := plan.Factories[d.c.ID].(func() BasicBolt); !basic {
		d.c.problem("has a concurrency, which only a basic bolt can; a plain bolt starts its own goroutines")
	} else if n < 1 || n > maxConcurrency {
		d.c.problem(fmt.Sprintf("has a concurrency of %d, which must be from 1 to %d", n, maxConcurrency))
	}
	plan.Concurrency[d.c.ID] = n
	return d
}
