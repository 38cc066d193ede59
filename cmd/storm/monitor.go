package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi"
)

// A monitor follows one count of one stream.
type monitor struct {
	component, stream, watch string
	intervalSecs             float64
	asJSON                   bool

	// last holds what each task had reported at the previous poll.
	last   map[int]tally
	polled time.Time
}

type tally struct{ count, millis int64 }

// A monitorRow is one poll.
type monitorRow struct {
	Topology    string  `json:"topology"`
	Component   string  `json:"component"`
	Parallelism int     `json:"parallelism"`
	Stream      string  `json:"stream"`
	Millis      int64   `json:"time_diff_ms"`
	Watch       string  `json:"watch"`
	Count       int64   `json:"count"`
	PerSecond   float64 `json:"per_second"`
}

func (a *app) monitor() *cobra.Command {
	m := new(monitor)
	command := &cobra.Command{
		Use:   "monitor NAME",
		Short: "Print a component's throughput, until Ctrl-C",
		Args: cobra.MatchAll(needs(aName, false), func(*cobra.Command, []string) error {
			if m.watch != "emitted" && m.watch != "transferred" {
				return fmt.Errorf("-w must be emitted or transferred, not %q", m.watch)
			}
			if inRange := m.intervalSecs >= 0.01 && m.intervalSecs <= 86400; !inRange {
				return errors.New("-i must be from 0.01 to 86400 seconds")
			}
			return nil
		}),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			if err := m.run(ctx, nimbus, names[0]); ctx.Err() == nil {
				return err
			}
			return nil
		}),
	}
	flags := command.Flags()
	flags.Float64VarP(&m.intervalSecs, "interval", "i", 4, "poll every `SECS`")
	flags.StringVarP(&m.component, "component", "m", "", "watch the component `ID`; without it, list the components")
	flags.StringVarP(&m.stream, "stream", "s", "default", "watch the stream `ID`")
	flags.StringVarP(&m.watch, "watch", "w", "emitted", "count the tuples that are `emitted`, or transferred")
	flags.BoolVar(&m.asJSON, "json", false, "print each poll as a line of JSON")
	a.completeWithComponents(command, "component")
	return command
}

func (m *monitor) run(ctx context.Context, nimbus *thriftapi.Client, name string) error {
	ticker := time.NewTicker(time.Duration(m.intervalSecs * float64(time.Second)))
	defer ticker.Stop()
	for first := true; ; first = false {
		info, err := nimbus.TopologyInfoByName(ctx, name)
		if err != nil {
			return err
		}
		if m.component == "" {
			return m.printComponents(info)
		}
		row, err := m.poll(info, time.Now())
		if err == nil {
			err = m.print(row, first)
		}
		if err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *monitor) printComponents(info thriftapi.TopologyInfo) error {
	if m.asJSON {
		return printJSON(componentsOf(info))
	}
	rule := strings.Repeat("-", 18)
	fmt.Printf("Available components for %s :\n%s\n", printable(info.Name), rule)
	for _, component := range componentsOf(info) {
		fmt.Println(printable(component))
	}
	fmt.Printf("%s\nPlease use -m to specify one component\n", rule)
	return nil
}

// poll times a count by the reports that it came from: polls and heartbeats are out of step, which would make a steady
// rate swing. As in Storm, the first row has the total, and no time.
func (m *monitor) poll(info thriftapi.TopologyInfo, now time.Time) (monitorRow, error) {
	row := monitorRow{Topology: info.Name, Component: m.component, Stream: m.stream, Watch: m.watch}
	if components := componentsOf(info); !slices.Contains(components, m.component) {
		return row, fmt.Errorf("component: %s not found: %s has %q", m.component, info.Name, components)
	}
	if m.last == nil {
		m.last = map[int]tally{}
	}
	var millis, reports int64
	for _, executor := range info.Executors {
		if executor.Component != m.component {
			continue
		}
		row.Parallelism++
		for id, task := range executor.Stats {
			current, err := m.read(task)
			if err != nil {
				return row, err
			}
			before := m.last[id]
			if current.millis < before.millis || current.count < before.count {
				before = tally{} // its worker was restarted
			}
			if current != before {
				row.Count, millis, reports = row.Count+current.count-before.count, millis+current.millis-before.millis, reports+1
			}
			m.last[id] = current
		}
	}
	if !m.polled.IsZero() {
		row.Millis = now.Sub(m.polled).Milliseconds()
		if millis > 0 {
			row.Millis = millis / reports
		}
		row.PerSecond = 1000 * float64(row.Count) / float64(max(1, row.Millis))
	}
	m.polled = now
	return row, nil
}

func (m *monitor) read(task stats.Task) (tally, error) {
	var streams []string
	for _, output := range task.Outputs {
		switch {
		case output.Stream != m.stream:
			streams = append(streams, output.Stream)
		case m.watch == "emitted":
			return tally{output.Emitted, task.Millis}, nil
		default:
			return tally{output.Transferred, task.Millis}, nil
		}
	}
	return tally{}, fmt.Errorf("stream: %s not found: the streams that %s emits are %q", m.stream, m.component, streams)
}

func (m *monitor) print(row monitorRow, first bool) error {
	if m.asJSON {
		return printJSON(row)
	}
	if first {
		fmt.Printf("topology\tcomponent\tparallelism\tstream\ttime-diff ms\t%s\tthroughput (Kt/s)\n", m.watch)
	}
	throughput := strconv.FormatFloat(float64(row.Count)/float64(row.Millis), 'f', -1, 64)
	if row.Millis == 0 {
		throughput = "0"
	}
	if !strings.Contains(throughput, ".") {
		throughput += ".0"
	}
	_, err := fmt.Printf("%s\t%s\t%d\t%s\t%d\t%d\t%s\n", row.Topology, row.Component, row.Parallelism, row.Stream, row.Millis, row.Count, throughput)
	return err
}
