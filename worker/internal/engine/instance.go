package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/topology"
)

// An instance is one life of a task's component, from its making to its Close or Cleanup.
type instance struct {
	*task
	out     *flow.Collector
	memory  *flow.Holder
	adapter adapter
	isOpen  bool

	// cancel ends the context of the instance's calls.
	cancel context.CancelFunc
	// crashedElsewhere is the first crash in a goroutine other than the loop's.
	crashedElsewhere atomic.Pointer[error]
}

func newInstance(t *task) *instance {
	// What can pause without loss gets the smaller share. A child's tuples are also in the child's own memory.
	share := budget.Half
	if t.component.Spout || t.isShell {
		share = budget.Quarter
	}
	return &instance{task: t, out: t.flow.NewCollector(), memory: &flow.Holder{Account: t.engine.exchange.Budget.Open(share)}}
}

// newAdapter calls the user's factory.
func (i *instance) newAdapter() adapter {
	switch {
	case i.isShell && i.component.Spout:
		return &shellSpout{shellParent: shellParent{instance: i}}
	case i.isShell:
		return &shellBolt{shellParent: shellParent{instance: i}}
	}
	switch factory := i.factory().(type) {
	case func() topology.Spout:
		return &goSpout{instance: i, spout: factory()}
	case func() topology.Bolt:
		bolt := factory()
		i.courier, _ = bolt.(program.Courier)
		i.buffering, _ = bolt.(topology.CheckpointBolt)
		return &plainBolt{instance: i, bolt: bolt}
	case func() topology.BasicBolt:
		basic := basicBolt{instance: i, bolt: factory()}
		if i.component.Concurrency > 1 {
			return &concurrentBolt{basicBolt: basic}
		}
		i.buffering, _ = basic.bolt.(topology.CheckpointBolt)
		return &basic
	default:
		panic(fmt.Sprintf("component %q has a factory of type %T", i.component.ID, factory))
	}
}

// live opens the instance, serves its steps, and closes it, all on the calling goroutine.
func (i *instance) live(taskContext context.Context) {
	ctx, cancel := context.WithCancel(taskContext)
	defer cancel()
	i.cancel = cancel
	i.collector.Store(i.out)
	defer i.out.Retire()
	i.handle.Begin(i.memory)
	defer i.handle.End()
	defer i.setCalling(false)

	guard(func() error { return i.openAndServe(ctx) }, func(err error) {
		if i.isOpen {
			i.windDown(ctx, err)
		} else if !i.isStopping() {
			i.startError.Store(new(secret.Scrub(fmt.Sprintf("%s could not start: %v", i.component.ID, err))))
			i.report(fmt.Errorf("could not start, and will be tried again: %w", err))
			i.giveUpIfPermanent(err)
			if i.hasState && i.state.IsDirty() {
				i.loseRun(errors.New("it edited its state before it failed to start"))
			}
		}
	})
}

func (i *instance) openAndServe(ctx context.Context) error {
	i.setCalling(!i.isShell)
	if err := i.startHooks(ctx); err != nil {
		return err
	}
	i.adapter = i.newAdapter()
	if err := i.adapter.open(ctx); err != nil {
		return err
	}
	i.isOpen = true
	i.startError.Store(nil)
	i.started.Store(true)
	i.setCalling(!i.isShell && i.component.Concurrency == 1)
	return i.serve(ctx)
}

// crash ends the instance from a goroutine other than the loop's.
func (i *instance) crash(err error) {
	i.crashedElsewhere.CompareAndSwap(nil, &err)
	i.endLoop()
}

// endLoop makes the loop return after the step in hand.
func (i *instance) endLoop() {
	i.cancel()
	i.interrupt()
}

// windDown ends an instance whose loop has ended: with a crash, or with nil because its context has.
func (i *instance) windDown(ctx context.Context, crash error) {
	defer i.started.Store(false)
	i.cancel()
	crash = cmp.Or(crash, i.adapter.quiesce())
	if elsewhere := i.crashedElsewhere.Load(); crash == nil && elsewhere != nil {
		crash = *elsewhere
	}
	if crash != nil {
		i.engine.recovery.instanceCrashed(i.task, crash)
		i.out.Retire()
	}
	last := i.feed.end()

	// A component that heeds this deadline has time to return before the engine gives up on it.
	closing, release := context.WithTimeout(context.WithoutCancel(ctx), i.engine.setup.Grace*9/10)
	defer release()
	i.setCalling(!i.isShell)
	// It is deferred, so that it also follows a last step that ends the goroutine.
	defer guard(func() error { return i.adapter.close(closing) }, i.noteClosed)
	if crash == nil && last != nil {
		guard(func() error { return i.adapter.process(closing, last) }, i.report)
	}
}

func (i *instance) noteClosed(err error) {
	if err == nil {
		return
	}
	i.report(fmt.Errorf("closing: %w", err))
	if i.engine.stopping.Load() {
		i.closeError = fmt.Errorf("closing %s: %w", i.name(), err)
	}
}
