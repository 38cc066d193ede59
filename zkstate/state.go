package zkstate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/manifest"
)

// maxDropped bounds [StateRecord.Dropped]. A supervisor that was away for more drops than that keeps its files, and
// `storm state list` shows them as forgotten.
const maxDropped = 100

// A StateRecord is the record at states/{name}. It outlives its topologies, and nothing removes it.
type StateRecord struct {
	Version int `json:"version"`
	// ID names the files of this state, those of its savepoints too, among all that the name has ever had. It is new
	// after a drop. It has only lower-case letters and digits.
	ID string `json:"id"`
	// Lineage names one unbroken series of checkpoints, for whoever stores their numbers elsewhere. It is new after a
	// drop, a fresh start or a restore.
	Lineage string `json:"lineage"`
	// Fresh says that the lineage began with --fresh, so that spouts do not take their first positions from elsewhere.
	Fresh bool `json:"fresh,omitempty"`
	// Run is the latest run's number. It only ever grows.
	Run int64 `json:"run"`
	// Committed is what the next run restores. If it is nil, that starts empty.
	Committed *manifest.Checkpoint `json:"committed,omitempty"`
	// Savepoints are by name.
	Savepoints map[string]manifest.Checkpoint `json:"savepoints,omitempty"`
	// Trial is set while new code is on trial.
	Trial *Trial `json:"trial,omitempty"`
	// Dropped has the IDs whose files are to be deleted, oldest first.
	Dropped []string `json:"dropped,omitempty"`
}

// A Trial is the state as the former code left it, which a rollback returns to.
type Trial struct {
	Lineage   string               `json:"lineage"`
	Fresh     bool                 `json:"fresh,omitempty"`
	Committed *manifest.Checkpoint `json:"committed,omitempty"`
}

// Pins returns the checkpoints whose files must stay, beside those of the committed one.
func (r StateRecord) Pins() []manifest.Checkpoint {
	var pins []manifest.Checkpoint
	for _, name := range slices.Sorted(maps.Keys(r.Savepoints)) {
		pins = append(pins, r.Savepoints[name])
	}
	if r.Trial != nil && r.Trial.Committed != nil {
		pins = append(pins, *r.Trial.Committed)
	}
	return pins
}

// HasCheckpoints reports whether there is a committed checkpoint, or a pinned one.
func (r StateRecord) HasCheckpoints() bool { return r.Committed != nil || len(r.Pins()) > 0 }

// HasForgotten reports whether an ID is neither the record's own nor dropped. The files of such a state must stay.
func (r StateRecord) HasForgotten(id string) bool { return id != r.ID && !r.IsDropped(id) }

// IsDropped reports whether the files with this ID are to be deleted.
func (r StateRecord) IsDropped(id string) bool { return slices.Contains(r.Dropped, id) }

// StartFrom makes the next run restore a checkpoint, or with nil start empty. Savepoints stay. It ends the latest run,
// so that the files which that leaves are swept even if no other run follows.
func (r *StateRecord) StartFrom(checkpoint *manifest.Checkpoint) {
	r.Committed, r.Lineage, r.Fresh = checkpoint, newStateID(), false
	r.Run++
}

// FailTrial returns to the state that the former code left, if there is a trial.
func (r *StateRecord) FailTrial() {
	if r.Trial != nil {
		r.Lineage, r.Fresh, r.Committed = r.Trial.Lineage, r.Trial.Fresh, r.Trial.Committed
		r.Trial = nil
	}
}

// Drop gives up the state with its savepoints, and marks its files for deletion.
func (r *StateRecord) Drop() {
	r.MarkDropped(r.ID)
	r.ID, r.Savepoints, r.Trial = newStateID(), nil, nil
	r.StartFrom(nil)
}

// MarkDropped marks the files with these IDs for deletion.
func (r *StateRecord) MarkDropped(ids ...string) {
	all := slices.Concat(r.Dropped, ids)
	r.Dropped = all[max(0, len(all)-maxDropped):]
}

func newStateID() string { return strings.ToLower(rand.Text()) }

func newStateRecord() StateRecord { return StateRecord{ID: newStateID(), Lineage: newStateID()} }

