package thriftapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
)

func expectError(t *testing.T, err error, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got the error %v, want one that mentions %q", err, mention)
		}
	}
}

func TestACallCanBeCancelledAndTheNextGetsItsOwnReply(t *testing.T) {
	fake := newFake(t)
	entered := stall(fake)
	fake.start(t)
	client := dial(t, fake.conf)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-entered; cancel() }()
	if err := client.Kill(ctx, "wc", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	allowed, err := client.NameAllowed(t.Context(), "wc")
	must(t, err)
	equal(t, allowed, true)
}

func TestACallTimesOut(t *testing.T) {
	fake := newFake(t)
	stall(fake)
	fake.conf[config.ClientTimeout.Name] = 20
	fake.start(t)
	expectError(t, dial(t, fake.conf).Kill(t.Context(), "wc", nil), fake.address(), "no answer in 20ms", config.ClientTimeout.Name)
}

func TestDeclaredErrorsKeepTheirKindAndText(t *testing.T) {
	submit := func(c *Client) error { return c.Submit(t.Context(), Submission{Topology: everyFeature()}) }
	for kind, call := range map[error]func(*Client) error{
		ErrAlreadyAlive:    submit,
		ErrInvalidTopology: submit,
		ErrNotAlive:        func(c *Client) error { return c.Kill(t.Context(), "wc", nil) },
	} {
		fake := newFake(t)
		sent := fmt.Errorf("wörd count 100%% is %w", kind)
		fake.onChange = func(context.Context) error { return sent }
		fake.start(t)
		if err := call(dial(t, fake.conf)); !errors.Is(err, kind) || err.Error() != sent.Error() {
			t.Errorf("got %v, want %v", err, sent)
		}
	}
}

func TestASubmissionArrivesUnchanged(t *testing.T) {
	fake := newFake(t)
	fake.start(t)
	sent := Submission{Name: "wc", Location: "inbox/one", Config: config.Config{"a": "b"}, Topology: everyFeature(), Inactive: true}
	must(t, dial(t, fake.conf).Submit(t.Context(), sent))
	_, got, _ := fake.seen()
	equal(t, got, sent)
}

func TestFilesTravelInChunksThatFitTheFrameLimit(t *testing.T) {
	for _, size := range []int{0, 1, 2048, 100_001} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
		fake := newFake(t)
		fake.conf[config.MaxFrameBytes.Name] = 4096
		fake.blobs = fstest.MapFS{"wc-1-stormjar.jar": {Data: data}}
		fake.start(t)
		client := dial(t, fake.conf)

		path := filepath.Join(t.TempDir(), "bundle")
		must(t, os.WriteFile(path, data, 0o600))
		var reports, wantReports [][2]int64
		for sent := 0; sent < size+2048; sent += 2048 {
			wantReports = append(wantReports, [2]int64{int64(min(sent, size)), int64(size)})
		}
		location, err := client.Upload(t.Context(), path, func(sent, total int64) { reports = append(reports, [2]int64{sent, total}) })
		must(t, err)
		equal(t, reports, wantReports)
		changes, _, uploaded := fake.seen()
		equal(t, changes, []string{"finish " + location})

		var downloaded bytes.Buffer
		must(t, client.Download(t.Context(), BlobKey("wc-1", "stormjar.jar"), &downloaded))
		if !bytes.Equal(uploaded, data) || !bytes.Equal(downloaded.Bytes(), data) {
			t.Errorf("of %d bytes, %d went up and %d came down, or some changed", size, len(uploaded), downloaded.Len())
		}
		equal(t, fake.openBlobs.Load(), 0)
		if err := client.Download(t.Context(), "other", &downloaded); !errors.Is(err, ErrKeyNotFound) {
			t.Errorf("got %v", err)
		}
	}
}

func TestConcurrentCallsTakeTurns(t *testing.T) {
	fake := newFake(t)
	fake.info.Name = "taken"
	fake.start(t)
	client := dial(t, fake.conf)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() {
			name := []string{"taken", "free"}[i%2]
			if allowed, err := client.NameAllowed(ctx, name); err != nil || allowed != (name == "free") {
				t.Errorf("%s: got %t and %v", name, allowed, err)
			}
		})
	}
	callers.Wait()
}
