//go:build linux && install

package install

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/internal/testenv"
)

func TestTheManifestsRunTheWordCountInContainers(t *testing.T) {
	t.Parallel()
	k := newKubelet(t)
	if user := k.images["localhost/gale:"+release.Version].User; user != "65532:65532" {
		t.Errorf("the image runs as %q", user)
	}
	startCluster(k)

	job := k.newPod(k.manifests.find(t, "Job", "wordcount"), 0)
	job.connect()
	job.start()
	job.running.Expect(0)
	awaitSampleCounts(k)
	const topologies = `curl -sS --fail --cacert certs/ca.pem --user "admin:$(cat certs/ui-password)" ` +
		`--resolve ui.gale.svc:8080:%s https://ui.gale.svc:8080/api/v1/topology/summary | grep '"name":"words"'`
	await(k.workstation, fmt.Sprintf(topologies, k.pods["ui-1"].address))

	checkOneProcess(k)

	supervisors := k.podsOf("supervisor")
	checkWorkerHasNoSettings(supervisors[0])
	checkOrphansAreReaped(supervisors[0])

	// One pod each of ZooKeeper and nimbus is lost for good, and every supervisor for a moment.
	leader := leadingNimbus(k)
	leader.terminate()
	leader.running.Expect(0)
	k.pods["zookeeper-0"].terminate()
	stopSupervisors(supervisors)
	for _, p := range supervisors {
		testenv.Must(t, os.RemoveAll(filepath.Join(p.dir, "data", "counts")))
		p.connect()
	}
	for _, p := range supervisors {
		p.start()
	}
	awaitSampleCounts(k)
	if next := leadingNimbus(k); next == leader {
		t.Errorf("%s still leads", leader.name)
	}
}

func startCluster(k *kubelet) {
	// Until there is a ZooKeeper, a daemon is not ready, and must not be restarted for it.
	early := []*pod{k.pods["nimbus-0"], k.pods["supervisor-0"]}
	for _, p := range early {
		p.start()
		p.awaitLive()
		mentions(k.T, refused(prober{p, p.container().Readiness}, "readiness"), "waiting for ZooKeeper")
	}
	for _, p := range k.pods {
		if !slices.Contains(early, p) {
			p.start()
		}
	}
	for _, p := range k.pods {
		p.awaitReady()
		p.awaitLive()
	}
	await(k.pods["nimbus-0"], "storm doctor")
}

// awaitSampleCounts waits until the supervisors' volumes together have the count of every word.
func awaitSampleCounts(k *kubelet) {
	k.Helper()
	sample, err := os.ReadFile("../../examples/data/sample.txt")
	testenv.Must(k, err)
	want := map[string]int{}
	for word := range strings.FieldsSeq(string(sample)) {
		want[word]++
	}
	testenv.Eventually(k, "the count of every word", func() bool {
		got := map[string]int{}
		for _, p := range k.podsOf("supervisor") {
			files, _ := filepath.Glob(filepath.Join(p.dir, "data", "counts", "count-*.tsv"))
			for _, file := range files {
				text, _ := os.ReadFile(file) // one that is missing leaves the counts short
				for line := range strings.Lines(string(text)) {
					var word string
					var count int
					_, _ = fmt.Sscan(line, &word, &count)
					got[word] += count
				}
			}
		}
		return maps.Equal(got, want)
	})
}

// checkOneProcess runs a topology's own program as process 1, with the UI's certificate and logins.
func checkOneProcess(k *kubelet) {
	workload := k.manifests.find(k.T, "Deployment", "ui")
	container := workload.Spec.Template.Spec.Containers[0]
	container.Command, container.Args = []string{"/usr/lib/gale/examples"}, []string{"exclaim", "--gale-http", ":8080"}
	workload.Spec.Template.Spec.Containers = []containerSpec{container}
	p := k.newPod(workload, workload.Spec.Replicas)
	p.connect()
	p.start()

	curl := "curl -sS --fail --cacert certs/ca.pem --resolve ui.gale.svc:8080:" + p.address + " https://ui.gale.svc:8080"
	await(k.workstation, curl+"/health")
	mentions(k.T, refused(k.workstation, curl+"/metrics"), "401")
	mentions(k.T, k.run(curl+`/api/gale/cluster --user "admin:$(cat certs/ui-password)"`), `"name":"exclaim"`)
	p.terminate()
	p.running.Expect(0)
}

var leaderLine = regexp.MustCompile(`(nimbus-\d)\.nimbus\.gale\.svc`)

func leadingNimbus(k *kubelet) *pod {
	const nimbuses = `curl -sS --fail --cacert certs/ca.pem --cert certs/clients/admin/keystore.pem --resolve ui.gale.svc:8080:%s ` +
		`https://ui.gale.svc:8080/api/v1/nimbus/summary | tr '}' '\n' | grep '"status":"Leader"'`
	found := await(k.workstation, fmt.Sprintf(nimbuses, k.pods["ui-0"].address))
	return k.pods[leaderLine.FindStringSubmatch(found)[1]]
}

// child returns the id of a process's only child that has a name.
func child(t *testing.T, parent, name string) string {
	return strings.TrimSpace(run(t, "pgrep", "--parent", parent, name))
}

func checkWorkerHasNoSettings(p *pod) {
	worker := child(p.T, child(p.T, p.firstPID(), "storm"), "gale-worker")
	environment := run(p.T, "cat", "/proc/"+worker+"/environ")
	mentions(p.T, environment, "POD_NAME="+p.name)
	if strings.Contains(environment, "GALE_CONF_") {
		p.Error("a worker has inherited the supervisor's settings, and so its password")
	}
}

func checkOrphansAreReaped(p *pod) {
	run(p.T, "nsenter", "--pid", "--target", p.firstPID(), "sh", "-c", "sleep 600 >/dev/null 2>&1 &")
	orphan := strings.TrimSpace(await(p.kubelet.workstation, "pgrep --parent "+p.firstPID()+" sleep"))
	run(p.T, "kill", orphan)
	await(p.kubelet.workstation, "test ! -e /proc/"+orphan)
}

// stopSupervisors kills the first one's daemon, and stops the other containers. Either way, the workers stop cleanly.
func stopSupervisors(pods []*pod) {
	crashed := pods[0]
	run(crashed.T, "kill", "-KILL", child(crashed.T, crashed.firstPID(), "storm"))
	for _, p := range pods[1:] {
		p.terminate()
	}
	for _, p := range pods {
		if p == crashed {
			p.running.Expect(128 + 9)
		} else {
			p.running.Expect(0)
		}
		mentions(p.T, p.kubelet.run("tail -n 3 "+p.dir+"/data/logs/*/*/*/worker.log"), "worker stopped")
	}
}
