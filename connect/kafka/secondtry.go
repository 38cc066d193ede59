package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// retryLater queues a write that client has failed for a second try. It never waits, since it runs in the client.
func (w *writer) retryLater(failed write, client *kgo.Client, cause error) {
	w.mu.Lock()
	if errors.Is(cause, kerr.UnknownTopicID) {
		w.outdated = client
	}
	var err error
	switch {
	case w.closing:
		err = errStopped
	case w.waitingBytes >= maxUnwrittenBytes:
		err = errBacklog
	default:
		w.waiting = append(w.waiting, failed)
		w.waitingBytes += recordOverhead + failed.record.size()
	}
	w.mu.Unlock()
	signal(w.wake)
	if err != nil {
		failed.done(err)
	}
}

// keepRetrying gives writes their second try, until the writer is closed.
func (w *writer) keepRetrying() {
	for closing := false; !closing; {
		<-w.wake
		w.mu.Lock()
		writes, outdated := w.waiting, w.outdated
		w.waiting, w.waitingBytes, closing = nil, 0, w.closing
		w.mu.Unlock()

		var err error
		if outdated == w.client || outdated == w.careful {
			err = w.reconnect()
		}
		if err == nil {
			w.writeInParts(writes)
			continue
		}
		for _, each := range writes {
			each.done(err)
		}
	}
}

// reconnect replaces the clients. To have them only forget a topic would start its sequence numbers again under the
// same producer id, and the broker could then drop new records as repeats.
func (w *writer) reconnect() error {
	client, careful, err := w.connect()
	if err != nil {
		return err
	}
	w.careful.Close()
	w.careful = careful

	w.sending.Lock()
	former := w.client
	w.client = client
	w.sending.Unlock()
	_ = former.Flush(w.newDeadline()) // Close fails whatever is left
	former.Close()
	return nil
}

// writeInParts halves what the broker refuses, until each record is written or has been refused alone.
func (w *writer) writeInParts(writes []write) {
	var refused []write
	for i, err := range w.writeTogether(writes) {
		if errors.Is(err, kerr.UnknownTopicID) {
			w.mu.Lock()
			w.outdated = w.careful
			w.mu.Unlock()
		}
		if isRefusal(err) && len(writes) > 1 {
			refused = append(refused, writes[i])
		} else {
			writes[i].done(w.explain(err))
		}
	}
	for half := range slices.Chunk(refused, max(1, (len(refused)+1)/2)) {
		w.writeInParts(half)
	}
}

// writeTogether returns each write's error.
func (w *writer) writeTogether(writes []write) []error {
	type result struct {
		index int
		err   error
	}
	results := make(chan result, len(writes))
	deadline := w.newDeadline()
	for i, each := range writes {
		w.careful.Produce(deadline, each.record.toWrite(), func(_ *kgo.Record, err error) { results <- result{i, err} })
	}
	errs := slices.Repeat([]error{errStopped}, len(writes))
	for range writes {
		select {
		case r := <-results:
			errs[r.index] = r.err
		case <-w.lifetime.Done():
			return errs
		}
	}
	return errs
}
