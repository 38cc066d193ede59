package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/internal/testenv"
)

func TestASoakFailsForALeakAndForNothingElse(t *testing.T) {
	for _, c := range []struct {
		name   string
		length time.Duration
		rounds int
		tolerance
		level func(round int) int
		leaks bool
	}{
		{"a goroutine for each visit", time.Minute, 12, countTolerance, func(round int) int { return 22 + round }, true},
		{"a file for each checkpoint", time.Minute, 12, checkpointFilesTolerance, func(round int) int { return 30 + 30*round }, true},
		{"memory that runs away", time.Minute, 12, memoryTolerance(1), func(round int) int { return 25 + 10*round }, true},
		{"memory that warms up", time.Minute, 12, memoryTolerance(1), func(round int) int { return 25 + 3*round }, false},
		{"memory that creeps", 30 * time.Minute, 40, memoryTolerance(1), func(round int) int { return 25 + round/2 }, true},
		{"memory that has settled", 30 * time.Minute, 40, memoryTolerance(1), func(round int) int { return 25 + 20*min(round, 8) }, false},
		{"files that await a merge", 30 * time.Minute, 40, diskTolerance, func(round int) int { return 5000 * (round % 7) }, false},
	} {
		var h history
		for round := range c.rounds {
			read := func(context.Context) (float64, error) { return float64(c.level(round)), nil }
			testenv.Must(t, h.read(t.Context(), []gauge{{c.name, c.tolerance, read}}))
		}
		if _, grown := h.judge(c.length); (grown != nil) != c.leaks {
			t.Errorf("%s: got %v", c.name, grown)
		}
	}
}

func TestAGaugeThatCannotBeReadFailsASoak(t *testing.T) {
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "go_goroutines_created 7\ngale_worker_goroutines{port=\"1\"} 30\n")
	}))
	defer daemon.Close()
	urls, self := []string{daemon.URL}, os.Getpid()
	var h history
	testenv.Must(t, h.read(t.Context(), processGauges("whole", []int{self}, urls, "gale_worker_goroutines")))

	ended := processGauges("ended", []int{math.MaxInt32}, urls, "absent")
	for _, broken := range slices.Concat(ended, []gauge{
		processGauges("no such metric", []int{self}, urls, "go_goroutines")[1],
		processGauges("a silent worker", []int{self, self}, urls, "gale_worker_goroutines")[1],
		{name: "no such folder", read: sumFiles(kilobytes, nil, filepath.Join(t.TempDir(), "absent"))},
	}) {
		ctx, cancel := context.WithCancel(t.Context())
		err := persist(ctx, func() error {
			defer cancel()
			return h.read(ctx, []gauge{broken})
		})
		if err == nil || !strings.Contains(err.Error(), broken.name) {
			t.Errorf("%s: got %v", broken.name, err)
		}
	}
}

func TestASoakFailsForALostDoubledOrWrongRow(t *testing.T) {
	const purchases = 250
	right := totalsOf(0, purchases)
	wrong := slices.Clone(right)
	wrong[0].Cents++
	for name, rows := range map[string][]workload.Total{"right": right, "lost": right[1:], "doubled": slices.Concat(right, right[:1]), "wrong": wrong} {
		var lines bytes.Buffer
		for _, row := range rows {
			testenv.Must(t, json.NewEncoder(&lines).Encode(row))
		}
		dir := t.TempDir()
		testenv.Must(t, os.WriteFile(filepath.Join(dir, "rows.jsonl"), lines.Bytes(), 0o600))
		if err := checkTotals(dir, expectedTotals(purchases)); (err == nil) != (name == "right") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
