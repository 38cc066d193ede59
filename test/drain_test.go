//go:build linux

package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// holding is the command that submits, as "t", a topology whose bolt holds tuples that would time out after an hour.
// The flags go before the program.
func (o *operator) holding(flags []string, args ...string) *exec.Cmd {
	o.Helper()
	common := []string{o.build("test/testdata/editions"), "holding", "t", "--notes", o.notesFile, "-c", "topology.message.timeout.secs=3600"}
	return o.storm("jar", slices.Concat(flags, common, args)...)
}

func TestADrainEndsThoughABoltHoldsTuples(t *testing.T) {
	o := startCluster(t, 2)
	o.succeeds(o.holding(nil, "-c", "topology.workers=2"))
	o.awaitEdition("first")
	before := o.placement("t")
	o.succeeds(o.storm("rebalance", "t"))
	o.awaitRebalance("ACTIVE", before)
	o.awaitEdition("first")
}

func TestASubmitOutwaitsTheDrainOfTheKilledTopologyOfItsName(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.holding(nil))
	o.awaitEdition("first")
	o.succeeds(o.storm("kill", "t"))
	o.succeeds(o.holding(nil, "--edition", "second"))
	o.awaitEdition("second")
}

func TestAWaitIsShownAndASecondCommandShortensIt(t *testing.T) {
	o := startCluster(t, 2)
	o.succeeds(o.editions("t"))
	o.awaitEdition("first")
	before, earliest := o.placement("t"), time.Now().Add(time.Hour-2*time.Second)
	o.succeeds(o.storm("rebalance", "t", "-n", "2", "-w", "3600"))

	table, err := o.storm("list").Output()
	o.check(err)
	o.equal("lines on standard output", strings.Count(string(table), "\n"), 3)
	for _, command := range []*exec.Cmd{o.storm("list"), o.storm("describe", "t")} {
		o.mentions(o.succeeds(command), "being rebalanced", "1h0m0s that -w", "ends by")
	}
	type shown struct {
		Wait struct {
			Reason   string
			Deadline time.Time
		}
	}
	var listed []shown
	var described shown
	o.check(json.Unmarshal([]byte(o.succeeds(o.storm("list", "--json"))), &listed))
	o.check(json.Unmarshal([]byte(o.succeeds(o.storm("describe", "t", "--json"))), &described))
	for _, s := range append(listed, described) {
		o.mentions(s.Wait.Reason, "being rebalanced")
		if s.Wait.Deadline.Before(earliest) || s.Wait.Deadline.After(time.Now().Add(time.Hour+2*time.Second)) {
			t.Errorf("a wait of an hour ends at %v", s.Wait.Deadline)
		}
	}

	o.mentions(o.fails(o.storm("rebalance", "t", "-n", "1", "-w", "0")), "being rebalanced", "storm rebalance -w")
	o.succeeds(o.storm("rebalance", "t", "-w", "0"))
	o.awaitRebalance("ACTIVE", before)
	o.expectSize(2, 3, 5)

	o.succeeds(o.storm("kill", "t", "-w", "3600"))
	o.mentions(o.succeeds(o.storm("list")), "killed", "ends by")
}

func TestAReplaceTakesAWait(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.editions("t"))
	o.awaitEdition("first")
	o.mentions(o.fails(o.holding([]string{"-w", "0"})), "-w", "--replace")

	// After the program, -w is the storm command's unless the definition has it.
	patient := o.editions("t", "--replace", "--edition", "second", "-w", "3600")
	o.check(patient.Start())
	o.awaitHoursWait()
	o.succeeds(o.holding([]string{"--replace", "-w", "0"}, "-w", "third"))
	o.check(patient.Wait())
	o.awaitEdition("third")

	_, conf, err := o.nimbus.Stored(t.Context(), o.info("t").ID)
	o.check(err)
	for key := range conf {
		if strings.Contains(key, "replace") {
			t.Errorf("the topology keeps the setting %s", key)
		}
	}
}

func TestAFluxReplaceTakesAWait(t *testing.T) {
	const spout = `read -r setup; read -r end; printf '{"pid": %s}\nend\n' $$
while read -r command && read -r end; do printf '{"command": "sync"}\nend\n'; done`
	const definition = `name: t
spouts:
  - id: silent
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [[sh, spout.sh], [word]]
`
	o := startCluster(t, 2)
	folder := t.TempDir()
	file := filepath.Join(folder, "t.yaml")
	o.check(os.Mkdir(filepath.Join(folder, "resources"), 0o700))
	o.check(os.WriteFile(filepath.Join(folder, "resources", "spout.sh"), []byte(spout), 0o600))
	o.check(os.WriteFile(file, []byte(definition), 0o600))
	o.mentions(o.fails(o.storm("flux", "-w", "0", file)), "--replace")
	o.succeeds(o.storm("flux", file, "-c", "topology.workers=2", "-c", "flavour=mint"))

	patient := o.storm("flux", "--replace", "-w", "3600", file, "-c", "flavour=lime")
	o.check(patient.Start())
	o.awaitHoursWait()
	o.mentions(o.succeeds(o.storm("jar", "--replace", folder, "org.apache.storm.flux.Flux", "-w", "0", file)), "setting flavour:", "-> unset")
	o.check(patient.Wait())
}

// awaitHoursWait waits until a replace has paused the spouts for an hour.
func (o *operator) awaitHoursWait() {
	o.Helper()
	o.eventually("the hour's wait to begin", func() bool {
		listed := o.succeeds(o.storm("list"))
		return strings.Contains(listed, "being replaced") && strings.Contains(listed, "1h0m0s that -w")
	})
}
