package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
)

// An app holds what all commands share.
type app struct {
	configFile string
	options    []string
	// parsed is set once the command line has been accepted. An error before that is one of usage.
	parsed bool
}

// load reads the configuration, and prints its warnings.
func (a *app) load(role config.Role) (config.Loaded, error) {
	a.parsed = true
	loaded, err := config.Load(role, a.configFile, a.options)
	for _, warning := range loaded.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	return loaded, err
}

type runFunc = func(*cobra.Command, []string) error

// withConfig makes the body of a command that needs the configuration.
func (a *app) withConfig(role config.Role, body func(ctx context.Context, conf config.Config, arguments []string) error) runFunc {
	return func(command *cobra.Command, arguments []string) error {
		loaded, err := a.load(role)
		if err != nil {
			return err
		}
		return body(command.Context(), loaded.Merged(), arguments)
	}
}

// withNimbus makes the body of a command that calls the leading nimbus.
func (a *app) withNimbus(body func(ctx context.Context, nimbus *thriftapi.Client, arguments []string) error) runFunc {
	return a.withCluster(func(ctx context.Context, _ config.Config, nimbus *thriftapi.Client, arguments []string) error {
		return body(ctx, nimbus, arguments)
	})
}

// withCluster is [app.withNimbus] for a command that also calls supervisors.
func (a *app) withCluster(body func(ctx context.Context, conf config.Config, nimbus *thriftapi.Client, arguments []string) error) runFunc {
	return a.withConfig(config.Client, func(ctx context.Context, conf config.Config, arguments []string) error {
		nimbus, err := thriftapi.Dial(ctx, conf)
		if err != nil {
			return err
		}
		defer nimbus.Close()
		return body(ctx, conf, nimbus, arguments)
	})
}
