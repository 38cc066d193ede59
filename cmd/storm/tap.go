package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi"
)

var errEnough = errors.New("enough tuples")

func (a *app) tap() *cobra.Command {
	var request nodeapi.TapRequest
	var count int
	var asJSON bool
	command := &cobra.Command{
		Use:   "tap NAME COMPONENT",
		Short: "Print a sample of a component's live tuples, until Ctrl-C",
		Long: `Print a sample of the tuples that a component emits or, if it emits none, receives. Tasks never wait for a tap: what
is above the rate, or what this command is too slow for, is left out. For a typed stream, COMPONENT may be any operator.
A CONDITION is FIELD=VALUE, FIELD!=VALUE, FIELD~TEXT, a comparison such as FIELD>NUMBER, or a TEXT to find in any value.`,
		Example: "  storm tap demo split --where word=storm",
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) != 2 {
				return errors.New("tap needs a topology's name and a component's id")
			}
			request.Component = arguments[1]
			_, err := nodeapi.ParseTap(request.Query())
			return err
		},
		RunE: a.withCluster(func(ctx context.Context, conf config.Config, nimbus *thriftapi.Client, arguments []string) error {
			aimAtOperator(ctx, nimbus, arguments[0], &request)
			workers, err := findWorkers(ctx, nimbus, arguments[0], request.Component)
			if err != nil {
				return err
			}
			shown := 0
			err = nodeapi.NewClient(conf).Tap(ctx, workers, request, func(t nodeapi.Tuple) (err error) {
				shown++
				if count > 0 && shown > count {
					return errEnough
				}
				if asJSON {
					err = printJSON(t)
				} else {
					_, err = fmt.Println(printable(showTuple(t, request.Component)))
				}
				if err == nil && shown == count {
					return errEnough
				}
				return err
			}, func(err error) { warn(err.Error()) })
			if errors.Is(err, errEnough) {
				return nil
			}
			return err
		}),
	}
	flags := command.Flags()
	flags.StringVarP(&request.Stream, "stream", "s", "", "show only the stream `ID`")
	flags.BoolVar(&request.Inputs, "inputs", false, "show what the component receives")
	flags.StringArrayVarP(&request.Where, "where", "w", nil, "show only tuples that meet the `CONDITION`; may be repeated")
	flags.IntVarP(&request.Rate, "rate", "r", 10, "show about `N` tuples a second at most")
	flags.IntVarP(&count, "count", "n", 0, "stop after `N` tuples")
	flags.BoolVar(&asJSON, "json", false, "print each tuple as a line of JSON")
	return command
}

// shownValueLength is how many characters of a tuple's values a line has, unless it is JSON.
const shownValueLength = 1000

func showTuple(t nodeapi.Tuple, tapped string) string {
	line := fmt.Sprintf("%s %s:%d %s %.*s", t.Time.Local().Format("15:04:05.000"), t.Component, t.Task, t.Stream, shownValueLength, t.Values)
	var notes []string
	if utf8.RuneCount(t.Values) > shownValueLength {
		notes = append(notes, fmt.Sprintf("cut from %s; --json shows all", stats.Size(int64(len(t.Values)))))
	}
	if t.Input {
		notes = append(notes, "received by "+tapped)
	}
	for _, field := range slices.Sorted(maps.Keys(t.Bytes)) {
		notes = append(notes, fmt.Sprintf("%s is bytes, shown as %s", field, t.Bytes[field]))
	}
	if notes == nil {
		return line
	}
	return fmt.Sprintf("%s (%s)", line, strings.Join(notes, "; "))
}

// aimAtOperator makes a request that names an operator of a typed stream ask for that one's records. It leaves any other as
// it is, and any failure to the calls that follow.
func aimAtOperator(ctx context.Context, nimbus *thriftapi.Client, name string, request *nodeapi.TapRequest) {
	if request.Inputs || request.Stream != "" {
		return
	}
	_, graph, err := findTopology(ctx, nimbus, name)
	if err != nil {
		return
	}
	if c := graph.Running(request.Component); c != nil {
		request.Component, request.Stream = c.ID, request.Component
	}
}
