//go:build linux && clients

package multilang

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestThePythonExample(t *testing.T) {
	u := newUser(t)
	const name = "python-wordcount"
	local := u.storm("flux", "--local", example+"/wordcount.yaml", withPystorm(t))
	local.Await("INFO the=")
	local.Signal(syscall.SIGINT)
	local.Expect(0)

	u.storm("flux", example+"/wordcount.yaml", withPystorm(t)).Expect(0, "Finished submitting topology: "+name)
	acked := func() (total int64) {
		for _, executor := range u.info(name).Executors {
			for _, task := range executor.Stats {
				for _, output := range task.Outputs {
					total += output.Acked
				}
			}
		}
		return total
	}
	testenv.Eventually(t, "sentences to be acked", func() bool { return acked() > 100 })
	if reported := u.info(name).Errors; len(slices.Concat(reported["sentences"], reported["split"], reported["count"])) > 0 {
		t.Errorf("got the errors %v", reported)
	}
	u.storm("flux", "--replace", example+"/wordcount.yaml", withPystorm(t), "-c", "topology.workers=1").Expect(0, "Replaced topology: "+name)
	testenv.Eventually(t, "one worker to remain", func() bool {
		workers, err := u.Workers()
		return err == nil && len(workers) == 1
	})
	u.kill(name)
}

func TestComponentsOnStormsOwnLibrariesFromAFluxJar(t *testing.T) {
	u := newUser(t)
	const name = "on-storms-libraries"
	results := t.TempDir()
	jar, err := os.Create(filepath.Join(results, "topology.jar"))
	check(t, err)
	archive := zip.NewWriter(jar)
	contents := t.TempDir()
	check(t, errors.Join(os.CopyFS(contents, os.DirFS("testdata/storm")), os.CopyFS(contents, os.DirFS(stormsLibraries(t)))))
	check(t, errors.Join(archive.AddFS(os.DirFS(contents)), archive.Close(), jar.Close()))
	submit := func(flag string) *testenv.Command {
		command := u.Storm(t.Context(), "jar", jar.Name(), "org.apache.storm.flux.Flux", flag,
			"--env-filter", "--filter", "testdata/storm/test.properties", "--resource", "/topology.yaml")
		command.Env = append(command.Environ(), "RESULTS="+results)
		return testenv.StartCommand(t, command)
	}

	submit("--inactive").Expect(0, "Finished submitting topology: "+name)
	u.storm("list").Expect(0, name, "INACTIVE")
	submit("--remote").Expect(1, "already alive")
	u.storm("activate", name).Expect(0)
	for file, want := range map[string]string{
		"lines.py": "300 acked, 1 failed", "lines.js": "300 acked, 0 failed",
		"counts": `{"calm":600,"gale":600,"風🌬":600}`,
	} {
		if got := testenv.AwaitFile(t, results, file); got != want {
			t.Errorf("%s: got %s; want %s", file, got, want)
		}
	}
	testenv.Eventually(t, "the exception", func() bool { return len(u.info(name).Errors["split"]) > 0 })
	u.storm("get-errors", name).Expect(0, "Shell Process Exception", "ValueError: not yet")
	for component, reported := range u.info(name).Errors {
		if component != "split" && len(reported) > 0 {
			t.Errorf("%s has the errors %v", component, reported)
		}
	}
	u.kill(name)
}

func TestGoAndPythonInOneTopology(t *testing.T) {
	u := newUser(t)
	executable, err := workspace.Build(t.Context(), "test/multilang/testdata/mixed")
	check(t, err)
	bundle := filepath.Join(t.TempDir(), "mixed.zip")
	u.storm("bundle", executable, "--resources", "testdata/mixed/resources", "-o", bundle).Expect(0)
	const done = "1000 acked, with 1000 squares that sum to 332833500"

	results := t.TempDir()
	local := u.storm("local", bundle, "mixed", "--results", results, "--local-ttl", "0", withPystorm(t))
	if got := testenv.AwaitFile(t, results, "done"); got != done {
		t.Errorf("in local mode, got %s", got)
	}
	local.Signal(syscall.SIGTERM)
	local.Expect(0, "a banner from a C library", "Print to stderr", "RuntimeError: unlucky", "exited with status 1")

	results = t.TempDir()
	u.storm("jar", bundle, "mixed", "mixed", "--results", results, withPystorm(t)).Expect(0)
	if got := testenv.AwaitFile(t, results, "done"); got != done {
		t.Errorf("on the cluster, got %s", got)
	}
	u.kill("mixed")
}
