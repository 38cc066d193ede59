package nimbus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) RestoreState(ctx context.Context, name string, source thriftapi.StateSource) (manifest.Checkpoint, error) {
	var restored manifest.Checkpoint
	var err error
	switch {
	case source.Imported != nil:
		restored, err = d.restoreImported(ctx, name, source)
	case source.Savepoint != "":
		restored, err = d.restoreSavepoint(ctx, name, source)
	default:
		restored, err = d.restoreForgotten(ctx, name, source)
	}
	if err != nil {
		return manifest.Checkpoint{}, fmt.Errorf("cannot restore the state of %.200s: %w", name, err)
	}
	d.log.Warn("state was restored", "state", name, "run", restored.Run, "checkpoint", restored.Number, "by", access.From(ctx).Name)
	return restored, nil
}

// restoreSavepoint leaves the savepoint pinned, so that it stays whole while a topology runs on from it.
func (d *daemon) restoreSavepoint(ctx context.Context, name string, source thriftapi.StateSource) (restored manifest.Checkpoint, _ error) {
	// The present state is given up only for one that can be had.
	err := d.readCheckpoint(ctx, name, source.Savepoint, func(c openCheckpoint) error { return d.checkHeld(ctx, c.state, c.manifest) })
	if err != nil {
		return restored, err
	}
	err = d.replaceState(ctx, name, source.DiscardRows, func(r *zkstate.StateRecord) (err error) {
		restored, err = pick(*r, name, source.Savepoint)
		r.StartFrom(&restored)
		return err
	})
	return restored, err
}

// checkHeld makes sure that a live supervisor has each file of a checkpoint.
func (d *daemon) checkHeld(ctx context.Context, state vault.State, m *manifest.Manifest) error {
	held, silent := d.vault.Files(ctx, state)
	sizes := map[string]int64{}
	for _, f := range held {
		sizes[f.Name] = f.Size
	}
	for _, f := range m.Files {
		if sizes[f.Name] < f.Size {
			missing := fmt.Errorf("no live supervisor has the file %s of checkpoint %d: start those on %s", f.Name, m.Number, strings.Join(f.Holders, " or "))
			return errors.Join(missing, silent)
		}
	}
	return nil
}

// unseenRuns is added to the highest run in a forgotten state's files. A supervisor that is down may have later ones,
// and no name may be used twice.
const unseenRuns = 1000

func (d *daemon) restoreForgotten(ctx context.Context, name string, source thriftapi.StateSource) (manifest.Checkpoint, error) {
	found, err := d.survey(ctx)
	if err != nil {
		return manifest.Checkpoint{}, err
	}
	id, ids := source.Forgotten, found.forgotten[name]
	switch {
	case len(ids) == 0:
		return manifest.Checkpoint{}, errors.New("no live supervisor holds any that ZooKeeper has forgotten: start them, or name a savepoint or an exported folder")
	case id == "" && len(ids) == 1:
		id = ids[0]
	case !slices.Contains(ids, id):
		return manifest.Checkpoint{}, fmt.Errorf("choose among those that supervisors hold, with --forgotten: %s", strings.Join(ids, ", "))
	}
	restored, lastRun, err := d.lastStored(ctx, vault.State{Name: name, ID: id})
	if err != nil {
		return restored, err
	}
	return restored, d.replaceState(ctx, name, source.DiscardRows, func(r *zkstate.StateRecord) error {
		if r.IsDropped(id) {
			return errors.New("it has been dropped meanwhile")
		}
		if len(r.Savepoints) > 0 {
			return errors.New("the state that it has now has savepoints, which would be lost: export or drop them first")
		}
		if r.Committed == nil { // or else its files stay, as a forgotten state in their turn
			r.MarkDropped(r.ID)
		}
		r.ID, r.Run, r.Trial = id, max(r.Run, lastRun+unseenRuns), nil
		r.StartFrom(&restored)
		return nil
	})
}

