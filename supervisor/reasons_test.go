package supervisor_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestRequestsForAWorkerThatAwaitsItsFilesSaySo(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("slow")
	p.stallDownload()
	p.assign(n, 0)
	for _, path := range []string{"/api/v1/log?file=slow/%d/worker.log", "/api/gale/workers/slow/%d/profile", "/api/gale/workers/slow/%d/tap"} {
		testenv.Eventually(t, "the reason from "+path, func() bool {
			_, body := n.get(fmt.Sprintf(path, n.ports[0]))
			return strings.Contains(body, "still fetching the topology's files")
		})
	}
}

func TestAFolderOfLogsThatCannotBeReadIsNotListedAsEmpty(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	n.awaitRegistration()
	logs := filepath.Join(n.dir, "logs", "workers-artifacts")
	must(t, os.Remove(logs))
	must(t, os.Symlink(logs, logs)) // a loop, which even root cannot read
	status, body := n.get("/api/gale/logs?topology=any")
	equal(t, "status", status, http.StatusInternalServerError)
	contains(t, body, "too many levels of symbolic links")
}
