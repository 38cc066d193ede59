package main

import (
	"context"
	"fmt"
	"os"

	"github.com/galestream/gale/cmd/storm/internal/flux"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/worker"
)

// runWorker is the worker of a topology that has only shell components, and so no program of its own.
func runWorker(ctx context.Context, launchFile string) (status int) {
	spec, err := launch.ReadWorker(launchFile)
	if err == nil {
		err = worker.RunWithoutProgram(ctx, spec, flux.PlanOf)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return statusFailed
	}
	return 0
}
