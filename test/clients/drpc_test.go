//go:build linux && clients

package clients

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

func TestStormsJavaClientsCallAndServeFunctions(t *testing.T) {
	t.Parallel()
	jars := classPath(t)
	bundle, err := workspace.Build(t.Context(), "examples")
	must(t, err)
	c := startCluster(t, cluster.Options{Slots: []int{1}, DRPC: 1})
	run(t, c.Storm(t.Context(), "jar", bundle, "reach", "reach"))
	var printed []byte
	testenv.Eventually(t, "reach to be served", func() bool {
		printed, err = c.Storm(t.Context(), "drpc-client", "reach", "größe").Output()
		return err == nil
	})
	_, reach, _ := strings.Cut(strings.TrimSpace(string(printed)), " => ")

	// Calls.java checks each answer itself.
	output := run(t, exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", jars, "testdata/java/Calls.java", c.DRPC[0].Host,
		strconv.Itoa(config.DRPCPort.Get(c.Config)), strconv.Itoa(config.DRPCInvocationsPort.Get(c.Config)), strings.Trim(reach, `"`)))
	if !strings.Contains(output, "all calls made") {
		t.Errorf("the client printed:\n%s", output)
	}
}
