package stream

import (
	"runtime/debug"
	"unsafe"
)

// This file is how the operators on every record's path call a user's function. To recover from a panic costs more than
// most such functions do, so an operator does not. It only notes that it is calling, and whoever began the record's way
// recovers, and has that operator try again:
//
//	c.begin(unsafe.Pointer(record))
//	*result = convert(*record)
//	c.end()
//	out.pass(result)
//
// Nothing is lost by unwinding the operators before it, since passing the record on was the last thing that they did.

// retriable readies c for an operator that uses [caller.begin], and returns the operator.
func retriable[T any](c *caller, in *Stream[T], operate func(*T)) func(*T) {
	c.task.retriables = append(c.task.retriables, c)
	c.number = len(c.task.retriables)
	c.again = func() { guard(c.task, operate, (*T)(c.record)) }
	c.showRecord = func() string { return in.show((*T)(c.record)) }
	return operate
}

// begin comes before a call for a record, which must stay where it is until the guard before this operator returns.
func (c *caller) begin(record unsafe.Pointer) {
	c.task.calling = c.number
	if c.record != record { // most are at the same place each time, and to store a pointer is dear while the collector runs
		c.record = record
	}
}

// end comes after a call that has succeeded.
func (c *caller) end() { c.task.calling = 0 }

// finish takes the place of [caller.end] for a call that returns an error, and reports whether the operator is to go on.
// If not, the record has by now been dealt with by another attempt, or been given up.
func (c *caller) finish(err error) bool {
	c.task.calling = 0
	if err != nil {
		c.fail(err)
	}
	return err == nil
}

// fail runs the operator on its record again and again, as [caller.persist] says.
func (c *caller) fail(err error) {
	switch {
	case c.isBeyondRetry != nil && c.isBeyondRetry(err):
	case c.isRetrying:
		c.failure = err
	default:
		c.isRetrying = true
		defer func() { c.isRetrying = false }()
		c.persist(err, c.showRecord(), c.retry, c.task.catchers[""])
	}
}

func (c *caller) retry() error {
	c.failure = nil
	c.again()
	return c.failure
}

// guard gives a record to an operator, and deals with a panic in that one's function, or in a later one's.
func guard[T any](t *task, operate func(*T), record *T) {
	defer t.rescue()
	operate(record)
}

// rescue is deferred by a guard. A panic outside an operator's call goes on, and crashes the task.
func (t *task) rescue() {
	if t.calling == 0 {
		return
	}
	c := t.retriables[t.calling-1]
	t.calling = 0
	if cause := recover(); cause != nil { // otherwise the goroutine is exiting
		c.fail(&panicError{cause, debug.Stack()})
	}
}
