//go:build linux && install

package install

import (
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestTheManualLeadsToAProtectedClusterThatOutlivesAMachine(t *testing.T) {
	t.Parallel()
	machines := []*machine{boot(t, "10.0.0.11"), boot(t, "10.0.0.12"), boot(t, "10.0.0.13")}
	w := wire(t, machines)
	w.run(string(testenv.CodeIn(t, "../../docs/operations.md", "sh")))
	awaitCounts(t, machines...)
	mentions(t, w.run("storm list"), "words", "admin")
	mentions(t, await(machines[0], "runuser -u storm storm doctor"), "ZooKeeper at 10.0.0.13", "worker of words at 10.0.0.12", "OU=node")
	mentions(t, w.run("storm logs words"), "10.0.0.11:", "10.0.0.12:", "10.0.0.13:")

	const submit, viewer = "storm jar gale/bin/examples exclaim other", " -c gale.tls.dir=certs/clients/viewer"
	mentions(t, refused(w, submit+" -c gale.tls.dir=null"), "needs a certificate")
	mentions(t, refused(w, submit+viewer), `"viewer" is read-only`)
	mentions(t, refused(w, "storm tap words lines"+viewer), `"viewer" is read-only`)
	mentions(t, w.run("storm describe words"+viewer), "ACTIVE")

	const curl, certificate = "curl --silent --show-error --fail --cacert certs/ca.pem ", " --cert certs/clients/viewer/keystore.pem"
	const summary = "https://10.0.0.12:8080/api/v1/topology/summary"
	mentions(t, refused(w, curl+summary), "401")
	mentions(t, refused(w, curl+summary+" --user admin:guess"), "401")
	mentions(t, await(w, curl+summary+" --user admin:$(cat certs/ui-password)"), `"owner":"admin"`)
	mentions(t, refused(w, curl+"-X POST https://10.0.0.12:8080/api/v1/topology/words-1-1/kill/0"+certificate), "403")
	for _, metrics := range []string{"https://10.0.0.12:6630/metrics", "https://10.0.0.12:8000/metrics"} {
		refused(w, curl+metrics)
		mentions(t, w.run(curl+metrics+certificate), "gale_certificate_expiry_timestamp_seconds")
	}
	mentions(t, refused(machines[0], "runuser -u storm -- storm doctor -c storm.zookeeper.auth.payload=storm:guess"), "ZooKeeper refuses this node")

	leader := slices.IndexFunc(machines, func(m *machine) bool {
		return strings.Contains(w.run(curl+"https://"+m.address+":6630/metrics"+certificate), "\ngale_nimbus_leader 1")
	})
	machines[leader].powerOff()
	await(w, "storm list | grep other || "+submit)
	await(w, "storm tap other words -n 1")
}
