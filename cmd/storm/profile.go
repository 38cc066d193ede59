package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/thriftapi"
)

// profileAllowance is how long a worker may take to answer, beyond the seconds that it was asked to profile for.
const profileAllowance = 30 * time.Second

type profiler struct {
	kind, component, worker, output string
	seconds                         int
}

func (a *app) profile() *cobra.Command {
	p := new(profiler)
	command := &cobra.Command{
		Use:   "profile NAME",
		Short: "Fetch a pprof profile or a goroutine dump from a topology's workers",
		Long: `Fetch a profile from a topology's workers, merged into one file for go tool pprof, or print their goroutines.
CPU samples and goroutines have the labels component and task.`,
		Example: "  storm profile demo\n  go tool pprof -top -tagfocus component=count demo-cpu.pprof\n  storm profile demo --kind goroutine",
		Args: cobra.MatchAll(needs(aName, false), func(*cobra.Command, []string) error {
			if !slices.Contains([]string{"cpu", "heap", "allocs", "goroutine"}, p.kind) {
				return fmt.Errorf("--kind must be cpu, heap, allocs or goroutine, not %q", p.kind)
			}
			if p.seconds < 1 || p.seconds > nodeapi.MaxProfileSeconds {
				return fmt.Errorf("--seconds must be from 1 to %d", nodeapi.MaxProfileSeconds)
			}
			return nil
		}),
		RunE: a.withCluster(p.run),
	}
	flags := command.Flags()
	flags.StringVarP(&p.kind, "kind", "k", "cpu", "the `KIND`: cpu, heap, allocs or goroutine")
	flags.IntVar(&p.seconds, "seconds", 10, "sample the CPU for `SECS`")
	flags.StringVarP(&p.component, "component", "m", "", "ask only the workers that run the component `ID`")
	flags.StringVar(&p.worker, "worker", "", "ask only the worker at `HOST:PORT`")
	flags.StringVarP(&p.output, "output", "o", "", "write to `FILE` (default NAME-KIND.pprof, or for goroutines standard output)")
	a.completeWithComponents(command, "component")
	return command
}

func (p *profiler) run(ctx context.Context, conf config.Config, nimbus *thriftapi.Client, names []string) error {
	all, err := findWorkers(ctx, nimbus, names[0], p.component)
	if err != nil {
		return err
	}
	workers := slices.DeleteFunc(slices.Clone(all), func(w nodeapi.Worker) bool { return p.worker != "" && w.String() != p.worker })
	if len(workers) == 0 {
		return fmt.Errorf("%s has no worker at %s: choose from %s", names[0], p.worker, all)
	}
	workers, answers, err := p.fetch(ctx, nodeapi.NewClient(conf), workers)
	if err != nil {
		return err
	}
	if p.kind != "goroutine" {
		return p.merge(answers, cmp.Or(p.output, names[0]+"-"+p.kind+".pprof"))
	}
	var dump []byte
	for i, w := range workers {
		dump = fmt.Appendf(dump, "== %s\n%s", w, answers[i])
	}
	if p.output != "" {
		return os.WriteFile(p.output, dump, 0o644)
	}
	for line := range strings.Lines(string(dump)) {
		fmt.Println(printable(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
	}
	return nil
}

// fetch fails only if no worker answers.
func (p *profiler) fetch(ctx context.Context, supervisors nodeapi.Client, workers []nodeapi.Worker) (answered []nodeapi.Worker, answers [][]byte, _ error) {
	if p.kind == "cpu" {
		fmt.Fprintf(os.Stderr, "Profiling %d worker(s) for %d s\n", len(workers), p.seconds)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(p.seconds)*time.Second+profileAllowance)
	defer cancel()
	bodies, failures := make([][]byte, len(workers)), make([]error, len(workers))
	var asking sync.WaitGroup
	for i, w := range workers {
		asking.Go(func() { bodies[i], failures[i] = p.fetchOne(ctx, supervisors, w) })
	}
	asking.Wait()
	if !slices.Contains(failures, nil) || errors.Is(ctx.Err(), context.Canceled) {
		return nil, nil, cmp.Or(errors.Join(failures...), ctx.Err())
	}
	for i, w := range workers {
		if failures[i] != nil {
			warn("one worker is left out: " + failures[i].Error())
			continue
		}
		answered, answers = append(answered, w), append(answers, bodies[i])
	}
	return answered, answers, nil
}

func (p *profiler) fetchOne(ctx context.Context, supervisors nodeapi.Client, w nodeapi.Worker) ([]byte, error) {
	body, err := supervisors.Profile(ctx, w, p.kind, p.seconds)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (p *profiler) merge(answers [][]byte, path string) (err error) {
	profiles := make([]*profile.Profile, len(answers))
	for i, answer := range answers {
		if profiles[i], err = profile.ParseData(answer); err != nil {
			return err
		}
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := errors.Join(merged.Write(&file), os.WriteFile(path, file.Bytes(), 0o644)); err != nil {
		return err
	}
	fmt.Printf("Wrote %s: read it with go tool pprof\n", path)
	if p.kind == "cpu" {
		printTable("COMPONENT\tCPU", func(w io.Writer) { writeShares(w, merged) })
	}
	return nil
}

func writeShares(w io.Writer, cpu *profile.Profile) {
	spent := map[string]time.Duration{}
	for _, sample := range cpu.Sample {
		spent[cmp.Or(strings.Join(sample.Label["component"], ""), "(links and the runtime)")] += time.Duration(sample.Value[1])
	}
	for _, component := range slices.SortedFunc(maps.Keys(spent), func(a, b string) int { return cmp.Compare(spent[b], spent[a]) }) {
		fmt.Fprintf(w, "%s\t%v\n", printable(component), spent[component])
	}
}