// lastStored returns a state's newest checkpoint, and the highest run among its files. A manifest is stored only after
// all that it names, so it is whole even if its commit never came.
func (d *daemon) lastStored(ctx context.Context, state vault.State) (_ manifest.Checkpoint, lastRun int64, _ error) {
	held, err := d.vault.Files(ctx, state)
	if err != nil { // the silent one might have a newer checkpoint
		return manifest.Checkpoint{}, 0, err
	}
	var newest manifest.File
	var newestRun, newestNumber int64
	for _, f := range held {
		if run, _, _, ok := manifest.ParseFileName(f.Name); ok {
			lastRun = max(lastRun, run)
		}
		if run, number, ok := manifest.ParseName(f.Name); ok && (run > newestRun || run == newestRun && number > newestNumber) {
			newest, newestRun, newestNumber = f, run, number
		}
	}
	if newest.Name == "" {
		return manifest.Checkpoint{}, 0, errors.New("the live supervisors hold no checkpoint of it: start the others, or delete the files with `storm state drop`")
	}
	m, file, err := d.vault.Recover(ctx, state, newest)
	if err == nil {
		err = d.checkHeld(ctx, state, m)
	}
	if err != nil {
		return manifest.Checkpoint{}, 0, err
	}
	return m.Checkpoint(file), max(lastRun, newestRun), nil
}

// stateChunkBytes is how much of a file one call carries.
const stateChunkBytes = 2 << 20

func (d *daemon) ReadStateFile(ctx context.Context, name string, file manifest.File, offset int64) ([]byte, error) {
	if !manifest.IsName(file.Name) || offset < 0 || offset >= file.Size {
		return nil, fmt.Errorf("%.200q is no file of a checkpoint, or has no byte %d", file.Name, offset)
	}
	record, err := d.readState(ctx, name)
	if err != nil {
		return nil, err
	}
	chunk := make([]byte, min(stateChunkBytes, file.Size-offset))
	_, err = d.vault.Open(ctx, vault.State{Name: name, ID: record.ID}, file).ReadAt(chunk, offset)
	return chunk, err
}

// BeginStateImport takes a run's number for the imported files. It is above the committed checkpoint's, so the sweep
// leaves them alone.
func (d *daemon) BeginStateImport(ctx context.Context, name string, discardRows bool) (run int64, _ error) {
	err := d.replaceState(ctx, name, discardRows, func(r *zkstate.StateRecord) error {
		r.Run++
		run = r.Run
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("cannot restore the state of %.200s: %w", name, err)
	}
	return run, nil
}

var errImportOvertaken = errors.New("a topology or another restore has used the name meanwhile: repeat the command")

func (d *daemon) ImportStateFile(ctx context.Context, name, file, location string) (manifest.File, error) {
	if err := d.inbox.Check(location); err != nil {
		return manifest.File{}, err
	}
	defer os.Remove(location) // or else it expires
	record, err := d.readState(ctx, name)
	if err != nil {
		return manifest.File{}, err
	}
	if run, isName := runOf(file); !isName {
		return manifest.File{}, fmt.Errorf("%.200q is no file of a checkpoint", file)
	} else if run != record.Run {
		return manifest.File{}, errImportOvertaken
	}
	content, err := os.Open(location)
	if err != nil {
		return manifest.File{}, err
	}
	defer content.Close()
	summed, err := vault.Sum(file, content)
	if err != nil {
		return manifest.File{}, err
	}
	return d.vault.Upload(ctx, vault.State{Name: name, ID: record.ID}, summed, content)
}

func runOf(file string) (run int64, ok bool) {
	if run, _, ok := manifest.ParseName(file); ok {
		return run, true
	}
	run, _, _, ok = manifest.ParseFileName(file)
	return run, ok
}

func (d *daemon) restoreImported(ctx context.Context, name string, source thriftapi.StateSource) (manifest.Checkpoint, error) {
	imported := *source.Imported
	record, err := d.readState(ctx, name)
	if err != nil {
		return imported, err
	}
	state := vault.State{Name: name, ID: record.ID}
	m, err := d.vault.Manifest(ctx, state, imported.Manifest)
	if err == nil {
		err = d.checkHeld(ctx, state, m)
	}
	if err != nil {
		return imported, err
	}
	origin := imported.Origin
	imported = m.Checkpoint(imported.Manifest)
	imported.Origin = origin
	return imported, d.replaceState(ctx, name, source.DiscardRows, func(r *zkstate.StateRecord) error {
		if r.ID != state.ID || r.Run != m.Run {
			return errImportOvertaken
		}
		r.StartFrom(&imported)
		return nil
	})
}
