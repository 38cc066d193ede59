// Package runner starts a user's program for storm jar and storm local.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/launch"
)

// An ExitError says that the program failed. It has given its own reasons.
type ExitError struct {
	// Status is as a shell gives it: 128 more than the number of a fatal signal.
	Status int
}

func (e ExitError) Error() string { return fmt.Sprintf("the program exited with status %d", e.Status) }

// Run runs the program in a bundle, executable or package folder, and waits for it. It fills in the Version and Jar of
// client. Ctx limits only the preparation: the running program is passed the signals, and stops in its own time.
func Run(ctx context.Context, jar string, arguments []string, client launch.Client) error {
	scratch, err := os.MkdirTemp("", "gale-jar-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if client.Jar, err = filepath.Abs(jar); err != nil {
		return err
	}
	executable, err := prepare(ctx, client.Jar, scratch)
	if err != nil {
		return err
	}
	client.Version = min(executable.LaunchVersion, launch.Version)
	variable, err := client.Write(scratch)
	if err != nil {
		return err
	}
	command := exec.Command(executable.Path, arguments...)
	command.Env = append(os.Environ(), variable)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return runInForeground(ctx, command)
}

// prepare returns the program's executable for this machine, making it in scratch if need be. Its resources are then
// beside it, for the shell components of local mode.
func prepare(ctx context.Context, jar, scratch string) (bundle.Executable, error) {
	kind, err := bundle.KindOf(jar)
	switch {
	case err != nil:
		return bundle.Executable{}, fmt.Errorf("%w: give a bundle, an executable or a Go package folder", err)
	case kind == bundle.Folder:
		return build(ctx, bundle.Source{Dir: jar}, scratch)
	case kind == bundle.Archive:
		executable, err := extract(jar, filepath.Join(scratch, "program"))
		if err != nil {
			err = fmt.Errorf("%s: %w", jar, err)
		}
		return executable, err
	}
	executable, err := bundle.Inspect(jar)
	if err == nil && executable.Platform != bundle.HostPlatform {
		err = fmt.Errorf("%s is built for %s, but must also run here, on %s, to describe its topology: "+
			"use `storm bundle PACKAGE_FOLDER --platform %[2]s`, which builds for both", jar, executable.Platform, bundle.HostPlatform)
	}
	return executable, err
}

func build(ctx context.Context, source bundle.Source, scratch string) (bundle.Executable, error) {
	executable, err := source.Build(ctx, bundle.HostPlatform, scratch)
	if resources := source.Resources(); err == nil && resources != "" {
		err = os.Symlink(resources, filepath.Join(filepath.Dir(executable.Path), launch.ResourcesDir))
	}
	return executable, err
}

func extract(jar, path string) (bundle.Executable, error) {
	b, err := bundle.Open(jar)
	if err != nil {
		return bundle.Executable{}, err
	}
	defer b.Close()
	executable := bundle.Executable{Path: path, Platform: bundle.HostPlatform, LaunchVersion: b.LaunchVersion}
	if err := b.ExtractExecutable(bundle.HostPlatform, path); err != nil {
		return executable, err
	}
	return executable, b.ExtractResources(filepath.Join(filepath.Dir(path), launch.ResourcesDir))
}

func runInForeground(ctx context.Context, command *exec.Cmd) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	for {
		select {
		case received := <-signals:
			// A terminal has sent its Ctrl-C to the program too, and a second often means "do not clean up".
			if received != os.Interrupt || !term.IsTerminal(int(os.Stdin.Fd())) {
				_ = command.Process.Signal(received) // it may just have exited
			}
		case err := <-exited:
			return exitError(err)
		}
	}
}

func exitError(err error) error {
	exit, ran := errors.AsType[*exec.ExitError](err)
	if !ran {
		return err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return ExitError{128 + int(status.Signal())}
	}
	return ExitError{exit.ExitCode()}
}
