//go:build linux && install

package install

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

const (
	asGuest    = "runuser -u guest -- "
	asMember   = "runuser -u member -- "
	submitting = "storm jar /usr/lib/gale/examples exclaim "
	curl       = "curl --silent --show-error --fail-with-body "
	// zooKeeperShell is ZooKeeper's own client, which proves no password.
	zooKeeperShell = "/usr/share/zookeeper/bin/zkCli.sh -server 127.0.0.1:2181 "
)

// install installs the package in a folder of the real machine, and makes sure of the users guest and member.
func (m *machine) install(folder string) {
	m.Helper()
	deb, err := os.ReadFile(strings.TrimSpace(run(m.T, "find", folder, "-name", "*.deb")))
	testenv.Must(m.T, errors.Join(err, os.WriteFile(m.path("/tmp/gale.deb"), deb, 0o644)))
	m.run("dpkg --install /tmp/gale.deb")
	m.run("id guest || { useradd guest && useradd --groups storm member; }")
}

func (m *machine) startCluster() {
	m.Helper()
	m.run("systemctl enable --now storm-zookeeper storm-nimbus storm-supervisor storm-ui")
	await(m, "runuser -u storm storm doctor")
}

func TestOnlyRootTheDaemonsUserAndItsGroupChangeAnything(t *testing.T) {
	t.Parallel()
	m := boot(t, "shared")
	m.install(dist)
	m.startCluster()
	const fix = "usermod -aG storm guest"
	mentions(t, refused(m, asGuest+submitting+"mine"), fix)
	m.run(asMember + submitting + "words")
	await(m, asMember+"storm tap words words -n 1")
	mentions(t, m.run(asGuest+"storm list"), "words")

	for _, command := range []string{"kill words", "deactivate words", "rebalance words -n 2", "tap words words -n 1", "profile words --kind goroutine"} {
		mentions(t, refused(m, asGuest+"timeout 20 storm "+command), fix)
	}
	id := strings.TrimSpace(m.run("ls /var/lib/storm/nimbus/stormdist"))
	page := "http://127.0.0.1:8080/api/gale/topologies/" + id
	deactivate := "-X POST http://127.0.0.1:8080/api/v1/topology/" + id + "/deactivate"
	mentions(t, await(m, asGuest+curl+page), `"admin":false`)
	mentions(t, refused(m, asGuest+curl+deactivate), fix)
	mentions(t, refused(m, asGuest+curl+"'"+page+"/tap?component=words&n=1' --max-time 20"), fix)
	mentions(t, m.run("storm list"), " ACTIVE")
	for _, allowed := range []string{"", "runuser -u storm -- ", asMember} {
		mentions(t, m.run(allowed+curl+page), `"admin":true`)
		m.run(allowed + curl + deactivate)
		m.run(allowed + "storm activate words")
	}

	refused(m, asGuest+"cat /etc/storm/zookeeper-password")
	mentions(t, refused(m, asGuest+zooKeeperShell+"create /storm/assignments/mine"), "Insufficient permission")

	m.run(fix)
	m.run(asGuest + "storm deactivate words")

	// With gale.insecure, whoever reaches the cluster is trusted.
	m.run("echo 'gale.insecure: true' >>/etc/storm/storm.yaml; systemctl restart storm-nimbus")
	await(m, "runuser -u nobody -- storm activate words")
}

func TestAnotherUsersZooKeeperIsNotTakenForTheClusters(t *testing.T) {
	t.Parallel()
	m := boot(t, "taken")
	m.install(dist)
	m.run("systemd-run --unit guests --uid guest storm dev-zookeeper -c gale.insecure=true")
	await(m, "journalctl --unit guests | grep listening")
	m.run("systemctl start storm-nimbus storm-supervisor")
	for _, daemon := range []string{"storm-nimbus", "storm-supervisor"} {
		await(m, "systemctl status --full "+daemon+" | grep 'Status: .*is served by the user guest'")
	}
	mentions(t, m.run(asGuest+zooKeeperShell+"ls /"), "\n[]\n")

	m.run("systemctl stop guests")
	m.startCluster()
}

func TestOneUsersDevelopmentClusterIsClosedToAnother(t *testing.T) {
	t.Parallel()
	m := boot(t, "laptop")
	m.install(dist)
	m.run("useradd owner; install -d -o owner -m 755 /srv/dev")
	m.run("systemd-run --unit dev --uid owner storm dev --supervisors 1 --dir /srv/dev")
	await(m, "runuser -u owner -- "+submitting+"words")
	await(m, "storm tap words words -n 1")
	mentions(t, refused(m, asGuest+"storm kill words"), "usermod -aG owner guest")

	mentions(t, m.run("runuser -u owner -- "+zooKeeperShell+"ls /storm/storms"), "words-1-")
	refused(m, asGuest+"timeout 30 "+zooKeeperShell+"create /storm/assignments/mine")
	mentions(t, m.run("cat /srv/dev/logs/zookeeper.log"), "usermod -aG owner guest")

	// A topology's configuration holds its secrets.
	stored := m.run("find /srv/dev -name stormconf.ser")
	if len(strings.Fields(stored)) != 2 {
		t.Errorf("nimbus and the supervisor have the configuration in %q", stored)
	}
	for file := range strings.FieldsSeq(stored) {
		refused(m, asGuest+"test -r "+file)
	}
}

// firstRelease returns a folder with the first release's packages.
func firstRelease(t *testing.T) string {
	t.Helper()
	workspace, err := cluster.NewWorkspace()
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, workspace.Close()) })
	source, err := workspace.ReleaseSource(t.Context(), "e52fd6d")
	testenv.Must(t, err)
	packages := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "bash", filepath.Join(source, "deploy/dist"), packages, "linux/amd64").CombinedOutput()
	if err != nil {
		t.Fatalf("building the first release: %v\n%s", err, output)
	}
	return packages
}

func TestAnUpgradeClosesZooKeeperAndTheTopologyRunsOn(t *testing.T) {
	t.Parallel()
	first := firstRelease(t)
	m := boot(t, "upgraded")
	m.install(first)
	m.startCluster()
	m.run(submitting + "words")
	await(m, "storm tap words words -n 1")
	m.run(asGuest + zooKeeperShell + "ls /storm/assignments")

	m.install(dist)
	await(m, "runuser -u storm storm doctor")
	await(m, "storm tap words words -n 1")
	mentions(t, refused(m, asGuest+zooKeeperShell+"ls /storm/assignments"), "Insufficient permission")
	// The first release's worker was started again with the password, in its place: nimbus did not have to give it up.
	password := m.run("cat /etc/storm/zookeeper-password")
	mentions(t, m.run("cat /var/lib/storm/supervisor/workers/*/1.0-words-*.json"), strings.TrimSpace(password))

	m.install(dist)
	if again := m.run("cat /etc/storm/zookeeper-password"); again != password {
		t.Error("a second upgrade changed the password")
	}

	// A password of the operator's own takes the place of the package's.
	m.run("echo 'storm.zookeeper.auth.payload: storm:chosen' >>/etc/storm/storm.yaml; systemctl restart storm-nimbus storm-supervisor")
	await(m, "grep storm:chosen /var/lib/storm/supervisor/workers/*/*.json && storm tap words words -n 1")
	m.run("rm /etc/storm/zookeeper-password")
	await(m, "runuser -u storm storm doctor")
}
