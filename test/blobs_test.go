//go:build linux

package test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/test/internal/note"
	"github.com/galestream/gale/thriftapi"
)

// putBlob runs storm blobstore create or update, with the contents on its standard input.
func (o *operator) putBlob(verb, key, contents string) string {
	o.Helper()
	command := o.storm("blobstore", verb, key)
	command.Stdin = strings.NewReader(contents)
	return o.succeeds(command)
}

func mapOption(key, options string) string {
	return fmt.Sprintf(`%s={%q: {"localname": "data"%s}}`, config.BlobMap.Name, key, options)
}

// awaitReaders waits until the latest notes of both tasks of the probe's reloading have these contents, and returns them.
func (o *operator) awaitReaders(contents string) (latest [2]note.Note) {
	o.Helper()
	o.eventually("both tasks to read "+contents, func() bool {
		for _, n := range o.notes() {
			latest[n.Index] = n
		}
		return latest[0].Key == contents && latest[1].Key == contents
	})
	return latest
}

// awaitInWorkingFolders waits until every worker finds these contents by a relative path.
func (o *operator) awaitInWorkingFolders(name, contents string) {
	o.Helper()
	o.eventually(name+" to have "+contents, func() bool {
		workers := o.workers()
		return len(workers) > 0 && !slices.ContainsFunc(workers, func(w cluster.Worker) bool {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cwd/%s", w.PID, name))
			return string(text) != contents
		})
	})
}

func (o *operator) cachedVersions() (folders []string) {
	for _, node := range o.Supervisors {
		folders = append(folders, o.list(node.LocalDir, "supervisor", "blobs")...)
	}
	return folders
}

func TestABlobsUpdatesReachRunningWorkersThroughFaults(t *testing.T) {
	o := startWith(t, cluster.Options{Slots: []int{1, 1}, Standbys: 1, Config: config.Config{config.BlobRetention.Name: 200}})
	submit := []string{"-c", "topology.workers=2", "-c", mapOption("k", "")}
	o.mentions(o.fails(o.probe("reloading", submit...)), `"k", which does not exist`)
	o.mentions(o.putBlob("create", "k", "one"), "Creating k with ACL []", "Successfully created k")
	o.succeeds(o.probe("reloading", submit...))
	first := o.awaitReaders("one")
	pids := pidsOf(o.workers())
	o.mentions(o.succeeds(o.storm("blobstore", "list")), fmt.Sprint("k ", first[0].Number, " ["), "-stormjar.jar ")
	o.mentions(o.fails(o.storm("blobstore", "delete", "k")), "in use by reloading")

	o.putBlob("update", "k", "two")
	o.awaitReaders("two")
	o.awaitInWorkingFolders("data", "two")

	// One supervisor misses an update and a change of leader, and the other loses its copies.
	restart := o.crash(o.Supervisors[0])
	o.putBlob("update", "k", "three")
	o.check(o.Nimbus.Stop(t.Context(), syscall.SIGTERM))
	o.awaitLeader(o.Standbys[0])
	restart()
	o.awaitReaders("three")
	o.eventually("the cache's removal", func() bool {
		return os.RemoveAll(filepath.Join(o.Supervisors[1].LocalDir, "supervisor", "blobs")) == nil
	})
	o.awaitInWorkingFolders("data", "three")
	o.eventually("the former versions to go", func() bool { return len(o.cachedVersions()) == 2 })
	o.equal("the workers' pids", pidsOf(o.workers()), pids)
	o.equal("the number of versions read", len(o.notes()), 6)

	o.putBlob("create", "other", "four")
	o.succeeds(o.probe("reloading", "--replace", "-c", mapOption("other", "")))
	o.awaitReaders("four")
	o.mentions(o.succeeds(o.storm("blobstore", "delete", "k")), "deleted k")

	o.putBlob("create", "third", "five")
	o.succeeds(o.storm("rebalance", "reloading", "-w", "0", "-t", `{"topology.blobstore.map": {"third": {"localname": "data"}}}`))
	o.awaitReaders("five")
	o.eventually("the former blob to be free", func() bool { return o.storm("blobstore", "delete", "other").Run() == nil })
	o.mentions(o.fails(o.storm("blobstore", "delete", "third")), "in use by reloading")

	o.succeeds(o.storm("kill", "reloading", "-w", "0"))
	o.eventually("the caches to be empty", func() bool { return len(o.cachedVersions()) == 0 })
}

