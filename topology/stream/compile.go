package stream

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

// The streams that a component has beside those of its operators and links.
const (
	// poisonStream takes the tuples that the engine has found to be poison.
	poisonStream = "poison tuples"
	// droppedStream stands for an ordinary source's record of which nothing came, so that a checkpoint acks it.
	droppedStream = "dropped records"
)

// A component is a head, with the nodes that are fused into it.
type component struct {
	head  *node
	fused []*node
	// exits lead to other components.
	exits []*link
	// catchers are the heads that take its failures, under "", and its late records.
	catchers    map[string]*node
	parallelism int
	// hasLanes says that each of its records belongs to a key of an operator upstream.
	hasLanes bool
	// feeders are the other components' exits that lead here.
	feeders []feeder
}

type feeder struct {
	from *component
	link *link
}

// Compile adds the pipeline's components to its builder.
func (p *pipeline) Compile(plan *program.Plan) []error {
	p.plan = plan
	p.checkNames()
	p.checkCatchers()
	if len(p.problems) > 0 {
		return p.problems
	}
	p.insertHops()
	components := p.divide()
	p.checkStamps(components)
	if len(p.problems) > 0 {
		return p.problems
	}

	plan.Graph.Checkpoints = true
	plan.Ports = program.Ports{Sources: map[string]program.SourcePort{}, Sinks: map[string]program.SinkPort{}}
	for _, c := range components {
		c.head.declare(c)
		plan.Queries = append(plan.Queries, c.head.queries...)
	}
	return p.problems
}

func (p *pipeline) checkNames() {
	named := map[string]*node{}
	for _, n := range p.nodes {
		_, isComponent := p.plan.Factories[n.name]
		switch other := named[n.name]; {
		case n.name == "" || strings.ContainsAny(n.name, " \t\n") || strings.HasPrefix(n.name, "__"):
			n.problem("needs a name that has no spaces, and does not start with __")
		case other != nil:
			n.problem("has the name of the operator at %s: rename one", other.place)
		case isComponent:
			n.problem("has the name of a spout or a bolt: rename one")
		}
		named[n.name] = n
	}
}

func (p *pipeline) checkCatchers() {
	isFed := map[string]bool{"": true}
	for _, n := range p.nodes {
		isFed[n.lateTo] = true
		if n.lateTo != "" && p.catchers[n.lateTo] == nil {
			n.problem("sends late records to %q, which nothing reads: add stream.Late(b, %q), or use window.DropLate()", n.lateTo, n.lateTo)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.catchers)) {
		if !isFed[name] {
			p.catchers[name].problem("gets no records: no window, join or Distinct follows a Timed with window.LateTo(%q)", name)
		}
	}
}

// insertHops starts a new component wherever a node cannot be fused into the one before it.
func (p *pipeline) insertHops() {
	made := slices.Clone(p.nodes)
	for _, n := range made {
		if !n.isHead() && n.parallelism != 0 && !hasOnlyParallelism(n, n.parallelism) {
			p.hopBefore(n)
		}
	}
	for _, n := range made {
		if n.isOrdinary {
			p.limitToOneTuple(n)
		}
	}
}

// hasOnlyParallelism reports whether all the components that a fused node would run in have that many tasks.
func hasOnlyParallelism(n *node, tasks int) bool {
	if n.isHead() {
		return parallelismOf(n) == tasks
	}
	return !slices.ContainsFunc(n.inputs, func(l *link) bool { return !hasOnlyParallelism(l.from, tasks) })
}

// parallelismOf returns a node's own, or else the highest of its inputs'.
func parallelismOf(n *node) int {
	if n.parallelism != 0 {
		return n.parallelism
	}
	tasks := 1
	for _, l := range n.inputs {
		tasks = max(tasks, parallelismOf(l.from))
	}
	return tasks
}

// hopBefore makes a fused node the first of a component, which takes its name.
func (p *pipeline) hopBefore(n *node) {
	inputs := slices.Clone(n.inputs)
	hop := inputs[0].from.newHop(n.name)
	hop.place, hop.parallelism = n.place, n.parallelism
	for i, old := range inputs {
		old.remove()
		l := old.from.newLink()
		if i > 0 {
			l.side = fmt.Sprint(i + 1)
		}
		hop.read(old.from, l)
	}
	n.read(hop, new(link))
}

// limitToOneTuple fuses into an ordinary source only what makes at most one tuple of a record. Its barrier can come
// between any two emits, and would otherwise cover half of a record that is then sent again.
func (p *pipeline) limitToOneTuple(source *node) {
	last := source
	for len(last.consumers) == 1 {
		next := last.consumers[0].to
		if next.isHead() {
			return
		}
		if next.multiplies || len(next.inputs) > 1 {
			break
		}
		last = next
	}
	if len(last.consumers) == 0 {
		return
	}
	hop := last.newHop(source.name + "-next")
	hop.keepsOrder = true
	hop.consumers, last.consumers = last.consumers, nil
	for _, l := range hop.consumers {
		l.from = hop
	}
	hop.read(last, last.newLink())
}

