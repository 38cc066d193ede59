package nimbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/nimbus/internal/inspect"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

// maxSavepoints is for one name. All are in the record that each commit writes.
const maxSavepoints = 100

// A survey is what the cluster knows of all states, by name.
type survey struct {
	records map[string]zkstate.StateRecord
	// forgotten has the ids of the states that only supervisors know.
	forgotten map[string][]string
	// silence, unless nil, says which of the live supervisors did not answer.
	silence error
}

func (d *daemon) survey(ctx context.Context) (survey, error) {
	// In this order, since a record is written before its files.
	holdings, silence := d.vault.States(ctx)
	if silence != nil {
		d.log.Warn("cannot list all the state that supervisors hold", "error", silence)
	}
	if err := d.catchUp(ctx); err != nil {
		return survey{}, err
	}
	records, err := d.state.States(ctx)
	if err != nil {
		return survey{}, err
	}
	forgotten := map[string][]string{}
	for _, h := range holdings {
		if records[h.Name].HasForgotten(h.ID) && !slices.Contains(forgotten[h.Name], h.ID) {
			forgotten[h.Name] = append(forgotten[h.Name], h.ID)
		}
	}
	return survey{records, forgotten, silence}, nil
}

func (d *daemon) States(ctx context.Context) ([]thriftapi.StateSummary, error) {
	found, err := d.survey(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := d.state.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(found.records)), maps.Keys(found.forgotten))
	slices.Sort(names)
	isAdmin := access.From(ctx).Check(access.Admins, "") == nil
	summaries := []thriftapi.StateSummary{}
	for _, name := range slices.Compact(names) {
		record, running := found.records[name], cluster.ByName(name)
		isCheckpointed := running != nil && running.Topology.Origin != nil
		if !isCheckpointed && !record.HasCheckpoints() && len(found.forgotten[name]) == 0 {
			continue
		}
		summary := summaryOf(record, isAdmin)
		summary.Name, summary.Forgotten = name, slices.Sorted(slices.Values(found.forgotten[name]))
		if running != nil {
			summary.TopologyID = running.ID
		}
		summaries = append(summaries, summary)
	}
	return summaries, nil
}

// summaryOf shows origins only to an admin. With the digest of the parameters, a reader could test guesses at a masked secret.
func summaryOf(record zkstate.StateRecord, isAdmin bool) thriftapi.StateSummary {
	show := func(c manifest.Checkpoint) manifest.Checkpoint {
		if !isAdmin {
			c.Origin = nil
		}
		return c
	}
	summary := thriftapi.StateSummary{Savepoints: map[string]manifest.Checkpoint{}}
	if record.Committed != nil {
		summary.Committed = new(show(*record.Committed))
	}
	for name, checkpoint := range record.Savepoints {
		summary.Savepoints[name] = show(checkpoint)
	}
	return summary
}

// pick returns a savepoint, or with "" the last checkpoint.
func pick(r zkstate.StateRecord, name, savepoint string) (manifest.Checkpoint, error) {
	saved, isSaved := r.Savepoints[savepoint]
	switch {
	case isSaved:
		return saved, nil
	case savepoint != "":
		return saved, fmt.Errorf("%.200q has no savepoint %.200q: `storm state list` shows those that there are", name, savepoint)
	case r.Committed == nil:
		return saved, fmt.Errorf("%.200q has no committed checkpoint: `storm state list` shows the names that have one", name)
	}
	return *r.Committed, nil
}

// An openCheckpoint is one whose manifest has been read.
type openCheckpoint struct {
	manifest.Checkpoint
	state    vault.State
	manifest *manifest.Manifest
}

// readAttempts bounds how often a read starts over because a later checkpoint has taken the place of its own.
const readAttempts = 4

// readCheckpoint calls read with a savepoint, or with "" the last checkpoint. A running topology's files can be swept
// meanwhile, so a read that fails is repeated if there is a later checkpoint.
func (d *daemon) readCheckpoint(ctx context.Context, name, savepoint string, read func(openCheckpoint) error) (failure error) {
	var tried manifest.Checkpoint
	for range readAttempts {
		record, err := d.readState(ctx, name)
		if err != nil {
			return err
		}
		checkpoint, err := pick(record, name, savepoint)
		if err != nil {
			return err
		}
		if failure != nil && reflect.DeepEqual(checkpoint, tried) {
			break
		}
		tried = checkpoint
		c := openCheckpoint{Checkpoint: checkpoint, state: vault.State{Name: name, ID: record.ID}}
		c.manifest, failure = d.vault.Manifest(ctx, c.state, checkpoint.Manifest)
		if failure == nil {
			failure = read(c)
		}
		if failure == nil {
			break
		}
	}
	return failure
}

