package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/storm/internal/firstprocess"
	"github.com/galestream/gale/cmd/storm/internal/runner"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/logging"
	"github.com/galestream/gale/supervisor"
)

func (a *app) supervisor() *cobra.Command {
	var stopsWorkers bool
	command := a.daemon("supervisor", "Run a supervisor, which starts this node's workers",
		func(ctx context.Context, conf config.Config, log *slog.Logger) error {
			err := supervisor.Run(ctx, conf, log)
			// One that could not start has no workers: those in its folder may be another supervisor's.
			if !stopsWorkers || ctx.Err() == nil {
				return err
			}
			return errors.Join(err, supervisor.KillWorkers(context.WithoutCancel(ctx), conf, log))
		})
	command.RunE = a.belowFirstProcess(command.RunE, supervisor.KillWorkers)
	command.Flags().BoolVar(&stopsWorkers, "stop-workers", false, "when stopped, stop the workers too, as a container's process 1 always does")
	return command
}

// belowFirstProcess returns the body of a command whose descendants may outlive their parents. As a container's
// process 1, it runs body in a child. The container ends with that, so tidy, unless nil, then stops what is left.
func (a *app) belowFirstProcess(body runFunc, tidy func(context.Context, config.Config, *slog.Logger) error) runFunc {
	if !firstprocess.IsThis() {
		return body
	}
	return func(command *cobra.Command, _ []string) error {
		a.parsed = true
		loaded, err := config.Load(config.Daemon, a.configFile, a.options) // the child prints the warnings
		if err != nil {
			return err
		}
		ctx, conf := command.Context(), loaded.Merged()
		status, err := firstprocess.Run(ctx, func() error {
			if tidy == nil {
				return nil
			}
			return tidy(context.WithoutCancel(ctx), conf, logging.ForDaemon(conf))
		})
		if err == nil && status != 0 {
			return runner.ExitError{Status: status}
		}
		return err
	}
}
