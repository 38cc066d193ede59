//go:build linux

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestAStreamOfFilesIsExactOnTwoWorkersThroughAKillARescaleAndAReplace(t *testing.T) {
	const vehicles, depots, gateways = 30, 4, 3
	o := startCluster(t, 2, 2)
	dir := t.TempDir()
	appendTo := func(name, text string) {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		o.check(err)
		_, err = file.WriteString(text)
		o.check(err)
		o.check(file.Close())
	}
	appendTo("vehicles.csv", "\ufeffID;Depot\r\n")
	for vehicle := range vehicles {
		appendTo("vehicles.csv", fmt.Sprintf("v%d;d%d\r\n", vehicle, vehicle%depots))
	}

	// Drive logs an hour's pings, which end the hour before, and returns the rows that they should give.
	drive := func(hour int) (rows []string) {
		var logs [gateways]strings.Builder
		var totals [depots]int
		for minute := range 60 {
			for vehicle := range vehicles {
				metres := hour + minute*vehicle
				totals[vehicle%depots] += metres
				fmt.Fprintf(&logs[vehicle%gateways], `{"vehicle":"v%d","at":"2025-03-01T%02d:%02d:00Z","metres":%d}`+"\n", vehicle, hour, minute, metres)
			}
		}
		for gateway := range logs {
			appendTo(fmt.Sprint(gateway, ".jsonl"), logs[gateway].String())
		}
		for depot, metres := range totals {
			rows = append(rows, fmt.Sprintf(`"%d d%d %d"`, hour, depot, metres))
		}
		return rows
	}
	written := func() (rows []string) {
		paths, err := filepath.Glob(filepath.Join(dir, "out", "*.jsonl"))
		o.check(err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			o.check(err)
			rows = append(rows, strings.Split(strings.TrimSpace(string(text)), "\n")...)
		}
		slices.Sort(rows)
		return rows
	}
	submit := func(args ...string) {
		o.succeeds(o.storm("jar", append([]string{o.build("test/testdata/fleet"), "fleet", "t", "--dir", dir}, args...)...))
	}

	var want []string
	open := drive(0)
	for hour, disturb := range []func(){
		func() { submit() },
		func() { o.check(o.workers()[0].Signal(syscall.SIGKILL)) },
		func() {
			before := o.placement("t")
			o.succeeds(o.storm("rebalance", "t", "-e", "locate=3", "-e", "hours=5"))
			o.awaitRebalance("ACTIVE", before)
		},
		func() { submit("--replace", "--filter") },
	} {
		want = append(want, open...)
		disturb()
		open = drive(hour + 1)
		o.eventually("the hour's rows", func() bool { return len(written()) >= len(want) })
		o.equal("rows", written(), want)
		o.equal("workers", len(o.workers()), 2)
	}
}
