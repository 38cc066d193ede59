package flow

import "bytes"

// This file lets a task whose bolt keeps no tuple use its batches' memory again. That memory is still in the processor's
// cache, and makes no work for the collector.

const (
	// A small batch gets memory of its own size, so that it pins no more than its credit allows for.
	leastRecycledBytes = batchBytes / 4
	recycledBytes      = 32 << 10
	maxSpareBuffers    = 8
)

// copyData returns a copy of a batch's data, for the task's queue.
func (in *Input) copyData(data []byte) []byte {
	if len(data) < leastRecycledBytes || len(data) > recycledBytes || !in.recycles.Load() {
		return bytes.Clone(data)
	}
	select {
	case spare := <-in.spareData:
		return append(spare, data...)
	default:
		return append(make([]byte, 0, recycledBytes), data...)
	}
}

// Recycle takes back a batch of a checkpointed bolt that has been executed. Nothing may refer to its tuples or their values any
// more. It is for the goroutine that opens the batches, and leaves alone one that is not done, or that has had a failure.
func (in *Input) Recycle(tuples []Tuple) {
	d := tuples[0].delivery
	if len(d.data) < leastRecycledBytes || !in.hasFinishedWith(d) {
		return
	}
	if !in.recycles.Load() {
		in.spareData = make(chan []byte, maxSpareBuffers)
		in.recycles.Store(true)
	}
	in.spareTuples = d.Tuples
	if cap(d.data) == recycledBytes {
		select {
		case in.spareData <- d.data[:0]:
		default:
		}
	}
}

func (in *Input) hasFinishedWith(d *Delivery) bool {
	in.task.mu.Lock()
	defer in.task.mu.Unlock()
	return d.charge != nil && d.charge.place == nil && !d.hasFailure
}

// newTuples returns that many zero tuples.
func (in *Input) newTuples(count int) []Tuple {
	if count > cap(in.spareTuples) {
		return make([]Tuple, count)
	}
	tuples := in.spareTuples[:count]
	in.spareTuples = nil
	clear(tuples)
	return tuples
}
