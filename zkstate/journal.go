package zkstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/program"
)

// A Claimant is the worker that claims a journal, or a state.
type Claimant struct {
	TopologyID string
	launch.WorkerID
}

// journalRecord is the record at transactional/{name}. Nothing removes it but an operator.
type journalRecord struct {
	Version int `json:"version"`
	// Topology is the id of the one that claimed it last.
	Topology string `json:"topology"`
	// Claims counts them, and so tells each writer from all before it.
	Claims int64 `json:"claims"`
	// Edits counts an operator's changes to the document, so that its writer notices them.
	Edits    int64           `json:"edits,omitempty"`
	Document json.RawMessage `json:"document,omitempty"`
}

// A Journal is the state of a transactional coordinator, or of one of its tasks. It is for one goroutine at a time.
type Journal struct {
	client   *Client
	path     string
	claimant Claimant
	claims   int64
	edits    int64
	version  int32
}

// ClaimJournal fences off the earlier writers of a journal, and returns its document, or nil if it has none.
// It refuses one that another running topology has claimed.
func (c *Client) ClaimJournal(ctx context.Context, name string, claimant Claimant) (*Journal, []byte, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, nil, err
	}
	j := &Journal{client: c, path: l.paths.of(journalsDir, name), claimant: claimant}
	if err := l.ensure(ctx, l.paths.of(journalsDir)); err != nil {
		return nil, nil, err
	}
	stored, err := readOnce[journalRecord](ctx, l, j.path)
	switch {
	case err != nil:
		return nil, nil, err
	case !stored.exists:
		j.claims = 1
		data, _ := encode(j.record(nil)) // it has only strings and numbers
		return j, nil, l.writeAs(ctx, j.claimant, createOp(j.path, data, zk.FlagPersistent))
	case stored.record == nil:
		return nil, nil, damagedJournal(j.path)
	case stored.record.Version > recordVersion:
		return nil, nil, fmt.Errorf("the znode %s was written by a later version of Gale: build the topology with that", j.path)
	}
	if owner := stored.record.Topology; owner != claimant.TopologyID {
		running, err := readOnce[Topology](ctx, l, l.paths.of(stormsDir, owner))
		if err != nil {
			return nil, nil, err
		}
		if running.exists {
			return nil, nil, fmt.Errorf("topology %s is using it: kill that, or choose another name", owner)
		}
	}
	j.claims, j.edits, j.version = stored.record.Claims+1, stored.record.Edits, stored.stat.Version
	return j, stored.record.Document, j.write(ctx, l, stored.record.Document)
}

func damagedJournal(path string) error {
	return fmt.Errorf("the znode %s is damaged: restore it, or start again from txid 1 with `storm transactions reset`", path)
}

// Write stores a JSON document. It fails with [ErrSuperseded] once the journal has been claimed again, or the
// claimant has lost its slot, and with a [program.EditedError] after [Leader.EditJournal].
func (j *Journal) Write(ctx context.Context, document []byte) error {
	l, err := j.client.awaitLink(ctx)
	if err != nil {
		return err
	}
	if err := j.write(ctx, l, document); !errors.Is(err, zk.ErrBadVersion) {
		return err
	}
	// A write that failed with the connection may have been applied all the same.
	stored, err := readOnce[journalRecord](ctx, l, j.path)
	if err != nil {
		return err
	}
	if stored.record == nil || stored.record.Claims != j.claims {
		return ErrSuperseded
	}
	j.version = stored.stat.Version
	if stored.record.Edits != j.edits {
		j.edits = stored.record.Edits
		return &program.EditedError{Document: stored.record.Document}
	}
	return j.write(ctx, l, document)
}

func (j *Journal) record(document []byte) journalRecord {
	return journalRecord{Version: recordVersion, Topology: j.claimant.TopologyID, Claims: j.claims, Edits: j.edits, Document: document}
}

func (j *Journal) write(ctx context.Context, l *link, document []byte) error {
	data, err := encode(j.record(document))
	if err != nil {
		return err
	}
	if err := l.writeAs(ctx, j.claimant, setVersionOp(j.path, data, j.version)); err != nil {
		return err
	}
	j.version++
	return nil
}

// writeAs applies a change only while the claimant has its slot.
func (l *link) writeAs(ctx context.Context, c Claimant, change op) error {
	for {
		guard, err := l.generationGuard(ctx, c.TopologyID, c.WorkerID)
		if err != nil {
			return err
		}
		if _, err := l.guarded(ctx, guard, change); !errors.Is(err, errGuard) {
			return err
		}
		l.cache.forget(watch{path: guard.path})
	}
}
