package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/thriftapi"
)

func (a *app) getErrors() *cobra.Command {
	var inFull bool
	command := &cobra.Command{
		Use:   "get-errors NAME",
		Short: "Print the latest error of each of a topology's components, as JSON",
		Args:  needs(aName, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			info, err := nimbus.TopologyInfoByName(ctx, names[0])
			switch {
			case errors.Is(err, thriftapi.ErrNotAlive) && !inFull:
				return printJSON(map[string]any{"Failure": "No topologies running with name " + names[0]})
			case err != nil:
				return err
			case inFull:
				return printAllErrors(info)
			}
			latest := map[string]string{}
			for component, reports := range info.Errors {
				if len(reports) > 0 {
					latest[component] = reports[0].Text
				}
			}
			return printJSON(map[string]any{"Topology Name": info.Name, "Comp-Errors": latest})
		}),
	}
	command.Flags().BoolVar(&inFull, "json", false, "print every stored error with its count, times and worker, and fail if there is no such topology")
	return command
}

func printAllErrors(info thriftapi.TopologyInfo) error {
	list := []map[string]any{}
	for _, component := range componentsOf(info) {
		for _, e := range info.Errors[component] {
			e = e.Completed()
			list = append(list, map[string]any{
				"component": component, "error": e.Text, "time": e.Time.UTC(), "host": e.Host, "port": e.Port,
				"count": e.Count, "first": e.First.UTC(), "crash": e.Crash, "varies": e.Varies,
			})
		}
	}
	return printJSON(list)
}

// shownErrors is how many of a component's latest errors are listed, and how many of its crashes.
const shownErrors = 3

func printLatestErrors(info thriftapi.TopologyInfo) {
	printTable("ERROR OF\tTIMES\tFIRST\tLAST\tFIRST LINE (storm get-errors --json has the rest)", func(w io.Writer) {
		for _, component := range componentsOf(info) {
			listed := map[bool]int{}
			for _, report := range info.Errors[component] {
				report = report.Completed()
				listed[report.Crash]++
				if listed[report.Crash] > shownErrors {
					continue
				}
				times := strconv.FormatInt(report.Count, 10)
				if report.Varies {
					times += " alike"
				}
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%.120s\n", printable(component), times, ago(report.First), ago(report.Time), printable(report.Summary()))
			}
		}
	})
}
