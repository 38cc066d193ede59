package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxUnwrittenBytes limits what each of a writer's clients buffers, and what waits for a second try.
	maxUnwrittenBytes = 64 << 20
	// deadlineStep is how long writes share one deadline, which saves a timer for each.
	deadlineStep = 100 * time.Millisecond
)

var (
	errStopped  = errors.New("the task stopped before Kafka had confirmed it")
	errBacklog  = errors.New("too many records wait to be written in smaller batches: raise the topic's max.message.bytes")
	refusalErrs = []error{kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp}
)

// isRefusal reports whether err says that a topic does not take a batch as it is.
func isRefusal(err error) bool {
	return slices.ContainsFunc(refusalErrs, func(refusal error) bool { return errors.Is(err, refusal) })
}

// A writer writes records to Kafka. It is safe for concurrent use.
//
// A client fails a whole batch, and all that follows it, for one record that the topic does not take or for a limit
// that is lower than its own. It also never writes to a topic again once that has been made anew. The writer gives such
// records a second try, so one that it reports as refused has been refused alone.
type writer struct {
	cluster Cluster
	timeout time.Duration
	// lifetime fails all that is not written when it ends.
	lifetime context.Context

	// sending guards the first try: its client, and the deadline that writes share until renewAt.
	sending  sync.Mutex
	client   *kgo.Client
	deadline context.Context
	renewAt  time.Time

	// careful is the client for second tries. It leaves the size of a record to the broker.
	careful  *kgo.Client
	retrying sync.WaitGroup
	wake     chan struct{}

	mu           sync.Mutex
	waiting      []write
	waitingBytes int64
	// outdated is a client that has met a topic that was made anew.
	outdated *kgo.Client
	closing  bool
}

type write struct {
	record Record
	done   func(error)
}

// newWriter makes a writer that gives each try about timeout.
func newWriter(lifetime context.Context, cluster Cluster, timeout time.Duration) (*writer, error) {
	w := &writer{cluster: cluster, timeout: timeout, lifetime: lifetime, wake: make(chan struct{}, 1)}
	var err error
	w.client, w.careful, err = w.connect()
	if err != nil {
		return nil, err
	}
	w.retrying.Go(w.keepRetrying)
	return w, nil
}

// connect sets no RecordDeliveryTimeout, which the client would count from a record's timestamp and not from its write.
func (w *writer) connect() (client, careful *kgo.Client, err error) {
	common := []kgo.Opt{kgo.AllowIdempotentProduceCancellation(), kgo.MaxBufferedBytes(maxUnwrittenBytes), kgo.ProducerLinger(2 * time.Millisecond)}
	client, err = w.cluster.connect(slices.Clone(common)...)
	if err != nil {
		return nil, nil, err
	}
	careful, err = w.cluster.connect(append(common, kgo.ProducerBatchMaxBytes(maxUnwrittenBytes))...)
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	return client, careful, nil
}

// write calls done once, from any goroutine, when all the in-sync replicas have the record or it has failed. done must
// not write. It waits while too much is unwritten.
func (w *writer) write(record Record, done func(error)) {
	w.sending.Lock()
	defer w.sending.Unlock()
	if now := time.Now(); now.After(w.renewAt) {
		w.deadline, w.renewAt = w.newDeadline(), now.Add(deadlineStep)
	}
	client := w.client
	client.Produce(w.deadline, record.toWrite(), func(_ *kgo.Record, err error) {
		if isRefusal(err) || errors.Is(err, kerr.UnknownTopicID) {
			w.retryLater(write{record, done}, client, err)
			return
		}
		done(w.explain(err))
	})
}

func (w *writer) newDeadline() context.Context {
	ctx, cancel := context.WithCancel(w.lifetime)
	time.AfterFunc(w.timeout, cancel)
	return ctx
}

func (w *writer) explain(err error) error {
	switch {
	case !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed):
		return err
	case w.lifetime.Err() != nil:
		return errStopped
	default:
		return fmt.Errorf("no broker has confirmed it within %v", w.timeout)
	}
}

// close waits for what is being written, until the writer's lifetime ends. No write may follow it.
func (w *writer) close() error {
	w.sending.Lock()
	client := w.client
	w.sending.Unlock()
	err := client.Flush(w.lifetime)

	w.mu.Lock()
	w.closing = true
	w.mu.Unlock()
	signal(w.wake)
	w.retrying.Wait()
	w.client.Close()
	w.careful.Close()
	return err
}
