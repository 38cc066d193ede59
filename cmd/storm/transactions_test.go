//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestAStuckBatchIsShownAndSkippedAndARecordReset(t *testing.T) {
	u := newUser(t)
	bundle, err := workspace.Build(t.Context(), "cmd/storm/testdata/batches")
	must(t, err)
	u.storm("dev").Await(ready)
	submit := func(bad ...int) (folder string) {
		folder = t.TempDir()
		for _, txid := range bad {
			must(t, os.WriteFile(filepath.Join(folder, fmt.Sprint("bad-", txid)), nil, 0o644))
		}
		u.storm("jar", bundle, "batches", "job", "--folder", folder, "--last", "6").Expect(0)
		return folder
	}
	kill := func() {
		u.storm("kill", "job", "-w", "0").Expect(0)
		u.awaitOutput(`\(gone\)`, "transactions", "show", "numbers")
	}
	expectCommits := func(folder, want string) {
		t.Helper()
		names, err := filepath.Glob(filepath.Join(folder, "[0-9]"))
		must(t, err)
		if got := strings.ReplaceAll(strings.Join(names, " "), folder+"/", ""); got != want {
			t.Errorf("committed %s; want %s", got, want)
		}
	}

	u.storm("transactions", "show", "numbers").Expect(1, `no transactional record "numbers"`)
	folder := submit(2, 4)
	testenv.AwaitFile(t, folder, "1")
	u.awaitOutput(`(?s)Committed: txid 1 .*Txid 2 has failed.*2 is bad`, "transactions", "show", "numbers")
	u.awaitOutput("txid 2 keeps failing, and holds up every commit: see `storm transactions show numbers`", "describe", "job")
	u.storm("transactions", "list").Expect(0, "numbers")
	u.storm("transactions", "skip", "numbers").Expect(2, "the txid")
	u.storm("transactions", "skip", "numbers", "3").Expect(1, "only the oldest open batch", "txid 2")
	u.storm("transactions", "reset", "numbers").Expect(1, "is using it")
	u.storm("transactions", "skip", "numbers", "2").Expect(0, "Skipped txid 2")
	u.storm("transactions", "skip", "numbers", "2").Expect(1, "already committed or skipped")
	u.awaitOutput(`Txid 4 has failed`, "transactions", "show", "numbers")
	expectCommits(folder, "1 3")

	kill()
	u.storm("transactions", "skip", "numbers", "4").Expect(0, "Skipped txid 4")
	folder = submit(4)
	u.awaitOutput(`Committed: txid 6`, "transactions", "show", "numbers")
	expectCommits(folder, "5 6")

	kill()
	u.storm("transactions", "reset", "numbers").Expect(0, "Committed: txid 6", "Deleted")
	folder = submit()
	testenv.AwaitFile(t, folder, "6")
	expectCommits(folder, "1 2 3 4 5 6")
}
