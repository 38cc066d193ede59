package topology

import (
	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/program"
)

// A Memory is one instance's account in its worker's memory budget, for a component that keeps data for an unknown
// time. It is safe for concurrent use, and is emptied when the instance ends.
//
// While nothing else in the worker holds data, a spout's account is full at a quarter of
// topology.worker.max.heap.size.mb, and a bolt's at half. The more the others hold, the sooner it is.
type Memory budget.Account

// Memory returns the account of the task's current instance.
func (t *Task) Memory() *Memory { return (*Memory)((*program.Task)(t).Account()) }

// Add counts bytes that the component now keeps, or with a negative number, that it has let go of.
func (m *Memory) Add(bytes int64) { (*budget.Account)(m).Add(bytes) }

// Full reports whether the component must keep no more: a spout stops reading, and a bolt fails what it cannot keep.
// An empty account is never full.
func (m *Memory) Full() bool { return (*budget.Account)(m).Full() }
