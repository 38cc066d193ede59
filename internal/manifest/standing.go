package manifest

// A Standing is where a component's tasks stood at a checkpoint. Every worker hears it with the commit, so it is how a
// task learns what those of other workers are waiting for.
type Standing struct {
	// HoldsTime says that a task of the spout sends watermarks and is not idle. Watermark is then the least of those, and
	// Highest the highest.
	HoldsTime bool  `json:"holdsTime,omitempty"`
	Watermark int64 `json:"watermark,omitempty"`
	Highest   int64 `json:"highest,omitempty"`
	// IsLoading says that a task of the spout had yet to emit all that must come before other spouts' tuples.
	IsLoading bool `json:"loading,omitempty"`
	// EndedTasks counts the spout's tasks that had no more tuples.
	EndedTasks int `json:"endedTasks,omitempty"`
	// UndeliveredRows counts the rows that a sink had not been seen to deliver. OldestEra is that of the oldest, or 0.
	UndeliveredRows int64 `json:"undeliveredRows,omitempty"`
	OldestEra       int64 `json:"oldestEra,omitempty"`
}

// Standings are by component. One that is missing has the zero [Standing].
type Standings map[string]Standing

// Add joins the standing of some more of a component's tasks to those that are known.
func (all Standings) Add(component string, more Standing) {
	s := all[component]
	if more.HoldsTime && (!s.HoldsTime || more.Watermark < s.Watermark) {
		s.HoldsTime, s.Watermark = true, more.Watermark
	}
	if more.OldestEra != 0 && (s.OldestEra == 0 || more.OldestEra < s.OldestEra) {
		s.OldestEra = more.OldestEra
	}
	s.Highest = max(s.Highest, more.Highest)
	s.IsLoading = s.IsLoading || more.IsLoading
	s.EndedTasks += more.EndedTasks
	s.UndeliveredRows += more.UndeliveredRows
	if s != (Standing{}) {
		all[component] = s
	}
}

// standingsOf joins those of all the workers. It returns nil if there is nothing to say.
func standingsOf(parts []Part) Standings {
	all := Standings{}
	for _, part := range parts {
		for component, s := range part.Standings {
			all.Add(component, s)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}
