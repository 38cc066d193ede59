package main

import (
	"context"
	"errors"
	"time"

	"github.com/galestream/gale/bench/internal/workload"
)

// leastEvents are enough for every job to have whole stretches with results.
const leastEvents = 400_000

var errRestarted = errors.New("the job has rolled back, so its digest would count some results twice")

// events measures a job whose source has a task in each worker, and whose results go to a digest.
func (t *trial) events(ctx context.Context) error {
	if err := t.eventThroughput(ctx); err != nil {
		return err
	}
	return t.collectResults(ctx)
}

func (t *trial) eventThroughput(ctx context.Context) error {
	if err := t.submit(ctx, fullSpeed); err != nil {
		return err
	}
	_, err := t.meter.await(ctx, "each source has begun", func(r reading) bool {
		return len(r.sources) >= t.job.workers && r.allSources(func(s sourceReading) bool { return s.next > 0 })
	})
	if err != nil {
		return err
	}
	return t.throughput(ctx, t.eventsDone)
}

func (r reading) allSources(test func(sourceReading) bool) bool {
	for _, source := range r.sources {
		if !test(source) {
			return false
		}
	}
	return len(r.sources) > 0
}

// eventsDone is the mean of the sources' positions, since each steps over the others' events.
func (t *trial) eventsDone(context.Context) (mark, error) {
	r, err := t.meter.read()
	if err != nil {
		return mark{}, err
	}
	tasks := int64(len(r.sources))
	if tasks != int64(t.job.workers) {
		return mark{}, errRestarted
	}
	var next, millis int64
	for _, source := range r.sources {
		next += source.next
		millis += source.millis
	}
	return mark{next / tasks, time.UnixMilli(millis / tasks)}, nil
}

// collectResults stops the job, and takes the digest of the stretches that its checkpoints show to be whole.
func (t *trial) collectResults(ctx context.Context) error {
	r, err := t.meter.await(ctx, "enough events are checkpointed", func(r reading) bool {
		return len(r.sources) != t.job.workers || r.allSources(func(s sourceReading) bool { return s.settled >= leastEvents })
	})
	if err == nil && len(r.sources) != t.job.workers {
		err = errRestarted
	}
	if err != nil {
		return err
	}
	settled := r.sources[0].settled
	for _, source := range r.sources {
		settled = min(settled, source.settled)
	}
	if err := t.meter.setRate(ctx, stopped); err != nil {
		return err
	}
	sums, err := t.meter.digest(workload.WholeStretches(settled))
	t.outcome.Prefixes = prefixesOf(sums)
	return err
}

// eventLatency finds a job's full speed, and then times its results at half of that.
func (t *trial) eventLatency(ctx context.Context) error {
	if err := t.eventThroughput(ctx); err != nil {
		return err
	}
	from, err := t.levelSources(ctx)
	if err != nil {
		return err
	}
	const timeToHear = 300 * time.Millisecond
	half, due := max(1, int(t.outcome.Figures[metricRate]/2)), time.Now().Add(timeToHear)
	var r reading
	for _, d := range []time.Duration{timeToHear + 2*t.settle, t.measure} {
		if err := t.meter.setSchedule(ctx, half, from, due); err != nil {
			return err
		}
		r, err = t.meter.after(ctx, d)
		if err != nil {
			return err
		}
	}
	if r.micros[len(r.micros)-1] == 0 {
		return errors.New("no result was timed: measure for longer")
	}
	for i, percentile := range percentiles {
		t.note(percentile, float64(r.micros[i])/1000)
	}
	return t.collectResults(ctx)
}

// levelSources brings all the source's tasks up to the leading one, and holds them there. It returns their position.
func (t *trial) levelSources(ctx context.Context) (position int64, err error) {
	if err := t.meter.setRate(ctx, stopped); err != nil {
		return 0, err
	}
	r, err := t.meter.read()
	if err != nil {
		return 0, err
	}
	for _, source := range r.sources {
		position = max(position, source.next)
	}
	if err := t.meter.setSchedule(ctx, 1, position, time.Now().Add(time.Hour)); err != nil {
		return 0, err
	}
	_, err = t.meter.await(ctx, "the sources are level", func(r reading) bool {
		return r.allSources(func(s sourceReading) bool { return s.next >= position })
	})
	return position, err
}
