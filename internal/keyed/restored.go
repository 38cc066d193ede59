package keyed

// RestoredNumber returns the number of the checkpoint that the run began with. All that the state held then was made by
// runs that began with earlier ones, so this number and a counter put things in order across runs.
func (t *Task) RestoredNumber() int64 { return t.restored }
