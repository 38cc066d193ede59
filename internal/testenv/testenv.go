// Package testenv gives tests what they need from the machine: ports, patience, logs and faulty connections.
package testenv

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/wait"
)

// Patience is how long a test waits for something that should happen. It is generous, for loaded machines.
const Patience = time.Minute

// FreePort returns a loopback port that no other test, in any process, is given until t ends.
func FreePort(t testing.TB) int {
	t.Helper()
	port, release, err := network.ReservePort(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return port
}

// Eventually polls until holds returns true, and fails the test after [Patience]. What completes "waiting for".
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if Poll(ctx, holds) != nil {
		t.Fatalf("gave up after %v waiting for %s", Patience, what)
	}
}

// Poll returns nil once holds returns true, or the cause of ctx's end.
func Poll(ctx context.Context, holds func() bool) error {
	const longestPause = 50 * time.Millisecond
	for pause := time.Millisecond; !holds(); pause = min(2*pause, longestPause) {
		if err := wait.For(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// Logger logs to t's output, and falls silent when t ends.
func Logger(t testing.TB) *slog.Logger {
	output := &testOutput{to: t.Output()}
	t.Cleanup(output.silence)
	return slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// testOutput guards against the panic that follows a write to a finished test.
type testOutput struct {
	mu sync.Mutex
	to io.Writer
}

func (o *testOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.to.Write(p)
}

func (o *testOutput) silence() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.to = io.Discard
}
