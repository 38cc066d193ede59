// Package engine runs one worker's tasks, each in its own goroutine, on the data plane of package flow.
//
// A task runs instances of its component, one after another: see task.go and instance.go. Every instance is driven by
// the one loop in loop.go, which takes steps from a feed and gives them to an adapter.
//
//	boltfeed.go   a bolt's steps: batches, ticks and watermarks. It returns their credit
//	spoutfeed.go  a spout's: outcomes, changes of status, and turns to emit
//	bolt.go       the adapters of plain and basic bolts
//	concurrent.go that of a basic bolt with a concurrency
//	spout.go      that of a spout
//	shell*.go     those of child processes
//
// Whatever loses tuples is told to the [recovery], in recovery.go.
//
// A checkpointed topology lives in runs, and its bolts have another feed. The loop and the adapters are the same.
//
//	run.go               beginning and ending a run, and what the worker's runner calls
//	checkpointedfeed.go  a bolt's steps, with alignment.go for barriers and eventtime.go for watermarks and timers
//	judging.go           what follows a failed tuple: retrylist.go, or a rollback that suspects.go counts against it
//	shellsuspects.go     which of the tuples that a lost child held has killed it
//	clocktimers.go       when clock timers ring, and how a failing one keeps its time in a replay
//	positioned.go        a spout whose positions are in the checkpoint
package engine
