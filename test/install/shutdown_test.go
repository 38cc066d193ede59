//go:build linux && install

package install

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

const (
	diary       = "/var/lib/storm/diary"
	listWorkers = "pgrep -u storm gale-worker"
)

// networkUnit is ordered as systemd-networkd and NetworkManager are, and takes the network down when it stops.
const networkUnit = `[Unit]
Wants=network.target
Before=network.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/true
ExecStop=/bin/sh -c 'ip link set lo down && echo the network is down >>` + diary + `'
`

// bootParting starts a machine on which the topology in testdata/parting runs.
func bootParting(t *testing.T) *machine {
	m := boot(t, "alone")
	run(t, "cp", strings.TrimSpace(run(t, "find", dist, "-name", "*.deb")), m.path("/tmp/gale.deb"))
	program := t.TempDir() + "/parting"
	run(t, "env", "CGO_ENABLED=0", "go", "build", "-o", program, "./testdata/parting")
	run(t, "cp", program, m.path("/tmp/parting"))
	testenv.Must(t, os.WriteFile(m.path("/etc/systemd/system/test-network.service"), []byte(networkUnit), 0o644))
	m.run("dpkg --install /tmp/gale.deb; install -o storm -m 644 /dev/null " + diary)
	m.run("systemctl start test-network; systemctl enable --now storm-zookeeper storm-nimbus storm-supervisor")
	await(m, "runuser -u storm storm doctor")
	m.run("storm jar /tmp/parting parting parting --diary " + diary)
	await(m, "grep Open "+diary+" && grep Prepare "+diary)
	return m
}

func TestWorkersOutliveTheirSupervisorButStopCleanlyBeforeTheNetwork(t *testing.T) {
	t.Parallel()
	m := bootParting(t)
	workers := m.run(listWorkers)
	m.run("systemctl restart storm-supervisor; systemctl stop storm-supervisor")
	if after := m.run(listWorkers); after != workers {
		t.Fatalf("the workers changed from %q to %q", workers, after)
	}

	// The file is opened now, since the machine's file system goes with it.
	file, err := os.Open(m.path(diary))
	testenv.Must(t, err)
	defer file.Close()
	m.run("systemctl start storm-supervisor; : >" + diary)
	_, _ = m.attempt("systemctl poweroff") // the machine may go before the command does
	testenv.Eventually(t, "the machine to go down", func() bool {
		_, err := os.Stat(m.path("/"))
		return err != nil
	})

	text, err := io.ReadAll(file)
	testenv.Must(t, err)
	events := strings.Split(strings.TrimSpace(string(text)), "\n")
	slices.Sort(events[:len(events)-1])
	want := []string{"Cleanup, reaching ZooKeeper: true", "Close, reaching ZooKeeper: true", "the network is down"}
	if !slices.Equal(events, want) {
		t.Errorf("the diary has:\n%s", text)
	}
}

func TestSystemdRestartsASupervisorWithAHungSlotAndOneCommandEmptiesTheNode(t *testing.T) {
	t.Parallel()
	m := bootParting(t)
	m.run(`echo 'supervisor.worker.timeout.secs: 5' >>/etc/storm/storm.yaml
		mkdir /etc/systemd/system/storm-supervisor.service.d
		printf '[Service]\nWatchdogSec=5\n' >/etc/systemd/system/storm-supervisor.service.d/quick.conf
		systemctl daemon-reload; systemctl restart storm-supervisor`)
	await(m, "journalctl --unit storm-supervisor | grep 'found a running worker'")

	// The slot blocks when it opens a pipe that nobody reads, as it would on a dead disk.
	log := strings.TrimSpace(m.run("ls /var/log/storm/*/*/*/worker.log"))
	t.Cleanup(func() { m.run("rm -f " + log) }) // the logs of a failed test are read
	m.run(fmt.Sprintf("mkfifo -m 666 %[1]s.pipe; mv %[1]s.pipe %[1]s; kill -KILL $(pgrep -u storm gale-worker)", log))
	await(m, "journalctl --unit storm-supervisor | grep 'Watchdog timeout'")
	m.run("rm " + log)
	await(m, "test $(grep -c 'Open\\|Prepare' "+diary+") = 4")

	m.run("systemctl stop storm-workers")
	refused(m, listWorkers)
	refused(m, "systemctl is-active storm-supervisor")
	mentions(t, m.run("cat "+diary), "Close", "Cleanup")
}
