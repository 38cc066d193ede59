package kafka

import "time"

const (
	// beatInterval is the longest time between a task's commits. They show that it runs, and keep Kafka from
	// forgetting the offset of a quiet partition.
	beatInterval = 2 * time.Second
	// leaseTime is how long an owner that has stopped committing, without saying that it has closed, keeps its topics.
	leaseTime = 10 * time.Second
	// maxLookGap is the most that the time between two looks counts for, so that no lease ends in an outage.
	maxLookGap = 2 * roundInterval
)

// A leaseWatch decides from a group's notes whether the task may commit. Two spouts that shared a topic's offsets
// would each resume after records that only the other had processed. It compares no machines' clocks.
type leaseWatch struct {
	owner  string
	looked time.Time
	notes  map[partitionID]noteSighting
	// refusedBy is an owner that has kept running beside this one. That is for good, or this one would take over, and
	// move the offsets on, whenever the other restarted.
	refusedBy *note
}

// A noteSighting is what has been seen of one partition's note since it got its present owner.
type noteSighting struct {
	note note
	// watched is for how long, and silent for how much of that the note has been as it is now.
	watched, silent time.Duration
}

// beating reports whether its owner has been seen to commit.
func (s noteSighting) beating() bool { return s.silent < s.watched }

func (s noteSighting) holds() bool {
	return s.note.Owner != "" && !s.note.Closed && s.silent < leaseTime
}

// bars reports whether another owner's note keeps this one from committing. One that was seen to run does so for a
// lease after it has closed, since its tasks also close for a rebalance or a replace.
func (s noteSighting) bars() bool {
	return s.holds() || s.note.Closed && s.beating() && s.silent < leaseTime
}

func (w *leaseWatch) look(stored commits, now time.Time) {
	gap := min(now.Sub(w.looked), maxLookGap)
	notes := map[partitionID]noteSighting{}
	for id, c := range stored {
		s := w.notes[id]
		switch {
		case s.note.Owner != c.note.Owner:
			s = noteSighting{}
		case s.note.Beat != c.note.Beat:
			s.watched, s.silent = s.watched+gap, 0
		default:
			s.watched, s.silent = s.watched+gap, s.silent+gap
		}
		s.note = c.note
		notes[id] = s
	}
	w.looked, w.notes = now, notes

	rival, exists := w.rival()
	if exists && w.refusedBy == nil && rival.watched-rival.silent >= leaseTime {
		w.refusedBy = &rival.note
	}
}

// rival returns the note of another owner that keeps this one from committing: the one seen to run for longest. If two
// have started together and each has got some of a topic's partitions, the one whose Owner sorts first takes all.
func (w *leaseWatch) rival() (rival noteSighting, exists bool) {
	held := map[string]bool{}
	for id, s := range w.notes {
		if s.note.Owner == w.owner && s.holds() {
			held[id.topic] = true
		}
	}
	for id, s := range w.notes {
		if s.note.Owner == w.owner || !s.bars() || held[id.topic] && w.owner < s.note.Owner {
			continue
		}
		if !exists || s.watched-s.silent > rival.watched-rival.silent {
			rival, exists = s, true
		}
	}
	return rival, exists
}

// newest returns the newest event time that the spout's tasks have read. It leaves out what tasks that no longer run
// have said, since their EventTime may have been another.
func (w *leaseWatch) newest() (newest time.Time) {
	for _, s := range w.notes {
		if s.note.Owner == w.owner && s.holds() && s.beating() {
			newest = later(newest, s.note.Newest)
		}
	}
	return newest
}