func (u user) zipOf(name, text string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	entry, err := archive.Create(name)
	u.check(err)
	_, err = io.WriteString(entry, text)
	u.check(errors.Join(err, archive.Close()))
	return packed.String()
}

func TestWorkersRestartForANewArchiveAndForNothingElse(t *testing.T) {
	o := startCluster(t, 2)
	o.putBlob("create", "k.zip", o.zipOf("a/b", "one"))
	o.succeeds(o.probe("reloading", "--file", "a/b", "-c", "topology.workers=2", "-c", mapOption("k.zip", `, "uncompress": true, "workerRestart": true`)))
	o.awaitReaders("one")
	first := pidsOf(o.workers())

	o.putBlob("update", "k.zip", o.zipOf("a/b", "one"))
	o.check(o.Supervisors[0].Restart(t.Context(), syscall.SIGKILL))
	outside := o.storm("blobstore", "update", "k.zip")
	outside.Stdin = strings.NewReader(o.zipOf("../b", "outside"))
	o.mentions(o.fails(outside), "leads outside the archive's folder")
	o.putBlob("update", "k.zip", o.zipOf(strings.Repeat("n", 300), "only a file system refuses this"))
	o.awaitError("reloading", "file name too long")
	o.awaitInWorkingFolders("data/a/b", "one")
	o.equal("the workers' pids", pidsOf(o.workers()), first)

	o.putBlob("update", "k.zip", o.zipOf("a/b", "two"))
	for _, n := range o.awaitReaders("two") {
		if slices.Contains(first, n.PID) {
			t.Errorf("the worker %d saw its blob change", n.PID)
		}
	}
	o.equal("the number of versions read", len(o.notes()), 4)
	o.equal("the number of errors", len(o.errorTexts("reloading")), 1)

	// Without nimbus, a worker that dies still gets its blob.
	o.crash(o.Nimbus)
	o.check(syscall.Kill(o.workers()[0].PID, syscall.SIGKILL))
	o.eventually("a new worker to read the blob", func() bool { return len(o.notes()) == 5 })
}

func TestARestartForABlobLosesNoState(t *testing.T) {
	o := startCluster(t, 1, 1)
	o.putBlob("create", "k", "one")
	o.order(5, 1)
	o.succeeds(o.tally("t", "-c", "topology.workers=2", "-c", mapOption("k", `, "workerRestart": true`)))
	o.awaitTally("t", 5, 5)
	first := pidsOf(o.workers())

	const rounds = 20_000
	o.order(rounds, 1)
	o.putBlob("update", "k", "two")
	o.awaitInWorkingFolders("data", "two")
	o.order(rounds+5, 1)
	o.awaitTally("t", rounds+5, rounds+5)
	if slices.ContainsFunc(pidsOf(o.workers()), func(pid int) bool { return slices.Contains(first, pid) }) {
		t.Error("a worker was not restarted")
	}
}

// blobChild is a spout that copies the blob to the file $1 whenever it is asked for a tuple.
const blobChild = `read -r setup; read -r end
printf '{"pid": %s}\nend\n' $$
while read -r message && read -r end; do
	cat ../data > "$1.new" && mv "$1.new" "$1"; sleep 0.05
	printf '{"command": "sync"}\nend\n'
done
`

func TestAShellComponentFindsItsBlobOnAClusterAndLocally(t *testing.T) {
	const definition = `name: t
config: {topology.blobstore.map: {k: {localname: data}}}
spouts: [{id: s, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[sh, child.sh, %s], [k]]}]
`
	o := startCluster(t, 1)
	dir, sources := t.TempDir(), t.TempDir()
	file, seen := filepath.Join(dir, "t.yaml"), filepath.Join(o.Dir, "seen")
	o.check(os.Mkdir(filepath.Join(dir, "resources"), 0o700))
	o.check(os.WriteFile(filepath.Join(dir, "resources", "child.sh"), []byte(blobChild), 0o600))
	o.check(os.WriteFile(file, fmt.Appendf(nil, definition, seen), 0o600))
	awaitSeen := func(contents string) {
		o.Helper()
		o.eventually("the child to read "+contents, func() bool {
			text, _ := os.ReadFile(seen)
			return string(text) == contents
		})
	}

	local := []string{"--local", file, "-c", config.LocalBlobDir.Name + "=" + sources}
	o.mentions(o.fails(o.storm("flux", local...)), `the blob "k"`, config.LocalBlobDir.Name)
	o.check(os.WriteFile(filepath.Join(sources, "k"), []byte("local"), 0o600))
	running := testenv.StartCommand(t, o.storm("flux", local...))
	awaitSeen("local")
	o.check(os.WriteFile(filepath.Join(sources, "k"), []byte("edited"), 0o600))
	awaitSeen("edited")
	running.Signal(syscall.SIGTERM)
	running.Wait()

	o.putBlob("create", "k", "one")
	o.succeeds(o.storm("flux", file))
	awaitSeen("one")
	o.putBlob("update", "k", "two")
	awaitSeen("two")
}

