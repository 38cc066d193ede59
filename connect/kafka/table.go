package kafka

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

const (
	// maxTableAbsence is how long a table may have gone unread before it is read whole again. Kafka keeps a tombstone for a
	// day by default, and a reader that comes later would keep the row for ever.
	maxTableAbsence = 12 * time.Hour
	// tableStampInterval is how often a table notes that it is up to date. Each time costs an idle topology a checkpoint.
	tableStampInterval = time.Hour
)

// Table reads a compacted topic as a look-up table, for [stream.NewTable]. A record's key, as a string, is the row's, and
// a record with no value deletes the row. All that the topic holds is loaded before the first look-up, and later changes
// follow as they are written. It needs no group.
//
// decode makes a row of a record: see [FromJSON]. If it fails, or there is no key, the record is a bad one.
func Table[V any](cluster Cluster, topic string, decode func(r Record) (V, error)) func() stream.TableSource[string, V] {
	settings := SpoutConfig{Cluster: cluster, Topics: []string{topic}}.withDefaults()
	return func() stream.TableSource[string, V] { return &table[V]{settings: settings, decode: decode} }
}

// loads has one entry, called loadName.
var loads = state.NewTable[load]("kafka-load")

const loadName = "load"

// A load is one reading of a table's topic from its start. Later releases must read it.
type load struct {
	Version int64
	// TopicID is zero until it is known.
	TopicID [16]byte
	// HasLeftovers says that rows of earlier loads are still to be deleted, once this one has reached the end.
	HasLeftovers bool
	// Current is when the load began, or was last noted to be at the end.
	Current time.Time
}

type table[V any] struct {
	topology.BaseSpout
	*reader
	settings SpoutConfig
	decode   func(Record) (V, error)
	out      stream.Output[stream.Change[string, V]]

	// lifetime is the context of Open.
	lifetime context.Context
	load     load
	isLoaded atomic.Bool
}

func (*table[V]) Keeps() []topology.State { return []topology.State{places, loads} }

// Config asks for one task, since only one can tell when all the rows have been read again.
func (*table[V]) Config() topology.Config { return topology.Config{"topology.tasks": 1} }

func (t *table[V]) Check(self topology.Node, _ map[string]topology.Node) []string {
	problems := t.settings.Cluster.check()
	if err := checkTopicName(t.settings.Topics[0]); err != nil {
		problems = append(problems, "needs a Kafka topic, and "+err.Error())
	}
	if t.decode == nil {
		problems = append(problems, needsDecode)
	}
	if self.Tasks > 1 {
		problems = append(problems, "reads a table from Kafka, which takes one task")
	}
	return problems
}

func (t *table[V]) Open(ctx context.Context, task *topology.Task, out stream.Output[stream.Change[string, V]]) (err error) {
	t.lifetime, t.out, t.load = ctx, out, loads.Get(ctx, loadName)
	if time.Since(t.load.Current) > maxTableAbsence {
		t.beginLoad(ctx)
	}
	t.reader, err = openReader(ctx, &t.settings, task)
	return err
}

func (t *table[V]) Close(ctx context.Context) error { return t.reader.Close(ctx) }

// beginLoad has the next reader start at the topic's start.
func (t *table[V]) beginLoad(ctx context.Context) {
	for name := range places.All(ctx) {
		places.Delete(ctx, name)
	}
	t.load = load{Version: t.load.Version + 1, HasLeftovers: t.load.Version > 0, Current: time.Now()}
	loads.Set(ctx, loadName, t.load)
}

func (t *table[V]) IsLoading() bool { return !t.isLoaded.Load() }

func (t *table[V]) Next(ctx context.Context) error {
	err := t.read(ctx, t.emit)
	topicID, hasFirstEnds, isDrained := t.feed.standing()
	if !sameTopic(topicID, t.load.TopicID) {
		return t.reload(ctx)
	}

	now := t.load
	if topicID != [16]byte{} {
		now.TopicID = topicID
	}
	if hasFirstEnds && now.HasLeftovers {
		t.out.Emit(stream.Change[string, V]{Version: now.Version, Sweep: true})
		now.HasLeftovers = false
	}
	if isDrained && time.Since(now.Current) > tableStampInterval {
		now.Current = time.Now()
	}
	if now != t.load {
		t.load = now
		loads.Set(ctx, loadName, now)
	}
	if hasFirstEnds {
		t.isLoaded.Store(true)
	}
	return err
}

// reload is for a topic that has been made anew, which has no tombstones for the rows of the former one.
func (t *table[V]) reload(ctx context.Context) error {
	former := t.reader
	t.beginLoad(ctx)
	next, err := openReader(t.lifetime, &t.settings, former.feed.task)
	if err != nil {
		panic(err) // the places are gone, and only a rollback brings them back
	}
	t.reader = next
	err = former.Close(ctx)
	_, bytes := former.feed.holding()
	former.feed.memory.Add(-bytes)
	return err
}

func (t *table[V]) emit(a *arrival) (emitted bool, err error) {
	change := stream.Change[string, V]{Key: string(a.Key), Delete: a.Value == nil, Version: t.load.Version}
	switch {
	case a.Key == nil:
		err = errors.New("it has no key")
	case !change.Delete:
		change.Value, err = decodeSafely(t.decode, a)
	}
	if err != nil {
		return reject(t.out, a, err)
	}
	t.out.Emit(change)
	return true, nil
}

// standing is for a feed of one topic. It returns the topic's id, or zero; whether all has been taken that the partitions
// held when they were started; and whether all has that they held at the last survey.
func (f *feed) standing() (topicID [16]byte, hasFirstEnds, isDrained bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if history := f.topics[f.settings.Topics[0]]; history != nil {
		topicID = history.id
	}
	hasFirstEnds, isDrained = f.time.listed, f.time.listed && f.surveyErr == nil
	for _, p := range f.partitions {
		drained := p.drained() || p.gone
		isPastFirstEnd := p.started() && p.inPresentLog() && p.untaken().at.offset >= p.firstEnd
		hasFirstEnds = hasFirstEnds && (drained || isPastFirstEnd)
		isDrained = isDrained && drained
	}
	return topicID, hasFirstEnds, isDrained
}
