package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// A TransactionalConfig says what a [Transactional] spout reads.
type TransactionalConfig struct {
	Cluster Cluster
	Topics  []string
	Reset   Reset
	// Size is the most offsets of each partition in one batch, 5,000 unless set.
	Size int
	// Decode and Fields are as in a [SpoutConfig]. An error fails the batch, so return nil for a record that is bad for good.
	Decode Decoder
	Fields []string
}

// Transactional makes a source for [transactional.Builder.Spout]. A batch is a range of offsets in each partition,
// kept in ZooKeeper and not in a group. Its coordinator keeps the metric kafka.lag, of offsets not yet committed.
func Transactional(settings TransactionalConfig) transactional.Source {
	settings.Size = cmp.Or(settings.Size, 5000)
	return transactional.FromPartitioned(func() transactional.PartitionedSpout[span] { return &batchSpout{TransactionalConfig: settings} })
}

const (
	// batchPlanInterval is how often a coordinator that has caught up asks for more.
	batchPlanInterval = 100 * time.Millisecond
	// batchLagPatience is how long the coordinator, and so any commit, waits for Kafka only to learn the lag.
	batchLagPatience = 2 * time.Second
	// batchLeaderPatience is how long a partition may be unreadable, as when its leader moves, before that is reported.
	batchLeaderPatience = time.Second
)

type batchSpout struct {
	TransactionalConfig
	task  *topology.Task
	admin *kgo.Client

	// quietUntil is when the coordinator may next ask Kafka in order to plan.
	quietUntil time.Time
	// replaced has, by topic, the id that it had before it was made anew.
	replaced map[string]string

	// unreadSince is since when some partition cannot be planned, or zero. unreadCause is why, as it was last reported.
	unreadSince time.Time
	unreadCause string
	// lagLogs has the latest that is known of each partition, for the lag.
	lagLogs map[string]spanLog

	// readers are an emitter's, by the name of the partition.
	readers map[string]*spanReader
}

func (s *batchSpout) Outputs() []topology.Stream { return s.Decode.outputs(s.Fields) }

func (s *batchSpout) Check(topology.Node, map[string]topology.Node) []string {
	problems := checkReading(s.Cluster, s.Topics, s.Fields, s.Decode)
	if s.Size < 0 {
		problems = append(problems, "has a negative Size")
	}
	return problems
}

func (s *batchSpout) Open(_ context.Context, task *topology.Task) (err error) {
	s.task, s.replaced, s.readers = task, map[string]string{}, map[string]*spanReader{}
	s.lagLogs = map[string]spanLog{}
	s.admin, err = s.Cluster.connect()
	return err
}

func (s *batchSpout) Close(context.Context) error {
	for _, r := range s.readers {
		r.client.Close()
	}
	s.admin.Close()
	return nil
}

// Plan makes a batch even if it is empty, when that records where reading starts or which log it is in. A partition
// that cannot be read keeps its place, and the others go on.
func (s *batchSpout) Plan(ctx context.Context, _ int64, previous map[string]span) (plans map[string]span, ready bool, err error) {
	if time.Now().Before(s.quietUntil) {
		return nil, false, nil
	}
	found, err := surveySpans(ctx, s.admin, s.Topics, previous)
	s.quietUntil = time.Now().Add(batchPlanInterval)
	if found.topics == nil {
		return nil, false, err
	}
	s.tellOfUnread(err)
	plans = map[string]span{}
	begun := map[string]bool{}
	for name, last := range previous {
		plans[name] = last.emptyAfter()
		topic, _, _ := strings.Cut(name, "/")
		begun[topic] = true
	}
	for _, topic := range s.Topics {
		if !begun[topic] && found.lacks(topic) {
			plans[spanName(topic, 0)] = span{} // so that it is read from its start, once it is made
			ready = true
		}
	}
	var losses []error
	for name, log := range found.logs {
		last, isKnown := previous[name]
		place := spanResumption{from: log.start} // that of a partition that has been added
		switch {
		case isKnown:
			place, err = log.resume(last, s.Reset)
			if err != nil {
				return nil, false, err
			}
		case begun[log.topic] || s.Reset == Earliest:
		case found.hasAllOf(log.topic):
			place.from = log.resetTo(s.Reset)
		default:
			continue // the partition that is missing would later be taken for an added one
		}
		// A new leader needs a moment before all its log can be read, and a broker to hear of a topic made anew.
		if place.from > log.end || log.topicID != "" && log.topicID == s.replaced[log.topic] {
			continue
		}
		if log.isAnew(last) {
			s.replaced[log.topic] = last.TopicID
		}
		if place.loss != nil {
			losses = append(losses, place.loss)
		}
		plans[name] = log.spanFrom(place.from, int64(s.Size))
		ready = ready || !isKnown || plans[name] != last.emptyAfter()
		if plans[name].To < log.end {
			s.quietUntil = time.Time{}
		}
	}
	if len(losses) > 0 {
		s.task.ReportError(errors.Join(losses...))
	}
	return plans, ready, nil
}

// tellOfUnread takes why some partition cannot be planned, or nil if all can.
func (s *batchSpout) tellOfUnread(problem error) {
	switch {
	case problem == nil:
		s.unreadSince, s.unreadCause = time.Time{}, ""
		s.task.SetWarning("unread", "")
	case s.unreadSince.IsZero():
		s.unreadSince = time.Now()
	case time.Since(s.unreadSince) >= batchLeaderPatience && problem.Error() != s.unreadCause:
		s.unreadCause = problem.Error()
		s.task.SetWarning("unread", s.unreadCause)
		s.task.ReportError(problem)
	}
}

// KeepLag is [transactional.LagKeeper]. While a partition's leader does not answer, its last known end stands.
func (s *batchSpout) KeepLag(ctx context.Context, plans map[string]span, isOpen bool) {
	ctx, cancel := context.WithTimeout(ctx, batchLagPatience)
	defer cancel()
	found, _ := surveySpans(ctx, s.admin, s.Topics, nil) // Plan reports the errors
	if found.topics == nil || plans == nil {
		return
	}
	maps.Copy(s.lagLogs, found.logs)
	maps.DeleteFunc(s.lagLogs, func(_ string, log spanLog) bool { return found.hasDropped(log.topic, log.partition) })
	var lag int64
	for name, log := range s.lagLogs {
		committed := log.start
		if plan, isKnown := plans[name]; isKnown && !log.isAnew(plan) {
			committed = plan.To
			if isOpen {
				committed = plan.From
			}
		}
		lag += max(0, log.end-max(committed, log.start))
	}
	s.task.Gauge(lagGauge).Set(float64(lag))
}
