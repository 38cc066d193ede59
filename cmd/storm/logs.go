package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/thriftapi"
)

const (
	// searchInterval is how often logs -f looks for workers that have started or moved.
	searchInterval = 2 * time.Second
	// explainTimeout is how long a supervisor has to say why a log is not there.
	explainTimeout = 5 * time.Second
)

// A logReader prints the logs of one topology's workers.
type logReader struct {
	topology, worker string
	lines            int
	follow, bare     bool

	nimbus      *thriftapi.Client
	supervisors nodeapi.Client
	printing    sync.Mutex
}

func (a *app) logs() *cobra.Command {
	l := new(logReader)
	command := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print the logs of a topology's workers, from every node",
		Long: `Print the logs of a topology's workers, from every node: what they have logged, and what they have written to standard
output and error. A killed topology's logs are kept for a week. Give an id to read an earlier one of the same name.`,
		Args: needs(aName, false),
		RunE: a.withCluster(func(ctx context.Context, conf config.Config, nimbus *thriftapi.Client, names []string) error {
			l.topology, l.nimbus, l.supervisors = names[0], nimbus, nodeapi.NewClient(conf)
			if err := l.run(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		}),
	}
	flags := command.Flags()
	flags.BoolVarP(&l.follow, "follow", "f", false, "go on printing, through restarts and moves, until Ctrl-C")
	flags.IntVarP(&l.lines, "lines", "n", 1000, "start `N` lines before the end of each log; -1 for all that is kept")
	flags.StringVar(&l.worker, "worker", "", "read only the worker at `HOST:PORT`")
	flags.BoolVar(&l.bare, "no-prefix", false, "do not start each line with its worker")
	return command
}

func (l *logReader) run(ctx context.Context) error {
	workers, searchErr := l.find(ctx)
	live, liveErr := l.liveTopology(ctx)
	awaited := l.awaitedIn(live, workers)
	failure := errors.Join(searchErr, liveErr)
	// A supervisor that could not be searched may well have the logs, and its failure is then the whole reason.
	var absence error
	if failure == nil {
		absence = l.explainAwaited(ctx, awaited)
	}
	mayAppear := len(awaited) > 0 || live != nil && l.worker == ""
	if len(workers) == 0 && (!l.follow || !mayAppear) {
		return cmp.Or(failure, absence, l.explainNone(live))
	}
	if absence != nil {
		warn(absence.Error())
	}
	if l.follow {
		if failure != nil {
			warn(failure.Error())
		}
		l.keepFollowing(ctx, workers)
		return nil
	}
	for _, w := range workers {
		failure = errors.Join(failure, l.print(ctx, w, l.lines))
	}
	return failure
}

// liveTopology returns the topology that has the name or the id, or nil if none is alive.
func (l *logReader) liveTopology(ctx context.Context) (*thriftapi.TopologyInfo, error) {
	for _, name := range slices.Compact([]string{l.topology, nodeapi.NameOf(l.topology)}) {
		info, err := l.nimbus.TopologyInfoByName(ctx, name)
		switch {
		case errors.Is(err, thriftapi.ErrNotAlive):
		case err != nil:
			return nil, err
		case name == l.topology || info.ID == l.topology:
			return &info, nil
		}
	}
	return nil, nil //nolint:nilnil // a killed topology has logs too
}

// awaitedIn returns the wanted workers of a live topology that are not among those whose logs were found.
func (l *logReader) awaitedIn(live *thriftapi.TopologyInfo, found []nodeapi.Worker) []nodeapi.Worker {
	if live == nil {
		return nil
	}
	return slices.DeleteFunc(live.Workers(""), func(w nodeapi.Worker) bool {
		isFound := slices.ContainsFunc(found, func(other nodeapi.Worker) bool { return other.String() == w.String() })
		return isFound || l.worker != "" && l.worker != w.String()
	})
}

// explainAwaited asks each worker's supervisor why it has no log.
func (l *logReader) explainAwaited(ctx context.Context, awaited []nodeapi.Worker) error {
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	reasons := make([]error, len(awaited))
	var asking sync.WaitGroup
	for i, w := range awaited {
		asking.Go(func() {
			body, err := l.supervisors.Log(ctx, w, 0, false)
			if err == nil {
				_ = body.Close()
				err = errors.New("it has only just started")
			}
			if w.Logviewer == "" {
				reasons[i] = fmt.Errorf("cannot read the log of the worker at %s: %w", w, err)
			} else {
				reasons[i] = fmt.Errorf("the worker at %s has no log yet: %w", w, err)
			}
		})
	}
	asking.Wait()
	return errors.Join(reasons...)
}

