// Demo is what make run runs: it starts a cluster of real processes, counts the words of a file on three workers, and
// removes the cluster again.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/alecthomas/kong"
)

type options struct {
	Storm  string `help:"The storm command." default:"bin/storm" type:"existingfile"`
	Bundle string `help:"The examples program." default:"bin/examples" type:"existingfile"`
	Input  string `help:"Text file to count." required:"" type:"existingfile"`
	Out    string `help:"File that receives every word<TAB>count, most frequent first." type:"path"`
}

func main() {
	var o options
	command := kong.Parse(&o, kong.Description("Count the words of a file on a temporary Gale cluster."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Output that nobody reads any more must not end this process before it has stopped the cluster.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, o)
	stop()
	command.FatalIfErrorf(err)
}

func run(ctx context.Context, o options) error {
	size, err := o.check()
	if err != nil {
		return err
	}
	final, counts, err := countOnCluster(ctx, o, size)
	if err != nil {
		return err
	}
	printSummary(os.Stdout, final, counts)
	if o.Out == "" {
		return nil
	}
	if err := writeCounts(o.Out, counts); err != nil {
		return err
	}
	fmt.Println("Every count is in", o.Out)
	return nil
}

// check finds, before any work is done, what would waste it. It returns the input's size.
func (o options) check() (int64, error) {
	input, err := os.Stat(o.Input)
	if err != nil || !input.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file, which a worker could open: save the text to one", o.Input)
	}
	if o.Out == "" {
		return input.Size(), nil
	}
	if out, err := os.Stat(o.Out); err == nil && (out.IsDir() || os.SameFile(input, out)) {
		return 0, fmt.Errorf("the output %s is a folder or the input itself: name another file", o.Out)
	}
	return input.Size(), os.MkdirAll(filepath.Dir(o.Out), 0o755)
}

func countOnCluster(ctx context.Context, o options, size int64) (final tally, counts []wordCount, err error) {
	fmt.Fprintln(os.Stderr, "Starting ZooKeeper, nimbus and two supervisors")
	dev, err := startCluster(ctx, o.Storm)
	if err != nil {
		return final, nil, err
	}
	defer func() {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		err = errors.Join(err, dev.stop())
	}()
	nimbus, err := dev.connect(ctx)
	if err != nil {
		return final, nil, err
	}
	defer nimbus.Close()

	output := filepath.Join(dev.dir, "counts")
	submit := dev.command(ctx, "jar", o.Bundle, "wordcount", topologyName,
		"--input", o.Input, "--output", output, "-c", "topology.workers=3")
	submit.Stdout, submit.Stderr = os.Stderr, os.Stderr
	if err := submit.Run(); err != nil {
		return final, nil, fmt.Errorf("storm jar failed: %w", err)
	}
	if final, err = follow(ctx, nimbus, size); err != nil {
		return final, nil, err
	}
	fmt.Fprintln(os.Stderr, "Every line is counted; collecting the counts")
	counts, err = awaitCounts(ctx, output, final.words)
	return final, counts, err
}
