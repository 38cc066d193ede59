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

// A fleet is the folder that testdata/fleet reads and writes.
type fleet struct {
	user
	dir string
}

const fleetVehicles, fleetDepots, fleetGateways = 30, 4, 3

func newFleet(u user) fleet {
	f := fleet{u, u.TempDir()}
	f.appendTo("vehicles.csv", "\ufeffID;Depot\r\n")
	for vehicle := range fleetVehicles {
		f.appendTo("vehicles.csv", fmt.Sprintf("v%d;d%d\r\n", vehicle, vehicle%fleetDepots))
	}
	return f
}

func (f fleet) appendTo(name, text string) {
	file, err := os.OpenFile(filepath.Join(f.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	f.check(err)
	_, err = file.WriteString(text)
	f.check(err)
	f.check(file.Close())
}

// drive logs an hour's pings, which end the hour before, and returns the rows that they should give.
func (f fleet) drive(hour int) (rows []string) {
	var logs [fleetGateways]strings.Builder
	var totals [fleetDepots]int
	for minute := range 60 {
		for vehicle := range fleetVehicles {
			metres := hour + minute*vehicle
			totals[vehicle%fleetDepots] += metres
			fmt.Fprintf(&logs[vehicle%fleetGateways], `{"vehicle":"v%d","at":"2025-03-01T%02d:%02d:00Z","metres":%d}`+"\n", vehicle, hour, minute, metres)
		}
	}
	for gateway := range logs {
		f.appendTo(fmt.Sprint(gateway, ".jsonl"), logs[gateway].String())
	}
	for depot, metres := range totals {
		rows = append(rows, fmt.Sprintf(`"%d d%d %d"`, hour, depot, metres))
	}
	return rows
}

func (f fleet) written() (rows []string) {
	paths, err := filepath.Glob(filepath.Join(f.dir, "out", "*.jsonl"))
	f.check(err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		f.check(err)
		rows = append(rows, strings.Split(strings.TrimSpace(string(text)), "\n")...)
	}
	slices.Sort(rows)
	return rows
}

func TestAStreamOfFilesIsExactOnTwoWorkersThroughAKillARescaleAndAReplace(t *testing.T) {
	o := startCluster(t, 2, 2)
	f := newFleet(o.user)
	submit := func(args ...string) {
		o.succeeds(o.storm("jar", append([]string{o.build("test/testdata/fleet"), "fleet", "t", "--dir", f.dir}, args...)...))
	}

	var want []string
	open := f.drive(0)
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
		open = f.drive(hour + 1)
		o.eventually("the hour's rows", func() bool { return len(f.written()) >= len(want) })
		o.equal("rows", f.written(), want)
		o.equal("workers", len(o.workers()), 2)
	}
}
