//go:build linux

package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestDoctorNamesWhatIsWrongAndPassesOnceItIsMended(t *testing.T) {
	u := newUser(t)
	file := filepath.Join(u.dir, "file")
	must(t, os.WriteFile(file, nil, 0o600))
	u.storm("doctor", "-c", "nimbus.thrift.port=many").Expect(1, "FAIL  configuration", "nimbus.thrift.port")
	u.storm("doctor", "-c", "storm.log.dir="+file).Expect(1,
		"FAIL  storm.log.dir: cannot write", "FAIL  ZooKeeper at 127.0.0.1", "connection refused", "FAIL  leader", "storm nimbus", "3 check(s) failed")

	const foreignMark = `{"version":1,"token":"OTHER","host":"production"}`
	must(t, os.Mkdir(filepath.Join(u.dir, "store"), 0o700))
	mark := u.write("store/.owner.json", foreignMark)
	store := "gale.state.url=" + new(url.URL{Scheme: "file", Path: filepath.Dir(mark)}).String()
	u.storm("dev", "--supervisors", "1", "-c", store).Await(ready)
	u.storm("doctor", "-c", store).Expect(1, "FAIL  gale.state.url", "belongs to another cluster")

	must(t, os.Remove(mark))
	u.runWorker(program, "demo")
	u.storm("doctor", "-c", store).Expect(0,
		"ok    ZooKeeper", "ok    nimbus at", "ok    supervisor at", "ok    worker of demo at", "ok    gale.state.url")
}

func TestCertificatesProtectAWholeCluster(t *testing.T) {
	u := newUser(t)
	dir := filepath.Join(u.dir, "certs")
	u.storm("certs", "node", "127.0.0.1", "--dir", dir).Expect(1, "storm certs init")
	u.storm("certs", "init", "--dir", dir).Expect(0)
	u.storm("certs", "init", "--dir", dir).Expect(1, "already has an authority")
	u.storm("certs", "node", "../escape", "--dir", dir).Expect(1, "neither a host name nor an address")
	u.storm("certs", "client", "..", "--dir", dir).Expect(1, "no client's name")
	u.storm("certs", "node", "127.0.0.1", "--dir", dir).Expect(0)
	u.storm("certs", "client", "deploy", "--dir", dir, "--days", "5").Expect(0)
	node, client := "gale.tls.dir="+filepath.Join(dir, "nodes", "127.0.0.1"), "gale.tls.dir="+filepath.Join(dir, "clients", "deploy")

	u.storm("nimbus", "-c", client).Expect(1, "storm certs node 127.0.0.1")
	u.storm("nimbus", "-c", node, "-c", "storm.local.hostname=other.test").Expect(1, "storm certs node other.test")
	const password = "storm.zookeeper.auth.payload=storm:secret"
	u.storm("dev", "-c", node, "-c", password).Await("The UI is at https://")
	u.storm("list").Expect(1, "needs a certificate")
	journal := t.TempDir()
	u.storm("jar", program, "journal", "demo", "--journal", journal, "-c", client, "-c", "topology.workers=2").Expect(0)
	testenv.AwaitFile(t, journal, "acked")

	u.storm("certs", "node", "127.0.0.1", "--dir", dir).Expect(0) // a renewal, under the running daemons
	u.storm("list", "-c", client).Expect(0, "demo", "deploy")
	u.storm("doctor", "-c", node, "-c", password).Expect(0, "ok    certificate", "ok    ZooKeeper")
}

func TestDoctorTellsTheTruthAboutLocalFolders(t *testing.T) {
	u := newUser(t)
	local := filepath.Join(u.dir, "local")
	settings := []string{"-c", "storm.local.dir=" + local, "-c", fmt.Sprint("gale.nimbus.http.port=", testenv.FreePort(t))}
	storm := func(command string) *testenv.Command { return u.storm(append([]string{command}, settings...)...) }
	storm("doctor").Expect(1, "warn  storm.local.dir: "+local+" does not exist")

	must(t, os.MkdirAll(filepath.Join(local, "nimbus"), 0o700))
	inbox := u.write("local/nimbus/inbox", "")
	storm("doctor").Expect(1, "FAIL  storm.local.dir: cannot write to "+inbox)

	must(t, os.RemoveAll(local))
	must(t, os.Symlink(filepath.Join(u.dir, "unmounted"), local))
	storm("doctor").Expect(1, "FAIL  storm.local.dir: cannot write to "+local)

	must(t, os.Remove(local))
	storm("dev-zookeeper")
	storm("nimbus")
	storm("supervisor")
	testenv.Eventually(t, "a healthy node", func() bool { return storm("doctor").Wait() == 0 })
	storm("doctor").Expect(0, "ok    storm.local.dir: "+local+" has", "ok    health of this node's nimbus")

	testenv.Eventually(t, "the folder to be a file", func() bool {
		_ = os.RemoveAll(local)
		return os.WriteFile(local, nil, 0o600) == nil
	})
	testenv.Eventually(t, "the supervisor's own account", func() bool {
		doctor := storm("doctor").Expect(1, "FAIL  storm.local.dir")
		return strings.Contains(doctor.Output(), "FAIL  supervisor at")
	})
}
