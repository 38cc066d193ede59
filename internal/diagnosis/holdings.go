package diagnosis

import (
	"slices"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
)

// Holdings are what a component keeps, and how far behind it is. Each is nil if it does not apply, and also while a task
// is silent, since a part would pass for the whole.
type Holdings struct {
	State     *State           `json:"state,omitempty"`
	Watermark *stats.Watermark `json:"watermark,omitempty"`
	Backlog   *Backlog         `json:"backlog,omitempty"`
	// Undelivered is a sink's rows that have yet to be written.
	Undelivered *float64 `json:"undelivered,omitempty"`
}

// State is the size of a component's state, about as of the last checkpoint. A figure is nil until it is known.
type State struct {
	Keys          *int64 `json:"keys,omitempty"`
	KeysEstimated bool   `json:"keys_estimated"`
	Bytes         *int64 `json:"bytes,omitempty"`
}

// A Backlog is what a source has yet to read or finish, in whichever units it knows.
type Backlog struct {
	Records *float64 `json:"records,omitempty"`
	Bytes   *float64 `json:"bytes,omitempty"`
}

// A HeldWatermark is that of one spout's task.
type HeldWatermark struct {
	stats.Watermark
	Component string `json:"component"`
	Task      int    `json:"task"`
}

// A Blocker is a tuple that one task cannot get past.
type Blocker struct {
	stats.Blocker
	Component string `json:"component"`
	Task      int    `json:"task"`
}

func isSilent(r Reading) bool { return r.Silent }

func holdingsOf(c graph.Component, readings []Reading) (h Holdings) {
	if len(readings) == 0 || slices.ContainsFunc(readings, isSilent) {
		return h
	}
	if c.HasState() {
		h.State = stateOf(readings)
	}
	if held := heldWatermark(readings); held != nil {
		h.Watermark = &held.Watermark
	}
	backlog := Backlog{sumOfGauges(readings, stats.BacklogRecords, stats.KafkaLag), sumOfGauges(readings, stats.BacklogBytes)}
	if c.Spout && backlog != (Backlog{}) {
		h.Backlog = &backlog
	}
	h.Undelivered = sumOfGauges(readings, stats.UndeliveredRows)
	return h
}

func stateOf(readings []Reading) *State {
	state := &State{Keys: new(int64)}
	for _, r := range readings {
		keys := r.Stats.Keys
		if keys == nil {
			return &State{}
		}
		*state.Keys += keys.Count
		state.KeysEstimated = state.KeysEstimated || keys.IsEstimate
	}
	return state
}

// addStateBytes gives each component its part of the last checkpoint, which only the coordinator knows.
func (t *Topology) addStateBytes() {
	if t.Checkpoints == nil {
		return
	}
	for _, c := range t.Components {
		if size, isKnown := t.Checkpoints.StateBytes[c.ID]; isKnown && c.State != nil {
			c.State.Bytes = &size
		}
	}
}

// sumOfGauges adds up the first of those gauges that each task has. It returns nil if no task has any.
func sumOfGauges(readings []Reading, names ...string) (sum *float64) {
	for _, r := range readings {
		for _, name := range names {
			level, exists := r.Stats.Metrics[name]
			if !exists {
				continue
			}
			if sum == nil {
				sum = new(float64)
			}
			*sum += level
			break
		}
	}
	return sum
}

// heldWatermark combines watermarks as a bolt does: the earliest of those that are not idle or, if all are, the latest.
// It is nil if there are none, or if a silent task may have an earlier one.
func heldWatermark(readings []Reading) (held *HeldWatermark) {
	if slices.ContainsFunc(readings, isSilent) {
		return nil
	}
	for _, r := range readings {
		w := r.Stats.Watermark
		if w != nil && (held == nil || prevails(*w, held.Watermark)) {
			held = &HeldWatermark{*w, r.Component, r.ID}
		}
	}
	return held
}

func prevails(w, other stats.Watermark) bool {
	switch {
	case w.Idle != other.Idle:
		return other.Idle
	case w.Idle:
		return w.Time.After(other.Time)
	}
	return w.Time.Before(other.Time)
}

func blockersOf(readings []Reading) (blockers []Blocker) {
	for _, r := range readings {
		if b := r.Stats.Blocker; b != nil && !r.Silent {
			blockers = append(blockers, Blocker{*b, r.Component, r.ID})
		}
	}
	return blockers
}
