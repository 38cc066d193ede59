package topology

import (
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
)

// A Memory is one instance's account in its worker's memory budget, for a component that keeps data for an unknown
// time. It is safe for concurrent use, and is emptied when the instance ends.
//
// While nothing else in the worker holds data, a spout's account is full at a quarter of
// topology.worker.max.heap.size.mb, and a bolt's at half. The more the others hold, the sooner it is.
type Memory flow.Holder

// Memory returns the account of the task's current instance.
func (t *Task) Memory() *Memory { return (*Memory)((*program.Task)(t).Holder()) }

// Add counts bytes that the component now keeps, or with a negative number, that it has let go of.
func (m *Memory) Add(bytes int64) { (*flow.Holder)(m).Add(bytes) }

// IsFull reports whether the component must keep no more: a spout stops reading, and a bolt fails what it cannot keep.
// An empty account is never full.
func (m *Memory) IsFull() bool { return (*flow.Holder)(m).Full() }

// Hold counts the memory of a tuple that the bolt keeps, until [Memory.Release]. Keep the tuple that Hold returns, and
// not the one that it was given. The two are the same in an anchor, an ack or a fail.
//
// A tuple keeps in memory the whole batch that it arrived in. So if the bolt holds few tuples of each batch, Hold
// returns a small copy.
func (m *Memory) Hold(t *Tuple) *Tuple { return (*Tuple)((*flow.Holder)(m).Hold((*flow.Tuple)(t))) }

// Release stops counting a tuple that [Memory.Hold] returned.
func (m *Memory) Release(t *Tuple) { (*flow.Holder)(m).Release((*flow.Tuple)(t)) }
