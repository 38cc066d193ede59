//go:build linux && clients

package clients

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/thriftapi"
)

const sentences = 100

// leiningen stands in for the build tool, which sparse stats runs only to learn the project's version of Storm.
const leiningen = `#!/bin/sh
echo '[org.apache.storm/storm-core "2.8.3"]'
`

// A project is a streamparse project whose virtualenv is already on the nodes.
type project struct {
	*testing.T
	dir, virtualenv string
}

func newProject(t *testing.T, virtualenv string, c *cluster.Cluster) project {
	p := project{t, t.TempDir(), virtualenv}
	must(t, os.CopyFS(p.dir, os.DirFS("testdata/streamparse")))
	settings, err := json.Marshal(map[string]any{
		"serializer": "json", "topology_specs": "topologies/", "virtualenv_specs": "virtualenvs/",
		"envs": map[string]any{"test": map[string]any{
			"nimbus": network.Address(c.Nimbus.Host, config.NimbusPort.Get(c.Config)), "use_ssh_for_nimbus": false,
			"ui.port":            config.UIPort.Get(c.Config),
			"install_virtualenv": false, "virtualenv_root": filepath.Dir(virtualenv), "virtualenv_name": filepath.Base(virtualenv),
			"options": map[string]any{"test.sentences": slices.Repeat([]string{"the wind and the 風"}, sentences), "test.results": p.dir},
		}},
	})
	must(t, errors.Join(err, os.WriteFile(filepath.Join(p.dir, "config.json"), settings, 0o644)))
	must(t, os.WriteFile(filepath.Join(p.dir, "lein"), []byte(leiningen), 0o755))
	return p
}

// packJar lays out src/ as Leiningen does.
func (p project) packJar() string {
	source, err := os.ReadFile(filepath.Join(p.dir, "src", "components.py"))
	must(p.T, err)
	jar, err := os.Create(filepath.Join(p.dir, "wordcount.jar"))
	must(p.T, err)
	archive := zip.NewWriter(jar)
	must(p.T, errors.Join(archive.AddFS(fstest.MapFS{
		"META-INF/MANIFEST.MF":    {Data: []byte("Manifest-Version: 1.0\n"), Mode: 0o644},
		"resources/components.py": {Data: source, Mode: 0o644},
	}), archive.Close(), jar.Close()))
	return jar.Name()
}

func (p project) run(command *exec.Cmd) string {
	p.Helper()
	// Without LEIN_ROOT, sparse asks whether root really means it.
	command.Dir, command.Env = p.dir, append(os.Environ(), "LEIN_ROOT=1", "PATH="+p.dir+":"+os.Getenv("PATH"))
	return run(p.T, command)
}

func (p project) executable() string { return filepath.Join(p.virtualenv, "bin", "sparse") }

func (p project) sparse(arguments ...string) string {
	p.Helper()
	return p.run(exec.CommandContext(p.Context(), p.executable(), arguments...))
}

// awaitCounts waits for each word to be counted in full by one task.
func (p project) awaitCounts() {
	p.Helper()
	want := map[string]int{"the": 2 * sentences, "wind": sentences, "and": sentences, "風": sentences}
	testenv.Eventually(p, "the counts", func() bool {
		counts := map[string]int{}
		files, _ := filepath.Glob(filepath.Join(p.dir, "[0-9]*.json"))
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(p.T, errors.Join(err, json.Unmarshal(text, &counts)))
		}
		return maps.Equal(counts, want)
	})
}

func TestStreamparseSubmitsListsAndKills(t *testing.T) {
	t.Parallel()
	const requirements = "testdata/streamparse/requirements.txt"
	virtualenv := testenv.Fetched(t, requirements, func(dir string) {
		run(t, exec.CommandContext(t.Context(), "python3", "-m", "venv", dir))
		run(t, exec.CommandContext(t.Context(), filepath.Join(dir, "bin", "pip"), "install", "-q", "-r", requirements))
	})
	c := startCluster(t, cluster.Options{Slots: []int{1, 1}})
	nimbus, err := thriftapi.Dial(t.Context(), c.Config)
	must(t, err)
	defer nimbus.Close()
	// awaitAcks returns the id of the topology once every sentence has been acked.
	awaitAcks := func() string {
		var info thriftapi.TopologyInfo
		testenv.Eventually(t, "the sentences to be acked", func() bool {
			info, err = nimbus.TopologyInfoByName(t.Context(), "wordcount")
			must(t, err)
			return slices.ContainsFunc(info.Executors, func(e thriftapi.Executor) bool {
				outputs := e.Stats[e.Tasks.First].Outputs
				return e.Spout && len(outputs) == 1 && outputs[0].Acked == sentences && outputs[0].Failed == 0
			})
		})
		for component, reports := range info.Errors {
			if len(reports) > 0 {
				t.Errorf("%s reported %v", component, reports)
			}
		}
		return info.ID
	}

	p := newProject(t, virtualenv, c)
	p.sparse("submit", "-n", "wordcount", "--local_jar_path", p.packJar())
	p.awaitCounts()
	first := awaitAcks()
	// The table wraps words inside its cells, but these start theirs.
	if listed := p.sparse("list"); !regexp.MustCompile(`\| +word.*\| +ACTI`).MatchString(listed) {
		t.Errorf("sparse list printed:\n%s", listed)
	}

	_, err = c.StartUI(t.Context())
	must(t, err)
	for arguments, lastTable := range map[string]string{
		"stats":                           "# Supervisor summary",
		"stats -n wordcount":              "# Bolt (All time)",
		"stats -n wordcount -c sentences": "# Executors (All time)",
		"stats -n wordcount -c split":     "# Output stats (All time)",
	} {
		if stats := p.sparse(strings.Fields(arguments)...); !strings.Contains(stats, lastTable) {
			t.Errorf("sparse %s printed:\n%s", arguments, stats)
		}
	}

	// Now storm shell uploads the code, and sparse replaces the topology with it.
	p.run(c.Storm(t.Context(), "shell", "src", "--", "sh", "-c",
		`exec "$0" submit -n wordcount --force --wait 0 --remote_jar_path "$3"`, p.executable()))
	if awaitAcks() == first {
		t.Error("--force left the first topology running")
	}

	p.sparse("kill", "-n", "wordcount", "--wait", "0")
	testenv.Eventually(t, "the workers to stop", func() bool {
		workers, err := c.Workers()
		return err == nil && len(workers) == 0
	})
	if listed := p.sparse("list"); !strings.Contains(listed, "No topologies") {
		t.Errorf("sparse list printed:\n%s", listed)
	}
}
