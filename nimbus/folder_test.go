package nimbus_test

import (
	"bytes"
	"context"
	"os"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/nimbus"
)

// deleteFolder takes nimbus's folder away in one step, as deleting it file by file could race with its repair.
func (d *daemon) deleteFolder() {
	d.t.Helper()
	must(d.t, os.Rename(d.path(), d.path()+".deleted"))
	must(d.t, os.RemoveAll(d.path()+".deleted"))
}

func TestASubmitWorksAfterTheFolderIsDeleted(t *testing.T) {
	d := newCluster(t).nimbus()
	d.deleteFolder()
	d.submit("t", 1)
}

func TestADeletedFolderIsLockedAgain(t *testing.T) {
	d := newCluster(t).nimbus()
	d.deleteFolder()
	testenv.Eventually(t, "a new lock file", func() bool {
		_, err := os.Stat(d.path("lock"))
		return err == nil
	})
	d.submit("t", 1)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	second := config.Merge(d.conf, config.Config{config.NimbusPort.Name: testenv.FreePort(t)})
	wantError(t, nimbus.Run(ctx, second, testenv.Logger(t)), "another nimbus is using")
}

func TestDeletedFilesAreCopiedAgainOrReportedLost(t *testing.T) {
	c := newCluster(t)
	seldom := config.Config{config.CodeSyncInterval.Name: 3600}
	leader, standby := c.nimbus(seldom), c.nimbus(seldom)
	leader.submit("t", 1)
	id := c.topology("t").ID
	c.awaitHolders(id, leader, standby)
	sound := leader.folder(id)

	for _, d := range []*daemon{leader, standby, leader} {
		d.deleteFolder()
		d.awaitCopy(id, sound)
		c.awaitHolders(id, leader, standby)
	}

	standby.stop()
	c.awaitHolders(id, leader)
	leader.deleteFolder()
	testenv.Eventually(t, "the loss to be listed", func() bool { return strings.Contains(leader.summary("t").SchedulerStatus, "damaged") })
}

func TestASubmitWaitsForTheCopyOfARunningStandby(t *testing.T) {
	c := newCluster(t)
	leader, standby := c.nimbus(), c.nimbus()
	testenv.Eventually(t, "the standby to register", func() bool {
		nimbuses, err := c.state.Nimbuses(t.Context())
		return err == nil && len(nimbuses) == 2
	})
	for _, name := range []string{"a", "b", "c"} {
		leader.submit(name, 1)
		if got := leader.summary(name).Replicas; got != 2 {
			t.Errorf("the submit of %s returned with %d copies", name, got)
		}
		if id := c.topology(name).ID; !bytes.Equal(standby.jar(id), leader.jar(id)) {
			t.Errorf("the standby has no copy of %s", name)
		}
	}
}

func TestADamagedTopologyIsNotSpreadOverNewSlots(t *testing.T) {
	c := newCluster(t)
	c.employ(new(crew), "a", 1)
	d := c.nimbus(config.Config{config.CodeSyncInterval.Name: 0.05})
	d.submit("damaged", 2)
	before := c.topology("damaged")
	must(t, os.RemoveAll(d.path("stormdist", before.ID)))
	testenv.Eventually(t, "the loss to be listed", func() bool { return strings.Contains(d.summary("damaged").SchedulerStatus, "damaged:") })

	c.employ(new(crew), "b", 1)
	// Each command makes a pass over the cluster before it returns.
	must(t, d.SetActive(t.Context(), "damaged", true))
	if after := c.topology("damaged"); after.Topology.Change != nil || after.Assignment.Generation != before.Assignment.Generation {
		t.Errorf("its workers are moved, though no supervisor can get its files: %+v", after)
	}
}
