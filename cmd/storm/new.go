package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/storm/internal/scaffold"
	"github.com/galestream/gale/internal/config"
)

const pointAtClone = `  go mod edit -require ` + scaffold.Gale + `@v0.0.0 -replace ` + scaffold.Gale + `=PATH_OF_YOUR_CLONE
  go mod tidy
`

const nextSteps = `  go test .                     # test it
  go run . wordcount            # run it in one process, until Ctrl-C
  storm jar . wordcount words   # submit it to a cluster, such as the one that storm dev starts
`

const nextStepsForStreams = `  go test .                    # test it
  go run .                     # run it in one process
  storm jar . revenue shops    # submit it to a cluster, such as the one that storm dev starts
`

func (a *app) newProject() *cobra.Command {
	var clone string
	var isStream bool
	command := &cobra.Command{
		Use:     "new FOLDER",
		Short:   "Write a small Go project with a topology and its test",
		Example: "  storm new words --gale ~/src/gale\n  storm new shops --stream --gale ~/src/gale",
		Args:    needs("a folder to write", false),
		RunE: a.withConfig(config.Client, func(ctx context.Context, _ config.Config, arguments []string) error {
			starter, steps := scaffold.SpoutsAndBolts, nextSteps
			if isStream {
				starter, steps = scaffold.Streams, nextStepsForStreams
			}
			files, err := scaffold.Write(ctx, starter, arguments[0], clone)
			if err != nil {
				return err
			}
			fmt.Printf("Wrote %s in %s. In that folder, run:\n\n", strings.Join(files, ", "), arguments[0])
			if clone == "" {
				fmt.Print(pointAtClone)
			}
			fmt.Print(steps)
			return nil
		}),
	}
	command.Flags().StringVar(&clone, "gale", "", "point the project at the clone of Gale in `FOLDER`")
	command.Flags().BoolVar(&isStream, "stream", false, "write the topology with typed streams, in place of spouts and bolts")
	return command
}
