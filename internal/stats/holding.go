package stats

// HoldsAcrossCheckpoints is in the warning of a task that took input while a barrier waited for the tuples that it held.
// Workers of any release write it, so it never changes.
const HoldsAcrossCheckpoints = "holds tuples across checkpoints"
