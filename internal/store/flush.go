package store

// A flush is a buffer that waits to be written, and its stack.
type flush struct {
	stack *stack
	layer *layer
}

// flushLoop writes the buffers that tasks have handed over: when a checkpoint needs them, or they take too much memory.
// It ends with the run.
func (w *Worker) flushLoop() {
	for {
		w.mu.Lock()
		var due []flush
		err := w.await(w.ctx, func() bool {
			due = w.dueFlushes()
			return len(due) > 0
		})
		w.mu.Unlock()
		if err != nil {
			return
		}
		if w.flush(due) != nil {
			return
		}
	}
}

// dueFlushes returns the buffers to write now. The caller holds the lock.
func (w *Worker) dueFlushes() []flush {
	if w.queued > w.queueLimit/2 {
		return w.buffers(func(*layer) bool { return true })
	}
	return w.buffers(func(l *layer) bool { return l.after < w.wanted })
}

func (w *Worker) buffers(isWanted func(*layer) bool) []flush {
	var found []flush
	for _, s := range w.stacks {
		for _, l := range s.snapshot() {
			if l.buffer != nil && isWanted(l) {
				found = append(found, flush{s, l})
			}
		}
	}
	return found
}

// flush fails only if the run has ended.
func (w *Worker) flush(due []flush) error {
	sorted := make([][]slot, len(due))
	for i, f := range due {
		sorted[i] = f.layer.buffer.sort(f.layer.buffer.slots)
	}
	var written *output
	err := w.retry(w.ctx, "writing state to the disk", func() (err error) {
		walks := make([]walk, len(due))
		for i, f := range due {
			walks[i].add(&bufferCursor{buffer: f.layer.buffer, rest: sorted[i]}, &Key{})
		}
		written, err = w.writeLayers(walks, func(int, *Entry) bool { return true })
		return err
	})
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, f := range due {
		stored := *f.layer
		stored.buffer, stored.pieces = nil, written.pieces(i)
		f.stack.replace([]*layer{f.layer}, &stored)
		w.queued -= f.layer.buffer.bytes
	}
	w.changed.Broadcast()
	return nil
}
