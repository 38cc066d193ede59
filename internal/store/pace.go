package store

import (
	"runtime"
	"time"
)

const (
	// paceRatio is how many bytes a merge of a whole stack must write or copy for each that tasks write meanwhile. It handles the
	// live state twice, so tasks add at most a fifth of that.
	paceRatio = 10
	// pacedFiles is the size of a worker's state, in full files, below which its disk use is not worth a pause.
	pacedFiles = 1
	// pacesPerBuffer is how often a task looks at the pace while it fills a buffer, so that it pauses often and briefly.
	pacesPerBuffer = 64
)

// A pace keeps tasks from outrunning the merges that free the disk. Worker.mu guards it.
type pace struct {
	rounds int   // that are under way, and set the pace
	debt   int64 // the bytes by which they are behind
}

func (p *pace) wrote(bytes int64) {
	if p.rounds > 0 {
		p.debt += paceRatio * bytes
	}
}

func (p *pace) endRound() {
	p.rounds--
	if p.rounds == 0 {
		p.debt = 0
	}
}

// isOutrun reports whether tasks must wait for merges. They may be ahead by as much as they may queue. The caller holds the lock.
func (w *Worker) isOutrun() bool { return w.pace.debt > paceRatio*w.queueLimit }

// isLarge reports whether the state is worth pacing. The caller holds the lock.
func (w *Worker) isLarge() bool {
	var bytes int64
	for _, f := range w.files {
		bytes += f.used
	}
	return bytes > pacedFiles*w.limits.fileBytes
}

// advance notes that a round has written or copied some bytes.
func (w *Worker) advance(r round, bytes int64) {
	if !r.setsPace {
		return
	}
	if r.isLarge {
		bytes *= 2 // it needs little room itself, so tasks may add twice as much
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	wasOutrun := w.isOutrun()
	w.pace.debt = max(w.pace.debt-bytes, 0)
	if wasOutrun && !w.isOutrun() {
		w.changed.Broadcast()
	}
}

const (
	// longestTurn is how long writing and merging keep a processor. Go would let them have 10 ms, and while all its processors
	// are busy it looks at the network no more often than that.
	longestTurn = time.Millisecond
	// bytesPerLook is how much is written between two looks at the clock.
	bytesPerLook = 32 << 10
)

// A courtesy makes work in the background give way to the tasks.
type courtesy struct {
	worker *Worker
	began  time.Time
	bytes  int
}

// wrote may pause. It fails if the run has ended.
func (c *courtesy) wrote(bytes int) error {
	c.bytes += bytes
	if c.bytes < bytesPerLook {
		return nil
	}
	c.bytes = 0
	if time.Since(c.began) >= longestTurn {
		if c.worker.waitingTasks.Load() > 0 {
			runtime.Gosched()
		} else {
			time.Sleep(longestTurn / 20) // unlike Gosched, this lets the processor poll the network
		}
		c.began = time.Now()
	}
	return c.worker.ctx.Err()
}
