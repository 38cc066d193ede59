// Package flow is a worker's data plane: how tuples leave a task, reach the next, and are tracked. It runs no
// component and has no loop; the worker's engine has both. Only its timers, which flush and expire, run on their own.
//
// An [Exchange] joins one worker's tasks to one another and to the links. Each [Task] has three parts:
//
//   - Its [Input] has a queue of events for each sender, and returns credit as their tuples are executed.
//   - Its [Output] routes tuples, gathers them into batches, and sends those as credit allows.
//   - Its [Tracker] keeps a spout's trees, or the acks and fails that a bolt owes the spouts.
//
// # A tuple's way
//
//	collector.go  the component emits
//	emit.go       the tuple is checked and encoded; or refusal.go says what is wrong with it
//	lineage.go    each copy joins the trees of its anchors
//	route.go      each subscription's grouping picks the receivers; a shuffle's are in shuffle.go
//	output.go     a copy joins the batch on its receiver's lane; without credit it waits in backlog.go
//	credit.go     the batch leaves as an [Event], for a local Input or a link
//	input.go      the receiver takes the event
//	execute.go    it opens the batch, and returns credit, sized by allowance.go, as it executes the tuples
//	tuple.go      the bolt reads the tuple, and may keep it: hold.go
//	settle.go     the bolt acks or fails it, and ledger.go gathers that into a reply for each spout
//	task.go       a flush sends the replies, through track/reply.go
//	exchange.go   a reply goes to a local spout, or back over the link that the spout's worker dialled
//	tracker.go    the spout's mail keeps the reply
//	poll.go       the spout's loop has its table of trees apply the mail, and takes the outcomes
//
// Watermarks travel the same way, between the batches: see watermark.go. Cycles need gate.go and entrance.go.
//
// # Checkpointed topologies
//
// These have no trees. A tuple that needs an ack names [countedRoot], and takes the same way as far as settle.go.
//
//	custody.go   a bolt's count of what is not done, and its failures
//	coverage.go  a spout's ids, which a commit acks and a rollback fails
//	runs.go      emptying the data plane between two runs
//	saved.go     tuples that come from no queue: retries and timers
//	key.go       a tuple's key, for state
//	encoded.go   the emits and figures of typed streams
//
// # Locks
//
// They are taken in this order: Holder.mu; Task.mu; Output.credit.mu; Input.mu; Gate.mu; then any one of Tracker.mail.mu, a
// destination's, a budget account's and a link's own. Task.mu guards the Output, the Tracker, the Input's counts and the
// state of every tuple that the task was given: one lock, so that an emit or an ack takes only one. User code, loggers
// included, runs under none of them.
//
// # Invariants
//
//   - Events from one task to another arrive in the order in which they were emitted. While the backlog holds a tuple,
//     every later tuple and event waits behind it.
//   - Only a watermark is ever dropped from a queue, and only for a later one from the same sender with nothing between.
//   - A refused emit sends no copy. Whatever can be wrong is found by the time that the tuple is encoded.
//   - Receivers never wait for a sender: [Sink.Send], [Creditor.Grant] and [Tracker.Receive] do not take Task.mu.
//   - Every tuple that is queued gives its credit back exactly once, through [Input.Executed] or [Input.Shed].
//   - A tree has all its first edges before a reply can be applied to it, since both happen under Task.mu.
//   - A tuple is acked or failed at most once. A second ack would cancel the first out of the XOR.
//   - The memory of a batch that has been delivered is not reused, so a bolt may keep a tuple for ever. Only a typed stream's
//     bolt, which shows its user no tuple, gives it back: see recycle.go.
//   - Whatever waits to be sent has a flush scheduled, so it leaves even while the component's code blocks.
package flow
