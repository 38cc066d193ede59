package stream

import (
	"context"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/wait"
)

// This file deals with the failure of a user's function that has no state. It does so on the spot, before anything has
// come of the call: the operators before it are not run again, and those after it have seen nothing.

const (
	// The pause between two attempts doubles from firstPause.
	firstPause   = 10 * time.Millisecond
	longestPause = 5 * time.Second
	// mostAttempts is how often a function that does no I/O may return an error, before the record is taken to be at fault.
	mostAttempts = 3
)

// A caller calls the functions of one operator in one task.
type caller struct {
	task *task
	node *node
	// doesIO says that an error may be an outage, however long it lasts.
	doesIO bool
	// labels name the operator in a profile.
	labels context.Context

	// place is that of the record whose call is running, among those that an [operator] was given.
	place int
}

func (t *task) caller(n *node) *caller {
	label := t.component.head.name
	if label != n.name {
		label += "/" + n.name
	}
	return &caller{task: t, node: n, labels: pprof.WithLabels(t.ctx, pprof.Labels("component", label))}
}

// A panicError is what a function panicked with.
type panicError struct {
	cause any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprintf("panic: %v", p.cause) }

// try makes one call, and turns a panic into an error.
func (c *caller) try(call func() error) (err error) {
	isLabelled := program.IsProfiling.Load()
	if isLabelled {
		pprof.SetGoroutineLabels(c.labels)
	}
	hasReturned := false
	defer func() {
		if isLabelled {
			pprof.SetGoroutineLabels(c.task.ctx)
		}
		if !hasReturned {
			err = &panicError{recover(), debug.Stack()}
		}
	}()
	err = call()
	hasReturned = true
	return err
}

// attempt calls a function of a record of in until it succeeds, and reports whether it did. Otherwise the record has gone
// to [Failures], or the run has ended.
func attempt[T any](c *caller, in *Stream[T], record *T, call func() error) bool {
	err := c.try(call)
	if err == nil {
		return true
	}
	return c.retry(err, in.show(record), call)
}

// retry is [caller.persist] for a record that goes to [Failures] if it is given up.
func (c *caller) retry(err error, record string, call func() error) bool {
	return c.persist(err, record, call, c.task.catchers[""])
}

// persist goes on after a first failure. The function giveUp is nil if the record has no way out.
func (c *caller) persist(err error, record string, call func() error, giveUp func(*Failure) error) bool {
	t := c.task
	defer t.public.SetWarning(c.node.name, "")
	longest := min(longestPause, t.public.MessageTimeout()/4)
	pause := min(firstPause, longest)
	for attempts := 1; t.ctx.Err() == nil; attempts++ {
		c.report(err, record)
		isPoison := c.isPoison(err, attempts)
		if isPoison && giveUp != nil && giveUp(newFailure(c.node.name, c.node.place, record, err)) == nil {
			return false
		}
		if isPoison || attempts >= mostAttempts {
			c.warn(err, record, isPoison)
		}
		t.out.ResetTimeouts()
		if wait.For(t.ctx, pause) != nil {
			break
		}
		pause = min(2*pause, longest)
		err = c.try(call)
		if err == nil {
			return true
		}
	}
	return false
}

func (c *caller) isPoison(err error, attempts int) bool {
	_, hasPanicked := err.(*panicError) //nolint:errorlint // try returns it unwrapped
	return hasPanicked || program.IsPermanent(err) || !c.doesIO && attempts >= mostAttempts
}

func (c *caller) report(err error, record string) {
	detail := ""
	if crash, hasPanicked := err.(*panicError); hasPanicked { //nolint:errorlint // try returns it unwrapped
		detail = "\n\n" + string(crash.stack)
	}
	c.task.public.ReportError(fmt.Errorf("%s (%s) failed on the record %.500s: %w%s", c.node.name, c.node.place, record, err, detail))
}

func (c *caller) warn(err error, record string, isPoison bool) {
	cure := "if the record is at fault, mark the error with topology.Permanent"
	if isPoison {
		cure = "mend the function, or read stream.Failures"
	}
	c.task.public.SetWarning(c.node.name, fmt.Sprintf("%s is stuck at a record, which it tries for ever; %s. The error: %.150s. The record: %.200s",
		c.node.name, cure, err, record))
}
