//go:build linux && install

package install

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

const (
	input  = "/usr/share/common-licenses/GPL-3"
	counts = "/var/lib/storm/counts"
)

// awaitCounts waits until the machines together have counted a word as often as grep does.
func awaitCounts(t *testing.T, machines ...*machine) {
	t.Helper()
	want := strings.Count(run(t, "grep", "--only-matching", "--word-regexp", "--ignore-case", "--perl-regexp", `(?<!\S)the(?!\S)`, input), "the")
	testenv.Eventually(t, fmt.Sprint(want, " of the word the"), func() bool {
		var got int
		for _, m := range machines {
			found, _ := m.attempt(`awk '$1 == "the" { print $2 }' ` + counts + "/*.tsv")
			count, _ := strconv.Atoi(strings.TrimSpace(found))
			got += count
		}
		return got == want
	})
}

func TestThePackageRunsOnOneMachineUnderSystemd(t *testing.T) {
	t.Parallel()
	m := boot(t, "alone")
	deb, err := os.ReadFile(strings.TrimSpace(run(t, "find", dist, "-name", "*.deb")))
	testenv.Must(t, errors.Join(err, os.WriteFile(m.path("/tmp/gale.deb"), deb, 0o644)))
	m.run("dpkg --install /tmp/gale.deb")
	if complaints := m.run("systemd-analyze verify --man=no /lib/systemd/system/storm-*.service"); complaints != "" {
		t.Error(complaints)
	}

	m.run("systemctl enable --now storm-nimbus storm-supervisor storm-ui storm-drpc")
	await(m, "systemctl status storm-nimbus | grep 'Status: .waiting for ZooKeeper'")
	await(m, "journalctl --unit storm-supervisor --priority warning | grep 'waiting for ZooKeeper'")
	m.run("systemctl enable --now storm-zookeeper")
	await(m, "runuser -u storm storm doctor")
	m.run("storm jar /usr/lib/gale/examples wordcount words --input " + input + " --output " + counts)
	awaitCounts(t, m)

	const workers = "pgrep -u storm --full /var/lib/storm/supervisor/"
	before, supervisor := m.run(workers), m.run("systemctl show --property MainPID storm-supervisor")
	m.run("dpkg --install /tmp/gale.deb")
	if m.run("systemctl show --property MainPID storm-supervisor") == supervisor {
		t.Error("an upgrade did not restart the supervisor")
	}
	await(m, "journalctl --unit storm-supervisor | grep 'found a running worker'")
	await(m, "storm profile words --kind goroutine")
	if after := m.run(workers); after != before {
		t.Errorf("an upgrade changed the workers from %q to %q", before, after)
	}

	m.run("storm jar /usr/lib/gale/examples reach reach")
	await(m, "storm drpc-client reach example.com/kites")

	m.run("systemctl stop storm-drpc storm-ui storm-nimbus storm-supervisor storm-zookeeper")
	if results := m.run("systemctl show --property Result --property NRestarts storm-drpc storm-ui storm-nimbus storm-supervisor storm-zookeeper"); strings.Count(results, "Result=success\nNRestarts=0") != 5 {
		t.Errorf("the units ended with:\n%s", results)
	}
	m.run("dpkg --remove gale")
	refused(m, workers)
}
