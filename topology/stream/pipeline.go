package stream

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/queries"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/topology"
)

// A pipeline is all the streams of one builder.
type pipeline struct {
	builder *topology.Builder
	// nodes are in order of their making.
	nodes []*node
	// catchers are the nodes of [Failures], under "", and of [Late], under their names.
	catchers map[string]*node
	// unnamed counts the operators of each kind that were given a name for want of an id.
	unnamed  map[string]int
	problems []error
	// plan is nil until the pipeline is compiled.
	plan *program.Plan
}

func pipelineOf(b *topology.Builder) *pipeline {
	slot := program.CompilerOf(b)
	if *slot == nil {
		*slot = &pipeline{builder: b, catchers: map[string]*node{}, unnamed: map[string]int{}}
	}
	return (*slot).(*pipeline)
}

// A node is an operator. It is either the head of a component, or fused into each component that feeds it.
type node struct {
	pipeline *pipeline
	name     string
	// place is the file and line of the call that made it.
	place             string
	inputs, consumers []*link
	// parallelism is 0 unless the user has set it.
	parallelism int
	// needs is what each of its tasks asks for.
	needs resource.Map
	timing

	// declare adds a head's component to the builder. It is nil for a fused node.
	declare func(c *component)
	// fuse returns a fused node's entry in a task: an [operator] of its input's type.
	fuse func(t *task) any
	// newHop returns a head that passes on records like this node's, and newLink a link from this node to such a head.
	newHop  func(name string) *node
	newLink func() *link

	role role
	// isOrdinary marks a source that has no position.
	isOrdinary bool
	// multiplies says that a fused node may make several records of one.
	multiplies bool
	// keepsOrder says that each sender's records must reach one task of this head, however many it has.
	keepsOrder bool
	// keyType describes a keyed head's key.
	keyType string
	// queryable is nil for an operator that query.Stream refuses. queries are the states that do answer.
	queryable func() queries.Queryable
	queries   []queries.Queryable
	// lateTo is the stream that takes this head's late records, or "".
	lateTo string
	// stamp is set for a Timed.
	stamp *stamp
}

// A role is what the compiler must know of a head.
type role int

const (
	// The zero role is that of a fused node, and of the heads of Failures and Late.
	_ role = iota
	// sourceRole and tuplesRole are those of the heads that records enter by.
	sourceRole
	tuplesRole
	keyedRole
	sinkRole
	// relayRole is that of a head whose output keeps the lanes of its input: see [laneLink].
	relayRole
	// hopRole is relayRole for a head that only carries records to the nodes fused into it.
	hopRole
)

// A timing says whether a stream's records have event times.
type timing struct {
	isTimed bool
	late    windowing.Late
}

// A link leads from one node to another.
type link struct {
	from, to *node
	// The rest is for a link to a head. It is a stream of tuples, named after the head and the link's side.
	side        string
	isBroadcast bool
	// open returns the sending end in a task: an [operator] of the type that from emits.
	open func(t *task, l *link) any
}

func (l *link) stream() string {
	if l.side == "" {
		return "to " + l.to.name
	}
	return "to " + l.to.name + " " + l.side
}

func (n *node) isHead() bool { return n.declare != nil }

func (p *pipeline) add(name, place string) *node {
	n := &node{pipeline: p, name: name, place: place}
	p.nodes = append(p.nodes, n)
	return n
}

// nameFor returns a name such as map-2.
func (p *pipeline) nameFor(kind string) string {
	p.unnamed[kind]++
	return fmt.Sprintf("%s-%d", kind, p.unnamed[kind])
}

// read makes n a consumer of another node.
func (n *node) read(from *node, l *link) {
	if from.pipeline != n.pipeline {
		n.problem("reads a stream of another builder")
		return
	}
	l.from, l.to = from, n
	n.inputs = append(n.inputs, l)
	from.consumers = append(from.consumers, l)
}

func (l *link) remove() {
	isThis := func(other *link) bool { return other == l }
	l.from.consumers = slices.DeleteFunc(l.from.consumers, isThis)
	l.to.inputs = slices.DeleteFunc(l.to.inputs, isThis)
}

// problem refuses the topology. The text follows the operator's name.
func (n *node) problem(format string, args ...any) {
	n.pipeline.problems = append(n.pipeline.problems, fmt.Errorf("%s: %q %s", n.place, n.name, fmt.Sprintf(format, args...)))
}

func (n *node) needFunction(isNil bool) {
	if isNil {
		n.problem("was given a nil function")
	}
}

func (n *node) setParallelism(tasks int) {
	if tasks < 1 {
		n.problem("has a parallelism of %d, which must be at least 1", tasks)
		return
	}
	n.parallelism = tasks
}

// callSite returns the file and line from which its caller was called.
func callSite() string {
	_, file, line, _ := runtime.Caller(2)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}
