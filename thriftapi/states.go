package thriftapi

import (
	"context"
	"encoding/json"
	"time"

	"github.com/galestream/gale/internal/manifest"
)

// States is the part of a [Nimbus] for the state of checkpointed topologies, by their names, whether or not they run.
//
// A call that gives up a name's last checkpoint is refused if that has rows which a sink has yet to write, unless the
// caller says to discard them.
type States interface {
	// States are in order of name.
	States(ctx context.Context) ([]StateSummary, error)
	// StateEntries reads what a checkpoint holds.
	StateEntries(ctx context.Context, name string, query StateQuery) (StateEntries, error)
	// SaveState pins the last checkpoint as a savepoint.
	SaveState(ctx context.Context, name, savepoint string) (manifest.Checkpoint, error)
	// RestoreState sets what the next topology of that name starts from. It refuses while one runs.
	RestoreState(ctx context.Context, name string, source StateSource) (manifest.Checkpoint, error)
	// DropState deletes one savepoint, or with "" the whole state, which no topology may be using.
	DropState(ctx context.Context, name, savepoint string, discardRows bool) error

	// ReadStateFile returns some bytes of a pinned checkpoint's file, from an offset within it.
	ReadStateFile(ctx context.Context, name string, file manifest.File, offset int64) ([]byte, error)
	// BeginStateImport returns a run's number that no worker will get, for the names of imported files.
	// It refuses what RestoreState would, so that no files are sent in vain.
	BeginStateImport(ctx context.Context, name string, discardRows bool) (run int64, err error)
	// ImportStateFile stores a finished upload among the state's files.
	ImportStateFile(ctx context.Context, name, file, location string) (manifest.File, error)
}

// A StateChoice is what a submitter has said about the state that a topology's name already has.
type StateChoice struct {
	// Resume takes the state over, though the parameters differ.
	Resume bool
	// Fresh starts without it.
	Fresh bool
	// Drop gives up those parts of it that the topology no longer declares.
	Drop bool
	// DiscardRows also gives up rows that a sink has yet to write. It travels in the configuration, where nimbus finds it.
	DiscardRows bool
}

// A StateSummary describes the state of one name.
type StateSummary struct {
	Name string `json:"name"`
	// TopologyID is of the topology that has the name now, if one does.
	TopologyID string `json:"topology_id,omitempty"`
	// Committed is what the next run restores.
	Committed  *manifest.Checkpoint           `json:"committed,omitempty"`
	Savepoints map[string]manifest.Checkpoint `json:"savepoints,omitempty"`
	// Forgotten has the ids of states that supervisors hold under the name, and that ZooKeeper does not know.
	Forgotten []string `json:"forgotten,omitempty"`
}

// A StateQuery picks entries. What is left at its zero value picks all.
type StateQuery struct {
	// Savepoint is read in place of the last checkpoint.
	Savepoint string `json:"savepoint,omitempty"`
	Component string `json:"component,omitempty"`
	State     string `json:"state,omitempty"`
	// Key has the values of the key's fields, as JSON. For a table it has the entry's name.
	Key []json.RawMessage `json:"key,omitempty"`
	// Limit is at most [MaxStateEntries].
	Limit int `json:"limit,omitempty"`
}

// MaxStateEntries is the most that one query returns.
const MaxStateEntries = 100_000

// StateEntries answer a [StateQuery].
type StateEntries struct {
	Checkpoint manifest.Checkpoint `json:"checkpoint"`
	Entries    []StateEntry        `json:"entries"`
	// More says that entries were left out, for their number or their size.
	More bool `json:"more"`
}

// A StateEntry is one value, one item of a list or a map, one timer, or one entry of a table.
type StateEntry struct {
	Component string `json:"component"`
	State     string `json:"state"`
	// Key is a list of the key's fields, or the name of a table's entry.
	Key json.RawMessage `json:"key"`
	// Subkey is the key within a map.
	Subkey  json.RawMessage `json:"subkey,omitempty"`
	Value   json.RawMessage `json:"value"`
	Expires time.Time       `json:"expires,omitzero"`
}

// A StateSource says what to restore. If it names nothing, that is the one state of the name that ZooKeeper has forgotten.
type StateSource struct {
	Savepoint string `json:"savepoint,omitempty"`
	// Forgotten picks among several forgotten states, by id.
	Forgotten string `json:"forgotten,omitempty"`
	// Imported is a checkpoint whose files [States.ImportStateFile] has stored.
	Imported *manifest.Checkpoint `json:"imported,omitempty"`
	// DiscardRows allows the restore though the present checkpoint has rows that a sink has yet to write.
	DiscardRows bool `json:"discard_rows,omitempty"`
}

// KeyField makes one of [StateQuery.Key] from what a user has typed, which is taken for text unless it is JSON.
func KeyField(typed string) json.RawMessage {
	if json.Valid([]byte(typed)) {
		return json.RawMessage(typed)
	}
	quoted, _ := json.Marshal(typed) // a string always can be
	return quoted
}

// SavepointAt is the name of a savepoint that a user has not named.
func SavepointAt(now time.Time) string { return now.UTC().Format("20060102-150405") }
