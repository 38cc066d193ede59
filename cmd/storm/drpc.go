package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/drpc"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi/drpcapi"
)

func (a *app) drpc() *cobra.Command {
	return a.daemon("drpc", "Run a DRPC server, which passes calls to the topologies that serve them", drpc.Run)
}

func (a *app) drpcClient() *cobra.Command {
	var function string
	command := &cobra.Command{
		Use:   "drpc-client {FUNCTION ARG [FUNCTION ARG]... | -f FUNCTION ARG...}",
		Short: "Call functions that topologies serve",
		Long:  "Call functions that topologies serve, one after another, and print each result. The first failure ends the command.",
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) == 0 || function == "" && len(arguments)%2 != 0 {
				return errors.New("drpc-client needs pairs of a function and its argument, or else -f FUNCTION and one or more arguments")
			}
			return nil
		},
		RunE: a.withConfig(config.Client, func(ctx context.Context, conf config.Config, arguments []string) error {
			client := drpcapi.NewClient(conf)
			defer client.Close()
			for _, call := range callsOf(function, arguments) {
				result, err := client.Call(ctx, call.function, call.args)
				if err != nil {
					return fmt.Errorf("%s %q: %w", call.function, call.args, err)
				}
				fmt.Printf("%s \"%s\" => \"%s\"\n", call.function, call.args, result) // unescaped, as Storm's
			}
			return nil
		}),
	}
	command.Flags().StringVarP(&function, "function", "f", "", "call `FUNCTION` once with each argument")
	return command
}

type drpcCall struct{ function, args string }

func callsOf(function string, arguments []string) (all []drpcCall) {
	if function == "" {
		for pair := range slices.Chunk(arguments, 2) {
			all = append(all, drpcCall{pair[0], pair[1]})
		}
		return all
	}
	for _, args := range arguments {
		all = append(all, drpcCall{function, args})
	}
	return all
}
