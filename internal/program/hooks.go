package program

import "slices"

// A TaskHook is one call of topology.Builder.TaskHook.
type TaskHook struct {
	// New is a func that returns a topology.TaskHook.
	New any
	// Components is empty for all.
	Components []string
}

// Watches reports whether the tasks of a component get the hook.
func (h TaskHook) Watches(component string) bool {
	return len(h.Components) == 0 || slices.Contains(h.Components, component)
}
