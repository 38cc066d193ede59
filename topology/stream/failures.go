package stream

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream/internal/pack"
)

// A Failure is a record that the topology has given up. A field that would have a NUL, or bytes that are not UTF-8, is
// quoted as by [strconv.Quote], so that any sink can store it.
type Failure struct {
	// Operator names the source, the operator or the sink that could not take it.
	Operator string
	// Place is where a source found it, such as "payments.csv:17". For any other operator it is the file and line of your code.
	Place string
	// Record is what a source read, or else the record as JSON. It is cut to 1 MiB.
	Record string
	Error  string
}

func newFailure(operator, place, record string, cause error) *Failure {
	const mostRecordBytes, mostErrorBytes = 1 << 20, 4 << 10
	return &Failure{operator, storable(place, mostErrorBytes), storable(record, mostRecordBytes), storable(fmt.Sprint(cause), mostErrorBytes)}
}

// storable returns at most limit bytes that any store takes as text. A failure that its own sink refused would block that sink.
func storable(text string, limit int) string {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		text = strconv.Quote(text[:min(len(text), limit)])
	}
	return strings.ToValidUTF8(text[:min(len(text), limit)], "") // the cut may have split a character
}

// Failures returns the stream of all the topology's bad and poison records: input that a source cannot read, records on
// which a function fails or panics, and rows that a sink's store refuses. Without it, the task that meets one stops there,
// says so, and tries again for ever. So does an operator that follows Failures itself. Its id is "failures".
func Failures(b *topology.Builder) *Stream[Failure] { return catch(b, "", "failures", callSite()) }

// Late returns the stream of the records that came too late for their windows, from all streams whose [Stream.Timed] was
// given window.LateTo(name). The operator's id is name.
func Late(b *topology.Builder, name string) *Stream[Failure] {
	s := catch(b, name, name, callSite())
	if name == "" {
		s.node.problem("was asked for by Late with an empty name")
	}
	return s
}

func catch(b *topology.Builder, name, id, place string) *Stream[Failure] {
	p := pipelineOf(b)
	if p.catchers[name] != nil {
		return newStream[Failure](p.catchers[name])
	}
	n := p.add(id, place)
	n.keepsOrder = true
	p.catchers[name] = n
	out := newStream[Failure](n)
	open := func(t *task) handler {
		next := output(t, out)
		caught := relayed(t, out.codec, next)
		return handler{execute: func(in *flow.Tuple) error {
			if in.Stream().ID != poisonStream {
				return caught.execute(in)
			}
			next(p.failureOf((*topology.Tuple)(in)))
			return nil
		}}
	}
	n.declare = func(c *component) {
		bolt := c.addBolt(open)
		c.wire(bolt)
		for _, f := range c.feeders {
			if name == "" && f.from.head.role != sourceRole {
				bolt.ShuffleGrouping(f.from.head.name).OnStream(poisonStream)
			}
		}
	}
	return out
}

// failureOf reads a tuple of a bolt's FailuresTo. The last of its values is the record, or a sink's row, or a timer's time.
func (p *pipeline) failureOf(in *topology.Tuple) *Failure {
	record := ""
	if values, _ := in.Value(in.Index("values")).([]any); len(values) > 0 {
		record = fmt.Sprint(values[len(values)-1])
	}
	place := ""
	for _, n := range p.nodes {
		if n.name == in.Source() {
			place = n.place
		}
	}
	return newFailure(in.Source(), place, record, errors.New(in.String(in.Index("error"))))
}

// openCatcher returns the function by which a task sends to the head of [Failures] or [Late].
func openCatcher(t *task, catcher *node) func(*Failure) error {
	codec, _ := pack.For[Failure]() // it has only strings
	out, nextLane := newSender(t, &link{to: catcher}, codec), lanesOf(t, catcher)
	return func(f *Failure) error { return out.send(value.AppendInt(nil, nextLane()), 0, f) }
}
