//go:build linux && clients

package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
)

// classPath has Storm's client and all that it needs.
func classPath(t *testing.T) string {
	t.Helper()
	const pom = "testdata/java/pom.xml"
	return filepath.Join(fetched(t, pom, func(dir string) {
		run(t, exec.CommandContext(t.Context(), "mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies", "-DoutputDirectory="+dir))
	}), "*")
}

func TestTheJavaBesideTheGoCompiles(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "WordCount.java")
	must(t, os.WriteFile(source, testenv.CodeIn(t, "../../docs/coming-from-storm.md", "java"), 0o600))
	run(t, exec.CommandContext(t.Context(), "javac", "-proc:none", "-cp", classPath(t), source))
}

func TestStormsJavaClientMakesEveryCall(t *testing.T) {
	t.Parallel()
	jars := classPath(t)
	c := startCluster(t, 2, 2)

	// Client.java checks each answer itself, and names the calls that it has made.
	output := run(t, exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", jars, "testdata/java/Client.java",
		c.Nimbus.Host, strconv.Itoa(config.NimbusPort.Get(c.Config)), "testdata/java/resources", t.TempDir()))
	idl, err := os.ReadFile("../../thriftapi/nimbus.thrift")
	must(t, err)
	calls := regexp.MustCompile(`(?m)^  \S+ (\w+)\(`).FindAllStringSubmatch(string(idl), -1)
	if len(calls) == 0 {
		t.Fatal("found no call in the IDL")
	}
	for _, call := range calls {
		if !strings.Contains(output, "called "+call[1]+"\n") {
			t.Errorf("the client did not call %s", call[1])
		}
	}
}
