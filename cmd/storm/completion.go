package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
)

// completionPatience is how long a press of Tab may wait for nimbus.
const completionPatience = 2 * time.Second

// completeArguments lets the shell complete each command whose usage line starts with NAME, NAME... or KEY.
func (a *app) completeArguments(root *cobra.Command) {
	for _, command := range root.Commands() {
		_, usage, _ := strings.Cut(command.Use, " ")
		first, _, _ := strings.Cut(usage, " ")
		switch first {
		case "NAME", "NAME...":
			command.ValidArgsFunction = a.askNimbus(func(ctx context.Context, nimbus *thriftapi.Client, given []string) (names []string) {
				if len(given) > 0 && first == "NAME" {
					return nil
				}
				topologies, _ := nimbus.Topologies(ctx)
				for _, t := range topologies {
					if !slices.Contains(given, t.Name) {
						names = append(names, t.Name)
					}
				}
				return names
			})
		case "KEY":
			command.ValidArgsFunction = func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
				return offer(config.Names(), typed)
			}
		}
	}
}

// completeWithComponents completes a flag of a command whose first argument is a topology's name.
func (a *app) completeWithComponents(command *cobra.Command, flag string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, a.askNimbus(func(ctx context.Context, nimbus *thriftapi.Client, given []string) []string {
		if len(given) == 0 {
			return nil
		}
		info, _ := nimbus.TopologyInfoByName(ctx, given[0])
		return componentsOf(info)
	})))
}

// askNimbus offers nothing, and says nothing, if the cluster cannot be reached: the user is in the middle of a line.
func (a *app) askNimbus(choices func(ctx context.Context, nimbus *thriftapi.Client, given []string) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
		defer cancel()
		loaded, err := config.Load(config.Client, a.configFile, a.options)
		if err != nil {
			return offer(nil, typed)
		}
		nimbus, err := thriftapi.Dial(ctx, loaded.Merged())
		if err != nil {
			return offer(nil, typed)
		}
		defer nimbus.Close()
		return offer(choices(ctx, nimbus, given), typed)
	}
}

// offer leaves out what a shell could take for code: the names are other users', and cobra's scripts evaluate the line.
func offer(choices []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(choices, func(choice string) bool {
		return !strings.HasPrefix(choice, typed) || printable(choice) != choice || strings.ContainsAny(choice, "$`;&|<>()")
	}), cobra.ShellCompDirectiveNoFileComp
}
