package kafka

import (
	"context"
	"errors"
	"fmt"
)

// keepBurying writes dead letters until ctx ends. A record is done only once its letter is confirmed.
func (t *tracker) keepBurying(ctx context.Context, letters *writer) {
	everyRound(ctx, t.task, func(context.Context) error {
		for _, e := range t.takeDead() {
			letters.write(letterOf(&e.Record, e.failure.cause.Error()).record(t.settings.DeadLetters, e.failure.omit), func(err error) { t.buried(e, err) })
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
