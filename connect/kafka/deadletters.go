package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxErrorBytes is how much of its error a dead letter has.
const maxErrorBytes = 1024

// An omission is what a dead letter leaves out of its record, because the topic has refused it with more.
type omission int

const (
	omitNothing omission = iota
	omitValue
	omitAll
)

// keepBurying writes dead letters until ctx ends. A record is done only once its letter is confirmed.
func (t *tracker) keepBurying(ctx context.Context, letters *writer) {
	everyRound(ctx, t.task, func(context.Context) error {
		for _, e := range t.takeDead() {
			letters.write(e.letter(t.settings.DeadLetters), func(err error) { t.buried(e, err) })
		}
		return nil
	})
}

func (t *tracker) takeDead() []*entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	dead := t.dead
	t.dead = nil
	return dead
}

func (t *tracker) buried(e *entry, err error) {
	topic := t.settings.DeadLetters
	if err == nil {
		t.task.Counter("kafka.dead.letters").Add(1)
		t.task.ReportError(fmt.Errorf("gave up on %s after %d attempts, and wrote it to %s: %w", e.place(), e.failure.used, topic, e.failure.cause))
		t.finish(e)
		return
	}
	if !errors.Is(err, errStopped) {
		t.task.ReportError(fmt.Errorf("writing %s to the dead-letter topic %s: %w", e.place(), topic, err))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if isRefusal(err) {
		e.failure.omit = min(e.failure.omit+1, omitAll)
	}
	t.dead = append(t.dead, e)
}

func (e *entry) letter(topic string) Record {
	cause := e.failure.cause.Error()
	cause = strings.ToValidUTF8(cause[:min(len(cause), maxErrorBytes)], "")
	origin := []Header{
		{"gale.topic", []byte(e.Topic)},
		{"gale.partition", strconv.AppendInt(nil, int64(e.Partition), 10)},
		{"gale.offset", strconv.AppendInt(nil, e.Offset, 10)},
		{"gale.error", []byte(cause)},
	}
	// The value that takes the place of an omitted one is empty, since a compacted topic would take nil for a deletion.
	switch e.failure.omit {
	case omitNothing:
		return Record{Topic: topic, Key: e.Key, Value: e.Value, Headers: slices.Concat(e.Headers, origin)}
	case omitValue:
		return Record{Topic: topic, Key: e.Key, Value: []byte{}, Headers: slices.Concat(e.Headers, origin, omitted("value"))}
	default: // it has a key of its own, without which a compacted topic takes nothing
		return Record{Topic: topic, Key: []byte(e.place()), Value: []byte{}, Headers: slices.Concat(origin, omitted("value,key,headers"))}
	}
}

func omitted(parts string) []Header { return []Header{{"gale.omitted", []byte(parts)}} }
