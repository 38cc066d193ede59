// Package windowing is the one engine of windows, for tuples and for typed records. It keeps them in package keyed's
// state, so they are part of every checkpoint, and may be larger than memory.
//
// A declaration, [Totals] or [Records], names the states that a bolt must keep. Each instance of the bolt opens it, and
// then passes on three things: its records to Add, its timers to Ring, and its watermarks to Advance.
//
// A position is a time in Unix milliseconds or, in windows by count, the number of a key's earlier records.
//
//   - shape.go says which windows there are, and spec.go carries that from package window. grid.go and calendar.go find
//     the windows of a position
//   - engine.go is what a bolt calls. It leaves the totals to one of four layouts: direct.go has a total for each window,
//     panes.go and strips.go one for each slide of windows that overlap, and sessions.go one for each session
//   - records.go keeps the records themselves, for functions that need them all
//   - ending.go lets a job go on after the end of its input has fired its windows, and reports.go does so for the clock
//   - guard.go gives a window whose firing always fails a way out
package windowing
