package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/test/internal/ledger"
	"github.com/galestream/gale/test/internal/tally"
	"github.com/galestream/gale/zkstate"
)

// stateRecord reads the latest that ZooKeeper has of the stateful topology's runs and commits.
func (t *trial) stateRecord() (record zkstate.StateRecord) {
	t.await("the record of the state", func() (err error) {
		if err := t.state.Sync(t.ctx); err != nil {
			return err
		}
		record, err = t.state.ReadState(t.ctx, topologyName)
		return cmp.Or(err, unless(record.Committed != nil, "nothing is committed"))
	})
	return record
}

// currentRun grows with each rollback. It is 0 for the tracked topology.
func (t *trial) currentRun() int64 {
	if !t.Stateful {
		return 0
	}
	return t.stateRecord().Run
}

// stateDir is the folder of the state's files on a machine.
func (r *rig) stateDir(h *host) string {
	return vault.State{Name: topologyName, ID: r.stateID}.DirIn(h.path("storm-local/supervisor/state"))
}

// holdersOf returns the machines on whose disks a file is, or for "" the state's folder.
func (r *rig) holdersOf(name string) []*host {
	return slices.DeleteFunc(slices.Clone(r.machines), func(h *host) bool {
		_, err := os.Stat(filepath.Join(r.stateDir(h), name))
		return err != nil
	})
}

// lastManifest reads the committed manifest straight from a machine's disk.
func (t *trial) lastManifest() (m *manifest.Manifest) {
	t.await("the committed manifest", func() (err error) {
		file := t.stateRecord().Committed.Manifest
		holders := t.holdersOf(file.Name)
		if len(holders) == 0 {
			return fmt.Errorf("no disk has %s", file.Name)
		}
		m, err = vault.ReadManifest(t.stateDir(holders[0]), file)
		return err
	})
	return m
}

func (t *trial) checkTwoCopies() error {
	m := t.lastManifest()
	for _, f := range append(m.Files, manifest.File{Name: m.Name()}) {
		if copies := len(t.holdersOf(f.Name)); copies < 2 {
			return fmt.Errorf("%s has %d", f.Name, copies)
		}
	}
	return nil
}

// exportState has nimbus copy the last checkpoint from the supervisors, and fails unless its state is exact.
func (t *trial) exportState() tally.State {
	dir := t.client.path("export")
	t.audit()
	committed := t.checker.Position()
	t.await("an export", func() error {
		t.check(os.RemoveAll(dir))
		return t.storm("state", "export", topologyName, dir)
	})
	exported, err := tally.Read(dir)
	t.check(err)
	t.audit()
	position, emitted := int(exported.Position()), t.checker.Emitted()
	t.expect(committed <= position && position <= emitted,
		"the checkpoint covers %d messages, but %d were committed and %d emitted", position, committed, emitted)
	if t.Large {
		t.check(exported.CheckLarge())
	} else {
		t.check(exported.Check())
	}
	t.exactStates++
	return exported
}

// verifyState expects exact state, in which the timers from before the fault have rung, and two copies of every file.
func (t *trial) verifyState() {
	t.await("the timers to ring", func() error {
		oldest := t.exportState().OldestHeld()
		return unless(oldest >= int64(t.mark.Next()), "message %d is still held", oldest)
	})
	t.await("two copies of each file", t.checkTwoCopies)
}

// finish ends the source, and expects the final state: every message counted once, and no timer left.
func (t *trial) finish() {
	t.check(os.WriteFile(filepath.Join(t.dir, ledger.EndFile), nil, 0o600))
	t.await("the final state", func() error {
		counted := t.exportState().OldestHeld()
		if counted < int64(t.checker.Emitted()) {
			return errors.New("a message is still in flight, or held")
		}
		return nil
	})
}

// expectSameRun expects that nothing has been rolled back.
func (t *trial) expectSameRun(earlier view) {
	t.expect(t.calm.run == earlier.run, "the topology was rolled back, from run %d to %d", earlier.run, t.calm.run)
}
