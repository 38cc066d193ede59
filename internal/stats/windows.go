package stats

import (
	"slices"
	"time"
)

// Windows are the recent periods over which Storm reports, besides all time.
var Windows = [...]time.Duration{10 * time.Minute, 3 * time.Hour, 24 * time.Hour}

// steps is how many jumps a window's start makes in one length of it. So a window covers its last 95 to 100%.
const steps = 20

// A Window is the part of a task's counts that falls in one of [Windows]. Read it with [Task.Over].
type Window struct {
	Secs int64 `json:"secs"`
	// Millis is the time that the counts really cover.
	Millis int64 `json:"millis"`
	// Rows has the figures of each of the task's outputs, and then of each input. Names would triple a heartbeat.
	Rows []row `json:"rows"`
}

// A row is a stream's figures in the order of their fields. It may grow at its end.
type row [5]float64

func (o Output) since(then Output) row {
	return row{
		float64(o.Emitted - then.Emitted), float64(o.Transferred - then.Transferred),
		float64(o.Acked - then.Acked), float64(o.Failed - then.Failed), o.CompleteNanos - then.CompleteNanos,
	}
}

func (i Input) since(then Input) row {
	return row{
		float64(i.Executed - then.Executed), float64(i.Acked - then.Acked), float64(i.Failed - then.Failed),
		i.ExecuteNanos - then.ExecuteNanos, i.ProcessNanos - then.ProcessNanos,
	}
}

// Over returns t with only the counts of one of [Windows]. While its worker is no older, or for any other
// length, that is all of them.
func (t Task) Over(window time.Duration) Task {
	at := slices.IndexFunc(t.Windows, func(w Window) bool { return w.Secs == int64(window.Seconds()) })
	if at < 0 {
		return t
	}
	return t.within(t.Windows[at])
}

// recentSpan is the least that [Recent] covers, once the worker is that old.
const recentSpan = 4 * time.Second

// Recent is what rates are worked out from.
type Recent struct {
	Window
	Load Load `json:"load,omitzero"`
	// Long is for [Task.Rate].
	Long *Window `json:"long,omitempty"`
}

// Lately returns t with only the counts and the load of the last few seconds.
func (t Task) Lately() Task {
	if t.Recent != nil {
		t.Load = t.Recent.Load
		return t.within(t.Recent.Window)
	}
	return t
}

func (t Task) within(w Window) Task {
	if len(w.Rows) != len(t.Outputs)+len(t.Inputs) {
		return t
	}
	t.Outputs, t.Inputs, t.Millis, t.Windows = slices.Clone(t.Outputs), slices.Clone(t.Inputs), w.Millis, nil
	for i, r := range w.Rows[:len(t.Outputs)] {
		t.Outputs[i] = Output{t.Outputs[i].Stream, int64(r[0]), int64(r[1]), int64(r[2]), int64(r[3]), r[4]}
	}
	for i, r := range w.Rows[len(t.Outputs):] {
		t.Inputs[i] = Input{t.Inputs[i].Source, t.Inputs[i].Stream, int64(r[0]), int64(r[1]), int64(r[2]), r[3], r[4]}
	}
	return t
}

// A History derives a task's windows from earlier readings of its counts, of which it keeps about 75.
type History struct {
	// readings are oldest first.
	readings     [len(Windows)][]*reading
	recent, long []*reading
}

type reading struct {
	age     time.Duration
	outputs []Output
	inputs  []Input
	load    Load
}

// Record returns t with its Millis, Recent and Windows. Age is that of the worker when t was read.
func (h *History) Record(t Task, age time.Duration) Task {
	t.Millis = age.Milliseconds()
	now := &reading{age, t.Outputs, t.Inputs, t.Load}
	h.recent = append(h.recent, now)
	for len(h.recent) > 1 && age-h.recent[1].age >= recentSpan {
		h.recent = h.recent[1:]
	}
	long := h.recordTrickle(now)
	if then := h.recent[0]; then != now {
		t.Recent = &Recent{Window{Millis: (age - then.age).Milliseconds(), Rows: now.since(then)}, t.Load.since(then.load), long}
	}
	for i, length := range Windows {
		kept := slices.DeleteFunc(h.readings[i], func(r *reading) bool { return age-r.age > length })
		if step := length / steps; len(kept) == 0 || age/step > kept[len(kept)-1].age/step {
			kept = append(kept, now)
		}
		h.readings[i] = kept
		if then := kept[0]; age > length {
			t.Windows = append(t.Windows, Window{int64(length.Seconds()), (age - then.age).Milliseconds(), now.since(then)})
		}
	}
	return t
}

// since matches streams by name, because a bolt lists an input only once it has had a tuple from that source.
func (r *reading) since(then *reading) []row {
	rows := make([]row, 0, len(r.outputs)+len(r.inputs))
	for _, o := range r.outputs {
		rows = append(rows, o.since(find(then.outputs, func(other Output) bool { return other.Stream == o.Stream })))
	}
	for _, i := range r.inputs {
		rows = append(rows, i.since(find(then.inputs, func(other Input) bool { return other.Source == i.Source && other.Stream == i.Stream })))
	}
	return rows
}

func find[T any](items []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		found = items[i]
	}
	return found
}
