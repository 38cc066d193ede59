package nimbus_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) address() string {
	return network.Address("127.0.0.1", config.NimbusPort.Get(d.conf))
}

// awaitHolders waits until exactly these daemons say that they hold a folder.
func (c *cluster) awaitHolders(id string, holders ...*daemon) {
	c.t.Helper()
	testenv.Eventually(c.t, "the holders of "+id, func() bool {
		replicas, err := c.state.Replicas(c.t.Context(), zkstate.Nimbus{})
		must(c.t, err)
		sources := strings.Join(replicas.Sources(id), " ")
		for _, d := range holders {
			if !strings.Contains(sources, d.address()) {
				return false
			}
		}
		return replicas.Count(id) == len(holders)
	})
}

func (d *daemon) jar(id string) []byte {
	data, _ := os.ReadFile(d.path("stormdist", id, launch.JarFile))
	return data
}

// folder returns the files of a folder, by name. Those that are missing are empty.
func (d *daemon) folder(id string) map[string]string {
	files := map[string]string{}
	for _, name := range []string{launch.JarFile, launch.CodeFile, launch.ConfFile} {
		data, _ := os.ReadFile(d.path("stormdist", id, name))
		files[name] = string(data)
	}
	return files
}

// awaitCopy goes by the disk, since ZooKeeper may still list d as a holder from before the damage.
func (d *daemon) awaitCopy(id string, want map[string]string) {
	d.t.Helper()
	testenv.Eventually(d.t, "all the files to come back", func() bool { return maps.Equal(d.folder(id), want) })
}

// rot changes a byte of a bundle, and neither its size nor its time.
func (d *daemon) rot(id string) {
	d.t.Helper()
	path, data := d.path("stormdist", id, launch.JarFile), d.jar(id)
	before, err := os.Stat(path)
	must(d.t, err)
	data[len(data)/2]++
	rotten := filepath.Join(d.t.TempDir(), "rotten") // in place, nimbus could see the time change before it is put back
	must(d.t, errors.Join(os.WriteFile(rotten, data, 0o600), os.Chtimes(rotten, before.ModTime(), before.ModTime()), os.Rename(rotten, path)))
}

func TestASubmitWaitsForItsCopiesBeforeTheTopologyExists(t *testing.T) {
	c := newCluster(t)
	waiting := make(chan struct{})
	leader := c.nimbusLogging(hooked(t, map[string]func(){"waiting for copies of a topology's files": func() { close(waiting) }}))
	second := c.nimbus()
	s := leader.submission("t", 1)
	s.Config[config.MinReplicas.Name], s.Config[config.ReplicationWait.Name] = 3, -1
	var submitting sync.WaitGroup
	var submitErr error
	submitting.Go(func() { submitErr = leader.Submit(t.Context(), s) })
	t.Cleanup(submitting.Wait)

	<-waiting
	id := leader.files("stormdist")[0].Name()
	c.awaitHolders(id, leader, second)
	if c.read().ByName("t") != nil {
		t.Error("the topology exists with two copies of three")
	}
	third := c.nimbus()
	submitting.Wait()
	must(t, submitErr)
	for _, d := range []*daemon{second, third} {
		if !bytes.Equal(d.jar(id), leader.jar(id)) {
			t.Errorf("%s has no copy", d.address())
		}
	}
	if got := leader.summary("t").Replicas; got != 3 {
		t.Errorf("%d replicas are listed", got)
	}
}

func TestASubmitGoesOnWhenTheWaitForCopiesIsOver(t *testing.T) {
	d := newCluster(t).nimbus(config.Config{config.MinReplicas.Name: 2, config.ReplicationWait.Name: 1})
	d.submit("t", 1)
	if got := d.summary("t").Replicas; got != 1 {
		t.Errorf("%d replicas are listed", got)
	}
}

func TestTheCopiesOfASubmitThatDiesWithItsLeaderAreRemoved(t *testing.T) {
	c := newCluster(t)
	leader := c.nimbus(config.Config{config.MinReplicas.Name: 3, config.ReplicationWait.Name: -1})
	standby := c.nimbus()
	s, submitted := leader.submission("t", 1), make(chan error, 1)
	go func() { submitted <- leader.Submit(t.Context(), s) }()
	testenv.Eventually(t, "a copy", func() bool { return len(standby.files("stormdist")) == 1 })
	leader.stop()
	if <-submitted == nil {
		t.Error("the submit succeeded")
	}
	testenv.Eventually(t, "the copy to go", func() bool { return len(standby.files("stormdist")) == 0 })
}

func TestADamagedCopyHealsFromAPeer(t *testing.T) {
	c := newCluster(t)
	leader := c.nimbus()
	standby := c.nimbus(config.Config{config.CodeSyncInterval.Name: 0.05})
	leader.submit("t", 1)
	id := c.topology("t").ID
	c.awaitHolders(id, leader, standby)
	sound := leader.folder(id)
	awaitHealed := func(d *daemon) {
		t.Helper()
		d.awaitCopy(id, sound)
		c.awaitHolders(id, leader, standby)
	}

	must(t, os.Truncate(standby.path("stormdist", id, launch.JarFile), 10))
	awaitHealed(standby)
	must(t, os.Rename(standby.path("stormdist"), standby.path("moved")))
	awaitHealed(standby)

	leader.rot(id)
	if err := leader.Download(t.Context(), thriftapi.BlobKey(id, launch.JarFile), io.Discard); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("downloading a rotten bundle gave %v", err)
	}
	awaitHealed(leader)
}

func TestTheStandbyThatHoldsEverythingIsPreferred(t *testing.T) {
	c := newCluster(t)
	leader, lacking, complete := c.nimbus(), c.nimbus(), c.nimbus()
	must(t, errors.Join(os.Remove(lacking.path("stormdist")), os.WriteFile(lacking.path("stormdist"), nil, 0o600))) // it can store nothing
	leader.submit("t", 1)
	c.awaitHolders(c.topology("t").ID, leader, complete)
	leader.stop()
	testenv.Eventually(t, "the complete standby to lead", func() bool {
		nimbuses, err := c.state.Nimbuses(t.Context())
		return err == nil && nimbuses[0].Leader && nimbuses[0].Address() == complete.address()
	})
	complete.stop()
	lacking.Client = lacking.dial()
	if got := lacking.summary("t").Replicas; got != 0 {
		t.Errorf("%d replicas are listed", got)
	}
}
