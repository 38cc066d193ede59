//go:build linux && clients

package clients

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// classPath has Storm's client and all that it needs.
func classPath(t *testing.T) string {
	t.Helper()
	return testenv.ClassPath(t, "testdata/java/pom.xml")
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
	c := startCluster(t, cluster.Options{Slots: []int{2, 2}, Standbys: 1})

	// Client.java checks each answer itself, and names the calls that it has made.
	output := run(t, exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-cp", jars, "testdata/java/Client.java",
		c.Nimbus.Host, strconv.Itoa(config.NimbusPort.Get(c.Config)), "testdata/java/resources", t.TempDir(), c.Standbys[0].Host))
	idl, err := os.ReadFile("../../thriftapi/nimbus.thrift")
	must(t, err)
	storms, _, _ := strings.Cut(string(idl), pageCallsMark)
	calls := regexp.MustCompile(`(?m)^  \S+ (\w+)\(`).FindAllStringSubmatch(storms, -1)
	if len(calls) == 0 {
		t.Fatal("found no call in the IDL")
	}
	for _, call := range calls {
		if !strings.Contains(output, "called "+call[1]+"\n") {
			t.Errorf("the client did not call %s", call[1])
		}
	}
}

// People copy this file to start their own, and it sets nearly every key that Storm has.
func TestADaemonTakesStormsOwnDefaultsWithoutAWarning(t *testing.T) {
	t.Parallel()
	jar, err := zip.OpenReader(filepath.Join(filepath.Dir(classPath(t)), "storm-client-2.8.3.jar"))
	must(t, err)
	defer jar.Close()
	text, err := fs.ReadFile(jar, "defaults.yaml")
	must(t, err)
	file := filepath.Join(t.TempDir(), "storm.yaml")
	must(t, os.WriteFile(file, text, 0o600))
	loaded, err := config.Load(config.Daemon, file, nil)
	if err != nil || len(loaded.Warnings) > 0 || len(loaded.File) < 200 {
		t.Errorf("read %d keys, with the error %v and the warnings %q", len(loaded.File), err, loaded.Warnings)
	}
}
