package healthcheck

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
)

func folderWith(t *testing.T, scripts map[string]string) config.Config {
	t.Helper()
	dir := t.TempDir()
	for name, text := range scripts {
		testenv.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	return config.Config{config.HealthCheckDir.Name: dir, config.HealthCheckTimeout.Name: testenv.Patience.Milliseconds()}
}

func TestOnlyTheExitStatusCounts(t *testing.T) {
	conf := folderWith(t, map[string]string{
		"1-noisy":  "#!/bin/sh\necho ERROR; head -c 1000000 /dev/zero",
		"2-failed": "#!/bin/sh\necho 'the disk'; echo 'is slow' >&2; exit 3",
		"3-broken": "#!/no/such/shell",
	})
	testenv.Must(t, os.WriteFile(filepath.Join(Dir(conf), "README"), []byte("exit 1"), 0o600))
	testenv.Must(t, os.Mkdir(filepath.Join(Dir(conf), "old"), 0o700))
	results := Run(t.Context(), conf)
	if len(results) != 3 || results[0].Status != Success || results[1].Status != FailedWithCode || results[2].Status != Failed {
		t.Fatalf("got %+v", results)
	}
	const want = "2-failed failed with exit status 3: the disk is slow; 3-broken cannot be run"
	if got := Problems(results); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMissingFolderIsHealthy(t *testing.T) {
	if results := Run(t.Context(), config.Config{config.HealthCheckDir.Name: filepath.Join(t.TempDir(), "none")}); len(results) > 0 {
		t.Errorf("got %+v", results)
	}
}

func TestATimeoutFailsUnlessItIsAllowed(t *testing.T) {
	for _, fails := range []bool{true, false} {
		conf := config.Merge(folderWith(t, map[string]string{"slow": "#!/bin/sh\nsleep 600"}),
			config.Config{config.HealthCheckTimeout.Name: 50, config.FailOnHealthTimeout.Name: fails})
		results := Run(t.Context(), conf)
		if results[0].Status != Timeout || (Problems(results) != "") != fails {
			t.Errorf("with %s %v, got %+v", config.FailOnHealthTimeout.Name, fails, results)
		}
	}
}

func TestAScriptIsKilledWithAllThatItStarted(t *testing.T) {
	// The child has a named pipe open, whose reader sees the end only once the child is dead.
	pipe := filepath.Join(t.TempDir(), "pipe")
	testenv.Must(t, syscall.Mkfifo(pipe, 0o600))
	conf := folderWith(t, map[string]string{"parent": "#!/bin/sh\nsleep 600 > '" + pipe + "' &\nwait"})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { Run(ctx, conf) })

	reader, err := os.Open(pipe)
	testenv.Must(t, err)
	defer reader.Close()
	cancel()
	testenv.Must(t, reader.SetReadDeadline(time.Now().Add(testenv.Patience)))
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the script's child lives on: %v", err)
	}
}
