package zkstate

import (
	"context"
	"errors"
	"slices"
)

// historyKept is how many killed topologies are remembered.
const historyKept = 1000

// A PastTopology is one that has been killed.
type PastTopology struct {
	ID    string `json:"id"`
	Owner string `json:"owner"`
}

// historyRecord is the record at history.
type historyRecord struct {
	Version int `json:"version"`
	// Topologies has the oldest first.
	Topologies []PastTopology `json:"topologies"`
}

// History lists the topologies that were killed last, oldest first. One that is just being removed may still be in the cluster.
func (c *Client) History(ctx context.Context) ([]PastTopology, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := readOnce[historyRecord](ctx, l, l.paths.of(historyNode))
	if stored.record == nil {
		return nil, err
	}
	return stored.record.Topologies, nil
}

// addToHistory fails only if the leader cannot write at all: a history that is closed to it keeps no topology alive.
func (l *Leader) addToHistory(ctx context.Context, t TopologyState) error {
	err := l.writeHistory(ctx, PastTopology{ID: t.ID, Owner: t.Topology.Owner})
	if err == nil || errors.Is(err, ErrUnavailable) || errors.Is(err, ErrDeposed) {
		return err
	}
	l.link.client.log.Warn("cannot add a topology to the history", "topology", t.ID, "error", err)
	return nil
}

func (l *Leader) writeHistory(ctx context.Context, added PastTopology) error {
	at := l.link.paths.of(historyNode)
	stored, err := readOnce[historyRecord](ctx, l.link, at)
	if err != nil {
		return err
	}
	var past []PastTopology
	if stored.record != nil {
		past = stored.record.Topologies
	}
	if slices.Contains(past, added) {
		return nil // an earlier attempt at the removal got this far
	}
	past = append(past, added)
	return l.put(ctx, at, historyRecord{Version: recordVersion, Topologies: past[max(0, len(past)-historyKept):]}, stored.exists)
}