// explainNone says why there is no log, when every supervisor has answered and no wanted worker is assigned.
func (l *logReader) explainNone(live *thriftapi.TopologyInfo) error {
	switch {
	case live == nil:
		return fmt.Errorf("no running supervisor has such a log of %s: see `storm list`", l.topology)
	case len(live.Executors) == 0:
		return fmt.Errorf("%s has no workers: %s", l.topology, live.SchedulerStatus)
	}
	return fmt.Errorf("%s has no worker at %s: choose from %s", l.topology, l.worker, live.Workers(""))
}

// find asks every supervisor, since one may have the log of a worker that has moved away.
func (l *logReader) find(ctx context.Context) (workers []nodeapi.Worker, _ error) {
	cluster, err := l.nimbus.Cluster(ctx)
	found, failures := make([][]nodeapi.Log, len(cluster.Supervisors)), make([]error, len(cluster.Supervisors))
	var asking sync.WaitGroup
	for i, s := range cluster.Supervisors {
		asking.Go(func() {
			found[i], failures[i] = l.supervisors.Logs(ctx, s.Logviewer(), l.topology)
			if failures[i] != nil {
				failures[i] = fmt.Errorf("the supervisor at %s: %w", s.Logviewer(), failures[i])
			}
		})
	}
	asking.Wait()
	var latest nodeapi.Log
	for _, log := range slices.Concat(found...) {
		if log.Modified.After(latest.Modified) {
			latest = log
		}
	}
	for _, t := range cluster.Topologies {
		if t.Name == l.topology {
			latest.TopologyID = t.ID
		}
	}
	for i, s := range cluster.Supervisors {
		for _, log := range found[i] {
			w := nodeapi.Worker{TopologyID: log.TopologyID, Host: s.Host, Port: log.Port, Logviewer: s.Logviewer()}
			// Supervisors on one host may share their folder of logs.
			isKnown := slices.ContainsFunc(workers, func(other nodeapi.Worker) bool { return other.String() == w.String() })
			if log.TopologyID == latest.TopologyID && !isKnown && (l.worker == "" || l.worker == w.String()) {
				workers = append(workers, w)
			}
		}
	}
	return workers, errors.Join(append(failures, err)...)
}

func (l *logReader) keepFollowing(ctx context.Context, workers []nodeapi.Worker) {
	var readers sync.WaitGroup
	defer readers.Wait()
	// ended is by log, and closed once its supervisor has hung up.
	ended := map[string]chan struct{}{}
	for lines := l.lines; ; lines = -1 { // a log that is found later is new
		for _, w := range workers {
			name, start := w.TopologyID+" "+w.String(), lines
			select {
			case <-ended[name]:
				start = 0
			default:
				if ended[name] != nil {
					continue
				}
			}
			done := make(chan struct{})
			ended[name] = done
			readers.Go(func() {
				defer close(done)
				if err := l.print(ctx, w, start); ctx.Err() == nil {
					fmt.Fprintf(os.Stderr, "warning: lines from %s may be missed until its supervisor is back (%v)\n", w, err)
				}
			})
		}
		select {
		case <-time.After(searchInterval):
			workers, _ = l.find(ctx) // the next round may do better
		case <-ctx.Done():
			return
		}
	}
}

func (l *logReader) print(ctx context.Context, w nodeapi.Worker, lines int) error {
	body, err := l.supervisors.Log(ctx, w, lines, l.follow)
	if err != nil {
		return fmt.Errorf("the log of %s: %w", w, err)
	}
	defer body.Close()
	prefix := w.String() + " | "
	if l.bare {
		prefix = ""
	}
	for text := bufio.NewReaderSize(body, 1<<20); ; { // a longer line is printed in pieces
		line, _, err := text.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		l.printing.Lock()
		fmt.Println(prefix + printable(strings.ReplaceAll(string(line), "\t", "    ")))
		l.printing.Unlock()
	}
}
