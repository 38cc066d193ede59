// Package stream builds a topology from typed operators, such as maps, windows and joins, which the compiler checks.
//
//	clicks := stream.From(b, "clicks", readClicks).Timed(func(c click) time.Time { return c.At }, time.Minute, window.DropLate())
//	byUser := stream.KeyBy(clicks, func(c click) string { return c.User })
//	stream.Count(byUser, "visits", window.Session(30*time.Minute)).Print("out")
//
// These calls only describe the job. When the definition returns, they become ordinary spouts and bolts, and the topology
// is checkpointed. An operator that is given an id is a component of that name. The others run as plain calls inside the
// component before them. Go 1.26 has no generic methods, so an operator that changes the record's type is a function.
//
// All tasks call the same functions, at the same time. A function must not change what its arguments refer to, such as a
// slice's items, and after a fault it is called again for the same records.
//
// The manual is docs/streams.md.
package stream

// The files, by their jobs:
//
//	stream.go, keyed.go, aggregate.go, ...  the operators. Each adds a node to the pipeline, with the code that runs it
//	pipeline.go, compile.go                 the nodes and links; and their division into components
//	spout.go, bolt.go, task.go              a component's instance, and the chain of calls inside it
//	edge.go, fold.go                        how records cross from one component to the next
//	attempt.go, failures.go                 what follows an error or a panic
