package file

import "time"

// backlogInterval is how often a source that has files to read adds up what is left of them.
const backlogInterval = 500 * time.Millisecond

// measureBacklogIfDue keeps the gauge of the bytes that have yet to be read, as of the last scan.
func (s *fileSource[T]) measureBacklogIfDue() {
	now := time.Now()
	if len(s.queue) > 0 && now.Before(s.nextMeasure) {
		return
	}
	s.nextMeasure = now.Add(backlogInterval)
	var left int64
	for _, t := range s.queue {
		read := t.offset
		if c := s.cursors[t]; c != nil && read > c.raw.at {
			read = c.raw.at // the offset counts text, of which a packed file has more than it has bytes
		}
		left += max(0, s.fileOf(t).size-read)
	}
	s.task.Gauge("source.backlog.bytes").Set(float64(left))
}
