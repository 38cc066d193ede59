//go:build linux

package main

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/zktest"
)

var workspace *cluster.Workspace

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m, &workspace)) }

func TestATinyClusterPasses(t *testing.T) {
	t.Parallel()
	tiny := options{Supervisors: 3, Workers: 6, Tasks: 30, Topologies: 2, Readers: 2, Duration: 500 * time.Millisecond}
	conf := config.Merge(zktest.Start(t), config.Config{config.TaskHeartbeatInterval.Name: 0.1})
	if err := tiny.check(t.Context(), workspace, conf, t.Output()); err != nil {
		t.Error(err)
	}
}

func TestTheCheckFailsWhenLiveWorkersAreReassigned(t *testing.T) {
	t.Parallel()
	tiny := options{Supervisors: 1, Workers: 1, Tasks: 2, Topologies: 1, Readers: 1, Duration: testenv.Patience}
	impatient := config.Merge(zktest.Start(t), config.Config{config.TaskTimeout.Name: 0.3}) // a tenth of the gap between heartbeats
	if err := tiny.check(t.Context(), workspace, impatient, t.Output()); !errors.Is(err, errReassigned) {
		t.Errorf("the check gave %v", err)
	}
}