// ReadState reads the record of a name. It is the zero record if there is none, or if it is damaged.
func (c *Client) ReadState(ctx context.Context, name string) (StateRecord, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return StateRecord{}, err
	}
	stored, err := l.readState(ctx, name)
	if err != nil || stored.record == nil {
		return StateRecord{}, err
	}
	return *stored.record, nil
}

func (l *link) readState(ctx context.Context, name string) (node[StateRecord], error) {
	at := l.paths.of(statesDir, name)
	stored, err := readOnce[StateRecord](ctx, l, at)
	switch {
	case err != nil || stored.record == nil:
	case stored.record.Version > recordVersion:
		err = fmt.Errorf("the znode %s was written by a later version of Gale: use that", at)
	case stored.record.ID == "":
		stored.record = nil
	}
	return stored, err
}

// States reads all records, by name. It leaves out those that are damaged, or of a later version.
func (c *Client) States(ctx context.Context) (map[string]StateRecord, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	return l.states(ctx)
}

func (l *link) states(ctx context.Context) (map[string]StateRecord, error) {
	nodes, err := watchFolder[StateRecord](ctx, l, l.paths.of(statesDir))
	if err != nil {
		return nil, err
	}
	records := make(map[string]StateRecord, len(nodes))
	for name, n := range nodes {
		if n.record != nil && n.record.ID != "" && n.record.Version <= recordVersion {
			records[name] = *n.record
		}
	}
	return records, nil
}

// WatchStates calls deliver with [Client.States]: once they have been read, and again whenever they differ. Changes that
// come while deliver runs are folded into one. It must not alter the records. It returns when ctx ends.
func (c *Client) WatchStates(ctx context.Context, deliver func(map[string]StateRecord)) {
	var last map[string]StateRecord
	c.follow(ctx, func(l *link) error {
		records, err := l.states(ctx)
		if err == nil && !reflect.DeepEqual(records, last) {
			last = records
			deliver(maps.Clone(records))
		}
		return err
	})
}

// EditState stores what edit makes of a name's record, which is a new one if there is none or it is damaged. If the
// record is written meanwhile, edit is called again. A claim holds for as long as Run stays as it is.
func (l *Leader) EditState(ctx context.Context, name string, edit func(*StateRecord) error) error {
	return l.writeWithState(ctx, name, edit)
}

// RemoveKilled is [Leader.Remove]. The same write ends the topology's last run, so that the files which that had not
// committed are swept. If the topology was killed on trial, it also fails that trial.
func (l *Leader) RemoveKilled(ctx context.Context, t TopologyState) error {
	if err := l.addToHistory(ctx, t); err != nil {
		return err
	}
	stored, err := l.link.readState(ctx, t.Topology.Name)
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	if err != nil || stored.record == nil { // a record that cannot be read keeps no topology alive
		return l.Remove(ctx, t.ID)
	}
	endRun := func(r *StateRecord) error {
		r.FailTrial()
		r.Run++
		return nil
	}
	return goneIfAbsent(l.writeWithState(ctx, t.Topology.Name, endRun, l.removal(t.ID)...))
}

// writeWithState applies ops and an edit of a name's record, if there is one, in one write.
func (l *Leader) writeWithState(ctx context.Context, name string, edit func(*StateRecord) error, ops ...op) error {
	if edit == nil {
		_, err := l.write(ctx, ops...)
		return err
	}
	for {
		stored, err := l.link.readState(ctx, name)
		if err != nil {
			return err
		}
		record := newStateRecord()
		if stored.record != nil {
			record = *stored.record
		}
		if err := edit(&record); err != nil {
			return err
		}
		change, err := l.link.stateOp(ctx, name, stored, record)
		if err != nil {
			return err
		}
		_, err = l.write(ctx, append([]op{change}, ops...)...)
		if !errors.Is(err, zk.ErrBadVersion) {
			return err
		}
	}
}

// stateOp returns the operation that puts record in the place of what was read, and fails if that has changed.
func (l *link) stateOp(ctx context.Context, name string, stored node[StateRecord], record StateRecord) (op, error) {
	record.Version = recordVersion
	data, err := encode(record)
	if err != nil {
		return op{}, err
	}
	at := l.paths.of(statesDir, name)
	if !stored.exists {
		return createOp(at, data, zk.FlagPersistent), l.ensure(ctx, l.paths.of(statesDir))
	}
	return setVersionOp(at, data, stored.stat.Version), nil
}
