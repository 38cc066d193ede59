package supervisor_test

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// limitFiles stands in for a full disk, which only root could make: the kernel fails a write in the middle of a file.
func (n *node) limitFiles(bytes uint64) {
	must(n.t, unix.Prlimit(n.process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
}

func TestAFullDiskIsPassedOverAndWithNoOtherStopsKeep(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(3, noRepair)
	k := c.newState("words")
	worker := k.workerOn(nodes[0])
	full := k.holders(nodes, k.keep(worker, 1, 1))[1]

	full.limitFiles(100_000)
	k.write(worker, "second", largerThanOtherBodies)
	f, err := worker.Keep(t.Context(), "second")
	must(t, err)
	k.expectCopies(nodes, 2, f)
	if left, _ := os.ReadDir(full.path("state", k.Name, k.ID)); len(left) != 1 {
		t.Errorf("the full disk has %v", left)
	}

	k.holders(nodes, f)[1].limitFiles(100_000)
	k.write(worker, "third", 8*largerThanOtherBodies)
	_, err = worker.Keep(t.Context(), "third")
	expectError(t, err, nodes[1].host+": its disk is full", nodes[2].host+": its disk is full")

	full.limitFiles(unix.RLIM_INFINITY)
	f, err = worker.Keep(t.Context(), "third")
	must(t, err)
	k.expectCopies(nodes, 2, f)
}
