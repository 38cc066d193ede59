package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/exact"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/thriftapi"
)

// rebalanceFlags are Storm's.
type rebalanceFlags struct {
	seconds          wholeSeconds
	workers          int32
	executors, tasks []string
	conf, resources  string
}

func (a *app) rebalance() *cobra.Command {
	var given rebalanceFlags
	command := &cobra.Command{
		Use:   "rebalance NAME",
		Short: "Spread a topology over the cluster afresh, with other sizes or settings if given",
		Long: `Stop a topology's spouts, let its tuples finish, restart its workers wherever there is room, and return it to the
status that it had. Keys given with -c override the topology's, as those of -t do.
In a checkpointed topology -e also sets the tasks, and their state moves with them. In a tracked one only --tasks does.
While a rebalance or a replace is under way, -w alone shortens its wait.`,
		Example: `  storm rebalance demo -n 4 -e count=8 -t '{"topology.max.spout.pending": 500}'`,
		Args:    needs(aName, false),
	}
	flags := command.Flags()
	declareWait(flags, &given.seconds, "pause the spouts for `SECS`, rather than until the topology has drained")
	flags.Int32VarP(&given.workers, "num-workers", "n", 0, "run on `N` workers")
	flags.StringArrayVarP(&given.executors, "executor", "e", nil, "set a component's executors, as `COMPONENT=N`; repeatable")
	flags.StringArrayVar(&given.tasks, "tasks", nil, "set a component's tasks, and as many executors, as `COMPONENT=N`; repeatable")
	flags.StringVarP(&given.conf, "topology-conf", "t", "", "override the topology's configuration with a `JSON` object")
	flags.StringVarP(&given.resources, "resources", "r", "", "set what components' executors ask for, with a `JSON` object by component")
	command.RunE = func(command *cobra.Command, names []string) error {
		r, err := given.parse(flags)
		if err != nil {
			return err
		}
		loaded, err := a.load(config.Client)
		if err != nil {
			return err
		}
		r.Config = config.Merge(r.Config, loaded.Options)
		return rebalance(command.Context(), loaded.Merged(), names[0], r)
	}
	return command
}

func (f rebalanceFlags) parse(flags *pflag.FlagSet) (thriftapi.Rebalancing, error) {
	r := thriftapi.Rebalancing{Workers: int(f.workers), Wait: givenWait(flags, f.seconds)}
	var problems []error
	if flags.Changed("num-workers") && f.workers < 1 {
		problems = append(problems, errors.New("-n must be 1 or more workers"))
	}
	var executorsErr, tasksErr error
	r.Executors, executorsErr = parseCounts("-e", f.executors)
	r.Tasks, tasksErr = parseCounts("--tasks", f.tasks)
	problems = append(problems, executorsErr, tasksErr)
	if err := exact.CheckJSON([]byte(f.conf)); err != nil {
		problems = append(problems, fmt.Errorf("-t: %w", err))
	} else if flags.Changed("topology-conf") && json.Unmarshal([]byte(f.conf), &r.Config) != nil {
		problems = append(problems, fmt.Errorf(`-t %.80q: write a JSON object, such as {"topology.debug": true}`, f.conf))
	}
	if err := exact.CheckJSON([]byte(f.resources)); err != nil {
		problems = append(problems, fmt.Errorf("-r: %w", err))
	} else if flags.Changed("resources") && json.Unmarshal([]byte(f.resources), &r.Resources) != nil {
		problems = append(problems, fmt.Errorf(`-r %.80q: write a JSON object, such as {"split": {"cpu.pcore.percent": 50}}`, f.resources))
	}
	return r, errors.Join(problems...)
}

// parseCounts reads the values of a flag that takes COMPONENT=N.
func parseCounts(flag string, values []string) (map[string]int, error) {
	counts := map[string]int{}
	var problems []error
	for _, value := range values {
		cut := strings.LastIndexByte(value, '=')
		count, err := strconv.Atoi(value[cut+1:])
		if cut < 1 || err != nil || count < 1 {
			problems = append(problems, fmt.Errorf("%s %q: write COMPONENT=N, where N is 1 or more", flag, value))
			continue
		}
		counts[value[:cut]] = count
	}
	return counts, errors.Join(problems...)
}

func rebalance(ctx context.Context, conf config.Config, name string, r thriftapi.Rebalancing) error {
	nimbus, err := thriftapi.Dial(ctx, conf)
	if err != nil {
		return err
	}
	defer nimbus.Close()
	for _, key := range slices.Sorted(maps.Keys(r.Config)) {
		if warning := config.Misspelling(key); warning != "" {
			fmt.Fprintln(os.Stderr, "warning:", warning)
		}
	}
	if len(r.Executors) > 0 || len(r.Tasks) > 0 {
		info, err := nimbus.TopologyInfoByName(ctx, name)
		if err != nil {
			return err
		}
		if len(r.Tasks) > 0 && info.Scaling == nil {
			return errors.New("this nimbus is too old for --tasks, and would ignore it: upgrade it, or use `storm jar --replace`")
		}
		// For a checkpointed topology nimbus adds the tasks, or says why it cannot.
		if topology, _, err := nimbus.Stored(ctx, info.ID); err != nil || !topology.Checkpointed() {
			warnOfTooFewTasks(info, r)
		}
	}
	if config.Autoscale.Get(r.Config) {
		warnOfAutoscaling(ctx, nimbus, name, r.Config)
	}
	if err := nimbus.Rebalance(ctx, name, r); err != nil {
		return err
	}
	fmt.Printf("Topology %s is rebalancing\n", name)
	return nil
}

// warnOfAutoscaling says what a submit would. It leaves any error for the rebalance itself to meet.
func warnOfAutoscaling(ctx context.Context, nimbus *thriftapi.Client, name string, conf config.Config) {
	_, topology, err := findTopology(ctx, nimbus, name)
	if err != nil {
		return
	}
	for _, doubt := range graph.AutoscaleDoubts(topology, conf) {
		warn(doubt)
	}
}

func warnOfTooFewTasks(info thriftapi.TopologyInfo, r thriftapi.Rebalancing) {
	tasks := map[string]int{}
	for _, executor := range info.Executors {
		tasks[executor.Component] += executor.Tasks.Len()
	}
	maps.Copy(tasks, r.Tasks)
	for _, component := range slices.Sorted(maps.Keys(tasks)) {
		if r.Executors[component] > tasks[component] {
			fmt.Fprintf(os.Stderr, "warning: %s gets only %d executors, one for each of its tasks: --tasks or `storm jar --replace` can add tasks\n",
				component, tasks[component])
		}
	}
}
