package autoscale

import (
	"slices"
	"time"
)

// A Sample is how a topology did over a few seconds.
type Sample struct {
	Start, End time.Time
	// Loads is by component.
	Loads map[string]Load
	Cores Cores
}

// A Load is how one component did. Rates are for a second.
type Load struct {
	// Rate is the tuples that a bolt executed, or that a spout emitted. From divides a bolt's by their source.
	Rate float64
	From map[string]float64
	// Failed is the rate at which a bolt failed tuples, and QueueGrowth that at which they piled up before it.
	Failed, QueueGrowth float64
	// Work is the sum of the shares of the time that its tasks were busy, and Busiest is the highest of them.
	Work, Busiest float64
	// Held is the mean share of the time that its tasks were held back.
	Held float64
	// Stuck says that a task was in a call that had lasted too long.
	Stuck bool
	// HottestKey is the highest share that one key has of its task's tuples, or 0 if that is not known.
	HottestKey float64
	// Backlog is nil unless a spout reports how far behind its source it is.
	Backlog *Backlog
	// BytesLeft is what a spout says that it has yet to read. It tells nothing of how many records that is.
	BytesLeft float64
	// Undelivered is the rows that a sink has yet to write, while its store holds it up.
	Undelivered float64
}

// A Backlog is counted in records.
type Backlog struct {
	Size, Growth float64
	// IsPartitioned says that the spout is known to divide its source among its tasks.
	IsPartitioned bool
}

// Cores are the processors of the machines that a topology runs on. All is 0 if its workers do not report them.
type Cores struct {
	Machines int
	// All is what the topology may use, Used what it did use, and Spare what it could have had besides.
	All, Used, Spare float64
}

func (s Sample) length() time.Duration { return s.End.Sub(s.Start) }

func (s Sample) work() (sum float64) {
	for _, load := range s.Loads {
		sum += load.Work
	}
	return sum
}

// mean joins adjacent samples into one. What is a level, and not a rate, is the last one's.
func mean(samples []Sample) Sample {
	last := samples[len(samples)-1]
	joined := Sample{Start: samples[0].Start, End: last.End, Loads: map[string]Load{}}
	joined.Cores = Cores{Machines: last.Cores.Machines, All: last.Cores.All}
	for _, s := range samples {
		weight := s.length().Seconds() / joined.length().Seconds()
		joined.Cores.Used += weight * s.Cores.Used
		joined.Cores.Spare += weight * s.Cores.Spare
		for id, load := range s.Loads {
			joined.Loads[id] = joined.Loads[id].plus(load, weight)
		}
	}
	return joined
}

func (l Load) plus(later Load, weight float64) Load {
	if l.From == nil {
		l.From = map[string]float64{}
	}
	for source, rate := range later.From {
		l.From[source] += weight * rate
	}
	l.Rate += weight * later.Rate
	l.Failed += weight * later.Failed
	l.QueueGrowth += weight * later.QueueGrowth
	l.Work += weight * later.Work
	l.Busiest += weight * later.Busiest
	l.Held += weight * later.Held
	l.Stuck, l.HottestKey, l.Undelivered = later.Stuck, later.HottestKey, later.Undelivered
	l.BytesLeft = later.BytesLeft
	if later.Backlog != nil {
		backlog := *later.Backlog
		backlog.Growth *= weight
		if l.Backlog != nil {
			backlog.Growth += l.Backlog.Growth
		}
		l.Backlog = &backlog
	}
	return l
}

// A History is an unbroken series of samples, all of the topology's present size.
type History struct {
	// Samples are oldest first.
	Samples []Sample
	// Began is when the series did, and Pause how long the topology had gone unmeasured before.
	Began time.Time
	Pause time.Duration
}

// maxSamples bounds a history, however long it is to be.
const maxSamples = 256

// With returns h with one more sample, and without those that a history of that length does not need.
func (h History) With(s Sample, length time.Duration) History {
	if len(h.Samples) == 0 {
		h.Began = s.Start
	}
	h.Samples = append(slices.Clone(h.Samples), s)
	for len(h.Samples) > 1 && s.End.Sub(h.Samples[1].Start) >= length {
		h.Samples = h.Samples[1:]
	}
	if len(h.Samples) > maxSamples {
		h.Samples = thinned(h.Samples)
	}
	return h
}

// thinned lets the busier of the two shortest old neighbours stand for both, so that no peak is forgotten.
func thinned(samples []Sample) []Sample {
	pairLength := func(i int) time.Duration { return samples[i+1].End.Sub(samples[i].Start) }
	at := 0
	for i := range len(samples) * 3 / 4 {
		if pairLength(i) < pairLength(at) {
			at = i
		}
	}
	first, second := samples[at], samples[at+1]
	busier := first
	if second.work() > first.work() {
		busier = second
	}
	busier.Start, busier.End = first.Start, second.End
	return slices.Replace(samples, at, at+2, busier)
}

// window returns the latest samples that cover length, or nil if there are too few. It leaves out the time, at most
// patience, in which the topology may only be catching up on its pause: at the target, that takes twice the pause.
func (h History) window(length, patience time.Duration) []Sample {
	caughtUp := h.Began.Add(min(2*h.Pause, patience))
	window := h.latest(length)
	if window == nil || window[0].Start.Before(caughtUp) {
		return nil
	}
	return window
}

// latest returns the fewest of the last samples that cover length, or nil.
func (h History) latest(length time.Duration) []Sample {
	for i, s := range slices.Backward(h.Samples) {
		if h.Samples[len(h.Samples)-1].End.Sub(s.Start) >= length {
			return h.Samples[i:]
		}
	}
	return nil
}

// windows returns the window of that length that ends with each sample, where there is one.
func (h History) windows(length time.Duration) (windows [][]Sample) {
	for ; ; h.Samples = h.Samples[:len(h.Samples)-1] {
		window := h.latest(length)
		if window == nil {
			return windows
		}
		windows = append(windows, window)
	}
}
