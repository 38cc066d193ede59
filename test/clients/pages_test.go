//go:build linux && clients

package clients

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// pageCallsMark is the comment in the IDL before the calls that Pages.java makes.
const pageCallsMark = "// These calls fill the pages of Storm's UI."

func TestStormsJavaClientReadsThePagesOfItsUI(t *testing.T) {
	t.Parallel()
	jars, classes := classPath(t), t.TempDir()
	run(t, exec.CommandContext(t.Context(), "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", classes,
		"testdata/java/Client.java", "testdata/java/Pages.java"))
	c := startCluster(t, cluster.Options{Slots: []int{1, 1}})

	output := run(t, exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", jars+":"+classes, "Pages",
		c.Nimbus.Host, strconv.Itoa(config.NimbusPort.Get(c.Config)), "testdata/java/resources", t.TempDir()))
	idl, err := os.ReadFile("../../thriftapi/nimbus.thrift")
	must(t, err)
	_, section, _ := strings.Cut(string(idl), pageCallsMark)
	section, _, _ = strings.Cut(section, "\n\n")
	calls := regexp.MustCompile(`(?m)^  \S+ (\w+)\(`).FindAllStringSubmatch(section, -1)
	if len(calls) == 0 {
		t.Fatal("found no call in the IDL")
	}
	for _, call := range calls {
		if !strings.Contains(output, "called "+call[1]+"\n") {
			t.Errorf("the client did not call %s", call[1])
		}
	}
}
