//go:build linux && releases

package test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/thriftapi"
)

func TestAReleasesBundlesAndSupervisorsMeetBlobs(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			u := user{t}
			oldBundle, today := u.buildRelease(commit, "examples"), u.build("cmd/storm")
			o := startWith(t, cluster.Options{Slots: []int{2}, Storm: u.buildRelease(commit, "cmd/storm")})
			o.succeeds(o.storm("jar", oldBundle, "exclaim", "ignoring", "-c", "topology.workers=1", "-c", mapOption("absent", "")))
			o.awaitMoreAcks("ignoring")

			o.check(o.Upgrade(t.Context(), o.Nimbus, today))
			o.check(o.nimbus.CreateBlob(t.Context(), "k", thriftapi.BlobSettings{}, strings.NewReader("one")))
			using := []string{oldBundle, "exclaim", "using", "-c", "topology.workers=1", "-c", mapOption("k", `, "workerRestart": true`)}
			o.mentions(o.fails(o.storm("jar", using...)), "no supervisor can fetch blobs")

			// The release ignored the map, so its topology's next worker needs no blob.
			o.check(o.Upgrade(t.Context(), o.Supervisors[0], today))
			gone := o.workers()[0].PID
			o.check(syscall.Kill(gone, syscall.SIGKILL))
			o.awaitNewWorkers(1, gone)
			o.killAndAwait("ignoring")

			o.succeeds(o.storm("jar", using...))
			o.awaitInWorkingFolders("data", "one")
			gone = o.workers()[0].PID
			o.check(o.nimbus.UpdateBlob(t.Context(), "k", strings.NewReader("two")))
			o.awaitNewWorkers(1, gone)
			o.awaitInWorkingFolders("data", "two")
			o.awaitMoreAcks("using")
		})
	}
}
