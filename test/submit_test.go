//go:build linux

package test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/test/internal/note"
)

func TestSubmitFromGoRun(t *testing.T) {
	o := startCluster(t, 1)
	greeting := filepath.Join(o.Dir, "greeting")
	port := strconv.Itoa(config.NimbusPort.Get(o.Config))
	run := exec.CommandContext(o.deadline(), "go", "run", "./testdata/submitter", o.Nimbus.Host, port, greeting)
	run.Env = testenv.EnvironWithSettings(t, "")
	o.succeeds(run)
	o.eventually("the spout to write its parameter", func() bool {
		text, _ := os.ReadFile(greeting)
		return string(text) == "hello"
	})
	o.equal("worker processes", len(o.workers()), 1)
}

func TestAPackageFolderRunsUnderAnAwkwardName(t *testing.T) {
	const name = "100% größe $HOME 🌪"
	o := startCluster(t, 2)
	o.succeeds(o.storm("jar", "../examples", "exclaim", name, "-c", "topology.workers=2"))
	o.awaitAcks(name, 3)
	o.mentions(o.succeeds(o.storm("list")), name)
	o.mentions(o.fails(o.storm("jar", o.build("examples"), "exclaim", name)), "already alive")
	o.succeeds(o.storm("kill", name, "-w", "0"))
	o.awaitNoTrace()
	o.mentions(o.fails(o.storm("kill", name)), "not alive")
}

func TestASubmitWaitsAMomentForTheKilledTopologyOfItsName(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.probe("steady"))
	o.succeeds(o.storm("kill", "steady", "-w", "1"))
	o.succeeds(o.probe("steady"))
	o.succeeds(o.storm("kill", "steady", "-w", "600"))
	o.mentions(o.fails(o.probe("steady")), "already alive", "it has been killed")
}

func TestARefusalNamesEveryProblemAndLeavesNothing(t *testing.T) {
	o := startConfigured(t, config.Config{config.SlotsPerTopology.Name: 2}, 1)
	invalid := func(flaws string) *exec.Cmd {
		return o.storm("jar", o.build("test/probe"), "invalid", "flawed", "--flaws", flaws)
	}
	o.mentions(o.fails(invalid("stream,field,memory,id")), "lost", "nowhere", "picky", "colour", "greedy", "memory", "_hidden")
	o.mentions(o.fails(invalid("refusal")), "the definition refuses")
	o.mentions(o.fails(o.probe("steady", "-c", "topology.message.timeout.secs=soon")), "topology.message.timeout.secs", "soon")
	o.equal("uploads", o.list(o.Nimbus.LocalDir, "nimbus", "inbox"), []string{})

	// Only nimbus knows of this limit.
	o.mentions(o.fails(o.probe("steady", "-c", "topology.workers=3")), config.SlotsPerTopology.Name)
	o.equal("traces", o.traces(), []string{})
	o.succeeds(o.probe("steady"))
}

func TestAWorkerRefusesAGraphThatDiffers(t *testing.T) {
	o := startCluster(t, 1)
	submit := o.probe("drifting")
	submit.Env = append(submit.Environ(), "PROBE_GROUP_BY=key")
	o.succeeds(submit)
	o.mentions(o.awaitError("drifting", "only as submitted").Text, `bolt "sink"`, `fields grouping on ["key"]`, "shuffle grouping")
	o.equal("notes", o.notes(), []note.Note{})
}

func TestSecretsReachWorkersAndNeverNimbus(t *testing.T) {
	o := startCluster(t, 1)
	inFile, inEnvironment := rand.Text(), rand.Text()
	file := filepath.Join(o.Dir, "password")
	o.check(os.WriteFile(file, []byte(inFile+"\n"), 0o600))
	supervisor := o.Supervisors[0]
	supervisor.Env = []string{"PROBE_PASSWORD=" + inEnvironment}
	o.check(supervisor.Restart(t.Context(), syscall.SIGTERM))
	o.check(o.AwaitDaemons(t.Context()))

	if refusal := o.fails(o.probe("secretive", "--secret", inFile)); strings.Contains(refusal, inFile) {
		t.Errorf("the refusal of a bare password repeats it: %s", refusal)
	}
	o.succeeds(o.probe("secretive", "--secret", "file:"+file, "--secret", "env:PROBE_PASSWORD"))
	o.awaitAcks("secretive", 2)
	notes := o.notes()
	o.equal("revealed", []string{notes[0].Key, notes[1].Key}, []string{inFile, inEnvironment})

	stored := string(o.contentsOfFolder(o.Nimbus.Dir)) + string(o.contentsOfZnode("/storm"))
	for text, want := range map[string]bool{inFile: false, inEnvironment: false, "file:" + file: true, "link_secret": true} {
		o.equal("nimbus or ZooKeeper holds "+text, strings.Contains(stored, text), want)
	}
}

// contentsOfFolder joins all the files below dir, unpacking those that are gzipped.
func (u user) contentsOfFolder(dir string) (all []byte) {
	u.Helper()
	u.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if packed, notGzip := gzip.NewReader(bytes.NewReader(data)); notGzip == nil {
			data, err = io.ReadAll(packed)
		}
		all = append(all, data...)
		return err
	}))
	return all
}

func (o *operator) contentsOfZnode(znode string) []byte {
	o.Helper()
	all, _, err := o.zooKeeper.Get(znode)
	o.check(err)
	children, _, err := o.zooKeeper.Children(znode)
	o.check(err)
	for _, child := range children {
		all = append(all, o.contentsOfZnode(path.Join(znode, child))...)
	}
	return all
}
