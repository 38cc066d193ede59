package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/galestream/gale/topology"
)

// The first gauge counts the records that are not finished, and the second those that have not been read.
const (
	lagGauge     = "kafka.lag"
	backlogGauge = "source.backlog"
)

// keepMeasuring keeps the metric kafka.lag, and tells of records that hold the task up, until ctx ends.
func (t *tracker) keepMeasuring(ctx context.Context) {
	stall := stallWatch{patience: t.task.MessageTimeout()}
	everyRound(ctx, t.task, func(context.Context) error {
		measureLag(t.task, lagGauge, t.progress())
		t.task.SetWarning("retries", t.describeRetries())
		return t.checkForStall(&stall)
	})
}

// measureLag sets a gauge to the offsets that lie between the partitions' places and their ends.
func measureLag(task *topology.Task, gauge string, partitions []progress) {
	if len(partitions) == 0 {
		return // a lag of 0 would claim more than is known
	}
	var lag int64
	for _, p := range partitions {
		lag += max(0, p.end-p.resume.position().offset)
	}
	task.Gauge(gauge).Set(float64(lag))
}

// describeRetries names the record that has been failing for longest, if that is for long.
func (t *tracker) describeRetries() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.longestFailing != nil && t.longestFailing.done {
		t.longestFailing = nil
	}
	for e := range t.awaitingReplay {
		if t.longestFailing == nil || e.failure.since.Before(t.longestFailing.failure.since) {
			t.longestFailing = e
		}
	}
	e := t.longestFailing
	if e == nil || time.Since(e.failure.since) < warnAfter {
		return ""
	}
	outlook := "is retried for ever, as DeadLetters is not set"
	if t.settings.DeadLetters != "" {
		outlook = fmt.Sprintf("has used %d of its %d attempts, which count only while other records succeed", e.failure.used, t.settings.Attempts)
	}
	return fmt.Sprintf("%s keeps failing, and %s: %v", e.place(), outlook, e.failure.cause)
}

// A stallWatch notices a partition that is at a limit, and stays there.
type stallWatch struct {
	patience time.Duration
	oldest   *entry
	since    time.Time
}

func (t *tracker) checkForStall(watch *stallWatch) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var blocking *entry
	for _, l := range t.ledgers {
		if blocking == nil && t.atLimit(l) {
			blocking = cmp.Or(l.oldest, l.first)
		}
	}
	if blocking != watch.oldest {
		watch.oldest, watch.since = blocking, time.Now()
	}
	if blocking == nil || time.Since(watch.since) < watch.patience {
		return nil
	}
	watch.since = time.Now()
	return fmt.Errorf("reading has stopped %d records past %s, which is not done. If it keeps failing, set DeadLetters; if a window "+
		"holds it, raise MaxUncommitted or topology.worker.max.heap.size.mb", t.ledgers[blocking.slot].taken-blocking.serial, blocking.place())
}
