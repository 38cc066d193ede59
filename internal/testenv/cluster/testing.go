package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"
)

// RunTests is for TestMain. It runs the tests with *workspace set, and closes that afterwards, on Ctrl-C too.
func RunTests(m *testing.M, workspace **Workspace) (status int) {
	w, err := NewWorkspace()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	*workspace = w

	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if received, isInterrupted := <-interrupts; isInterrupted {
			fmt.Fprintln(os.Stderr, errors.Join(fmt.Errorf("stopped by a signal: %v", received), w.Close()))
			os.Exit(1)
		}
	})
	status = m.Run()
	signal.Stop(interrupts)
	close(interrupts)
	watcher.Wait()

	if err := w.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

// StartForTest runs a cluster until t ends, and prints its logs if t has failed.
func (w *Workspace) StartForTest(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := w.Start(t.Context(), options, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if errors.Is(err, errNoFalseClock) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			c.WriteLogs(t.Output())
		}
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}