// divide returns a component for each head.
func (p *pipeline) divide() (components []*component) {
	byHead := map[*node]*component{}
	for _, n := range p.nodes {
		if n.isHead() {
			c := &component{head: n, parallelism: parallelismOf(n), catchers: map[string]*node{}}
			c.include(n)
			byHead[n], components = c, append(components, c)
		}
	}
	for _, c := range components {
		for _, l := range c.exits {
			byHead[l.to].feeders = append(byHead[l.to].feeders, feeder{c, l})
		}
	}

	failures := p.catchers[""]
	for _, c := range components {
		c.hasLanes = c.followsKeys()
		// What handles failures cannot send its own there, since a checkpoint passes no cycle.
		if failures != nil && !c.follows(failures) {
			c.catchers[""] = failures
		}
		if name := c.head.lateTo; name != "" {
			c.catchers[name] = p.catchers[name]
		}
	}
	for _, c := range components {
		for _, catcher := range c.sortedCatchers() {
			byHead[catcher].feeders = append(byHead[catcher].feeders, feeder{c, &link{to: catcher}})
		}
	}
	return components
}

// include adds to c all that n's records reach by plain calls.
func (c *component) include(n *node) {
	for _, l := range n.consumers {
		switch {
		case l.to.isHead():
			c.exits = append(c.exits, l)
		case !slices.Contains(c.fused, l.to):
			c.fused = append(c.fused, l.to)
			c.include(l.to)
		}
	}
}

// follows reports whether c is a head's component, or gets records from it through any others.
func (c *component) follows(head *node) bool {
	return c.head == head || slices.ContainsFunc(c.feeders, func(f feeder) bool { return f.from.follows(head) })
}

func (c *component) followsKeys() bool {
	if c.head.role == relayRole || c.head.role == hopRole {
		return !slices.ContainsFunc(c.feeders, func(f feeder) bool { return !f.from.followsKeys() })
	}
	return c.head.role == keyedRole
}

func (c *component) sortedCatchers() (catchers []*node) {
	for _, name := range slices.Sorted(maps.Keys(c.catchers)) {
		catchers = append(catchers, c.catchers[name])
	}
	return catchers
}

// checkStamps makes sure that each Timed runs where watermarks are made.
func (p *pipeline) checkStamps(components []*component) {
	for _, c := range components {
		var first *node
		for _, n := range c.fused {
			switch {
			case n.stamp == nil:
			case c.head.role != sourceRole && c.head.role != tuplesRole:
				n.problem("must run inside the source, which makes the watermarks, but follows %q: call Timed straight after From", c.head.name)
			case first != nil:
				n.problem("times the records of %q a second time, after the one at %s: call Timed once, before the stream forks", c.head.name, first.place)
			default:
				first = n
			}
		}
	}
}

// stampNode returns c's Timed, or nil.
func (c *component) stampNode() *node {
	if i := slices.IndexFunc(c.fused, func(n *node) bool { return n.stamp != nil }); i >= 0 {
		return c.fused[i]
	}
	return nil
}

// operators returns the names of those of c's nodes that make records.
func (c *component) operators() (names []string) {
	if c.head.role != hopRole && c.head.role != sinkRole {
		names = append(names, c.head.name)
	}
	for _, n := range c.fused {
		names = append(names, n.name)
	}
	return names
}

// outputs declares a stream for each operator, on which nothing is sent. It gives the operator its figures and its tap.
func (c *component) outputs() (streams []topology.Stream) {
	for _, name := range c.operators() {
		streams = append(streams, topology.Stream{ID: name, Fields: []string{recordField}})
	}
	for _, l := range c.exits {
		streams = append(streams, topology.Stream{ID: l.stream(), Fields: linkFields})
	}
	streams = append(streams, c.catcherStreams()...)
	if c.head.isOrdinary {
		streams = append(streams, topology.Stream{ID: droppedStream})
	}
	return streams
}

func (c *component) catcherStreams() (streams []topology.Stream) {
	for _, catcher := range c.sortedCatchers() {
		streams = append(streams, topology.Stream{ID: (&link{to: catcher}).stream(), Fields: linkFields})
	}
	return streams
}

// wire subscribes c's bolt to its feeders, and gives it its way out.
func (c *component) wire(bolt *topology.BoltDeclarer) {
	bolt.Parallelism(c.parallelism)
	if needs := c.needs(); len(needs) > 0 {
		bolt.Needs(topology.Resources{Named: needs})
	}
	if names := c.operators(); len(names) > 0 {
		bolt.Set(config.Operators.Name, names)
	}
	if c.head.keyType != "" {
		bolt.Set(config.KeyType.Name, c.head.keyType)
	}
	for _, f := range c.feeders {
		if f.link.isBroadcast {
			bolt.AllGrouping(f.from.head.name)
		} else {
			bolt.FieldsGrouping(f.from.head.name, keyField)
		}
		bolt.OnStream(f.link.stream())
	}
	if c.catchers[""] != nil {
		bolt.FailuresTo(poisonStream)
	}
}
