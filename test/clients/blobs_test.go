//go:build linux && clients

package clients

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
)

func TestStormsBlobClientMakesEveryCall(t *testing.T) {
	t.Parallel()
	jars := classPath(t)
	c := startCluster(t, cluster.Options{})

	// Blobs.java checks each answer itself.
	run(t, exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", jars, "testdata/java/Blobs.java",
		c.Nimbus.Host, strconv.Itoa(config.NimbusPort.Get(c.Config)), t.TempDir()))
	if left := run(t, c.Storm(t.Context(), "blobstore", "cat", "from java")); strings.TrimSpace(left) != "the second version" {
		t.Errorf("the blob that Java left has %q", left)
	}
}
