package supervisor_test

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/supervisor"
	"github.com/galestream/gale/zkstate"
)

// testSharedStore follows a state's life in the store that conf names.
func testSharedStore(t *testing.T, c *cluster, conf config.Config) {
	k := c.newState("wörds 100%?#+")
	reader := k.reader(nil)

	t.Log("state from before the store was set moves into it")
	nodes := c.startHosts(2)
	early := k.keep(k.workerOn(nodes[0]), 1, 1)
	k.commit(k.workerOn(nodes[0]), 1, 1, 2, early)
	for _, n := range nodes {
		n.stop(syscall.SIGTERM)
		maps.Copy(n.conf, conf)
		n.start()
		n.awaitRegistration()
	}
	store := vault.Place{Peer: nodes[1].registration().StatePeer(), IsShared: true}
	awaitStored := func(files ...manifest.File) {
		t.Helper()
		testenv.Eventually(t, "the store to have just the needed files", func() bool {
			stored, err := reader.List(t.Context(), store, k.State)
			must(t, err)
			return slices.EqualFunc(stored, files, func(a vault.Held, b manifest.File) bool { return a.Name == b.Name })
		})
	}
	k.awaitCopies(nodes, 0, early)
	must(t, reader.Verify(t.Context(), store, k.State, early))

	t.Log("a worker keeps a file there, while its own supervisor is down")
	worker := k.workerOn(nodes[0])
	nodes[0].stop(syscall.SIGTERM)
	name := manifest.FileName(2, 1, 1)
	k.write(worker, name, largerThanOtherBodies)
	_, err := worker.Keep(t.Context(), name)
	must(t, err)
	f, err := worker.Keep(t.Context(), name)
	must(t, err)
	if !slices.Contains(f.Holders, config.StateURL.Get(conf)) || worker.IsAlone() {
		t.Errorf("the holders are %v; alone: %t", f.Holders, worker.IsAlone())
	}

	t.Log("nothing is overwritten, and nothing damaged gets in")
	other, err := vault.Sum(name, strings.NewReader("other"))
	must(t, err)
	_, err = reader.Upload(t.Context(), k.State, other, strings.NewReader("other"))
	expectError(t, err, "never overwrites")
	damaged := f
	damaged.Name = "damaged"
	_, err = reader.Upload(t.Context(), k.State, damaged, bytes.NewReader(make([]byte, f.Size)))
	expectError(t, err, "cut or corrupt")

	t.Log("the store is swept")
	checkpoint := k.commit(worker, 2, 2, 2, f)
	awaitStored(f, checkpoint.Manifest)

	t.Log("every disk is lost")
	for _, n := range nodes {
		must(t, os.Rename(n.path("state"), n.path("lost"))) // in one step, since the supervisor still writes there
	}
	_, err = vault.LoadManifest(t.Context(), worker, checkpoint.Manifest)
	must(t, err)
	must(t, worker.Fetch(t.Context(), f))
	k.expectCopies(nodes, 1, f)
	part := make([]byte, 100)
	_, err = reader.Open(t.Context(), k.State, f).ReadAt(part, 70_000)
	if err != nil || !bytes.Equal(part, k.contents[name][70_000:70_100]) {
		t.Errorf("a part of the file reads wrongly: %v", err)
	}
	holdings, err := reader.States(t.Context())
	must(t, err)
	holdings = slices.DeleteFunc(holdings, func(h vault.Holding) bool { return h.Files == 0 })
	if len(holdings) != 1 || holdings[0].State != k.State || holdings[0].Holder != config.StateURL.Get(conf) {
		t.Errorf("the holdings are %v", holdings)
	}

	t.Log("a drop empties it")
	k.edit((*zkstate.StateRecord).Drop)
	awaitStored()

	t.Log("with no way to the store, one copy does not do")
	nodes[1].stop(syscall.SIGTERM)
	_, err = worker.Keep(t.Context(), name)
	expectError(t, err, "no supervisor")
}

func TestStateInASharedFolderOutlivesEveryDisk(t *testing.T) {
	testSharedStore(t, newCluster(t), config.Config{config.StateURL.Name: "file://" + t.TempDir()})
}

func TestASharedFolderThatIsNotMountedIsNotCreated(t *testing.T) {
	c := newCluster(t)
	n := c.startHosts(1, config.Config{config.StateURL.Name: "file://" + filepath.Join(t.TempDir(), "unmounted")})[0]
	k := c.newState("words")
	worker := k.workerOn(n)
	k.write(worker, "file", 10)
	_, err := worker.Keep(t.Context(), "file")
	expectError(t, err, "mount or create it")
}

func TestASharedStoreThatIsSetWronglyStopsTheSupervisorAtOnce(t *testing.T) {
	c := newCluster(t)
	const endpoint = "http://127.0.0.1:1"
	keyless := filepath.Join(t.TempDir(), "keys")
	writeFile(t, keyless, "[default]\nhunter2\n")
	for _, each := range []struct{ url, endpoint, keys, mention string }{
		{"/mnt/state", "", "", "must be file:///FOLDER"},
		{"file://mnt/state", "", "", "must be file:///FOLDER"},
		{"s3://ann:hunter2@bucket", "", "", "no password"},
		{"s3://bucket", "", "", config.StateS3Endpoint.Name},
		{"s3://bucket", endpoint, "", config.StateS3Credentials.Name},
		{"s3://bucket", endpoint, keyless + ".absent", "no such file"},
		{"s3://bucket", endpoint, keyless, "aws_access_key_id"},
	} {
		conf := config.Merge(zktest.Config(c.zooKeeper.Port), config.Config{
			config.LocalDir.Name: t.TempDir(), config.LogDir.Name: t.TempDir(), config.LogviewerPort.Name: 0,
			config.StateURL.Name: each.url, config.StateS3Endpoint.Name: each.endpoint, config.StateS3Credentials.Name: each.keys,
		})
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		err := supervisor.Run(ctx, conf, testenv.Logger(t))
		cancel()
		expectError(t, err, each.mention)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error gives away a secret: %v", err)
		}
	}
}