func TestTheBlobstoreCommandSpeaksAsStormsDoes(t *testing.T) {
	o := startConfigured(t, config.Config{config.Insecure.Name: true}) // so that the caller has no name
	blobstore := func(args ...string) string {
		o.Helper()
		return o.succeeds(o.storm("blobstore", args...))
	}
	file := filepath.Join(t.TempDir(), "file")
	o.check(os.WriteFile(file, []byte("one"), 0o600))
	o.mentions(blobstore("create", "k", "-f", file, "-a", "o::r,u:bob:rw", "-r", "2"), "Creating k with ACL [o::r--, u:bob:rw-]")
	o.mentions(blobstore("list", "k", "none"), " [o::r--, u:bob:rw-, o::rwa]\n", "none NOT FOUND")
	o.mentions(blobstore("set-acl", "k", "-s", "ann:a"), "Setting ACL for k to [u:ann:--a]")
	o.mentions(blobstore("list"), " [u:ann:--a, o::rwa]\n")
	o.mentions(blobstore("replication", "--read", "k"), "Current replication factor 1")
	o.mentions(blobstore("replication", "--update", "-r", "3", "k"), "Replication factor is set to 3")
	o.mentions(o.putBlob("update", "k", "two"), "Successfully updated k")
	o.equal("the contents", blobstore("cat", "k"), "two")

	input, unfinished, err := os.Pipe()
	o.check(err)
	defer input.Close()
	defer unfinished.Close()
	update := o.storm("blobstore", "update", "k")
	update.Stdin = input
	interrupted := testenv.StartCommand(t, update)
	o.eventually("the upload to begin", func() bool { return len(o.list(o.Nimbus.LocalDir, "nimbus", "inbox")) == 1 })
	interrupted.Signal(syscall.SIGTERM)
	interrupted.Wait()

	blobstore("cat", "k", "--FILE", file)
	o.mentions(o.fails(o.storm("blobstore", "cat", "none", "-f", file)), "no such blob")
	text, err := os.ReadFile(file)
	o.check(err)
	o.equal("the file after an update and a cat that failed", string(text), "two")
	o.mentions(o.fails(o.storm("blobstore", "delete", "k", "none")), "deleted k", "no such blob")
}

func TestALeaderThatDiesDuringAnUploadLeavesTheBlobWhole(t *testing.T) {
	o := startWith(t, cluster.Options{Standbys: 1, Config: config.Config{config.ZooKeeperSessionTimeout.Name: shortTimeout.Milliseconds()}})
	o.putBlob("create", "k", "one")
	o.eventually("a second copy", func() bool {
		return strings.Contains(o.succeeds(o.storm("blobstore", "replication", "--read", "k")), "factor 2")
	})
	upload := &interruptedReader{Reader: strings.NewReader(strings.Repeat("two", 1<<20)), interrupt: func() {
		o.check(o.Nimbus.Stop(t.Context(), syscall.SIGKILL))
		o.awaitLeader(o.Standbys[0])
		o.equal("the contents meanwhile", o.succeeds(o.storm("blobstore", "cat", "k")), "one")
	}}
	uploader, err := thriftapi.Dial(t.Context(), o.Config)
	o.check(err)
	defer uploader.Close()
	o.check(uploader.UpdateBlob(t.Context(), "k", upload))
	if got := o.succeeds(o.storm("blobstore", "cat", "k")); got != strings.Repeat("two", 1<<20) || upload.interrupt != nil {
		t.Errorf("the blob has %d bytes", len(got))
	}
}

// An interruptedReader calls interrupt once, when some of it has been read.
type interruptedReader struct {
	*strings.Reader
	interrupt func()
}

func (r *interruptedReader) Read(into []byte) (int, error) {
	if r.interrupt != nil && int64(r.Len()) < r.Size() {
		r.interrupt()
		r.interrupt = nil
	}
	return r.Reader.Read(into)
}