func (d *daemon) StateEntries(ctx context.Context, name string, query thriftapi.StateQuery) (found thriftapi.StateEntries, _ error) {
	err := d.readCheckpoint(ctx, name, query.Savepoint, func(c openCheckpoint) (err error) {
		open := func(f manifest.File) (io.ReaderAt, error) { return d.vault.Open(ctx, c.state, f), nil }
		found.Checkpoint = c.Checkpoint
		found.Entries, found.More, err = inspect.Entries(c.manifest, query, open)
		return err
	})
	return found, err
}

func (d *daemon) readState(ctx context.Context, name string) (zkstate.StateRecord, error) {
	if err := graph.ValidateName(name); err != nil {
		return zkstate.StateRecord{}, err
	}
	if err := d.catchUp(ctx); err != nil {
		return zkstate.StateRecord{}, err
	}
	return d.state.ReadState(ctx, name)
}

// editState changes the record of a state that may be in use.
func (d *daemon) editState(ctx context.Context, name string, edit func(*zkstate.StateRecord) error) error {
	if err := graph.ValidateName(name); err != nil {
		return err
	}
	term, err := d.leading(ctx)
	if err != nil {
		return err
	}
	return explainDoubt(term.EditState(ctx, name, edit))
}

// replaceState is [daemon.editState] for an edit that gives up the last checkpoint, or prepares to. It refuses while a
// topology has the name. Unless discardRows is set, it also refuses if a sink has yet to write rows of that checkpoint.
func (d *daemon) replaceState(ctx context.Context, name string, discardRows bool, edit func(*zkstate.StateRecord) error) error {
	if err := graph.ValidateName(name); err != nil {
		return err
	}
	term, err := d.leading(ctx)
	if err != nil {
		return err
	}
	checkedEdit := func(r *zkstate.StateRecord) error {
		if err := r.Committed.CheckRowsKept(); err != nil && !discardRows {
			return err
		}
		return edit(r)
	}
	return explainDoubt(term.EditUnusedState(ctx, name, checkedEdit))
}

func (d *daemon) SaveState(ctx context.Context, name, savepoint string) (manifest.Checkpoint, error) {
	if err := graph.ValidateSavepoint(savepoint); err != nil {
		return manifest.Checkpoint{}, err
	}
	var saved manifest.Checkpoint
	err := d.editState(ctx, name, func(r *zkstate.StateRecord) (err error) {
		if _, isTaken := r.Savepoints[savepoint]; isTaken {
			return fmt.Errorf("it has a savepoint %q already: choose another name, or drop that", savepoint)
		}
		if len(r.Savepoints) >= maxSavepoints {
			return fmt.Errorf("it has %d savepoints, which is the limit: drop one", maxSavepoints)
		}
		if r.Savepoints == nil {
			r.Savepoints = map[string]manifest.Checkpoint{}
		}
		saved, err = pick(*r, name, "")
		r.Savepoints[savepoint] = saved
		return err
	})
	if err != nil {
		return manifest.Checkpoint{}, fmt.Errorf("cannot save the state of %.200s: %w", name, err)
	}
	d.log.Info("made a savepoint", "state", name, "savepoint", savepoint, "checkpoint", saved.Number, "by", access.From(ctx).Name)
	return saved, nil
}

func (d *daemon) DropState(ctx context.Context, name, savepoint string, discardRows bool) error {
	var err error
	if savepoint == "" {
		err = d.dropAll(ctx, name, discardRows)
	} else {
		err = d.dropSavepoint(ctx, name, savepoint)
	}
	if err != nil {
		return fmt.Errorf("cannot drop %.200s of %.200s: %w", cmp.Or(savepoint, "the state"), name, err)
	}
	d.log.Warn("state was dropped", "state", name, "savepoint", savepoint, "by", access.From(ctx).Name)
	return nil
}

func (d *daemon) dropSavepoint(ctx context.Context, name, savepoint string) error {
	return d.editState(ctx, name, func(r *zkstate.StateRecord) error {
		_, err := pick(*r, name, savepoint)
		delete(r.Savepoints, savepoint)
		return err
	})
}

func (d *daemon) dropAll(ctx context.Context, name string, discardRows bool) error {
	found, err := d.survey(ctx)
	if err != nil {
		return err
	}
	// A record that holds nothing may still have files: those of a last savepoint, or of a run that never committed.
	if found.records[name].ID == "" && len(found.forgotten[name]) == 0 {
		return errors.New("there is none: `storm state list` shows the names that have state")
	}
	return d.replaceState(ctx, name, discardRows, func(r *zkstate.StateRecord) error {
		r.MarkDropped(found.forgotten[name]...)
		r.Drop()
		return nil
	})
}
