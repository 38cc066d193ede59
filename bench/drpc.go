package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/thriftapi/drpcapi"
)

const (
	// idleCalls are made one at a time, with a pause after each in which every process goes to sleep.
	idleCalls, quickCalls = 3000, 20
	idlePause             = 5 * time.Millisecond
	callTarget            = 2 * time.Millisecond
)

// drpc times calls through one bolt, from a client, over a server, to a worker and back. Each is a process of its own.
func (b *bench) drpc(ctx context.Context) error {
	return b.timeFunction(ctx, "echo", 1, func(ctx context.Context, client calls.Caller, args string) (string, error) {
		return client.Call(ctx, "echo", args)
	})
}

// An asker makes one call of a function whose result is its arguments and "!". Those are a number below idleCalls.
type asker func(ctx context.Context, client calls.Caller, args string) (string, error)

// timeFunction runs one of bench/echo's definitions under its own name, and prints how long idle calls take.
func (b *bench) timeFunction(ctx context.Context, definition string, workers int, ask asker) (err error) {
	bundle, err := b.workspace.Build(ctx, "bench/echo")
	if err != nil {
		return err
	}
	c, err := b.workspace.Start(ctx, cluster.Options{Slots: []int{workers}, DRPC: 1}, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	if err := execute(c.Storm(ctx, "jar", bundle, definition, definition, "-c", fmt.Sprint("topology.workers=", workers))); err != nil {
		return err
	}
	client := drpcapi.NewClient(c.Config)
	defer client.Close()
	starting, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	err = testenv.Poll(starting, func() bool {
		result, _ := ask(starting, client, "0")
		return result == "0!"
	})
	if err != nil {
		return fmt.Errorf("the function is not served: %w", err)
	}

	count := idleCalls
	if b.Quick {
		count = quickCalls
	}
	fmt.Printf("| Run | Calls | p50 | p99 | Slowest | p99 under %v |\n|---|---|---|---|---|---|\n", callTarget)
	for run := 1; run <= b.Runs; run++ {
		times, err := timeIdleCalls(ctx, client, ask, count)
		if err != nil {
			return err
		}
		percentile := func(p int) time.Duration { return times[(count*p+99)/100-1].Round(time.Microsecond) }
		fmt.Printf("| %d | %d | %v | %v | %v | %t |\n", run, count, percentile(50), percentile(99), percentile(100), percentile(99) < callTarget)
	}
	return nil
}

// timeIdleCalls checks every result, and returns the times in ascending order.
func timeIdleCalls(ctx context.Context, client calls.Caller, ask asker, count int) (times []time.Duration, _ error) {
	for i := range count {
		if err := wait.For(ctx, idlePause); err != nil {
			return nil, err
		}
		args, began := strconv.Itoa(i), time.Now()
		result, err := ask(ctx, client, args)
		times = append(times, time.Since(began))
		if err != nil {
			return nil, err
		}
		if result != args+"!" {
			return nil, fmt.Errorf("the call with %q gave %q", args, result)
		}
	}
	slices.Sort(times)
	return times, nil
}
