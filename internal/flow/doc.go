// Package flow is the data plane of one task: how tuples leave it, reach it, and are tracked. It starts no
// goroutine and runs no component; package worker does both.
//
// A tuple's way, file by file:
//
//	quick.go    the usual tuple is routed, encoded and tracked in one step; any other takes the next four
//	emit.go     a Collector encodes the values, or refuse.go says what is wrong with them
//	lineage.go  the tuple joins its anchors' trees
//	route.go    each subscription's grouping picks tasks
//	outbox.go   the record joins the batch for each of those tasks, or waits in backlog.go
//	credit.go   the batch leaves for a Sink: a local Inbox, or a link
//	inbox.go    the bolt's executor takes the batch, and returns credit sized by window.go; or shed.go fails it
//	tuple.go    the bolt reads the tuple
//	settle.go   the bolt's ack or fail joins its batch's, and then the verdicts for the spout
//	trees.go    the spout folds them, and learns the outcome
//
// Watermarks travel the same way, between the batches: see mark.go.
//
// Locks are taken in this order: Outbox.mu, Outbox.credit.mu, then any one of Inbox.mu, Gate.mu, trees.mail.mu and
// a link's own. User code, loggers included, runs under none of them.
package flow
